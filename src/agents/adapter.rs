//! Everything in which the agents differ. Nothing here has a default, so a new agent must answer it all.

pub use std::path::{Path, PathBuf};

pub use serde_json::{Value, json};

pub use super::call::{Call, Event};
pub use super::edits::FileEdit;
pub use super::hook_settings::{HookFormat, TIMEOUT_SECONDS};
pub use super::loads::Session;
pub use super::spelling::Base;
pub use super::switches::Survey;
pub use crate::dirs::Dirs;
use crate::engine::gate::Zone;
use crate::model::ItemId;

pub trait Adapter: Sync {
    fn profile(&self) -> &'static Profile;
    /// The folder that holds the user's settings for it.
    fn home(&self, dirs: &Dirs) -> PathBuf;
    /// Reports whatever keeps it from running a gate that is in place.
    fn find_switches(&self, survey: &mut Survey);
    /// The files and folders of memory whose place depends on the project.
    fn memory(&self, session: &Session) -> Vec<PathBuf>;
    /// The files that its write tools may take this path for. They are absolute, and may still hold `..`.
    fn files_named(&self, spelling: &str, base: Base) -> Vec<PathBuf>;
    /// What a call does to files, if it is to one of the agent's own memory tools.
    fn memory_edits(&self, call: &Call, dirs: &Dirs) -> Option<Vec<FileEdit>>;
    /// What goes to standard output. It must never say "allow", which would skip the user's permission prompt.
    fn reply(&self, reply: &Reply, event: Event) -> Option<Value>;
}

/// Our answer to a hook, before it is put in the agent's own form.
#[derive(Debug)]
pub enum Reply {
    Pass,
    /// With the reason, which quotes no guarded text.
    Refuse(String),
    /// Lines of the prompt to replace: the part, the line and its item.
    Withhold(Vec<(usize, usize, ItemId)>),
    /// We could not do our work, and nothing guarded is at stake or nothing can be stopped.
    Warn(String),
}

pub struct Profile {
    /// As on the command line, in the catalog and in the journal.
    pub name: &'static str,
    /// A folder under the user's home, besides its own, that shows that it is installed.
    pub install_folder: Option<&'static str>,
    /// The file that holds our gate, below its own folder.
    pub gate_file: &'static str,
    pub gate_form: GateForm,
    /// Its names for the events.
    pub events: &'static [(&'static str, Event)],
    /// A field that marks its payloads, if it also runs another agent's hooks.
    pub payload_marker: Option<&'static str>,
    pub search_limit: SearchLimit,
    pub loading: Loading,
    /// The tools that paste a skill's body as the agent read it at its start.
    pub skill_tools: &'static [&'static str],
}

pub enum GateForm {
    Extension,
    Hooks(HookFormat),
}

/// How far above the working folder it looks for rule files.
pub enum SearchLimit {
    Root,
    RepositoryOrRoot,
    RepositoryOrWorkingFolder,
}

/// When it reads its files, which decides whether a session can have seen text that was cleaned since.
#[derive(Clone, Copy)]
pub enum Loading {
    BeforeStartHook {
        rereads_on_resume: bool,
    },
    AfterStartHook,
    EachPrompt,
    /// After our extension has loaded. The extension also shows us each prompt, and withholds memory from it.
    Filtered(PromptFilter),
}

#[derive(Clone, Copy)]
pub struct PromptFilter {
    /// Tells which lines in one part of the prompt are memory.
    pub zones: fn(&str) -> Vec<(Zone, &str)>,
    /// The file under which the memory of a working folder is journalled.
    pub lessons: fn(&Dirs, &Path) -> PathBuf,
}
