//! One transcript, in the form that every agent's reader produces.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::Unavailable;
use super::rows::{self, Budget};

/// Everything in which the agents' transcripts differ.
pub struct Format {
    /// Its name in the catalog.
    pub agent: &'static str,
    /// Where the transcripts are, below the agent's own folder.
    pub folder: &'static str,
    pub read: fn(&str, &mut Log),
    /// The transcript that started this one, if this is a subagent's.
    pub parent: fn(&Path) -> Option<PathBuf>,
    pub subagents: fn(&Log) -> Vec<PathBuf>,
    /// The one folder from which the rest of a large result may be read.
    pub side_folder: fn(&Path) -> Option<PathBuf>,
    /// A call may reach the file only after its tool has run.
    pub is_written_late: bool,
}

pub enum Event {
    Prompt {
        text: String,
        may_be_pasted: bool,
    },
    /// What an agent told its subagent.
    Brief(String),
    Call {
        id: String,
        name: String,
        input: Value,
    },
    Result {
        id: String,
        text: String,
        is_error: bool,
        side_file: Option<PathBuf>,
    },
    /// What the user said on turning a call down.
    Refusal {
        id: String,
        text: String,
    },
    /// A file that was put into the prompt.
    File {
        path: String,
        text: String,
    },
    /// A subagent's answer that arrived outside any call.
    Report(String),
    /// Text from elsewhere that arrived outside any call.
    Outside {
        source: String,
        text: String,
    },
    /// The working folder from here on.
    Folder(PathBuf),
}

pub struct Log {
    pub format: &'static Format,
    pub file: PathBuf,
    pub session: Option<String>,
    /// The working folder at the start.
    pub cwd: Option<PathBuf>,
    pub is_subagent: bool,
    /// Whether any row had the agent's format.
    pub is_recognised: bool,
    pub events: Vec<(Option<Timestamp>, Event)>,
    time: Option<Timestamp>,
    folder: String,
}

impl Log {
    pub fn read(format: &'static Format, file: &Path, budget: &mut Budget) -> Result<Self, Unavailable> {
        Self::parse(format, file, &budget.read(file).ok_or(Unavailable::Missing)?)
    }

    pub fn parse(format: &'static Format, file: &Path, text: &str) -> Result<Self, Unavailable> {
        let mut log = Self {
            format,
            file: file.to_owned(),
            session: None,
            cwd: None,
            is_subagent: (format.parent)(file).is_some(),
            is_recognised: false,
            events: Vec::new(),
            time: None,
            folder: String::new(),
        };
        (format.read)(text, &mut log);
        match log.is_recognised {
            true => Ok(log),
            false if text.trim().is_empty() => Err(Unavailable::Missing),
            false => Err(Unavailable::UnknownFormat),
        }
    }

    /// Starts a row of the agent's format.
    pub fn row(&mut self, time: &Value) {
        self.is_recognised = true;
        self.time = time.as_str().and_then(|time| time.parse().ok());
    }

    pub fn push(&mut self, event: Event) {
        self.events.push((self.time, event));
    }

    pub fn set_session(&mut self, id: &Value) {
        if self.session.is_none() {
            self.session = id.as_str().map(str::to_owned);
        }
    }

    pub fn set_folder(&mut self, folder: &str) {
        if folder.starts_with('/') && folder != self.folder {
            folder.clone_into(&mut self.folder);
            self.cwd.get_or_insert_with(|| folder.into());
            self.push(Event::Folder(folder.into()));
        }
    }

    pub fn prompt(&mut self, text: String, may_be_pasted: bool) {
        self.push(if self.is_subagent { Event::Brief(text) } else { Event::Prompt { text, may_be_pasted } });
    }

    pub fn call(&mut self, id: &Value, name: &Value, input: Value) {
        self.push(Event::Call { id: rows::string(id), name: rows::string(name), input });
    }

    /// A command that the user ran, whose output the agent was shown.
    pub fn users_command(&mut self, command: &str, text: String) {
        self.call(&Value::Null, &"bash".into(), serde_json::json!({"command": command}));
        self.push(Event::Result { id: String::new(), text, is_error: false, side_file: None });
    }
}
