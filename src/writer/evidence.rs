//! Names the writer from what was observed, and claims no more certainty than the evidence gives.

use std::path::Path;
use std::time::{Duration, Instant};

use super::lineage::{Lineage, Member, OWN};
use super::observation::{Candidate, Holder, Observation, OpenFile, Stamp};
use super::os::Identity;
use super::program::Role;
use crate::model::{Certainty, Kind, Writer};

/// The least score that names a candidate, and its least lead over an unrelated one.
const MIN_SCORE: u32 = 3;
const MIN_LEAD: u32 = 2;
const OVERLAP_TIME: Duration = Duration::from_millis(250);
const JUST_STARTED: Duration = Duration::from_secs(2);

/// How things stood when the previous change to the file had been dealt with.
#[derive(Default)]
pub struct Earlier {
    pub file: Option<Stamp>,
    pub holders: Vec<(Identity, OpenFile)>,
    pub writer: Option<u32>,
    /// When a change was last judged during other writes, whose text may be part of the next change.
    pub last_overlap: Option<Instant>,
}

pub struct Evidence<'a> {
    pub seen: &'a Observation,
    pub earlier: &'a Earlier,
    pub now: Option<Stamp>,
    pub project: &'a Path,
}

/// Whether two processes act for the same party.
fn same_party(one: &Lineage, other: &Lineage) -> bool {
    let (one, other) = (one.describe(&OWN), other.describe(&OWN));
    let sessions_differ = (one.session.zip(other.session)).is_some_and(|(a, b)| a != b);
    one.kind == other.kind
        && (one.agent == other.agent && one.attended == other.attended && !sessions_differ)
        && one.package == other.package
}

