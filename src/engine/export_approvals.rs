//! Works out which lines belong in a file of approvals, so that `scan` passes on what a person has accepted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Engine;
use super::decisions::has_text_to_approve;
use super::scan::{Baseline, Scanner, find_files};
use crate::approvals::{Approval, ApprovedLines, openings};
use crate::catalog::{Catalog, Format, Scope};
use crate::detect::mask_credentials;
use crate::disk;
use crate::journal::{Reach, Result as JournalResult};
use crate::model::{Family, Finding, Item, Layer, State, Subject, item_key};
use crate::policy::Ruling;
use crate::settings::HASH_START;
use crate::text::{Key, line_keys};
use crate::writer::git::Repository;

#[derive(Default)]
pub struct Export {
    pub approvals: Vec<Approval>,
    /// Lines that a person has rejected, or whose approval they took back.
    pub withdrawn: HashSet<Key>,
    /// Flags of `scan` that never were items, such as the mild ones in a folder that a person enrolled.
    pub unasked: Vec<(PathBuf, Ruling)>,
    /// The files of which something was left out, because others should not learn of it.
    pub private: BTreeSet<PathBuf>,
    /// What `scan` will go on reporting.
    pub left: Vec<(PathBuf, Ruling)>,
}

/// Decides what others may learn of.
struct Audience {
    /// The approvals go into a repository.
    is_committed: bool,
    /// For each file, whether git would share it anyway.
    is_shared: HashMap<PathBuf, Option<bool>>,
}

impl Audience {
    /// The hash of a line with a secret lets others guess at that secret, unless they have the file itself.
    fn may_see(&mut self, engine: &Engine, path: &Path, text: &str) -> Result<bool> {
        if !self.is_shared.contains_key(path) {
            let real = disk::links::resolve(path)?;
            let is_ignored = engine.repository_of(&real).map(|found| found.ignores(&real)).transpose()?;
            self.is_shared.insert(path.to_owned(), is_ignored.map(|is_ignored| !is_ignored));
        }
        let has_secret = text.contains(HASH_START) || mask_credentials(text) != text;
        Ok(match self.is_shared[path] {
            Some(true) => true,
            Some(false) => !self.is_committed && !has_secret,
            None => !has_secret,
        })
    }
}

fn families(findings: &[Finding]) -> BTreeSet<Family> {
    findings.iter().map(|finding| finding.family).filter(|family| *family != Family::Git).collect()
}

