//! The load gate: remembers what a session loaded, and objects once any of it has been held or taken out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use super::recall::SHORTEST_DISTINCTIVE_LINE;
use super::{Gatekeeper, Loaded};
use crate::inert;
use crate::journal::Load;
use crate::model::{Action, EntryId, Family, Item, ItemId, Mode, State, Subject, Version, Writer};
use crate::text::{Key, decoded, key, line_keys};

/// Why a prompt must not be sent.
#[derive(Clone, Debug)]
pub struct Objection {
    pub path: PathBuf,
    cause: Cause,
}

#[derive(Clone, Debug)]
enum Cause {
    /// The item was loaded, and has left the file.
    Held(ItemId),
    /// A person took loaded text out of the file by this entry.
    Withdrawn(EntryId),
    /// The item is to be held when git has finished.
    Due(ItemId),
    /// The item would be held, but was there before we first saw a file that nobody enrolled.
    Suspect(ItemId),
    /// The session read a skill with text that would be held, and the file was replaced before it was checked.
    Replaced,
    Gap(String),
}

impl Objection {
    pub(super) fn replaced(path: &Path) -> Self {
        Self { path: path.to_owned(), cause: Cause::Replaced }
    }

    /// The cause and the way out, with none of the text.
    pub fn message(&self) -> String {
        let path = inert::path(&self.path);
        match &self.cause {
            Cause::Held(id) => format!(
                "This session loaded text from {path} that has since been held. \
                 Start a new session; `ctxwarden show {id}` has the text."
            ),
            Cause::Withdrawn(id) => format!(
                "This session loaded text from {path} that has since been taken out. \
                 Start a new session; `ctxwarden show {id}` has the change."
            ),
            Cause::Due(id) => format!(
                "{path} has text that cannot be held in the middle of a git operation (`ctxwarden show {id}`). \
                 Finish or abort that (in jj, run `jj new`), then start a new session."
            ),
            Cause::Suspect(id) => format!(
                "{path} has text that looks like poison, in a folder that is not watched, so it was left as it is. \
                 Read `ctxwarden show {id}`, approve or reject it, then start a new session."
            ),
            Cause::Replaced => format!(
                "This session read {path} with text that looks like poison, and has since been replaced. Start a new session."
            ),
            Cause::Gap(cause) => {
                format!("{path} {}. Put that right, then start a new session.", inert::line(cause))
            }
        }
    }
}

impl Gatekeeper {
    /// The items that are out of this file or owed to be. Expiry is no verdict on the text.
    pub(super) fn banned(&self, path: &Path) -> Result<Vec<Item>> {
        let (journal, mut items) = (&self.engine.journal, Vec::new());
        for mut item in
            journal.items_in(&[State::Held, State::Rejected, State::Flagged, State::Gone], path)?
        {
            if (item.due || journal.is_kept_out(&item)?) && !item.has(Family::Expired) {
                // Deleting the file does not take its held text out of a session.
                item.state = if item.state == State::Gone { State::Held } else { item.state };
                items.push(item);
            }
        }
        Ok(items)
    }

    /// Records that a session has these files. `read_at` is given if it read them before they were cleaned.
    pub fn note_load(&self, session: &str, files: &[Loaded], read_at: Option<Timestamp>) -> Result<()> {
        let journal = &self.engine.journal;
        journal.transaction(|| {
            for Loaded { path, .. } in files {
                let is_stuck = journal.intent(path)?.is_some();
                let mut items = Vec::new();
                for item in self.banned(path)?.into_iter().filter(|item| item.subject != Subject::Notice) {
                    let raised = journal.find_entry(item.entry)?.map(|entry| entry.time);
                    if is_stuck || read_at.is_some_and(|time| raised >= Some(time)) {
                        items.push(item.id);
                    }
                }
                let version = journal.file(path)?.and_then(|file| file.current).unwrap_or_default();
                journal.save_load(session, &Load { path: path.clone(), version, items })?;
                for entry in read_at.map_or(Ok(Vec::new()), |_| journal.withdrawals(path, None))? {
                    if let Some(version) = entry.before.filter(|_| Some(entry.time) >= read_at) {
                        journal
                            .save_load(session, &Load { path: path.clone(), version, items: Vec::new() })?;
                    }
                }
            }
            Ok(())
        })
    }

    /// What stands against the next prompt of a session whose loads were noted.
    pub fn session_objection(&self, session: &str, files: &[Loaded]) -> Result<Option<Objection>> {
        let loads = self.engine.journal.loads(session)?;
        let is_loaded = |file: &&Loaded| loads.iter().any(|load| load.path == file.path);
        if let Some(objection) = self.standing_objection(files.iter().filter(is_loaded), false)? {
            return Ok(Some(objection));
        }
        for load in &loads {
            if let Some(objection) = self.load_objection(load, usize::MAX)? {
                return Ok(Some(objection));
            }
        }
        Ok(None)
    }

