//! The configuration and the folders that are in force.

mod system_policy;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::catalog::{Addition, AgentHome, Catalog, Scope};
use crate::config::{Alerts, Config};
use crate::detect;
use crate::dirs::Dirs;
use crate::disk::links;
use crate::journal::{self, Journal, Root, RootKind};
use crate::model::Mode;
use crate::text::Text;

pub use system_policy::{SystemPolicy, parse_policy};

#[derive(Debug)]
pub struct Setup {
    pub dirs: Dirs,
    pub policy: Arc<SystemPolicy>,
    /// The user's, raised to the policy's floor.
    pub config: Config,
    pub detection: detect::Settings,
    pub scope: Arc<Scope>,
    /// Why the configuration file is not the one in force, if it is not.
    pub config_problem: Option<String>,
    roots: Vec<Root>,
    /// All that the journal had, whether or not their sources are guarded here.
    pub additions: Vec<Addition>,
}

pub fn config_text(dirs: &Dirs) -> Result<String> {
    // Reading a pipe would hang.
    let bytes = match fs::metadata(&dirs.config_file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => fs::read(&dirs.config_file),
    };
    let bytes = bytes.with_context(|| format!("cannot read {}", dirs.config_file.display()))?;
    Ok(Text::new(&bytes).with_line_feeds())
}

pub fn parse_config(text: &str, dirs: &Dirs) -> Result<Config> {
    Ok(Config::parse(text, &dirs.config_file, &dirs.home, |path| links::resolve(&path).unwrap_or(path))?)
}

/// The file as it is, which may not be in force.
pub fn read_config(dirs: &Dirs) -> Result<Config> {
    parse_config(&config_text(dirs)?, dirs)
}

/// The configuration raised to the policy's floor, for commands that create no state.
pub struct InForce {
    pub config: Config,
    pub config_problem: Option<String>,
    pub policy: SystemPolicy,
}

pub fn config_in_force(dirs: &Dirs) -> Result<InForce> {
    let journal = Journal::exists(&dirs.state).then(|| Journal::open(&dirs.state));
    // A broken journal cannot vouch for anything weaker than the defaults.
    let accepted = journal.as_ref().and_then(|journal| {
        let accepted = journal.as_ref().ok().and_then(|journal| journal.accepted_config().ok());
        accepted.unwrap_or(Some(String::new()))
    });
    let policy = SystemPolicy::load(dirs, || journal?.ok()?.system_policy().ok()?);
    let (config, config_problem) = choose_config(dirs, accepted, None)?;
    Ok(InForce { config: policy.floor.under(config), config_problem, policy })
}

/// The scope over `projects` and the agents' folders as the environment has them, with no help from the journal.
pub fn scope_over(projects: Vec<PathBuf>, config: &Config, home: &Path) -> Scope {
    let catalog = Catalog::extended(&config.files, &config.prune);
    let homes = catalog.agent_homes(home, |name| std::env::var(name).ok());
    Scope::new(catalog, projects, &homes)
}

/// Where to send an alert that the journal cannot keep.
pub fn alerts_in_force(dirs: &Dirs) -> Alerts {
    let by_policy = || SystemPolicy::load(dirs, || None).floor.under(Config::default()).alerts;
    config_in_force(dirs).map_or_else(|_| by_policy(), |in_force| in_force.config.alerts)
}

/// The file is in force unless it is broken, or weaker than what was accepted.
fn choose_config(
    dirs: &Dirs,
    accepted: Option<String>,
    run_mode: Option<Mode>,
) -> Result<(Config, Option<String>)> {
    let new = read_config(dirs);
    let Some(accepted) = accepted else { return Ok((new?, None)) };
    let old = parse_config(&accepted, dirs)?;
    Ok(match new.map(|new| (new.weakenings(&old, run_mode).join(", "), new)) {
        Ok((ways, new)) if ways.is_empty() => (new, None),
        Ok((ways, _)) => (old, Some(format!("a change awaits approval ({ways}); see `ctxwarden pending`"))),
        Err(mistake) => (old, Some(format!("{mistake:#}"))),
    })
}

impl Setup {
    pub fn load(dirs: &Dirs, journal: &Journal) -> Result<Self> {
        let (config, config_problem) = choose_config(dirs, journal.accepted_config()?, journal.run_mode()?)?;
        let policy = Arc::new(SystemPolicy::load(dirs, || journal.system_policy().ok()?));
        let (config, roots, additions) = (policy.floor.under(config), journal.roots()?, journal.additions()?);
        Ok(Self { config_problem, ..Self::new(dirs, config, policy, &roots, additions) })
    }

    /// The same configuration over other folders.
    pub fn with_roots(&self, roots: &[Root], additions: Vec<Addition>) -> Self {
        let new = Self::new(&self.dirs, self.config.clone(), self.policy.clone(), roots, additions);
        Self { config_problem: self.config_problem.clone(), ..new }
    }

    pub fn new(
        dirs: &Dirs,
        config: Config,
        policy: Arc<SystemPolicy>,
        roots: &[Root],
        additions: Vec<Addition>,
    ) -> Self {
        let (homes, projects): (Vec<&Root>, Vec<&Root>) =
            roots.iter().filter(|root| root.active).partition(|root| root.kind == RootKind::Agent);
        let home = |root: &Root| AgentHome { agent: root.agent.clone(), folder: root.path.clone() };
        let scope = Scope::new(
            Catalog::extended(&config.files, &config.prune),
            projects.into_iter().map(|root| root.path.clone()).collect(),
            &homes.into_iter().map(home).collect::<Vec<_>>(),
        );
        let (scope, roots) = (Arc::new(scope.with_additions(additions.clone())), roots.to_vec());
        let detection = config.detection();
        Self { dirs: dirs.clone(), policy, detection, config, scope, config_problem: None, roots, additions }
    }

    /// The same with what settings add by now. `None` if that has not changed.
    pub fn with_new_additions(&self, journal: &Journal) -> journal::Result<Option<Self>> {
        let additions = journal.additions()?;
        Ok((additions != self.additions).then(|| self.with_roots(&self.roots, additions)))
    }

    pub fn default_mode(&self, journal: &Journal) -> journal::Result<Mode> {
        Ok(self.own_default_mode(journal)?.max(self.policy.floor.mode()))
    }

    fn own_default_mode(&self, journal: &Journal) -> journal::Result<Mode> {
        Ok(journal.run_mode()?.unwrap_or(self.config.mode))
    }

    /// Not even a pause goes below the system policy.
    pub fn mode_for(&self, journal: &Journal, path: &Path) -> journal::Result<Mode> {
        let own = match journal.paused_until()? {
            Some(_) => Mode::Observe,
            None => self.config.mode_for(path).map_or_else(|| self.own_default_mode(journal), Ok)?,
        };
        Ok(own.max(self.policy.floor.mode_for(path)))
    }

    /// Whether poison is taken out of the files that have no mode of their own.
    pub fn is_holding(&self, journal: &Journal) -> journal::Result<bool> {
        let is_own_holding =
            self.own_default_mode(journal)? > Mode::Observe && journal.paused_until()?.is_none();
        Ok(is_own_holding || self.policy.floor.mode() > Mode::Observe)
    }

    /// Whether the system policy denies the text, so that nobody can approve it.
    pub fn forbids(&self, text: &str) -> bool {
        self.detection.forbidden(text).is_some()
    }
}