impl Engine {
    /// With no `folder`, it covers all that is guarded. `is_committed` says that the result goes into a repository.
    pub fn export_approvals(
        &self,
        folder: Option<&Path>,
        is_committed: bool,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Export> {
        let (mut export, mut audience) =
            (Export::default(), Audience { is_committed, is_shared: HashMap::new() });
        // A whole repository includes its other working trees.
        let repository = folder
            .filter(|folder| disk::is_worktree(folder))
            .and_then(|folder| self.repository_of(&folder.join("-")));
        let project = repository.as_ref().map(Repository::project);
        let is_inside = |item: &Item| {
            folder.is_none_or(|folder| item.path.starts_with(folder)) || Some(&*item.project) == project
        };
        for item in self.journal.items_that_are(State::Approved)?.iter().filter(|item| is_inside(item)) {
            let approvals = self.approvals_of(item)?;
            if approvals.is_empty() || audience.may_see(self, &item.path, &item.text)? {
                export.approvals.extend(approvals);
            } else {
                export.private.insert(item.path.clone());
            }
        }
        let rejected = self.journal.items_that_are(State::Rejected)?;
        for item in rejected.into_iter().chain(self.journal.pending()?).filter(is_inside) {
            if item.state == State::Rejected || self.last_decision(&item)?.is_some() {
                export.withdrawn.extend(self.approval_keys(&item)?);
            }
        }
        let roots =
            folder.map_or_else(|| self.setup.scope.roots().to_vec(), |folder| vec![folder.to_owned()]);
        self.add_what_scan_finds(roots, &mut export, &mut audience, progress)?;
        // A short line can be part of one passage that was approved, and of another that was not.
        for approval in &export.approvals {
            export.withdrawn.remove(&approval.key);
        }
        Ok(export)
    }

    fn approvals_of(&self, item: &Item) -> JournalResult<Vec<Approval>> {
        let is_code = self.locate(&item.path)?.is_some_and(|target| target.format == Format::Code);
        if !has_text_to_approve(item) || is_code || self.setup.forbids(&item.text) {
            return Ok(Vec::new());
        }
        let (name, families) = (self.name_in_project(&item.path)?, families(&item.findings));
        let mut approvals = Vec::new();
        for (line, opening) in openings(&item.text) {
            if self.journal.is_approved(line, Reach::Project(&item.project))? {
                approvals.push(Approval::new(&name, line, &families, &opening));
            }
        }
        Ok(approvals)
    }

    /// The same on every machine, so it has no part of the user's home.
    fn name_in_project(&self, path: &Path) -> JournalResult<PathBuf> {
        let worktree = self.repository_of(path).map(|found| found.worktree().to_owned());
        // Agents name a memory folder after its project's whole path.
        let top = worktree.or(self
            .locate(path)?
            .filter(|target| target.layer != Layer::Memory)
            .map(|target| target.boundary));
        let inner =
            top.and_then(|top| path.strip_prefix(top).ok()).filter(|inner| inner.file_name().is_some());
        Ok(inner.map_or_else(|| path.file_name().unwrap_or_default().into(), Path::to_owned))
    }

    /// `scan` reads whole files, so it finds more than was ever an item: code, and text that came by `edit` or was
    /// there at enrolment.
    fn add_what_scan_finds(
        &self,
        roots: Vec<PathBuf>,
        export: &mut Export,
        audience: &mut Audience,
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        let (config, home) = (&self.setup.config, &self.dirs().home);
        let scope = Scope::new(Catalog::extended(&config.files, &config.prune), roots, &[]);
        let found = find_files(scope, BTreeSet::new(), home, &mut Vec::new());
        let scanner = Scanner { found: &found, detection: &self.setup.detection, home };
        let mut accepted: HashSet<Key> = export.approvals.iter().map(|approval| approval.key).collect();
        let mut left = Vec::new();
        for (done, file) in found.files.iter().enumerate() {
            progress(done, found.files.len());
            let (rulings, name) =
                (scanner.file(file, b"", &Baseline::default()), self.name_in_project(file)?);
            for ruling in rulings.unwrap_or_default() {
                let lines = match found.scope.kind_of(file).1 {
                    Format::Code => {
                        vec![(item_key::code(&disk::read_content(file)?.unwrap_or_default()), "".into())]
                    }
                    _ => openings(&ruling.text),
                };
                let Some(was_asked) = self.acceptance(file, &ruling)? else {
                    left.push((file, ruling));
                    continue;
                };
                if !audience.may_see(self, file, &ruling.text)? {
                    export.private.insert(file.clone());
                    continue;
                }
                let is_new = lines.iter().any(|(line, _)| !accepted.contains(line));
                for (line, opening) in lines {
                    export.approvals.push(Approval::new(&name, line, &families(&ruling.findings), &opening));
                    accepted.insert(line);
                }
                export.unasked.extend((is_new && !was_asked).then(|| (file.clone(), ruling)));
            }
        }
        // An import stops being a finding once its target's text is approved.
        let baseline = Baseline { lines: ApprovedLines(accepted), ..Baseline::default() };
        for file in BTreeSet::from_iter(left.into_iter().map(|(file, _)| file)) {
            let rulings = scanner.file(file, b"", &baseline).unwrap_or_default();
            export.left.extend(rulings.into_iter().map(|ruling| (file.clone(), ruling)));
        }
        Ok(())
    }

    /// `None` unless the text stands accepted in its file; otherwise whether a person approved it.
    fn acceptance(&self, file: &Path, ruling: &Ruling) -> Result<Option<bool>> {
        let real = disk::links::resolve(file)?;
        let Some(record) =
            self.journal.file(&real)?.filter(|_| self.journal.gap(&real).is_ok_and(|gap| gap.is_none()))
        else {
            return Ok(None);
        };
        let lines: HashSet<Key> = line_keys(&ruling.text).collect();
        if lines.is_empty() || self.setup.forbids(&ruling.text) {
            return Ok(None);
        }
        let (mut is_approved, mut is_known) = (true, true);
        for &line in &lines {
            is_approved &= self.journal.is_approved(line, Reach::Project(&record.project))?;
            is_known &= self.journal.line(line, &record.project, &real)?.is_some();
        }
        // The same text in several files of a project may have its item in only one of them.
        let mut open = self
            .journal
            .items_in(&[State::Held, State::Flagged, State::Unreviewed, State::Rejected], &real)?;
        open.extend(
            self.journal.items_with(ruling.key)?.into_iter().filter(|item| item.project == record.project),
        );
        let is_open = |item: &Item| {
            (item.state.is_pending() || item.state == State::Rejected)
                && (ruling.subject == Subject::Write
                    || line_keys(&item.text).any(|line| lines.contains(&line)))
        };
        let is_unasked = is_known && !ruling.is_held() && !open.iter().any(is_open);
        let is_whole_approved = is_approved && (ruling.subject != Subject::Write || is_unasked);
        Ok((is_whole_approved || is_unasked).then_some(is_approved))
    }
}
