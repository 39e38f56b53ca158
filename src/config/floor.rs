//! The system policy: the keys of a configuration, as a floor under the user's own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::weakening::exempts_from_wording;
use super::{Config, Expression, Folder, Mistake};
use crate::model::Mode;

#[derive(Clone, Debug, Default)]
pub struct Floor {
    config: Config,
    /// A key that the policy leaves out sets no floor, though it has a default.
    keys: BTreeSet<String>,
}

impl Floor {
    pub fn parse(
        text: &str,
        file: &Path,
        home: &Path,
        resolve: impl Fn(PathBuf) -> PathBuf,
    ) -> Result<Self, Mistake> {
        let config = Config::parse_any(text, file, home, resolve)?;
        let table: toml::Table = crate::limits::parse_toml(text).unwrap_or_default();
        let alerts = table.get("alerts").and_then(toml::Value::as_table).into_iter().flatten();
        let keys = table.keys().cloned().chain(alerts.map(|(name, _)| format!("alerts.{name}"))).collect();
        Ok(Self { config, keys })
    }

    fn sets(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    /// The least mode wherever no `[[paths]]` entry applies.
    pub fn mode(&self) -> Mode {
        if self.sets("mode") { self.config.mode } else { Mode::Observe }
    }

    pub fn mode_for(&self, path: &Path) -> Mode {
        self.config.mode_for(path).unwrap_or(self.mode())
    }

    /// Whether it keeps any file from being only observed.
    pub fn holds_anywhere(&self) -> bool {
        self.config.paths.iter().map(|entry| entry.mode).chain([self.mode()]).any(|mode| mode > Mode::Observe)
    }

    pub fn retention(&self) -> Option<std::time::Duration> {
        self.config.retention
    }

    pub fn has_folder(&self, folder: &Path) -> bool {
        self.config.folders.iter().any(|own| own.0 == folder)
    }

    pub fn approval_files(&self) -> impl Iterator<Item = &Path> {
        self.config.approvals.iter().flat_map(|files| files.get_ref().as_slice()).map(|file| file.0.as_path())
    }

    /// The user's configuration, raised to this floor. Modes are raised for each file, by [`Floor::mode_for`].
    pub fn under(&self, mut user: Config) -> Config {
        let policy = self.config.clone();
        if self.sets("sensitivity") {
            user.sensitivity = user.sensitivity.max(policy.sensitivity);
            // One pattern could exempt all text.
            user.allow.clear();
        }
        if self.sets("folders") {
            // One name could hide the rules in them.
            user.prune.clear();
        }
        if ["mode", "paths", "sensitivity", "deny"].into_iter().any(|key| self.sets(key)) {
            user.files.iter_mut().for_each(|row| row.spares_documents = exempts_from_wording(row));
        }
        user.retention = policy.retention.map(|least| least.max(user.retention())).or(user.retention);
        user.expire_after = [user.expire_after, policy.expire_after].into_iter().flatten().min();
        user.alerts.desktop |= self.sets("alerts.desktop") && policy.alerts.desktop;
        user.alerts.system_command = policy.alerts.command;
        user.system_deny = policy.deny;
        let folders = policy.folders.into_iter().filter(|folder| !user.folders.contains(folder));
        user.folders.extend(folders.collect::<Vec<_>>());
        user.poll.extend(policy.poll);
        user.prune.extend(policy.prune);
        user.allow.extend(policy.allow);
        user.trusted_generators.extend(policy.trusted_generators);
        // The first row that matches a file decides how it is judged.
        user.files.splice(0..0, policy.files);
        user
    }

    /// Each key that is set, with its value. The alert command's arguments are left out, as they may hold a secret.
    pub fn settings(&self) -> Map<String, Value> {
        let config = &self.config;
        let paths =
            |folders: &[Folder]| json!(Vec::from_iter(folders.iter().map(|one| one.0.to_string_lossy())));
        let patterns = |list: &[Expression]| json!(Vec::from_iter(list.iter().map(|one| one.0.as_str())));
        let duration = |time: Option<_>| json!(time.map(|time| humantime::format_duration(time).to_string()));
        let modes =
            config.paths.iter().map(|one| json!({"path": one.path.0.to_string_lossy(), "mode": one.mode}));
        let all = [
            ("mode", json!(config.mode)),
            ("paths", modes.collect()),
            ("sensitivity", json!(config.sensitivity)),
            ("deny", patterns(&config.deny)),
            ("allow", patterns(&config.allow)),
            ("alerts.desktop", json!(config.alerts.desktop)),
            ("alerts.command", json!(config.alerts.command.first())),
            ("approvals", self.approval_files().map(Path::to_string_lossy).collect()),
            ("trusted_generators", json!(config.trusted_generators)),
            ("folders", paths(&config.folders)),
            ("poll", paths(&config.poll)),
            ("prune", json!(config.prune)),
            ("files", json!(config.files.len())),
            ("expire_after", duration(config.expire_after)),
            ("retention", duration(config.retention)),
        ];
        all.into_iter()
            .filter(|(key, _)| self.sets(key))
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::detect::Sensitivity;

    fn floor(text: &str) -> Floor {
        Floor::parse(text, Path::new("p"), Path::new("/h"), |path| path).unwrap()
    }

    fn user(text: &str) -> Config {
        Config::parse(text, Path::new("c"), Path::new("/h"), |path| path).unwrap()
    }

    #[test]
    fn a_key_that_is_left_out_sets_no_floor() {
        let own =
            "sensitivity = 'relaxed'\nallow = ['a']\nprune = ['b']\nretention = '1d'\nalerts.desktop = false";
        let (raised, own) = (floor("deny = ['x']").under(user(own)), user(own));
        assert!(own.weakenings(&raised, None).is_empty() && raised.weakenings(&own, None).is_empty());
        assert_eq!(floor("deny = ['x']").mode_for(Path::new("/a")), Mode::Observe);
    }

    #[test]
    fn the_stricter_value_wins() {
        let policy = floor(
            "sensitivity = 'normal'\nfolders = ['~/a']\nretention = '30d'\nexpire_after = '30d'\nalerts.desktop = true",
        );
        let lax = "sensitivity = 'relaxed'\nallow = ['.*']\nprune = ['a']\nretention = '1d'\nalerts.desktop = false";
        let lax = policy.under(user(lax));
        assert!(lax.weakenings(&policy.config, None).is_empty());
        let strict = policy.under(user("sensitivity = 'strict'\nretention = '40d'\nexpire_after = '1d'"));
        assert_eq!(strict.sensitivity, Sensitivity::Strict);
        assert_eq!(
            [strict.retention(), strict.expire_after.unwrap()].map(|time| time.as_secs() / 86400),
            [40, 1]
        );
    }
}
