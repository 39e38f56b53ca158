//! Codex, whose hooks follow Claude Code's conventions.

use super::adapter::*;
use super::hook_settings::Found;
use super::{Obstacle, claude, read_content, variable};

const TRUST_STEP: &str =
    "Codex skips hooks until you trust them: start it, enter /hooks and trust ctxwarden's";

pub struct Codex;

impl Adapter for Codex {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "codex",
            install_folder: None,
            gate_file: "hooks.json",
            gate_form: GateForm::Hooks(HookFormat {
                tools: "apply_patch|Bash",
                skipped_events: &[],
                timeout: TIMEOUT_SECONDS,
                is_named: false,
                is_grouped: true,
                version: None,
                trust_step: Some(TRUST_STEP),
                obstacle: |path, settings| {
                    (!is_trusted(path, settings))
                        .then(|| Obstacle { cause: None, fix: TRUST_STEP.to_owned() })
                },
            }),
            events: claude::EVENTS,
            payload_marker: None,
            search_limit: SearchLimit::RepositoryOrWorkingFolder,
            loading: Loading::BeforeStartHook { rereads_on_resume: false },
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        variable("CODEX_HOME").unwrap_or_else(|| dirs.home.join(".codex"))
    }

    fn memory(&self, _: &Session) -> Vec<PathBuf> {
        Vec::new()
    }

    fn memory_edits(&self, _: &Call, _: &Dirs) -> Option<Vec<FileEdit>> {
        None
    }

    fn reply(&self, reply: &Reply, event: Event) -> Option<Value> {
        claude::Claude.reply(reply, event)
    }
}

/// Codex keeps its trust in `config.toml`, by each hook's place in the file.
fn is_trusted(path: &Path, settings: &HookSettings) -> bool {
    let config = read_content(&path.with_file_name("config.toml")).ok().flatten().unwrap_or_default();
    let config: Value = crate::limits::parse_toml(&crate::text::decoded(&config)).unwrap_or_default();
    let records = || config["hooks"]["state"].as_object().into_iter().flatten();
    settings.ours().iter().all(|Found { event, position: (group, index), .. }| {
        let place = format!("{}:{event}:{group}:{index}", path.display()).replace('_', "");
        records().any(|(key, record)| {
            key.replace('_', "").eq_ignore_ascii_case(&place)
                && record["trusted_hash"].is_string()
                && record["enabled"] != false
        })
    })
}
