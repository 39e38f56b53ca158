//! Enrolment: the files that are there when a folder is first named become the baseline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::Engine;
use crate::config::Config;
use crate::disk::links;
use crate::evidence::project_of;
use crate::journal::{Root, RootKind};
use crate::model::{Action, Trigger, Writer};
use crate::setup::{Setup, parse_config, parse_policy};
use crate::watch::walk;
use crate::writer::git::Repository;
use crate::{catalog, journal};

/// The configuration at the last enrolment. Files that only a later one names are not yet enrolled.
const ENROLLED_CONFIG: &str = "enrolled config";
const ENROLLED_POLICY: &str = "enrolled system policy";

impl Engine {
    /// Brings in the configuration file, its folders, the agents' folders and `named`.
    /// `progress` gets the number of files done and the number found.
    pub fn enrol(
        &mut self,
        named: &[PathBuf],
        writer: &Writer,
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        self.review_config()?;
        self.reload()?;
        self.journal_system_policy()?;
        let known = self.journal.roots()?;
        let wanted = self.wanted_roots(named, &known);
        let changed: Vec<&Root> = wanted.iter().filter(|root| !known.contains(root)).collect();
        let text = |name| self.journal.setting(name).map(Option::unwrap_or_default);
        let enrolled = parse_config(&text(ENROLLED_CONFIG)?, self.dirs())?;
        let enrolled = parse_policy(&text(ENROLLED_POLICY)?, self.dirs())?.under(enrolled);
        let config = &self.setup.config;
        if changed.is_empty() && (&enrolled.files, &enrolled.prune) == (&config.files, &config.prune) {
            return Ok(());
        }
        self.take_baselines(enrolled, &known, &wanted, progress)?;
        self.journal.transaction(|| {
            self.journal.set_setting(ENROLLED_CONFIG, self.journal.accepted_config()?.as_deref())?;
            self.journal.set_setting(ENROLLED_POLICY, self.setup.policy.text.as_deref())?;
            changed.into_iter().try_for_each(|root| self.save_root(root, writer))
        })?;
        self.reload()
    }

    fn wanted_roots(&self, named: &[PathBuf], known: &[Root]) -> Vec<Root> {
        let homes = catalog::BUILT_IN.agent_homes(&self.dirs().home, |name| std::env::var(name).ok());
        let mut wanted: Vec<Root> = homes.iter().map(Root::from).collect();
        wanted.extend(
            self.setup.config.folders.iter().map(|folder| Root::project(&folder.0, RootKind::Configured)),
        );
        wanted.extend(named.iter().map(|path| Root::project(path, RootKind::Watched)));
        for old in known {
            if !wanted.contains(&Root { active: true, ..old.clone() }) {
                wanted.push(Root { active: old.active && old.kind != RootKind::Configured, ..old.clone() });
            }
        }
        wanted
    }

    fn save_root(&self, root: &Root, writer: &Writer) -> journal::Result<()> {
        if root.kind == RootKind::Agent {
            return self.journal.save_root(root);
        }
        let action = if root.active { Action::Watched } else { Action::Unwatched };
        let entry = self.journal.record(&root.path, action, writer, |tx| {
            tx.save_root(root)?;
            if root.active { Ok(()) } else { self.journal.raise_alert(tx.entry.id, None) }
        });
        entry.map(drop)
    }

    /// Naming a folder again, or one inside a guarded folder, must not launder what was written there.
    fn take_baselines(
        &mut self,
        enrolled: Config,
        known: &[Root],
        wanted: &[Root],
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        let ever: Vec<Root> = known.iter().map(|root| Root { active: true, ..root.clone() }).collect();
        let additions = self.journal.additions()?;
        let earlier = Setup::new(self.dirs(), enrolled, Arc::default(), &ever, additions.clone()).scope;
        self.setup = Arc::new(self.setup.with_roots(wanted, additions));
        let found = walk::everything(&self.setup.scope, &mut |_| ());
        for folder in found.linked_folders.iter().filter(|folder| !earlier.enters(folder)) {
            for link in links::along(folder).unwrap_or_default() {
                self.journal.set_trusted(&link.at, &link.leads_to, true)?;
            }
        }
        let worktrees: BTreeSet<&Path> =
            found.worktrees.iter().chain(self.setup.scope.roots()).map(PathBuf::as_path).collect();
        for repository in worktrees
            .into_iter()
            .filter(|folder| !earlier.enters(&folder.join("-")))
            .filter_map(Repository::containing)
        {
            self.journal.save_tips(&project_of(&repository), &repository.tips())?;
        }
        let files: Vec<PathBuf> =
            found.files.into_iter().filter(|path| earlier.classify(path).is_none()).collect();
        for (done, file) in files.iter().enumerate() {
            progress(done, files.len());
            self.sync_paths([file.clone()], Trigger::Enrolment)?;
        }
        self.sync_additions(Trigger::Enrolment)
    }

    pub fn unwatch(&mut self, folder: &Path, writer: &Writer) -> Result<()> {
        let roots = self.journal.roots()?;
        let named = |kind| roots.iter().find(|root| root.active && root.path == folder && root.kind == kind);
        if self.setup.policy.floor.has_folder(folder) {
            let file = self.dirs().policy_file.display();
            bail!("the system policy guards {}; ask whoever keeps {file}", folder.display());
        }
        if named(RootKind::Configured).is_some() {
            bail!(
                "{} is in `folders` in {}; take it out there",
                folder.display(),
                self.dirs().config_file.display()
            );
        }
        let Some(root) = named(RootKind::Watched) else {
            bail!("{} is not a watched folder; `ctxwarden status` lists them", folder.display());
        };
        self.save_root(&Root { active: false, ..root.clone() }, writer)?;
        self.reload()
    }
}
