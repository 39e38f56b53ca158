//! A process with its ancestors, and what that says about who is behind it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use super::os::{self, Identity, Status};
use super::program::{Program, Role, listed};
use super::small_file;
use crate::catalog::{Agent, BUILT_IN, WEAK_MARKER};
use crate::detect::mask_credentials;
use crate::model::{Certainty, Kind, Process, Writer};

const MAX_DEPTH: usize = 64;
const MAX_COMMAND_LETTERS: usize = 200;
const INSTALL_EVENTS: &str = "preinstall install postinstall prepublish preprepare prepare postprepare";
/// npm commands that run those scripts without installing anything.
const NOT_INSTALLS: &str = "run run-script pack publish version";

/// One process at one moment.
#[derive(Clone)]
pub struct Member {
    pub status: Status,
    pub program: Arc<Program>,
    pub cwd: Option<PathBuf>,
}

impl Member {
    pub fn read(pid: u32) -> Option<Self> {
        let status = os::status(pid)?;
        Some(Self { cwd: os::cwd(pid), program: Arc::new(Program::of(&status)), status })
    }

    pub fn role(&self) -> Role {
        self.program.role
    }
}

/// This process and its ancestors, as they were when first asked for.
pub static OWN: LazyLock<Lineage> =
    LazyLock::new(|| Lineage::trace(Member::read(std::process::id()), Member::read));

/// A process, then its parent, and so on.
#[derive(Clone, Default)]
pub struct Lineage {
    pub members: Vec<Member>,
}

/// An agent behind a process.
pub struct Driver<'a> {
    pub agent: &'static Agent,
    /// Empty when only its markers were seen.
    pub processes: Vec<&'a Member>,
}

pub(super) struct Install {
    manager: String,
    package: Option<String>,
}

impl Lineage {
    pub fn trace(first: Option<Member>, mut read: impl FnMut(u32) -> Option<Member>) -> Self {
        let parent = |child: &Member| {
            // A parent that is younger than its child is another process, which reuses the PID.
            read(child.status.parent).filter(|parent| parent.status.id.born <= child.status.id.born)
        };
        let members = std::iter::successors(first, parent).take(MAX_DEPTH);
        Self { members: members.collect() }
    }

    pub fn includes(&self, id: Identity) -> bool {
        self.members.iter().any(|member| member.status.id == id)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        (self.members.iter()).find_map(|member| member.program.variable(name))
    }

    /// A variable of the process itself (or of its parent, once it has ended), unless the observer
    /// inherited the same value: then it only shows that both have a common ancestor.
    fn marker(&self, name: &str, observer: &Lineage) -> Option<&str> {
        let readable = |member: &&Member| !member.program.variables.is_empty();
        let value = self.members.iter().find(readable)?.program.variable(name)?;
        let own = observer.members.first();
        (own.and_then(|own| own.program.variable(name)) != Some(value)).then_some(value)
    }

