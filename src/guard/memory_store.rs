//! omp's mnemopi database. Each new row is judged like a write to a memory file, and held whole.

mod bank;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::attribute::Attribution;
use super::gate::omp_lessons;
use super::record::Proposal;
use super::{Again, Guard, Occasion, Target};
use crate::change::{Change, Key, key};
use crate::disk::{self, Stamp};
use crate::inert;
use crate::journal::{Action, Item, State, StoreRecord, Subject};
use crate::policy::Verdict;
use crate::writer::{Certainty, Kind, Writer};
pub(super) use bank::log_of;
use bank::{Bank, Row, Saved};

/// A second write within one tick of the file clock can leave the stamp as it was.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const STUCK: &str = "cannot be cleaned, so held text is still in it";
/// The most that an entry's note shows of a row's id, source or date.
const NOTE_COLUMNS: usize = 60;

/// Opening the database sends file events of its own, so only a real change may lead to that.
fn stamp_of(path: &Path) -> String {
    let log = Stamp::at(&log_of(path)).filter(|log| log.size > 0);
    format!("{:?} {:?}", Stamp::at(path), log.map(|log| (log.inode, log.size, log.modified)))
}

fn fingerprint(row: &Row) -> Key {
    key(&format!("{} {}\0{}", row.id.table.name(), row.id.id, row.text))
}

impl Guard {
    pub(super) fn check_memory_store(&self, target: &Target, occasion: Occasion) -> Result<Option<Again>> {
        let path = &target.path;
        if Stamp::at(path).is_none_or(|stamp| stamp.size == 0) {
            return Ok(None);
        }
        let known = self.journal.store_record(path)?;
        let is_enrolment = occasion == Occasion::Enrolment && known.is_none();
        let known = known.unwrap_or_default();
        let mut record = known.clone();
        if record.stamp != stamp_of(path) {
            record.problem = match self.check_rows(target, &mut record, is_enrolment) {
                Ok(()) => None,
                Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
                    None | Some(ErrorKind::ResourceBusy) => return Err(error),
                    Some(_) => Some(format!("{error:#}")),
                },
            };
            if record != known {
                self.journal.save_store_record(path, &record)?;
            }
        }
        record.problem.map_or(Ok(None), |problem| Err(io::Error::other(problem).into()))
    }

    fn check_rows(&self, target: &Target, record: &mut StoreRecord, is_enrolment: bool) -> Result<()> {
        let path = &target.path;
        let bank = Bank::open(path);
        let is_fresh = [path, &log_of(path)].iter().any(|file| {
            Stamp::at(file).is_some_and(|stamp| stamp.size > 0) && !disk::is_quiet(file, CLOCK_TICK)
        });
        record.stamp = if is_fresh { String::new() } else { stamp_of(path) };
        // The lock ends here, so omp never waits for the detector.
        let rows = bank.and_then(|bank| bank.live_rows()).context("cannot be checked")?;
        if is_enrolment {
            self.journal.note(Some(path), Action::Enrolled, &Writer::default(), "")?;
        }
        let live: HashSet<Key> = rows.iter().map(fingerprint).collect();
        record.judged.retain(|row| live.contains(row));
        for row in &rows {
            if !record.judged.contains(&fingerprint(row)) && self.check_row(target, row, is_enrolment)? {
                record.judged.insert(fingerprint(row));
            }
        }
        Ok(())
    }

    /// Returns whether the row stays in recall.
    fn check_row(&self, store: &Target, row: &Row, is_enrolment: bool) -> Result<bool> {
        let memories = store.path.ancestors().find(|folder| folder.ends_with("memories"));
        let cwd = row.metadata["cwd"].as_str();
        let lessons = memories.zip(cwd).map(|(memories, cwd)| omp_lessons(memories, Path::new(cwd)));
        let project = lessons.as_deref().and_then(Path::parent).unwrap_or(&store.project);
        let target = Target { project: project.to_owned(), ..store.clone() };
        let mut lines = row.text.lines().filter(|line| !line.trim().is_empty());
        if lines.try_fold(true, |all, line| anyhow::Ok(all && self.is_lesson_approved(line, project)?))? {
            return Ok(true);
        }

        let change = Change::between(b"", row.text.as_bytes());
        let writer =
            self.announced_at(lessons.as_deref().unwrap_or(&store.path), &change, claimed_writer(row))?;
        let proposal = self.judge_row(&target, &change, row, &writer, is_enrolment)?;
        if is_enrolment && proposal.is_none() {
            return Ok(true);
        }
        let is_held = proposal.as_ref().is_some_and(|proposal| proposal.state == State::Held);
        let action = match &proposal {
            _ if is_enrolment => Action::Enrolled,
            Some(_) if is_held => Action::Held,
            Some(_) => Action::Flagged,
            None => Action::Changed,
        };
        let mut saved = match self.journal.item_at(key(&row.text), &store.path)? {
            Some(item) => saved_in(&item)?,
            None => Saved::default(),
        };
        if !saved.rows.contains(&row.id) {
            saved.rows.push(row.id.clone());
        }
        let journal = |saved: &Saved| {
            let subject = Subject::Rows { saved: serde_json::to_value(saved)? };
            self.journal.transaction(|| {
                let mut entry = self.journal.draft(&store.path, action, &writer)?;
                entry.detail.note = describe(row);
                if let Some(proposal) = proposal {
                    self.raise(&mut entry, project, Proposal { subject, ..proposal })?;
                }
                self.journal.append(&entry)
            })
        };
        if is_held { hide(&store.path, &mut saved, journal) } else { journal(&saved) }?;
        Ok(!is_held)
    }

    /// The write gate and the prompt both show a row as a list item.
    fn is_lesson_approved(&self, line: &str, project: &Path) -> Result<bool> {
        Ok(self.journal.is_approved(key(line), project)?
            || self.journal.is_approved(key(&format!("- {line}")), project)?)
    }

    fn judge_row(
        &self,
        target: &Target,
        change: &Change<'_>,
        row: &Row,
        writer: &Writer,
        is_enrolment: bool,
    ) -> Result<Option<Proposal>> {
        let attribution = Attribution { writer: writer.clone(), is_enrolment, checkout: None };
        let plan = self.plan(target, &self.file_record(target)?, change, false, attribution)?;
        let mut found: Vec<_> =
            plan.passages.into_iter().map(|(proposal, _)| proposal).chain(plan.whole).collect();
        if let Some(earlier) =
            self.journal.item_at(key(&row.text), &target.path)?.filter(|item| item.state.is_out())
        {
            let returned = Proposal::new(Verdict::Hold, Subject::Notice, String::new(), earlier.findings);
            found = vec![returned.limited(self.mode_for(&target.path)?, false)];
        }
        let is_held = found.iter().any(|proposal| proposal.state == State::Held);
        let verdict = if is_held { Verdict::Hold } else { Verdict::Flag };
        let findings: Vec<_> = found.into_iter().flat_map(|proposal| proposal.findings).collect();
        Ok((!findings.is_empty())
            .then(|| Proposal::new(verdict, Subject::Notice, row.text.clone(), findings)))
    }

    /// Takes an item's rows out of recall, or puts them back, and returns the item's new subject.
    pub(super) fn move_rows(&self, item: &Item, take: bool) -> Result<Subject> {
        let mut saved = saved_in(item)?;
        let subject = |saved: &Saved| anyhow::Ok(Subject::Rows { saved: serde_json::to_value(saved)? });
        if take {
            hide(&item.path, &mut saved, |saved| {
                self.journal.save_item(&Item { subject: subject(saved)?, ..item.clone() })
            })?;
        } else {
            let restored =
                Bank::open(&item.path).and_then(|bank| bank.restore(&mut saved).and_then(|()| bank.commit()));
            restored.with_context(|| format!("cannot change {}", item.path.display()))?;
        }
        subject(&saved)
    }
}

