//! The configuration and folders in force. A weaker configuration waits for a person.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Guard;
use super::record::Proposal;
use crate::catalog::{AgentHome, Catalog, Scope};
use crate::change::{Text, key};
use crate::config::Config;
use crate::detect;
use crate::dirs::Dirs;
use crate::disk::links;
use crate::journal::{Action, Journal, Root, RootKind, State, Subject, word};
use crate::policy::{Concern, Mode, Verdict};
use crate::writer::Writer;

const ACCEPTED_CONFIG: &str = "accepted config";
const ENROLLED_CONFIG: &str = "enrolled config";
const RUN_MODE: &str = "run mode";
const PAUSED_SINCE: &str = "paused since";
const PAUSED_UNTIL: &str = "paused until";

#[derive(Debug)]
pub struct Setup {
    pub config: Config,
    pub detection: detect::Settings,
    pub scope: Arc<Scope>,
    /// Why the configuration file is not the one in force, if it is not.
    pub config_problem: Option<String>,
}

fn config_text(dirs: &Dirs) -> Result<String> {
    // Reading a pipe would hang.
    let bytes = match fs::metadata(&dirs.config_file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Ok(metadata) if !metadata.is_file() => Err(std::io::Error::other("it is not a regular file")),
        _ => fs::read(&dirs.config_file),
    };
    let bytes = bytes.with_context(|| format!("cannot read {}", dirs.config_file.display()))?;
    Ok(Text::new(&bytes).lines().collect::<Vec<_>>().join("\n"))
}

fn parse(text: &str, dirs: &Dirs) -> Result<Config> {
    Ok(Config::parse(text, &dirs.config_file, &dirs.home, |path| links::resolve(&path).unwrap_or(path))?)
}

/// The configuration file as it is, for commands that keep no state.
pub fn read_config(dirs: &Dirs) -> Result<Config> {
    parse(&config_text(dirs)?, dirs)
}

impl Setup {
    pub(super) fn load(dirs: &Dirs, journal: &Journal) -> Result<Self> {
        let roots = journal.roots()?;
        let accepted = journal.setting(ACCEPTED_CONFIG)?;
        let (config, config_problem) = match (read_config(dirs), accepted) {
            // Until something is guarded there is nothing to weaken.
            (config, None) => (config?, None),
            (Err(mistake), Some(accepted)) => (parse(&accepted, dirs)?, Some(format!("{mistake:#}"))),
            (Ok(new), Some(accepted)) => {
                let old = parse(&accepted, dirs)?;
                match &new.weakenings(&old)[..] {
                    [] => (new, None),
                    ways => (
                        old,
                        Some(format!(
                            "a change awaits approval ({}); see `ctxwarden pending`",
                            ways.join(", ")
                        )),
                    ),
                }
            }
        };
        Ok(Self {
            detection: config.detection(),
            scope: Arc::new(scope_of(&config, &roots)),
            config,
            config_problem,
        })
    }
}

pub(super) fn scope_of(config: &Config, roots: &[Root]) -> Scope {
    let (homes, projects): (Vec<&Root>, Vec<&Root>) =
        roots.iter().filter(|root| root.active).partition(|root| root.kind == RootKind::Agent);
    let homes: Vec<AgentHome> = homes
        .into_iter()
        .map(|root| AgentHome { agent: root.agent.clone(), folder: root.path.clone() })
        .collect();
    let projects: Vec<PathBuf> = projects.into_iter().map(|root| root.path.clone()).collect();
    Scope::new(Catalog::extended(&config.files, &config.prune), projects, &homes)
}

impl Guard {
    pub fn reload(&mut self) -> Result<()> {
        self.setup = Arc::new(Setup::load(&self.dirs, &self.journal)?);
        Ok(())
    }

