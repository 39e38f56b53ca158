//! Settles who wrote a change, from hooks, processes and git, and whether git vouches for it.

use std::collections::{BTreeMap, HashSet};

use super::Evidence;
use crate::catalog::BUILT_IN;
use crate::disk;
use crate::journal::Result;
use crate::model::{Certainty, Commit, Kind, Writer, version_of};
use crate::policy::{GitState, JjCommit};
use crate::store::git::GitFile;
use crate::store::{Target, Write};
use crate::text::key;
use crate::writer::Witness;
use crate::writer::git::{Arrival, Operation, Repository, Source, side_lines};

/// Beyond this many lines, a merge that is in no commit is not traced line by line.
const MAX_TRACED_LINES: usize = 2000;

#[derive(Default)]
pub struct Attribution {
    pub writer: Writer,
    /// Set when git brought the text from history, whoever ran git.
    pub checkout: Option<Checkout>,
    /// Also set for a commit that nothing vouches for, since a hold would rewrite that one just the same.
    pub jj: Option<JjCommit>,
    /// The commit that added each new line, by its place in the new text.
    pub commits: BTreeMap<usize, Commit>,
}

impl Attribution {
    pub(super) fn git_state(&self) -> GitState {
        match &self.checkout {
            None => GitState::Uninvolved,
            Some(checkout) if checkout.is_in_progress => GitState::InProgress,
            Some(_) => GitState::CheckedOut,
        }
    }
}

pub struct Checkout {
    repository: Repository,
    tips: Vec<String>,
    is_in_progress: bool,
}

impl Checkout {
    /// The commit that brought each line.
    pub(super) fn sources(&self, target: &Target, lines: &[&str]) -> Vec<Option<Source>> {
        self.repository.origins_of(&target.path, lines, &self.tips)
    }

    fn commits_of(&self, write: &Write<'_>) -> BTreeMap<usize, Commit> {
        let text = &write.change.after;
        let added: Vec<usize> = write.change.added().take(MAX_TRACED_LINES).collect();
        let lines: Vec<&str> = added.iter().map(|&line| text.line(line)).collect();
        let old: HashSet<&str> = write.change.before.lines().collect();
        let commit = |(line, source): (usize, Option<Source>)| {
            let mut commit = Commit::from(source?);
            if old.contains(text.line(line)) {
                // The search finds who added the first copy of a line.
                commit.certainty = Certainty::Inferred;
            }
            Some((line, commit))
        };
        let form = |content: &[u8]| write.store.compared_form(&write.target.name, content).ok();
        let sources = self.repository.origins_in(&write.target.path, &form, &lines, &self.tips);
        added.into_iter().zip(sources).filter_map(commit).collect()
    }
}

/// A change is one commit's for certain only if that commit added all of its lines.
fn name_commit(writer: Writer, commits: &BTreeMap<usize, Commit>, added: usize) -> Writer {
    match Commit::common(commits.values()) {
        Some(commit) if commits.len() == added => writer.with_commit(commit),
        Some(commit) => writer.with_commit(Commit { certainty: Certainty::Inferred, ..commit }),
        None if writer.commit.is_some() => Writer { certainty: Certainty::Inferred, ..writer },
        None => writer,
    }
}

