//! Files that an agent loads or runs because one of its settings names them.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Format, Layer, Pattern};

#[derive(Clone, Debug, PartialEq)]
pub struct Addition {
    /// The guarded file that names them. They are guarded for as long as it is.
    pub source: PathBuf,
    pub folder: PathBuf,
    pub added: Added,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Added {
    /// The folder is a plugin.
    Plugin,
    /// What matches in the folder itself.
    Files(Files),
    /// What matches in any guarded folder below it. Text also counts above a project and in a workspace.
    Nested(Files),
    /// An agent works in the folder as well as in its project.
    Workspace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Files {
    pub pattern: Pattern,
    pub layer: Layer,
    pub format: Format,
}
