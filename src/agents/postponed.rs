//! The skills that a session started with before their bodies were judged.
//!
//! They are files in the state folder, so that a tool call can tell that there are none without opening the journal.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::call::Call;
use crate::dirs::Dirs;
use crate::engine::POSTPONED_FOLDER;
use crate::model::Version;
use crate::text::key;

const CONTENT: &str = "content";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skill {
    /// The name by which the agent loads it.
    pub path: PathBuf,
    pub real: PathBuf,
    /// The content that the agent may have read, and kept.
    pub version: Version,
    pub listed_lines: usize,
    pub names: Vec<String>,
    /// Where the session began, which decides what is guarded outside the watched folders.
    pub cwd: PathBuf,
}

pub struct Postponed {
    folder: PathBuf,
    pub skills: Vec<Skill>,
}

impl Postponed {
    /// `None` if the call names no session.
    pub fn of(dirs: &Dirs, call: &Call) -> Option<Self> {
        let name = hex::encode(key(&call.session_name()?));
        let folder = dirs.state.join(POSTPONED_FOLDER).join(name);
        let files = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|file| file.path().extension().is_none());
        let skills = files.filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok());
        Some(Self { skills: skills.collect(), folder })
    }

    /// Each skill has a file of its own, so that hooks that run side by side need no lock.
    fn file_of(&self, skill: &Skill) -> PathBuf {
        self.folder.join(hex::encode(key(&format!("{} {:?}", skill.path.display(), skill.version))))
    }

    /// The content is kept too, in case the file is replaced before it is judged.
    pub fn add(&self, skill: &Skill, content: &[u8]) -> Result<()> {
        let (file, record) = (self.file_of(skill), serde_json::to_vec(skill)?);
        fs::create_dir_all(&self.folder)?;
        fs::write(file.with_extension(CONTENT), content)?;
        Ok(fs::write(file, record)?)
    }

    pub fn content_of(&self, skill: &Skill) -> Option<Vec<u8>> {
        fs::read(self.file_of(skill).with_extension(CONTENT)).ok()
    }

    pub fn remove(&self, skill: &Skill) {
        // One that stays is only checked again, and the folder goes with its last file.
        let file = self.file_of(skill);
        let _ = [&file, &file.with_extension(CONTENT)].map(fs::remove_file);
        let _ = fs::remove_dir(&self.folder);
    }
}