    /// Journals a changed configuration file, and accepts it unless it is weaker.
    pub(super) fn review_config(&self) -> Result<()> {
        let Ok(text) = config_text(&self.dirs) else { return Ok(()) };
        let Ok(new) = parse(&text, &self.dirs) else { return Ok(()) };
        let file = &self.dirs.config_file;
        self.journal.transaction(|| {
            for mut outdated in self.journal.items_in(State::Held, file)? {
                if outdated.text != text {
                    outdated.state = State::Gone;
                    self.journal.save_item(&outdated)?;
                }
            }
            let Some(accepted) = self.journal.setting(ACCEPTED_CONFIG)? else {
                return self.accept_config(&text);
            };
            let ways = new.weakenings(&parse(&accepted, &self.dirs)?);
            let is_raised = self.journal.item_at(key(&text), file)?.is_some_and(|item| item.state.is_out());
            if accepted == text || is_raised {
                return Ok(());
            }
            let mut entry = self.journal.draft(file, Action::Configured, &Writer::default())?;
            entry.before = Some(self.journal.store(accepted.as_bytes())?);
            entry.written = Some(self.journal.store(text.as_bytes())?);
            if ways.is_empty() {
                entry.after = entry.written;
                self.accept_config(&text)?;
            } else {
                (entry.action, entry.after) = (Action::Held, entry.before);
                let reason = format!("The old configuration stays in force, because {}.", ways.join(" and "));
                let concern = Concern::new(Verdict::Hold, "weaker-config", reason);
                self.raise(&mut entry, file, Proposal::of(concern, Subject::Config, text.clone()))?;
            }
            self.journal.append(&entry)
        })
    }

    pub(super) fn accept_config(&self, text: &str) -> Result<()> {
        self.journal.set_setting(ACCEPTED_CONFIG, Some(text))
    }

    /// The configuration at the last enrolment. Files that only a later one names are not yet enrolled.
    pub(super) fn enrolled_config(&self) -> Result<Config> {
        parse(&self.journal.setting(ENROLLED_CONFIG)?.unwrap_or_default(), &self.dirs)
    }

    pub(super) fn mark_config_enrolled(&self) -> Result<()> {
        self.journal.set_setting(ENROLLED_CONFIG, self.journal.setting(ACCEPTED_CONFIG)?.as_deref())
    }

    /// Sets the default mode, over the configured one, until the next `run`.
    pub fn set_run_mode(&self, mode: Option<Mode>) -> Result<()> {
        self.journal.set_setting(RUN_MODE, mode.as_ref().map(word).as_deref())
    }

    pub fn default_mode(&self) -> Result<Mode> {
        let chosen =
            self.journal.setting(RUN_MODE)?.and_then(|word| serde_json::from_value(word.into()).ok());
        Ok(chosen.unwrap_or(self.setup.config.mode))
    }

    pub fn mode_for(&self, path: &Path) -> Result<Mode> {
        if self.paused_until()?.is_some() {
            return Ok(Mode::Observe);
        }
        self.setup.config.mode_for(path).map_or_else(|| self.default_mode(), Ok)
    }

    pub fn paused_until(&self) -> Result<Option<Timestamp>> {
        let time = |name| {
            self.journal.setting(name).map(|time| time.and_then(|time| time.parse::<Timestamp>().ok()))
        };
        // A clock that is set back ends the pause rather than lengthening it.
        let pause = time(PAUSED_SINCE)?.zip(time(PAUSED_UNTIL)?);
        Ok(pause.filter(|&(since, until)| (since..until).contains(&Timestamp::now())).map(|(_, until)| until))
    }

    /// `None` resumes.
    pub fn pause(&self, until: Option<Timestamp>, writer: &Writer) -> Result<()> {
        self.journal.transaction(|| {
            self.journal.set_setting(PAUSED_SINCE, Some(&Timestamp::now().to_string()))?;
            self.journal.set_setting(PAUSED_UNTIL, until.map(|time| time.to_string()).as_deref())?;
            match until {
                Some(time) => self.journal.note(
                    None,
                    Action::Paused,
                    writer,
                    &format!("observing only, until {time:.0}"),
                ),
                None => self.journal.note(None, Action::Resumed, writer, ""),
            }
            .map(drop)
        })
    }
}