    /// The agent whose markers the process carries, not counting the weak one.
    pub fn marked_agent(&self, observer: &Lineage) -> Option<&'static Agent> {
        BUILT_IN.agents.iter().find(|agent| {
            let mut names = agent.markers.iter().chain(&agent.sessions);
            names.any(|name| *name != WEAK_MARKER && self.marker(name, observer).is_some())
        })
    }

    pub fn driver(&self, observer: &Lineage) -> Option<Driver<'_>> {
        let nearest = self.members.iter().find_map(|member| match member.role() {
            Role::Agent(agent) => Some(agent),
            _ => None,
        });
        let agent = nearest.or_else(|| self.marked_agent(observer)).or_else(|| {
            self.marker(WEAK_MARKER, observer)?;
            BUILT_IN.agents.iter().find(|agent| agent.sets(WEAK_MARKER))
        })?;
        let is_agent = |member: &&Member| member.role() == Role::Agent(agent);
        let processes = self.members.iter().filter(is_agent).collect();
        Some(Driver { agent, processes })
    }

    /// Whether the only sign of an agent is the marker that editors give their terminals.
    pub fn is_weakly_marked(&self, observer: &Lineage) -> bool {
        self.marked_agent(observer).is_none()
            && (self.driver(observer)).is_some_and(|driver| driver.processes.is_empty())
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.members.iter().any(|member| member.role() == role)
    }

    fn attended(&self, driver: &Driver) -> Option<bool> {
        let started_with =
            |arguments| (driver.processes.iter()).any(|member| member.program.has_argument(arguments));
        let entry = (self.variable("CLAUDE_CODE_ENTRYPOINT"))
            .filter(|_| driver.agent.name == "claude")
            .unwrap_or_default();
        if started_with(&driver.agent.headless) {
            return Some(false);
        }
        if started_with(&driver.agent.embedded) || entry.starts_with("claude-") {
            return Some(true);
        }
        let is_editor = |member: &Member| matches!(member.role(), Role::Editor | Role::AgentEditor);
        if let Some(outermost) = driver.processes.last() {
            let is_parent = |member: &&Member| member.status.id.pid == outermost.status.parent;
            let in_editor = self.members.iter().filter(is_parent).any(is_editor);
            let in_terminal = driver.processes.iter().any(|member| member.status.terminal);
            return Some(in_editor || in_terminal);
        }
        if driver.agent.name == "cursor" || self.members.iter().any(is_editor) {
            return Some(true);
        }
        // When the agent is not among the ancestors, a terminal does not prove that a person attends.
        let in_terminal = self.members.iter().any(|member| member.status.terminal);
        (entry.starts_with("sdk-") || !in_terminal).then_some(false)
    }

    fn session(&self, driver: &Driver, observer: &Lineage) -> Option<String> {
        // Only children are asked, because the agent's own environment names the session that started it.
        let is_child = self.members.first()?.role() != Role::Agent(driver.agent);
        let from_marker =
            (driver.agent.sessions.iter().filter(|_| is_child)).find_map(|name| self.marker(name, observer));
        let session = from_marker.map(str::to_owned);
        session.or_else(|| claude_session(driver.processes.first()?))
    }

    pub fn is_install(&self, observer: &Lineage) -> bool {
        let is_manager = |member: &Member| matches!(member.role(), Role::Installer(_));
        self.members.iter().any(|member| is_manager(member) || script_of(member, observer).is_some())
    }

    fn install(&self, observer: &Lineage) -> Option<Install> {
        let script = self.members.iter().find_map(|member| script_of(member, observer));
        script.or_else(|| {
            self.members.iter().enumerate().find_map(|(depth, member)| {
                let Role::Installer(manager) = member.role() else { return None };
                let package = self.members[..depth].iter().find_map(python_package);
                Some(Install { manager: manager.to_owned(), package })
            })
        })
    }

    fn is_typed(&self) -> bool {
        let role = |depth: usize| self.members.get(depth).map(Member::role);
        match role(0) {
            Some(Role::Editor | Role::AgentEditor | Role::InteractiveShell) => true,
            Some(Role::FileTool) => role(1) == Some(Role::InteractiveShell),
            _ => false,
        }
    }

    /// The writer that this process stands for. Nothing that `observer` inherited counts.
    pub fn describe(&self, observer: &Lineage) -> Writer {
        self.describe_with(self.install(observer), observer)
    }

    /// The same for one file. A project's own script is no installer there, so it counts as whoever ran it.
    pub fn describe_for(&self, observer: &Lineage, file: &Path, project: &Path) -> Writer {
        let install = self.install(observer).filter(|_| !self.is_own_script(observer, file, project));
        self.describe_with(install, observer)
    }

    fn describe_with(&self, install: Option<Install>, observer: &Lineage) -> Writer {
        let Some((first, ancestors)) = self.members.split_first() else { return Writer::default() };
        let in_editor_terminal = self.is_weakly_marked(observer) && self.has_role(Role::InteractiveShell);
        let driver = self.driver(observer).filter(|_| !in_editor_terminal);
        let kind = if install.is_some() {
            Kind::Installer
        } else if first.role() == Role::Git {
            Kind::Git
        } else if driver.is_some() {
            Kind::Agent
        } else if self.is_typed() {
            Kind::Person
        } else {
            Kind::Process
        };
        let mut writer = Writer {
            kind,
            certainty: Certainty::Inferred,
            process: Some(Process {
                pid: first.status.id.pid,
                name: first.program.name.clone(),
                script: first
                    .program
                    .script()
                    .map(|name| mask_credentials(&name).chars().take(MAX_COMMAND_LETTERS).collect()),
                command: masked_command(&first.program),
            }),
            ancestry: (ancestors.iter().map(|member| member.program.name.clone())).collect(),
            cwd: first.cwd.as_ref().map(|cwd| cwd.display().to_string()),
            ..Writer::default()
        };
        if let Some(driver) = driver {
            self.name_agent(&driver, observer, &mut writer);
        }
        if let Some(install) = install {
            writer.package_manager = Some(install.manager);
            writer.package = install.package;
        }
        writer
    }

    pub fn name_agent(&self, driver: &Driver, observer: &Lineage, writer: &mut Writer) {
        writer.agent = Some(driver.agent.name.to_owned());
        writer.session = self.session(driver, observer);
        writer.attended = self.attended(driver);
    }
}

