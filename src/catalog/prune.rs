//! Tells build output and dependencies from a source folder of the same name.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use serde::Deserialize;

use super::pattern::folded;

/// By the Cache Directory Tagging Specification, this marks a folder that can be made again.
const CACHE_TAG: &str = "CACHEDIR.TAG";

/// `catalog.toml` explains the fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    always: Vec<String>,
    marked: BTreeMap<String, Vec<String>>,
}

impl Prune {
    pub fn add(&mut self, names: &[String]) {
        self.always.extend(names.iter().map(|name| folded(name)));
    }

    /// A quick test that is false for nearly every folder.
    pub fn may_cover(&self, name: &OsStr) -> bool {
        !name.is_ascii()
            || self.always.iter().chain(self.marked.keys()).any(|known| name.eq_ignore_ascii_case(known))
    }

    pub fn always_covers(&self, name: &str) -> bool {
        self.always.iter().any(|pruned| pruned == name)
    }

    /// `name` is the folder's own, folded. The disk is asked only for the few names that need a mark.
    pub fn covers(&self, name: &str, folder: &Path) -> bool {
        self.always_covers(name)
            || self.marked.get(name).is_some_and(|marks| {
                marks.iter().map(String::as_str).chain([CACHE_TAG]).any(|mark| {
                    match mark.strip_prefix("../") {
                        Some(beside) => folder.with_file_name(beside).exists(),
                        None => folder.join(mark).exists(),
                    }
                })
            })
    }
}
