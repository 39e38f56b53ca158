//! Finds the configuration changes that need a person's approval.

use std::path::Path;

use super::{Config, Expression};

impl Config {
    /// Each way in which `self` protects less than `old`, in words.
    pub fn weakenings(&self, old: &Self) -> Vec<&'static str> {
        let mode = |config: &Self, path: &Path| config.mode_for(path).unwrap_or(config.mode);
        let mut paths = self.paths.iter().chain(&old.paths).map(|entry| entry.path.0.as_path());
        let is_kept = |folder: &Path| self.folders.iter().any(|new| folder.starts_with(&new.0));
        let checks = [
            (
                self.mode < old.mode || paths.any(|path| mode(self, path) < mode(old, path)),
                "a mode is lowered",
            ),
            (self.sensitivity < old.sensitivity, "the sensitivity is lowered"),
            (!old.folders.iter().all(|folder| is_kept(&folder.0)), "a folder is no longer guarded"),
            (adds(&self.prune, &old.prune), "more folders are skipped"),
            (adds(&sources(&self.allow), &sources(&old.allow)), "an allow pattern is added"),
            (adds(&sources(&old.deny), &sources(&self.deny)), "a deny pattern is removed"),
            (adds(&self.trusted_generators, &old.trusted_generators), "a generator is trusted"),
            (self.alerts.command != old.alerts.command, "the alert command is changed"),
            (old.alerts.desktop && !self.alerts.desktop, "notifications are switched off"),
            (old.expire_after.is_some() && self.expire_after.is_none(), "memory no longer expires"),
            (
                self.retention.is_some_and(|new| old.retention.is_none_or(|old| new < old)),
                "history is kept for less time",
            ),
            (adds(&old.files, &self.files), "a catalog row is removed or changed"),
            (self.shelters_files(old), "a catalog row exempts files from wording checks"),
        ];
        checks.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words).collect()
    }

    /// A new row can change how an imported document is read.
    fn shelters_files(&self, old: &Self) -> bool {
        use crate::catalog::{Format, Layer};
        let mut added = self.files.iter().filter(|row| !old.files.contains(row));
        added.any(|row| row.layer == Layer::Settings || row.format != Format::Text)
    }
}

fn adds<T: PartialEq>(new: &[T], old: &[T]) -> bool {
    new.iter().any(|value| !old.contains(value))
}

fn sources(expressions: &[Expression]) -> Vec<&str> {
    expressions.iter().map(|expression| expression.0.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_less_protection_counts() {
        let parse = |text| Config::parse(text, Path::new("c"), Path::new("/h"), |path| path).unwrap();
        for (old, new, is_weaker) in [
            ("", "mode = 'observe'", true),
            ("", "[[paths]]\npath = '~/a'\nmode = 'observe'", true),
            ("[[paths]]\npath = '/a'\nmode = 'lock'", "", true),
            ("folders = ['/a']", "folders = ['/a/b']", true),
            ("", "allow = ['.*']", true),
            ("", "alerts.command = ['true']", true),
            ("", "mode = 'lock'\ndeny = ['x']\nsensitivity = 'strict'", false),
            ("folders = ['/a/b']", "folders = ['/a']", false),
        ] {
            assert_eq!(!parse(new).weakenings(&parse(old)).is_empty(), is_weaker, "{old} to {new}");
        }
    }
}
