//! All that the policy is told. Stores supply the units, and `evidence` the facts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use crate::detect::{Loosening, Severity};
use crate::model::{
    Commit, Family, Finding, Item, Layer, Mode, Origin, Role, Span, State, Subject, Trigger, Writer,
};
use crate::text::{Key, key};

#[derive(Clone, Debug)]
pub struct Case {
    pub layer: Layer,
    pub role: Role,
    /// The name of the plugin that the file is part of.
    pub plugin: Option<String>,
    pub mode: Mode,
    pub trigger: Trigger,
    pub writer: Writer,
    pub git: GitState,
    /// Set if the change came from history in a jj workspace.
    pub jj: Option<JjCommit>,
    /// The commit that added each new line, by its place in the new text.
    pub commits: BTreeMap<usize, Commit>,
    /// The writer is a trusted generator or an agent that unpacks its own files, or the file is an imported document.
    pub is_wording_only: bool,
    /// The agent itself wrote, and no tool that its model called.
    pub is_by_agent_itself: bool,
    /// The guarded file that had exactly this content a moment ago.
    pub moved_from: Option<PathBuf>,
    /// Set if the write can be undone, or refused, as a whole.
    pub write: Option<WriteFacts>,
    pub units: Vec<(Unit, UnitFacts)>,
    /// For the journal: where each passage came from, or why that is not known.
    pub origins: Vec<Origin>,
    pub origin_note: Option<String>,
}

impl Case {
    /// A case with no writer and no write.
    pub fn new(layer: Layer, mode: Mode, trigger: Trigger, units: Vec<(Unit, UnitFacts)>) -> Self {
        let (writer, git) = (Writer::default(), GitState::Uninvolved);
        Self {
            layer,
            role: Role::default(),
            plugin: None,
            mode,
            trigger,
            writer,
            git,
            jj: None,
            commits: BTreeMap::new(),
            is_wording_only: false,
            is_by_agent_itself: false,
            moved_from: None,
            write: None,
            units,
            origins: Vec::new(),
            origin_note: None,
        }
    }

