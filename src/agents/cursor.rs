//! Cursor.

use super::adapter::*;
use super::spelling;

pub struct Cursor;

impl Adapter for Cursor {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "cursor",
            install_folder: None,
            gate_file: "hooks.json",
            gate_form: GateForm::Hooks(HookFormat {
                tools: "Write|Delete|Shell",
                tools_and_readers: "Write|Delete|Shell|Read|Grep",
                skipped_events: &["afterFileEdit"],
                timeout: TIMEOUT_SECONDS,
                is_named: false,
                is_grouped: false,
                version: Some(1),
            }),
            events: &[
                ("beforeSubmitPrompt", Event::Prompt),
                ("preToolUse", Event::BeforeTool),
                ("postToolUse", Event::AfterTool),
                ("afterFileEdit", Event::AfterTool),
            ],
            // It also runs the hooks in Claude Code's settings.
            payload_marker: Some("cursor_version"),
            search_limit: SearchLimit::RepositoryOrWorkingFolder,
            loading: Loading::EachPrompt,
            skill_tools: &[],
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        dirs.home.join(".cursor")
    }

    fn find_switches(&self, _: &mut Survey) {}

    fn memory(&self, _: &Session) -> Vec<PathBuf> {
        Vec::new()
    }

    fn files_named(&self, spelling: &str, base: Base) -> Vec<PathBuf> {
        let path = spelling::trimmed(spelling);
        vec![base.expanded(spelling::file_url(path).as_deref().unwrap_or(path))]
    }

    fn memory_edits(&self, _: &Call, _: &Dirs) -> Option<Vec<FileEdit>> {
        None
    }

    fn reply(&self, reply: &Reply, event: Event) -> Option<Value> {
        Some(match reply {
            Reply::Refuse(reason) if event == Event::BeforeTool => {
                json!({"permission": "deny", "user_message": reason, "agent_message": reason})
            }
            Reply::Refuse(reason) => json!({"continue": false, "user_message": reason}),
            _ if event == Event::Prompt => json!({"continue": true}),
            _ => json!({}),
        })
    }
}