impl Evidence<'_> {
    /// A hook's word comes first, then what was seen of the processes, then git.
    pub fn attribute(&self, witness: &Witness, write: &Write<'_>) -> Result<Attribution> {
        if let Some((claimed, path)) = &write.claim {
            return Ok(Attribution {
                writer: self.announced_writer(path, write.change, claimed.clone())?,
                ..Attribution::default()
            });
        }
        let path = &write.target.path;
        let is_open = || disk::is_being_written(path);
        witness.look_for_holder(path, is_open);
        let mut writer = self.announced_writer(
            path,
            write.change,
            witness.identify(path, &write.target.boundary, is_open),
        )?;
        let repository = self.repository_of(path);
        let is_by_jj =
            repository.as_ref().is_some_and(|found| found.is_checked_out_by_jj(path, write.content));
        let is_kept = is_by_jj && repository.as_ref().is_some_and(Repository::is_editing_commit);
        let jj = is_by_jj.then_some(if is_kept { JjCommit::Kept } else { JjCommit::Scratch });
        let was_seen_writing = writer.certainty == Certainty::Exact && writer.kind != Kind::Git && !is_by_jj;
        if let Some(repository) = repository.filter(|_| !was_seen_writing)
            && let Some((checkout, source)) = self.checkout(repository, write, &writer, is_by_jj)?
        {
            let writer = match source {
                None => Writer { kind: Kind::Git, ..writer },
                // The process stays on record only if it was git's or jj's.
                Some(source)
                    if (writer.process.as_ref())
                        .is_some_and(|process| process.name.starts_with("git") || process.name == "jj") =>
                {
                    let Writer { process, ancestry, cwd, agent, session, attended, .. } = writer;
                    Writer { process, ancestry, cwd, agent, session, attended, ..source.into() }
                }
                Some(source) => source.into(),
            };
            let commits = checkout.commits_of(write);
            let writer = name_commit(writer, &commits, write.change.added().count());
            let jj = jj.or(checkout.repository.is_jj().then_some(JjCommit::Scratch));
            return Ok(Attribution { writer, checkout: Some(checkout), jj, commits });
        }
        if writer.kind == Kind::Git && writer.agent.is_some() {
            // Passing its own new text through git does not hide an agent.
            writer.kind = Kind::Agent;
        }
        Ok(Attribution { writer, jj, ..Attribution::default() })
    }

    /// Whether an agent's own program, and no tool that its model called, writes the files that it ships with.
    pub(super) fn is_unpacking_own_files(&self, target: &Target, writer: &Writer) -> Result<bool> {
        let is_writer = |name| writer.kind == Kind::Agent && writer.agent.as_deref() == Some(name);
        let Some(agent) = BUILT_IN.agents.iter().find(|agent| is_writer(agent.name)) else {
            return Ok(false);
        };
        let is_its_program = |name: &String| agent.programs.contains(&name.as_str());
        let is_main_process = writer.process.as_ref().is_some_and(|process| is_its_program(&process.name))
            && !writer.ancestry.iter().any(is_its_program);
        let is_tool = writer.tool.is_some()
            || writer.session.is_some()
            || (writer.certainty == Certainty::Exact && !is_main_process);
        if is_tool || agent.bundled.is_empty() {
            return Ok(false);
        }
        let homes = self.journal.roots()?.into_iter().filter(|root| root.agent == agent.name);
        let mut folders = homes.flat_map(|home| agent.bundled.iter().map(move |name| home.path.join(name)));
        Ok(folders.any(|folder| target.path.starts_with(folder)))
    }

    /// Git vouches for text that was fetched, that predates enrolment, or that we already judged.
    fn checkout(
        &self,
        repository: Repository,
        write: &Write<'_>,
        seen: &Writer,
        is_by_jj: bool,
    ) -> Result<Option<(Checkout, Option<Source>)>> {
        let (target, change) = (write.target, write.change);
        let written_at =
            target.path.ancestors().find_map(|path| path.symlink_metadata().ok()?.modified().ok());
        let is_git_exact = is_by_jj || seen.kind == Kind::Git && seen.certainty == Certainty::Exact;
        if !is_git_exact && !written_at.is_some_and(|time| repository.may_have_checked_out_since(time)) {
            return Ok(None);
        }
        let tips = self.journal.tips(&target.project)?.unwrap_or_default();
        let is_in_progress =
            matches!(repository.operation(), Some(Operation::Running | Operation::Paused(_)));
        let checkout = Checkout { repository, tips, is_in_progress };
        let Some(written) = write.content else {
            let is_deleted_in_head = target.path.symlink_metadata().is_err()
                && matches!(checkout.repository.version_at("HEAD", &target.path), Ok(None));
            return Ok((is_deleted_in_head || is_by_jj || is_in_progress).then_some((checkout, None)));
        };
        let is_foreign =
            |source: &Option<Source>| source.as_ref().is_some_and(|source| source.arrival != Arrival::Local);
        // What git checks out lacks the lines that are already held.
        let stored = GitFile::at(&target.path).and_then(|file| file.clean(written, &|_| None).ok());
        let source =
            checkout.repository.source_of(&target.path, stored.as_deref().unwrap_or(written), &checkout.tips);
        if is_foreign(&source) {
            return Ok(Some((checkout, source)));
        }
        let mut unjudged = Vec::new();
        let lines: Vec<Option<&str>> = match is_by_jj {
            true => side_lines(change.after.lines()),
            false => change.after.lines().map(|line| (!is_conflict_marker(line)).then_some(line)).collect(),
        };
        for line in change.added().filter_map(|line| lines[line]) {
            if !self.is_judged(target, key(line))? {
                unjudged.push(line);
            }
        }
        if unjudged.is_empty() {
            let is_vouched =
                is_git_exact || checkout.is_in_progress || self.journal.is_stored(version_of(written))?;
            return Ok(is_vouched.then_some((checkout, source)));
        }
        // A merge: each line that is new to us must come from a commit that was not made here.
        let traced = checkout.sources(target, &unjudged[..unjudged.len().min(MAX_TRACED_LINES)]);
        let is_vouched = traced.len() == unjudged.len() && traced.iter().all(is_foreign);
        Ok(is_vouched.then(|| (checkout, traced.into_iter().next().flatten())))
    }
}

fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<< ", ">>>>>>> ", "||||||| "].iter().any(|marker| line.starts_with(marker)) || line == "======="
}