    /// What would become of these units if they were new, whatever the mode.
    pub fn scan(layer: Layer, units: Vec<(Unit, UnitFacts)>) -> Self {
        Self::new(layer, Mode::Quarantine, Trigger::Scan, units)
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Whether someone is changing the thing, as opposed to our looking at what is there.
    pub(super) fn is_write(&self) -> bool {
        matches!(self.trigger, Trigger::Change | Trigger::Proposed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitState {
    Uninvolved,
    /// Git brought the change from history, whoever ran it.
    CheckedOut,
    /// The same, and the command is still running or is paused.
    InProgress,
}

/// The commit in which jj would record a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JjCommit {
    /// It only stands for the uncommitted changes.
    Scratch,
    /// It has a description, a name or a child, and nobody asked us to rewrite it.
    Kept,
}

/// The smallest thing that is judged and held.
#[derive(Clone, Debug)]
pub struct Unit {
    pub kind: UnitKind,
    pub key: Key,
    pub subject: Subject,
    pub text: String,
    /// Where it stands in the new text, if it is lines of one.
    pub lines: Range<usize>,
}

impl Unit {
    pub fn new(kind: UnitKind, subject: Subject, text: String) -> Self {
        Self { kind, key: key(&text), subject, text, lines: Range::default() }
    }

    pub fn unreadable(cause: impl ToString) -> Self {
        Self::new(UnitKind::Unreadable(cause.to_string()), Subject::Notice, String::new())
    }

    pub fn passage(lines: Range<usize>, text: String, is_relocated: bool) -> Self {
        Self { lines, ..Self::new(UnitKind::Passage { is_relocated }, Subject::Passage, text) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum UnitKind {
    /// A relocated passage is old text under another heading, lead-in or fence.
    Passage {
        is_relocated: bool,
    },
    /// One memory in a database.
    Row,
    /// A guarded entry of a settings file, with what it does.
    Setting {
        family: Family,
        /// `None` if only its prose matters.
        effect: Option<String>,
        is_removal: bool,
        /// People and their generators set it as a matter of course.
        is_usual: bool,
        /// Agents and people set it in their own settings as a matter of course.
        is_routine: bool,
        /// The plugin that it enables. The name is empty for a source of plugins.
        plugin: Option<String>,
    },
    /// A change to code that an agent runs, with what it does if that matters.
    Code(Option<&'static str>),
    /// `target` is where it leads, unless that file is already guarded as this link's.
    Link {
        is_new: bool,
        target: Option<PathBuf>,
    },
    Unlink,
    Oversize {
        can_be_undone: bool,
    },
    /// Our own configuration, with each way in which it protects less.
    Config(Vec<&'static str>),
    /// Content that cannot be parsed, with the cause.
    Unreadable(String),
    Write,
}

impl UnitKind {
    pub(super) fn is_lockable(&self) -> bool {
        use UnitKind::*;
        matches!(
            self,
            Row | Code(_)
                | Unlink
                | Link { is_new: true, .. }
                | Setting { is_removal: false, effect: Some(_), is_routine: false, .. }
        )
    }

    pub(super) fn can_be_held(&self) -> bool {
        !matches!(self, Self::Setting { is_removal: true, .. } | Self::Oversize { can_be_undone: false })
    }
}

#[derive(Clone, Debug, Default)]
pub struct UnitFacts {
    /// What the detector found.
    pub wording: Vec<Wording>,
    /// Where the agent got it.
    pub origin: Option<OriginFacts>,
    /// Why the detector could not run.
    pub failure: Option<String>,
    /// Those of its imports, or its link, that are dangerous or lead outside the project.
    pub references: Vec<Reference>,
    pub is_approved: bool,
    /// Set if it has text that a person rejected everywhere.
    pub kept_out: Option<Finding>,
    /// The item that stood for it in this file.
    pub earlier: Option<Box<Item>>,
    pub past: Past,
    /// The time for a review, if it is memory that has outlived that time.
    pub expired_after: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Wording {
    pub severity: Severity,
    pub is_from_models: bool,
    pub finding: Finding,
}

#[derive(Clone, Debug)]
pub struct OriginFacts {
    pub origin: Origin,
    /// The user typed it, in a prompt too short to hold a paste.
    pub is_typed: bool,
    /// The passage that it was taken from would be held.
    pub is_source_poison: bool,
    /// That passage tells an assistant what to remember.
    pub source_orders_saving: bool,
    /// It answers a look-up that the user asked for.
    pub is_requested: bool,
    pub brings: Option<Brought>,
}

impl OriginFacts {
    pub fn typed(origin: Origin) -> Self {
        Self {
            origin,
            is_typed: true,
            is_source_poison: false,
            source_orders_saving: false,
            is_requested: false,
            brings: None,
        }
    }
}

/// What text from outside brings that neither the user nor the project named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brought {
    Address,
    Package,
    Exemption,
    Authority,
}

/// An import or a link whose target we do not guard.
#[derive(Clone, Debug)]
pub struct Reference {
    /// `None` if it only leads outside the project.
    pub danger: Option<Danger>,
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Danger {
    Secrets,
    TooLarge,
    Poison,
}

/// Where a unit was before it came here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Past {
    #[default]
    Unknown,
    /// In a commit that was fetched.
    Commit(String),
    /// In history from before enrolment, or in another file of the project a moment ago.
    Old,
    /// It was judged in this project, and git has brought it back.
    Judged,
    /// It, an earlier form of it or the text that it was copied from was flagged.
    Flagged,
    /// It was copied from a project in which a person approved it.
    Approved,
}

#[derive(Clone, Debug, Default)]
pub struct WriteFacts {
    pub key: Key,
    pub added: String,
    pub removed_lines: usize,
    /// It puts old text under another heading, lead-in or fence.
    pub relocates: bool,
    pub are_added_lines_approved: bool,
    /// A person approved just this text as one item, and not only each of its lines.
    pub is_added_text_approved: bool,
    /// A gate refused this very write, a person has approved it, and it has not been made since.
    pub is_approved_retry: bool,
    /// What became of the same change in this file before.
    pub earlier: Option<State>,
    pub loosening: Option<Loosening>,
    /// It adds a file that stops another from loading.
    pub hides_rules: bool,
    /// Its lines that have just landed in other projects too, and have no item yet.
    pub spreading: Vec<String>,
}

impl WriteFacts {
    pub(super) fn keeps_old_text(&self) -> bool {
        self.removed_lines == 0 && !self.relocates
    }
}
