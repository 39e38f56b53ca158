//! Settles who wrote a change, from hooks, processes and git, and whether git vouches for it.

use anyhow::Result;

use super::{Guard, Occasion, Target};
use crate::change::{Change, key};
use crate::disk::{self, Stamp};
use crate::journal::version_of;
use crate::writer::git::{Arrival, Operation, Repository, Source};
use crate::writer::{Certainty, Kind, Writer};

/// Beyond this many lines, a merge that is in no commit is not traced line by line.
const MOST_TRACED_LINES: usize = 2000;

#[derive(Default)]
pub struct Attribution {
    pub writer: Writer,
    pub is_enrolment: bool,
    /// Set when git brought the text from history, whoever ran git.
    pub checkout: Option<Checkout>,
}

pub struct Checkout {
    repository: Repository,
    tips: Vec<String>,
    pub operation: Option<Operation>,
}

impl Checkout {
    /// The commit that brought each line.
    pub fn sources(&self, target: &Target, lines: &[&str]) -> Vec<Option<Source>> {
        self.repository.origins_of(&target.path, lines, &self.tips)
    }
}

impl Guard {
    pub(super) fn attribute(
        &self,
        target: &Target,
        change: &Change<'_>,
        written: Option<&[u8]>,
        occasion: Occasion,
    ) -> Result<Attribution> {
        if occasion == Occasion::Enrolment {
            return Ok(Attribution { is_enrolment: true, ..Attribution::default() });
        }
        let mut writer = self.writer_of(target, change)?;
        let was_seen_writing = writer.certainty == Certainty::Exact && writer.kind != Kind::Git;
        if !was_seen_writing
            && let Some((checkout, source)) = self.checkout(target, change, written, &writer)?
        {
            writer = Writer { kind: Kind::Git, ..writer };
            if let Some(source) = source {
                // The process stays on record only if it was git's.
                let seen = Some(writer).filter(|seen| {
                    seen.process.as_ref().is_some_and(|process| process.name.starts_with("git"))
                });
                let Writer { process, ancestry, cwd, agent, session, attended, .. } =
                    seen.unwrap_or_default();
                writer = Writer { process, ancestry, cwd, agent, session, attended, ..source.into() };
            }
            return Ok(Attribution { writer, is_enrolment: false, checkout: Some(checkout) });
        }
        if writer.kind == Kind::Git && writer.agent.is_some() {
            // Passing its own new text through git does not hide an agent.
            writer.kind = Kind::Agent;
        }
        Ok(Attribution { writer, ..Attribution::default() })
    }

    /// A hook's word first, then what was seen of the processes.
    pub(super) fn writer_of(&self, target: &Target, change: &Change<'_>) -> Result<Writer> {
        self.witness.look_for_holder(&target.path, || disk::is_being_written(&target.path));
        let seen = self.witness.identify(&target.path, &target.boundary);
        self.announced_writer(target, change, seen)
    }

    /// Git vouches for text that was fetched, that predates enrolment, or that we already judged.
    fn checkout(
        &self,
        target: &Target,
        change: &Change<'_>,
        written: Option<&[u8]>,
        seen: &Writer,
    ) -> Result<Option<(Checkout, Option<Source>)>> {
        let Some(repository) = self.repository_of(&target.path) else { return Ok(None) };
        let written_at = target.path.ancestors().find_map(Stamp::at).map(|stamp| stamp.modified);
        let is_git_exact = seen.kind == Kind::Git && seen.certainty == Certainty::Exact;
        if !is_git_exact && !written_at.is_some_and(|time| repository.may_have_checked_out_since(time)) {
            return Ok(None);
        }
        let tips = self.journal.tips(&target.project)?.unwrap_or_default();
        let checkout = Checkout { operation: repository.operation(), repository, tips };
        let Some(written) = written else {
            let is_absent_in_head = matches!(checkout.repository.version_at("HEAD", &target.path), Ok(None));
            return Ok((is_absent_in_head || checkout.operation.is_some()).then_some((checkout, None)));
        };
        let source = checkout.repository.source_of(&target.path, written, &checkout.tips);
        if source.as_ref().is_some_and(|source| source.arrival != Arrival::Local) {
            return Ok(Some((checkout, source)));
        }
        let mut unjudged = Vec::new();
        for line in
            change.added().map(|line| change.after.line(line)).filter(|line| !is_conflict_marker(line))
        {
            if self.journal.line_in_project(key(line), &target.project)?.is_empty() {
                unjudged.push(line);
            }
        }
        if unjudged.is_empty() {
            let is_vouched = is_git_exact
                || checkout.operation.is_some()
                || self.journal.is_stored(version_of(written))?;
            return Ok(is_vouched.then_some((checkout, source)));
        }
        // A merge: each line that is new to us must come from a commit that was not made here.
        let traced = checkout.sources(target, &unjudged[..unjudged.len().min(MOST_TRACED_LINES)]);
        let is_foreign =
            |source: &Option<Source>| source.as_ref().is_some_and(|source| source.arrival != Arrival::Local);
        let is_vouched = traced.len() == unjudged.len() && traced.iter().all(is_foreign);
        Ok(is_vouched.then(|| (checkout, traced.into_iter().next().flatten())))
    }
}

fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<< ", ">>>>>>> ", "||||||| "].iter().any(|marker| line.starts_with(marker)) || line == "======="
}
