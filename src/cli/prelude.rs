//! The names that most commands use.

pub(super) use std::path::{Path, PathBuf};
pub(super) use std::time::Duration;

pub(super) use anyhow::{Context as _, Result, anyhow, bail, ensure};
pub(super) use serde_json::{Value, json};

pub(super) use super::context::{
    Context, Exit, enrol, existing_folders, pack_old_versions, real_path, update_index,
};
pub(super) use super::output::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint, say};
pub(super) use super::{output, person, print};
pub(super) use crate::agents::{Agent, Gate};
pub(super) use crate::daemon::control::{self, Request};
pub(super) use crate::detect::mask_credentials;
pub(super) use crate::dirs::Dirs;
pub(super) use crate::engine::Engine;
pub(super) use crate::journal::{Index, Journal};
pub(super) use crate::model::{
    Action, Choice, Entry, EntryId, Item, ItemId, Kind, Mode, State, Subject, Writer, word,
};
pub(super) use crate::words::{count, local_time};
pub(super) use crate::{inert, writer};
