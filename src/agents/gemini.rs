//! Gemini CLI.

use super::adapter::*;
use super::{read_content, spelling, switches, variable};

const MAX_DECODINGS: usize = 4;

pub struct Gemini;

impl Adapter for Gemini {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "gemini",
            install_folder: None,
            gate_file: "settings.json",
            gate_form: GateForm::Hooks(HookFormat {
                tools: "write_file|replace|run_shell_command",
                tools_and_readers: "write_file|replace|run_shell_command|activate_skill|read_file|read_many_files|grep_search|search_file_content",
                skipped_events: &[],
                timeout: TIMEOUT_SECONDS * 1000,
                // It would show a hook that has no name by its whole command.
                is_named: true,
                is_grouped: true,
                version: None,
            }),
            events: &[
                ("SessionStart", Event::Start),
                ("BeforeAgent", Event::Prompt),
                ("BeforeTool", Event::BeforeTool),
                ("AfterTool", Event::AfterTool),
            ],
            payload_marker: None,
            search_limit: SearchLimit::RepositoryOrRoot,
            loading: Loading::BeforeStartHook { rereads_on_resume: true },
            skill_tools: &["activate_skill"],
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        variable("GEMINI_CLI_HOME").unwrap_or_else(|| dirs.home.clone()).join(".gemini")
    }

    fn find_switches(&self, survey: &mut Survey) {
        switches::gemini::find(survey);
    }

    fn memory(&self, session: &Session) -> Vec<PathBuf> {
        let Session { home, cwd, .. } = session;
        let projects = read_content(&home.join("projects.json")).ok().flatten().unwrap_or_default();
        let projects: Value = serde_json::from_slice(&projects).unwrap_or_default();
        let name = projects["projects"][&*cwd.to_string_lossy()].as_str().map(Path::new);
        let name = name.or(cwd.file_name().map(Path::new)).unwrap_or(cwd);
        let folders = [home.join("tmp").join(name)].into_iter().chain(session.above_transcript(2));
        folders.map(|folder| folder.join("memory")).collect()
    }

    fn files_named(&self, spelling: &str, base: Base) -> Vec<PathBuf> {
        let path = spelling.replace('\0', "");
        let first = path.split(['/', '\\']).next().unwrap_or_default();
        let is_literal = base.cwd.join(&path).exists() || (first != "@" && base.cwd.join(first).exists());
        let mentioned = path.strip_prefix('@').filter(|_| !is_literal);
        let path = mentioned.map_or(&*path, |rest| rest.trim_start_matches(['/', '\\']));
        // It decodes the whole path each time that it resolves it, which differs from tool to tool.
        let decode = |path: &PathBuf| {
            Some(spelling::unescaped(&path.to_string_lossy()).into()).filter(|decoded| decoded != path)
        };
        let start = base.without_dots(&base.cwd.join(path)).remove(0);
        let mut files: Vec<PathBuf> =
            std::iter::successors(Some(start), decode).take(MAX_DECODINGS + 1).collect();
        files.reverse();
        files
    }

    fn memory_edits(&self, _: &Call, _: &Dirs) -> Option<Vec<FileEdit>> {
        None
    }

    fn reply(&self, reply: &Reply, _: Event) -> Option<Value> {
        match reply {
            Reply::Refuse(reason) => Some(json!({"decision": "deny", "reason": reason})),
            Reply::Warn(message) => Some(json!({"systemMessage": message})),
            Reply::Pass | Reply::Withhold(_) => None,
        }
    }
}
