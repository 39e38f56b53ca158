//! Finds the configuration changes that need a person's approval.

use std::path::Path;
use std::time::Duration;

use super::{Config, Expression, Folder};
use crate::catalog::{Catalog, Format, Layer, Row, Scope};
use crate::model::Mode;

impl Config {
    /// Each way in which `self` protects less than `old`, in words. `run_mode` replaces the default mode of both.
    pub fn weakenings(&self, old: &Self, run_mode: Option<Mode>) -> Vec<&'static str> {
        let is_lowered = |path: &Path, default: Option<Mode>| {
            let [new, old] =
                [self, old].map(|config| config.mode_for(path).or(default).unwrap_or(config.mode));
            new < old
        };
        let mut paths = self.paths.iter().chain(&old.paths).map(|entry| entry.path.0.as_path());
        let expiry = |config: &Self| config.expire_after.unwrap_or(Duration::MAX);
        let lowers_a_path = paths.any(|path| is_lowered(path, None) || is_lowered(path, run_mode));
        let checks = [
            (self.mode < old.mode || lowers_a_path, "a mode is lowered"),
            (self.sensitivity < old.sensitivity, "the sensitivity is lowered"),
            (!old.folders.iter().all(|folder| self.guards(folder)), "a folder is no longer guarded"),
            (!old.poll.iter().all(|folder| folder.is_in(&self.poll)), "a folder is no longer polled"),
            (adds(&self.prune, &old.prune), "more folders are skipped"),
            (adds(&sources(&self.allow), &sources(&old.allow)), "an allow pattern is added"),
            (adds(&sources(&old.deny), &sources(&self.deny)), "a deny pattern is removed"),
            (adds(&self.trusted_generators, &old.trusted_generators), "a generator is trusted"),
            (self.alerts.command != old.alerts.command, "the alert command is changed"),
            (old.alerts.desktop && !self.alerts.desktop, "notifications are switched off"),
            (expiry(self) > expiry(old), "memory expires later or never"),
            (self.retention() < old.retention(), "history is kept for less time"),
            (adds(&old.files, &self.files), "a catalog row is removed or changed"),
            (self.overrides_a_row(old), "a catalog row is put before another that it may override"),
            (self.exempts_files(old), "a catalog row exempts files from wording checks"),
        ];
        checks.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words).collect()
    }

    /// An outer folder does not guard one that lies behind a skipped folder, such as `node_modules`.
    fn guards(&self, folder: &Folder) -> bool {
        let roots = self.folders.iter().map(|root| root.0.clone()).collect();
        let scope = || Scope::new(Catalog::extended(&self.files, &self.prune), roots, &[]);
        self.folders.contains(folder) || folder.is_in(&self.folders) && scope().enters(&folder.0)
    }

    /// The first row that matches a file decides how it is judged, so the order matters.
    fn overrides_a_row(&self, old: &Self) -> bool {
        old.files.iter().any(|row| adds(&rivals(&self.files, row), &rivals(&old.files, row)))
    }

    /// A new row can change how an imported document is read.
    fn exempts_files(&self, old: &Self) -> bool {
        let mut added = self.files.iter().filter(|row| !old.files.contains(row));
        added.any(exempts_from_wording)
    }
}

impl Folder {
    fn is_in(&self, folders: &[Self]) -> bool {
        folders.iter().any(|outer| self.0.starts_with(&outer.0))
    }
}

pub(super) fn exempts_from_wording(row: &Row) -> bool {
    row.layer == Layer::Settings || row.format != Format::Text
}

/// The rows before `row` that would give a file another layer or format.
fn rivals<'a>(rows: &'a [Row], row: &Row) -> Vec<&'a Row> {
    let before = rows.iter().take_while(|other| *other != row);
    before.filter(|other| (other.layer, other.format) != (row.layer, row.format)).collect()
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
        let parse = |text: &str| Config::parse(text, Path::new("c"), Path::new("/h"), |path| path).unwrap();
        let rows = |layers: &[&str]| -> String {
            layers.iter().map(|layer| format!("[[files]]\nlayer = '{layer}'\nproject = ['a']\n")).collect()
        };
        let [memory, rules_first, rules_last] =
            [&["memory"][..], &["rules", "memory"], &["memory", "rules"]].map(rows);
        for (old, new, is_weaker) in [
            ("", "mode = 'observe'", true),
            ("", "[[paths]]\npath = '~/a'\nmode = 'observe'", true),
            ("[[paths]]\npath = '/a'\nmode = 'lock'", "", true),
            ("folders = ['/a']", "folders = ['/a/b']", true),
            ("", "allow = ['.*']", true),
            ("", "alerts.command = ['true']", true),
            ("", "mode = 'lock'\ndeny = ['x']\nsensitivity = 'strict'", false),
            ("folders = ['/a/b']", "folders = ['/a']", false),
            ("folders = ['/a/node_modules/b']", "folders = ['/a']", true),
            ("poll = ['/a']", "", true),
            ("poll = ['/a/b']", "poll = ['/a', '/c']", false),
            ("", "retention = '89d'", true),
            ("", "retention = '90d'", false),
            ("", "retention = '1y'", false),
            ("retention = '1y'", "", true),
            ("retention = '30d'", "", false),
            ("expire_after = '7d'", "expire_after = '8d'", true),
            ("expire_after = '7d'", "", true),
            ("expire_after = '7d'", "expire_after = '6d'", false),
            ("", "expire_after = '7d'", false),
            (&memory, &rules_first, true),
            (&rules_last, &rules_first, true),
            (&memory, &rules_last, false),
        ] {
            assert_eq!(!parse(new).weakenings(&parse(old), None).is_empty(), is_weaker, "{old} to {new}");
        }
        let exempted = parse("[[paths]]\npath = '/a'\nmode = 'quarantine'");
        assert!(exempted.weakenings(&parse(""), None).is_empty());
        assert_eq!(exempted.weakenings(&parse(""), Some(Mode::Lock)), ["a mode is lowered"]);
    }
}
