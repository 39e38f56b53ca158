//! Enrolment: the files that are there when a folder is first named become the baseline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::setup::scope_of;
use super::{Guard, Occasion, Setup};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::disk::links;
use crate::journal::{Action, Root, RootKind};
use crate::watch::walk;
use crate::writer::Writer;
use crate::writer::git::Repository;

impl Guard {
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
        let known = self.journal.roots()?;
        let wanted = self.wanted_roots(named, &known);
        let changed: Vec<&Root> = wanted.iter().filter(|root| !known.contains(root)).collect();
        let enrolled = self.enrolled_config()?;
        let config = &self.setup.config;
        if changed.is_empty() && (&enrolled.files, &enrolled.prune) == (&config.files, &config.prune) {
            return Ok(());
        }
        self.take_baselines(&enrolled, &known, &wanted, progress)?;
        self.journal.transaction(|| {
            self.mark_config_enrolled()?;
            for root in changed {
                self.journal.save_root(root)?;
                if root.kind != RootKind::Agent {
                    let action = if root.active { Action::Watched } else { Action::Unwatched };
                    self.journal.note(Some(&root.path), action, writer, "")?;
                }
            }
            Ok(())
        })?;
        self.reload()
    }

    fn wanted_roots(&self, named: &[PathBuf], known: &[Root]) -> Vec<Root> {
        let root = |path: &Path, kind, agent: &str| Root {
            path: path.to_owned(),
            kind,
            agent: agent.to_owned(),
            active: true,
        };
        let homes = Catalog::extended(&[], &[]).agent_homes(&self.dirs.home, |name| std::env::var(name).ok());
        let mut wanted: Vec<Root> =
            homes.iter().map(|home| root(&home.folder, RootKind::Agent, &home.agent)).collect();
        wanted
            .extend(self.setup.config.folders.iter().map(|folder| root(&folder.0, RootKind::Configured, "")));
        wanted.extend(named.iter().map(|path| root(path, RootKind::Watched, "")));
        for old in known {
            if !wanted.contains(&Root { active: true, ..old.clone() }) {
                wanted.push(Root { active: old.active && old.kind != RootKind::Configured, ..old.clone() });
            }
        }
        wanted
    }

    /// Naming a folder again, or one inside a guarded folder, must not launder what was written there.
    fn take_baselines(
        &mut self,
        enrolled: &Config,
        known: &[Root],
        wanted: &[Root],
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        let config = self.setup.config.clone();
        let ever: Vec<Root> = known.iter().map(|root| Root { active: true, ..root.clone() }).collect();
        let earlier = scope_of(enrolled, &ever);
        let scope = Arc::new(scope_of(&config, wanted));
        let found = walk::everything(&scope, &mut |_| ());
        self.setup = Arc::new(Setup { detection: config.detection(), config, scope, config_problem: None });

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
            self.journal.save_tips(&super::locate::project_of(&repository), &repository.tips())?;
        }
        let files: Vec<PathBuf> =
            found.files.into_iter().filter(|path| earlier.classify(path).is_none()).collect();
        for (done, file) in files.iter().enumerate() {
            progress(done, files.len());
            self.settle([file.clone()], Occasion::Enrolment)?;
        }
        Ok(())
    }

    pub fn unwatch(&mut self, folder: &Path, writer: &Writer) -> Result<()> {
        let roots = self.journal.roots()?;
        let named = |kind| roots.iter().find(|root| root.active && root.path == folder && root.kind == kind);
        if named(RootKind::Configured).is_some() {
            bail!(
                "{} is in `folders` in {}; take it out there",
                folder.display(),
                self.dirs.config_file.display()
            );
        }
        let Some(root) = named(RootKind::Watched) else {
            bail!("{} is not a watched folder; `ctxwarden status` lists them", folder.display());
        };
        self.journal.transaction(|| {
            self.journal.save_root(&Root { active: false, ..root.clone() })?;
            self.journal.note(Some(folder), Action::Unwatched, writer, "")
        })?;
        self.reload()
    }

    /// Handles every change made so far, with no help from a daemon.
    pub fn catch_up(&self) -> Result<()> {
        let mut paths = walk::everything(&self.setup.scope, &mut |_| ()).files;
        paths.extend(self.journal.known_paths(Path::new("/"))?);
        self.settle(paths, Occasion::Change)?;
        self.upkeep()
    }
}
