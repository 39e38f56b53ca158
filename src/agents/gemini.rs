//! Gemini CLI.

use super::adapter::*;
use super::call::list;
use super::{Obstacle, read_content, variable};

pub struct Gemini;

impl Adapter for Gemini {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "gemini",
            install_folder: None,
            gate_file: "settings.json",
            gate_form: GateForm::Hooks(HookFormat {
                tools: "write_file|replace|run_shell_command",
                skipped_events: &[],
                timeout: TIMEOUT_SECONDS * 1000,
                // It would show a hook that has no name by its whole command.
                is_named: true,
                is_grouped: true,
                version: None,
                trust_step: None,
                obstacle,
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
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        variable("GEMINI_CLI_HOME").unwrap_or_else(|| dirs.home.clone()).join(".gemini")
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

fn obstacle(path: &Path, settings: &HookSettings) -> Option<Obstacle> {
    let config = &settings.value["hooksConfig"];
    if config["enabled"] == false {
        return Some(switched_off("hooksConfig.enabled", path));
    }
    list(&config["disabled"])
        .any(|name| name == "ctxwarden")
        .then(|| switched_off("hooksConfig.disabled", path))
}
