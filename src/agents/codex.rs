//! Codex, whose hooks follow Claude Code's conventions.

use super::adapter::*;
use super::{claude, spelling, switches, variable};

pub struct Codex;

impl Adapter for Codex {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "codex",
            install_folder: None,
            gate_file: "hooks.json",
            gate_form: GateForm::Hooks(HookFormat {
                tools: "apply_patch|Bash",
                tools_and_readers: "apply_patch|Bash",
                skipped_events: &[],
                timeout: TIMEOUT_SECONDS,
                is_named: false,
                is_grouped: true,
                version: None,
            }),
            events: claude::EVENTS,
            payload_marker: None,
            search_limit: SearchLimit::RepositoryOrWorkingFolder,
            loading: Loading::BeforeStartHook { rereads_on_resume: false },
            skill_tools: &[],
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        variable("CODEX_HOME").unwrap_or_else(|| dirs.home.join(".codex"))
    }

    fn find_switches(&self, survey: &mut Survey) {
        switches::codex::find(survey);
    }

    fn memory(&self, _: &Session) -> Vec<PathBuf> {
        Vec::new()
    }

    /// It keeps paths as URLs. A shell expands `~` in the folder of a patch, but the patch tool does not.
    fn files_named(&self, spelling: &str, base: Base) -> Vec<PathBuf> {
        let path = spelling::without_url_breaks(spelling);
        vec![base.cwd.join(&path), base.expanded(&path)]
    }

    fn memory_edits(&self, _: &Call, _: &Dirs) -> Option<Vec<FileEdit>> {
        None
    }

    fn reply(&self, reply: &Reply, event: Event) -> Option<Value> {
        claude::Claude.reply(reply, event)
    }
}