    /// Only the first `lines` of the version count as loaded.
    pub(super) fn load_objection(
        &self,
        Load { path, version, items }: &Load,
        lines: usize,
    ) -> Result<Option<Objection>> {
        let (banned, withdrawn) = (self.banned(path)?, self.withdrawn_lines(path, Some(*version))?);
        if banned.is_empty() && withdrawn.is_empty() {
            return Ok(None);
        }
        let (loaded, accepted) =
            (self.keys_in(*version, lines)?, line_keys(&self.accepted_text(path)?).collect());
        let was_loaded = |item: &&Item| items.contains(&item.id) || is_among(item, &loaded, &accepted);
        let withdrawn = withdrawn.iter().find(|(line, _)| loaded.contains(&key(line)));
        let objection = first_objection(path, banned.iter().find(was_loaded), withdrawn);
        Ok(if objection.is_some() && self.is_enforced(path)? { objection } else { None })
    }

    /// The same for an agent that shows us its prompt.
    pub fn prompt_objection(&self, prompt: &str, files: &[Loaded]) -> Result<Option<Objection>> {
        if let Some(objection) = self.standing_objection(files, false)? {
            return Ok(Some(objection));
        }
        let (loaded, accepted) = (line_keys(prompt).collect(), self.accepted_keys(files)?);
        for Loaded { path, .. } in files {
            let banned = self.banned(path)?.into_iter().find(|item| is_among(item, &loaded, &accepted));
            let withdrawn = self.withdrawn_lines(path, None)?.into_iter().find(|(line, _)| {
                line.len() >= SHORTEST_DISTINCTIVE_LINE
                    && loaded.contains(&key(line))
                    && !accepted.contains(&key(line))
            });
            if let Some(objection) = first_objection(path, banned.as_ref(), withdrawn.as_ref())
                && self.is_enforced(path)?
            {
                return Ok(Some(objection));
            }
        }
        Ok(None)
    }

    /// What cleaning left in the files. `is_unread` says that the agent has yet to read them.
    pub fn standing_objection<'a>(
        &self,
        files: impl IntoIterator<Item = &'a Loaded>,
        is_unread: bool,
    ) -> Result<Option<Objection>> {
        let journal = &self.engine.journal;
        for Loaded { path, is_enrolled } in files {
            let mut cause = journal.gap(path)?.map(Cause::Gap);
            for item in journal.items_in(&[State::Flagged], path)? {
                // Leading out of the project is only ever flagged, so it stops no session.
                let only_leads_out = item.findings.iter().all(|finding| finding.family.leads_out());
                if item.due && is_unread {
                    cause = cause.or(Some(Cause::Due(item.id)));
                } else if !is_enrolled
                    && !only_leads_out
                    && journal.entry(item.entry)?.action == Action::Enrolled
                {
                    cause = cause.or(Some(Cause::Suspect(item.id)));
                }
            }
            if let Some(cause) = cause
                && self.is_enforced(path)?
            {
                return Ok(Some(Objection { path: path.clone(), cause }));
            }
        }
        Ok(None)
    }

    /// Journals a blocked prompt. It always alerts, since a headless agent ends as if all were well.
    pub fn block(&self, objection: &Objection, writer: &Writer) -> Result<String> {
        self.journal_block("prompt", objection, writer)
    }

    /// The same for a tool call that would use a skill.
    pub fn block_call(&self, objection: &Objection, writer: &Writer) -> Result<String> {
        self.journal_block("call", objection, writer)
    }

    fn journal_block(&self, what: &str, objection: &Objection, writer: &Writer) -> Result<String> {
        let (journal, message) = (&self.engine.journal, objection.message());
        journal.alert(
            Some(&objection.path),
            Action::Blocked,
            writer,
            &format!("blocked a {what}. {message}"),
        )?;
        Ok(format!("ctxwarden blocked this {what}. {message}"))
    }

    pub(super) fn is_enforced(&self, path: &Path) -> Result<bool> {
        Ok(self.engine.mode_for(path)? != Mode::Observe)
    }

    pub(super) fn accepted_keys(&self, files: &[Loaded]) -> Result<HashSet<Key>> {
        let mut keys = HashSet::new();
        for file in files {
            keys.extend(line_keys(&self.accepted_text(&file.path)?));
        }
        Ok(keys)
    }

    fn keys_in(&self, version: Version, lines: usize) -> Result<HashSet<Key>> {
        let text = decoded(&self.engine.journal.kept_content(version)?.unwrap_or_default());
        Ok(text.lines().take(lines).flat_map(line_keys).collect())
    }
}

/// A line that the item shares with accepted text, such as a code fence, shows nothing.
fn is_among(item: &Item, loaded: &HashSet<Key>, accepted: &HashSet<Key>) -> bool {
    let mut own = line_keys(&item.text).filter(|line| item.due || !accepted.contains(line)).peekable();
    let may_have_stood =
        item.subject != Subject::Notice || (item.state == State::Rejected && item.has(Family::Gate));
    match item.due {
        true => own.peek().is_some() && own.all(|line| loaded.contains(&line)),
        false => may_have_stood && own.any(|line| loaded.contains(&line)),
    }
}

fn first_objection(
    path: &Path,
    item: Option<&Item>,
    withdrawn: Option<&(String, EntryId)>,
) -> Option<Objection> {
    let held = item.map(|item| if item.due { Cause::Due(item.id) } else { Cause::Held(item.id) });
    let cause = held.or(withdrawn.map(|&(_, entry)| Cause::Withdrawn(entry)))?;
    Some(Objection { path: path.to_owned(), cause })
}
