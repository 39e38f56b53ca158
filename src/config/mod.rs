//! The user's configuration, parsed from text.

mod floor;
mod weakening;

use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::Regex;
use serde::de::{Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use crate::catalog::{Row, expand_home};
use crate::detect::{self, Sensitivity};
use crate::model::{Mode, Writer};

pub use floor::Floor;

const DEFAULT_RETENTION: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "any_case")]
    pub mode: Mode,
    #[serde(deserialize_with = "any_case")]
    pub sensitivity: Sensitivity,
    pub folders: Vec<Folder>,
    /// Folders whose file system sends no events, beyond the kinds that are recognised.
    pub poll: Vec<Folder>,
    pub prune: Vec<String>,
    allow: Vec<Expression>,
    deny: Vec<Expression>,
    #[serde(skip)]
    system_deny: Vec<Expression>,
    /// Only the system policy may have this key.
    approvals: Option<toml::Spanned<Files>>,
    pub trusted_generators: Vec<String>,
    #[serde(deserialize_with = "duration")]
    pub expire_after: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    retention: Option<Duration>,
    pub alerts: Alerts,
    paths: Vec<PathMode>,
    pub files: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub desktop: bool,
    /// A program and its arguments, which gets each alert as JSON.
    pub command: Vec<String>,
    /// The system policy's, which runs as well.
    #[serde(skip)]
    pub system_command: Vec<String>,
}

impl Alerts {
    /// Each command that is set, once.
    pub fn commands(&self) -> impl Iterator<Item = &[String]> {
        let own = Some(&self.command).filter(|own| **own != self.system_command);
        [&self.system_command].into_iter().chain(own).map(Vec::as_slice).filter(|words| !words.is_empty())
    }
}

impl Default for Alerts {
    fn default() -> Self {
        Self { desktop: true, command: Vec::new(), system_command: Vec::new() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PathMode {
    path: Folder,
    #[serde(deserialize_with = "any_case")]
    mode: Mode,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a path that starts with `/`, or a list of such paths")]
enum Files {
    One(Folder),
    Several(Vec<Folder>),
}

impl Files {
    fn as_slice(&self) -> &[Folder] {
        match self {
            Self::One(file) => std::slice::from_ref(file),
            Self::Several(files) => files,
        }
    }
}

/// An absolute path, once the configuration is parsed.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct Folder(pub PathBuf);

impl TryFrom<PathBuf> for Folder {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let is_anchored = path.is_absolute() || path.starts_with("~");
        is_anchored.then_some(Self(path)).ok_or("a path must start with `/` or `~/`")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Expression(Regex);

impl TryFrom<String> for Expression {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

fn any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.to_lowercase().into_deserializer())
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let parsed = humantime::parse_duration(&String::deserialize(deserializer)?);
    parsed.map(Some).map_err(|error| D::Error::custom(format!("{error}; write a duration such as \"30d\"")))
}

#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {cause}. Correct that line; docs/configuration.md lists the keys", file.display())]
pub struct Mistake {
    file: PathBuf,
    line: usize,
    cause: String,
}

impl Config {
    /// `resolve` gives each configured path its real location.
    pub fn parse(
        text: &str,
        file: &Path,
        home: &Path,
        resolve: impl Fn(PathBuf) -> PathBuf,
    ) -> Result<Self, Mistake> {
        let config = Self::parse_any(text, file, home, resolve)?;
        let Some(approvals) = &config.approvals else { return Ok(config) };
        let cause =
            "only the system policy takes `approvals`; use `ctxwarden approve --import FILE`".to_owned();
        Err(Mistake {
            file: file.to_owned(),
            line: text[..approvals.span().start].split('\n').count(),
            cause,
        })
    }

    /// The user's configuration or the system policy.
    fn parse_any(
        text: &str,
        file: &Path,
        home: &Path,
        resolve: impl Fn(PathBuf) -> PathBuf,
    ) -> Result<Self, Mistake> {
        let mut config: Self = crate::limits::parse_toml(text).map_err(|error| {
            let cause = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
            Mistake { file: file.to_owned(), line: error.line, cause }
        })?;
        let paths = config.paths.iter_mut().map(|entry| &mut entry.path);
        for folder in config.folders.iter_mut().chain(&mut config.poll).chain(paths) {
            folder.0 = resolve(expand_home(&folder.0, home));
        }
        if let Some(program) = config.alerts.command.first_mut() {
            *program = expand_home(Path::new(program), home).to_string_lossy().into_owned();
        }
        Ok(config)
    }

    /// The mode of the longest `[[paths]]` entry that covers the path.
    pub fn mode_for(&self, path: &Path) -> Option<Mode> {
        let covering = self.paths.iter().filter(|entry| path.starts_with(&entry.path.0));
        covering.max_by_key(|entry| entry.path.0.as_os_str().len()).map(|entry| entry.mode)
    }

    pub fn retention(&self) -> Duration {
        self.retention.unwrap_or(DEFAULT_RETENTION)
    }

    /// Whether the user named this writer, or a program that started it, as a trusted generator.
    pub fn trusts(&self, writer: &Writer) -> bool {
        writer.names().iter().any(|name| self.trusted_generators.contains(name))
    }

    pub fn detection(&self) -> detect::Settings {
        let compiled = |list: &[Expression]| list.iter().map(|expression| expression.0.clone()).collect();
        detect::Settings {
            sensitivity: self.sensitivity,
            allow: compiled(&self.allow),
            deny: compiled(&self.deny),
            system_deny: compiled(&self.system_deny),
        }
    }
}
