//! Claude Code.

use super::adapter::*;
use super::{spelling, switches, variable};

pub const EVENTS: &[(&str, Event)] = &[
    ("SessionStart", Event::Start),
    ("UserPromptSubmit", Event::Prompt),
    ("PreToolUse", Event::BeforeTool),
    ("PostToolUse", Event::AfterTool),
];

pub struct Claude;

impl Adapter for Claude {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "claude",
            install_folder: None,
            gate_file: "settings.json",
            gate_form: GateForm::Hooks(HookFormat {
                tools: "Write|Edit|MultiEdit|Bash",
                tools_and_readers: "Write|Edit|MultiEdit|Bash|Skill|SlashCommand|Read|Grep|Task|Agent",
                skipped_events: &[],
                timeout: TIMEOUT_SECONDS,
                is_named: false,
                is_grouped: true,
                version: None,
            }),
            events: EVENTS,
            payload_marker: None,
            search_limit: SearchLimit::Root,
            loading: Loading::AfterStartHook,
            skill_tools: &["Skill", "SlashCommand"],
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| dirs.home.join(".claude"))
    }

    fn find_switches(&self, survey: &mut Survey) {
        switches::claude::find(survey);
    }

    fn memory(&self, session: &Session) -> Vec<PathBuf> {
        let root = session.repository.as_ref().and_then(|repository| repository.common_dir().parent());
        let root = root.unwrap_or(session.cwd).to_string_lossy();
        let name = root.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let folders =
            [session.home.join("projects").join(name)].into_iter().chain(session.above_transcript(1));
        folders.map(|folder| folder.join("memory")).collect()
    }

    fn files_named(&self, spelling: &str, base: Base) -> Vec<PathBuf> {
        vec![base.expanded(spelling::trimmed(spelling))]
    }

    fn memory_edits(&self, _: &Call, _: &Dirs) -> Option<Vec<FileEdit>> {
        None
    }

    fn reply(&self, reply: &Reply, event: Event) -> Option<Value> {
        Some(match reply {
            Reply::Refuse(reason) if event == Event::BeforeTool => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            Reply::Refuse(reason) => json!({"decision": "block", "reason": reason}),
            Reply::Warn(message) => json!({"systemMessage": message}),
            // Any other output could be pasted into the prompt.
            Reply::Pass | Reply::Withhold(_) => return None,
        })
    }
}