impl Evidence<'_> {
    /// The writer, if what was seen proves it.
    pub fn proven(&self) -> Option<Writer> {
        let holder = self.sole_holder()?;
        let evidence = "had the file open for writing";
        self.accounts_for_change(holder).then(|| self.named(&holder.lineage, Certainty::Exact, evidence))
    }

    pub fn likeliest(&self) -> Writer {
        let mut holders = self.seen.holders.iter();
        let holder = self.sole_holder().or_else(|| holders.rfind(|holder| self.has_written(holder)));
        if let Some(holder) = holder.filter(|holder| self.has_written(holder)) {
            let evidence = "had the file open for writing, but another writer may share the change";
            return self.named(&holder.lineage, Certainty::Inferred, evidence);
        }
        (self.named_by_temporary().or_else(|| self.best_candidate())).unwrap_or_default()
    }

    fn named(&self, lineage: &Lineage, certainty: Certainty, evidence: &str) -> Writer {
        let writer = lineage.describe_for(&OWN, &self.seen.path, self.project);
        // The editor saved the file, but its built-in agent may have written the text.
        let ambiguous = writer.kind == Kind::Person && lineage.members[0].role() == Role::AgentEditor;
        let certainty = if ambiguous { Certainty::Inferred } else { certainty };
        Writer { certainty, evidence: Some(evidence.to_owned()), ..writer }
    }

    fn earlier_open_file(&self, holder: &Holder) -> Option<&OpenFile> {
        self.earlier.holders.iter().find(|(id, _)| *id == holder.id).map(|(_, open)| open)
    }

    /// False for a process that merely keeps the file open.
    fn has_written(&self, holder: &Holder) -> bool {
        let Holder { first, last, .. } = holder;
        let idle = self.earlier_open_file(holder).is_some_and(|earlier| {
            earlier.offset == last.offset
                && earlier.file.is_same_file(&last.file)
                && (earlier.written == last.written || last.offset != last.file.size)
        });
        let at_end = |open: &OpenFile| open.offset == open.file.size;
        let moved = first.offset != last.offset;
        (holder.released && self.earlier_open_file(holder).is_none())
            || !idle && (moved || at_end(last) && last.offset > 0)
            || holder.released && at_end(first) && first.offset == 0
    }

    /// The one process that opened the file; its children may have inherited the descriptor.
    fn sole_holder(&self) -> Option<&Holder> {
        let holders = &self.seen.holders;
        let active = || holders.iter().filter(|holder| self.has_written(holder));
        let opener = active().min_by_key(|holder| holder.lineage.members.len())?;
        let stands_for = |other: &Holder| {
            let is_child = other.lineage.includes(opener.id);
            other.id == opener.id || is_child && same_party(&opener.lineage, &other.lineage)
        };
        active().all(stands_for).then_some(opener)
    }

    fn accounts_for_change(&self, holder: &Holder) -> bool {
        let (seen, Some(now)) = (self.seen, self.now) else { return false };
        let Holder { first, last, .. } = holder;
        // Another process wrote if the file changed after the previous check but before the holder was seen.
        let written_before = (seen.stamps.iter())
            .take_while(|stamp| **stamp != first.file)
            .any(|stamp| stamp.size > 0 && Some(*stamp) != self.earlier.file)
            && seen.stamps.contains(&first.file);
        let own_closes = u32::from(holder.released && seen.temporary.is_none());
        let others_finished = seen.closes > own_closes
            || seen.temporaries > 1
            || seen.overlapped
            || (self.earlier.last_overlap).is_some_and(|time| time.elapsed() < OVERLAP_TIME);
        // The holder had written nothing yet when the file had already changed.
        let came_late = first.offset == 0 && first.file.size > 0 && Some(first.file) != self.earlier.file;
        if written_before || came_late || others_finished || !now.is_same_file(&last.file) {
            return false;
        }
        if last.file == now && last.offset == now.size {
            return self.wrote_enough(holder, now);
        }
        if !holder.released || seen.temporary.is_some() {
            return holder.released;
        }
        // The holder wrote more after it was last seen, then closed the file, and no other process did.
        // Text after a finished write is not credited to it, since the next writer's events may be late.
        let later_states = (seen.stamps.iter().rev()).take_while(|stamp| **stamp != last.file);
        let only_close = seen.closes == 1 || last.file.size == 0 && later_states.count() <= 1;
        let was_unfinished = last.offset == 0 || last.offset == now.size;
        only_close && was_unfinished && seen.stamps.last() == Some(&now) && !self.has_rival(&holder.lineage)
    }

    /// Whether a process that is neither its ancestor nor its descendant is a candidate too.
    fn has_rival(&self, lineage: &Lineage) -> bool {
        let id = lineage.members[0].status.id;
        let mut ranked = self.ranked().into_iter();
        ranked.any(|(_, rival)| !rival.lineage.includes(id) && !lineage.includes(rival.id))
    }

    /// Whether the file grew by no more than the holder and its descendants can have written.
    fn wrote_enough(&self, holder: &Holder, now: Stamp) -> bool {
        let before = self.earlier.file.filter(|file| file.is_same_file(&now));
        let growth = before.map_or(1, |file| now.size.saturating_sub(file.size));
        let family = self.seen.holders.iter().filter(|other| other.lineage.includes(holder.id));
        let written = family.map(|member| {
            let earlier = self.earlier_open_file(member).and_then(|open| open.written);
            Some(member.last.written?.saturating_sub(earlier.unwrap_or(0)))
        });
        written.sum::<Option<u64>>().is_none_or(|written| written >= growth)
    }

    /// Anyone can put a PID in a name, so it counts only for a live Claude Code that works here.
    fn named_by_temporary(&self) -> Option<Writer> {
        let lineage = self.seen.named.as_ref()?;
        let process = lineage.members.first()?;
        let is_claude = matches!(process.role(), Role::Agent(agent) if agent.name == "claude");
        let candidate = (self.seen.candidates.iter()).find(|candidate| candidate.id == process.status.id);
        if !is_claude || candidate.is_none() || !self.is_under_home(lineage) && !self.works_here(lineage) {
            return None;
        }
        let alone = !self.has_rival(lineage)
            && self.seen.closes == 0
            && self.seen.temporaries == 1
            && self.seen.stamps.len() <= 2;
        let certainty = if alone { Certainty::Exact } else { Certainty::Inferred };
        Some(self.named(lineage, certainty, "its PID is in the temporary file's name"))
    }

    fn ranked(&self) -> Vec<(u32, &Candidate)> {
        let scored = self.seen.candidates.iter().map(|candidate| (self.score(candidate), candidate));
        let mut ranked: Vec<_> = scored.filter(|(score, _)| *score >= MIN_SCORE).collect();
        ranked.sort_by_key(|(score, candidate)| std::cmp::Reverse((*score, candidate.lineage.members.len())));
        ranked
    }

    fn best_candidate(&self) -> Option<Writer> {
        let ranked = self.ranked();
        let ((top, best), others) = ranked.split_first()?;
        let close = others.iter().filter(|(score, _)| score + MIN_LEAD > *top);
        let contested = close.take(4).any(|(_, other)| {
            let related = best.lineage.includes(other.id) || other.lineage.includes(best.id);
            !related && !same_party(&best.lineage, &other.lineage)
        });
        let evidence = if self.names_file(&best.lineage) {
            "was running, with the file's name in its command"
        } else if self.works_here(&best.lineage) {
            "was running in the project"
        } else {
            "was running, and the file is under its home"
        };
        (!contested).then(|| self.named(&best.lineage, Certainty::Inferred, evidence))
    }

    fn score(&self, candidate: &Candidate) -> u32 {
        let lineage = &candidate.lineage;
        let role = lineage.members[0].role();
        let driver = lineage.driver(&OWN);
        let is_install = lineage.is_install(&OWN);
        let is_person = matches!(role, Role::Editor | Role::AgentEditor | Role::InteractiveShell);
        let names_file = self.names_file(lineage);
        let in_own_folder = driver.as_ref().zip(lineage.variable("HOME")).is_some_and(|(driver, home)| {
            self.seen.path.starts_with(Path::new(home).join(driver.agent.folder))
        });
        let place = if self.works_here(lineage) || in_own_folder {
            2
        } else if names_file || (is_person || is_install) && self.is_under_home(lineage) {
            0
        } else {
            return 0;
        };
        let is_editing_sort = is_person || is_install || driver.is_some() || role == Role::Git;
        place
            + 4 * u32::from(names_file)
            + 2 * u32::from(candidate.running)
            + u32::from(candidate.age < JUST_STARTED && place > 0)
            + u32::from(is_editing_sort)
    }

    fn is_under_home(&self, lineage: &Lineage) -> bool {
        (lineage.variable("HOME")).is_some_and(|home| self.seen.path.starts_with(home))
    }

    /// Whether the process, or the agent or package manager above it, works in the project.
    fn works_here(&self, lineage: &Lineage) -> bool {
        let directs = |member: &&Member| matches!(member.role(), Role::Agent(_) | Role::Installer(_));
        let above = lineage.members.iter().filter(directs);
        let own = lineage.members.iter().find_map(|member| member.cwd.as_deref());
        let install = lineage.variable("INIT_CWD").filter(|_| lineage.is_install(&OWN));
        (own.into_iter().chain(install.map(Path::new)))
            .chain(above.filter_map(|member| member.cwd.as_deref()))
            .any(|cwd| cwd.starts_with(self.project) || Some(cwd) == self.seen.path.parent())
    }

    fn names_file(&self, lineage: &Lineage) -> bool {
        let (process, path) = (&lineage.members[0], &self.seen.path);
        let relative = process.cwd.as_ref().and_then(|cwd| path.strip_prefix(cwd).ok());
        let spellings = [Some(path.as_path()), relative];
        let mut spellings = spellings.into_iter().flatten().filter_map(Path::to_str);
        let arguments = &process.program.arguments;
        spellings.any(|name| arguments.iter().any(|argument| argument.contains(name)))
    }
}