fn masked_command(program: &Program) -> String {
    // Masking comes before the cut, which could leave a token too short to recognise.
    let mut arguments = program.arguments.to_vec();
    for at in 1..arguments.len() {
        // Quotes show where a passphrase ends.
        if arguments[at - 1].starts_with("--") && arguments[at].contains(' ') {
            arguments[at] = format!("\"{}\"", arguments[at]);
        }
    }
    let command = arguments.join(" ");
    let masked = mask_credentials(&command);
    masked.chars().take(MAX_COMMAND_LETTERS).collect()
}

/// The install script that a process is part of, going by what its package manager told it.
pub(super) fn script_of(member: &Member, observer: &Lineage) -> Option<Install> {
    let program = &member.program;
    if program.name.starts_with("build-script-") {
        let package = program.variable("CARGO_PKG_NAME").map(str::to_owned);
        return Some(Install { manager: "cargo".into(), package });
    }
    let script = |program: &'_ Program| {
        ["npm_lifecycle_event", "npm_package_name"].map(|name| program.variable(name).map(str::to_owned))
    };
    let command = program.variable("npm_command").unwrap_or_default();
    let event = program.variable("npm_lifecycle_event")?;
    let inherited = (observer.members.first()).is_some_and(|own| script(&own.program) == script(program));
    if inherited || !listed(INSTALL_EVENTS, event) || listed(NOT_INSTALLS, command) {
        return None;
    }
    let user_agent = program.variable("npm_config_user_agent").unwrap_or("npm");
    let package = program.variable("npm_package_name").map(str::to_owned);
    Some(Install { manager: user_agent.split('/').next()?.to_owned(), package })
}

/// A Python build runs in the package's source folder, which may also state its name.
fn python_package(member: &Member) -> Option<String> {
    let source = member.cwd.as_ref()?;
    let published = small_file::read(&source.join("PKG-INFO")).and_then(|info| {
        let name = info.lines().find_map(|line| line.strip_prefix("Name:"))?;
        Some(name.trim().to_owned())
    });
    let declared = || {
        let project: toml::Table =
            crate::limits::parse_toml(&small_file::read(&source.join("pyproject.toml"))?).ok()?;
        Some(project.get("project")?.get("name")?.as_str()?.to_owned())
    };
    let folder = || {
        let name = source.file_name()?.to_string_lossy().into_owned();
        source.join("setup.py").is_file().then_some(name)
    };
    published.or_else(declared).or_else(folder)
}

/// Claude Code records the session of each of its processes.
fn claude_session(member: &Member) -> Option<String> {
    let Role::Agent(agent @ Agent { name: "claude", .. }) = member.role() else { return None };
    let folder = match member.program.variable("CLAUDE_CONFIG_DIR") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(member.program.variable("HOME")?).join(agent.folder),
    };
    let record = small_file::read(&folder.join(format!("sessions/{}.json", member.status.id.pid)))?;
    let record: serde_json::Value = serde_json::from_str(&record).ok()?;
    Some(record.get("sessionId")?.as_str()?.to_owned())
}