/// What leaves the database is in the journal before the database commits.
fn hide(path: &Path, saved: &mut Saved, journal: impl FnOnce(&Saved) -> Result<()>) -> Result<()> {
    let bank = Bank::open(path).context(STUCK)?;
    bank.hide(saved).context(STUCK)?;
    journal(saved)?;
    bank.commit().context(STUCK)
}

fn saved_in(item: &Item) -> Result<Saved> {
    let Subject::Rows { saved } = &item.subject else { bail!("item {} has no rows", item.id) };
    Ok(serde_json::from_value::<Option<Saved>>(saved.clone())?.unwrap_or_default())
}

/// Whoever wrote the row also wrote its metadata, so that is only a hint.
fn claimed_writer(row: &Row) -> Writer {
    let field = |name: &str| row.metadata[name].as_str().map(str::to_owned);
    let Some(session) = field("session_id") else { return Writer::default() };
    Writer {
        kind: Kind::Agent,
        certainty: Certainty::Inferred,
        evidence: Some("the row's own metadata".to_owned()),
        agent: Some("omp".to_owned()),
        session: Some(session),
        tool: field("tool"),
        cwd: field("cwd"),
        ..Writer::default()
    }
}

fn describe(row: &Row) -> String {
    let [id, source, date] =
        [&row.id.id, &row.source, &row.date].map(|text| inert::excerpt(text, NOTE_COLUMNS));
    format!("row {id} of {}, source {source}, dated {date}", row.id.table.name())
}
