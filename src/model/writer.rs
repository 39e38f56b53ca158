//! Who made a change.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What sort of writer made a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Person,
    Agent,
    Installer,
    Git,
    Process,
    #[default]
    Unknown,
}

/// Whether the writer was seen at work, or is only the likeliest candidate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    Exact,
    #[default]
    Inferred,
}

/// The process that wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    /// What it runs, if it is a runtime or a shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The start of its command line, with credentials masked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
}

/// What is known about who made a change. The writer can choose every string, so all are untrusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Writer {
    pub kind: Kind,
    pub certainty: Certainty,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    /// Names of the process's ancestors, parent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ancestry: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Also set when an agent only started the installer or git process that wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<String>,
    /// The rows of a session that keeps no file, as its hook passed them. They are never stored.
    #[serde(skip)]
    pub unsaved_transcript: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attended: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package_manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

/// The commit that added some text. It is inferred if the search could not rule out an older one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub certainty: Certainty,
}

impl Commit {
    /// The first of several lines' commits, which is exact only if they all agree.
    pub fn common<'a>(mut commits: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let first = commits.next()?;
        let certainty =
            if commits.all(|other| other == first) { first.certainty } else { Certainty::Inferred };
        Some(Self { certainty, ..first.clone() })
    }
}

impl Writer {
    pub fn with_commit(self, Commit { id, author, certainty }: Commit) -> Self {
        Self { commit: Some(id), author: Some(author), certainty, ..self }
    }

    /// Each name that `show` prints for the writer and the programs that started it.
    pub fn names(&self) -> Vec<String> {
        let process = self.process.iter().flat_map(|process| process.script.iter().chain([&process.name]));
        let agent = self.agent.iter().filter(|_| self.kind == Kind::Agent);
        let names = process.chain(agent).chain(&self.package).chain(&self.ancestry).cloned();
        names.chain((self.kind == Kind::Installer).then(|| self.label())).collect()
    }

    fn label(&self) -> String {
        let program = self.process.as_ref().map(|process| process.name.as_str());
        match self.kind {
            Kind::Unknown => "unknown".into(),
            Kind::Person => program.filter(|name| *name != "ctxwarden").unwrap_or("a person").into(),
            Kind::Process => program.unwrap_or("a process").into(),
            Kind::Agent => {
                let name = self.agent.as_deref().unwrap_or("an agent");
                let session = self.session.as_ref().map(|id| format!("session {}", short_session(id)));
                let alone = (self.attended == Some(false)).then(|| "unattended".to_owned());
                let details: Vec<String> = session.into_iter().chain(alone).collect();
                if details.is_empty() { name.into() } else { format!("{name} ({})", details.join(", ")) }
            }
            Kind::Installer => {
                let manager = self.package_manager.as_deref().unwrap_or("a package");
                match &self.package {
                    Some(package) => format!("{manager} install script of {package}"),
                    None => format!("{manager} install"),
                }
            }
            Kind::Git => match (&self.commit, &self.author) {
                (Some(commit), Some(author)) => format!("git commit {commit:.7} by {author}"),
                (Some(commit), None) => format!("git commit {commit:.7}"),
                (None, _) => "git".into(),
            },
        }
    }
}

/// A random UUID is told apart by its first group. Other ids are printed whole: a UUID of version 7 starts
/// with the time, so all those of one minute share that group.
fn short_session(id: &str) -> &str {
    let groups: Vec<&str> = id.split('-').collect();
    let is_uuid = groups[0].len() == 8 && groups.concat().chars().all(|digit| digit.is_ascii_hexdigit());
    if is_uuid && groups.get(2).is_none_or(|version| version.starts_with('4')) { groups[0] } else { id }
}

impl fmt::Display for Writer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let guessed = self.certainty == Certainty::Inferred && self.kind != Kind::Unknown;
        let hedge = if guessed { "probably " } else { "" };
        let label = self.label().replace(char::is_control, "\u{fffd}");
        formatter.pad(&format!("{hedge}{label}"))
    }
}
