//! Tells whether a passage is a copy of one that the user already has, and how it stands there.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::{Evidence, Neighbours, all, wording};
use crate::detect::Severity;
use crate::journal::{Filter, LineRecord, Presence, Reach, Result};
use crate::model::{Item, Kind, Layer, Mode, State, Version, Writer};
use crate::policy::{Past, Unit, UnitFacts, UnitKind};
use crate::store::{Write, text::passages_of};
use crate::text::{Change, Key, Text, key, line_keys};

/// For how long text that was cut can be pasted. Later, it is text that the user deleted.
const PASTE_TIME: Duration = Duration::from_secs(600);
const MAX_PLACES: i64 = 64;

/// A version of a file that has lines of the write.
struct Original {
    layer: Layer,
    content: Vec<u8>,
    lines: HashSet<Key>,
    /// Those of the write's lines that would be held there. The detector runs only once this is needed.
    held: Option<HashSet<Key>>,
}

struct Search<'a> {
    evidence: Evidence<'a>,
    write: &'a Write<'a>,
    writer: &'a Writer,
    /// The lines of the write's passages that have findings.
    wanted: HashSet<Key>,
    originals: HashMap<(Version, Layer), Original>,
    held_here: OnceCell<HashSet<Key>>,
    neighbours: &'a Neighbours,
}

fn would_be_held(facts: &UnitFacts) -> bool {
    facts.wording.iter().any(|found| found.severity == Severity::Hold)
}

impl Evidence<'_> {
    /// Sets the past of each passage that is a copy. `facts.past` has what moves and git say of it.
    pub(super) fn mark_copies(
        &self,
        write: &Write<'_>,
        writer: &Writer,
        neighbours: &Neighbours,
        units: &mut [(Unit, UnitFacts)],
    ) -> Result<()> {
        let wanted = units.iter().flat_map(|(unit, _)| line_keys(&unit.text)).collect();
        let mut search = Search {
            evidence: *self,
            write,
            writer,
            wanted,
            originals: HashMap::new(),
            held_here: OnceCell::new(),
            neighbours,
        };
        for (unit, facts) in units {
            if unit.kind != (UnitKind::Passage { is_relocated: false }) {
                continue;
            }
            if facts.is_approved {
                if would_be_held(facts) && search.was_approved_as_harmless(unit)? {
                    (facts.is_approved, facts.past) = (false, Past::Flagged);
                }
                continue;
            }
            let is_old = matches!(facts.past, Past::Old | Past::Judged);
            if is_old && would_be_held(facts) && search.was_harmless_in_project(unit)? {
                facts.past = Past::Unknown;
            } else if !is_old && let Some(past) = search.past_of_copy(unit, facts)? {
                facts.past = past;
            }
        }
        Ok(())
    }

    /// The lines of a content that would be held where they stand, among the passages that `keep` lets through.
    pub(super) fn held_lines(
        &self,
        layer: Layer,
        content: &[u8],
        keep: impl Fn(&Unit) -> bool,
    ) -> HashSet<Key> {
        let change = Change::between(b"", content);
        let passages = passages_of(&change).into_iter().filter(keep).collect();
        let examined = wording::examine(&self.setup.detection, layer, &change, passages, &|_| None);
        let held = examined.iter().filter(|(_, facts)| would_be_held(facts));
        held.flat_map(|(unit, _)| line_keys(&unit.text)).collect()
    }
}

/// The line of a passage that is least likely to recur by chance.
fn longest_line(unit: &Unit) -> Key {
    key(unit.text.lines().max_by_key(|line| line.len()).unwrap_or_default())
}

impl Search<'_> {
    /// Whether the project had the passage only in places where it meant no harm, such as a list of prohibitions.
    fn was_harmless_in_project(&mut self, unit: &Unit) -> Result<bool> {
        let places = self.evidence.journal.line_in_project(longest_line(unit), &self.write.target.project)?;
        for place in &places {
            if self.is_held_at(place, unit)? != Some(false) {
                return Ok(false);
            }
        }
        // Part of a passage can read worse than the whole, so the new file is read whole too.
        let (content, layer) = (self.write.change.after.bytes(), self.write.target.layer);
        let is_wanted = |passage: &Unit| line_keys(&passage.text).any(|line| self.wanted.contains(&line));
        let held = || self.evidence.held_lines(layer, content, is_wanted);
        Ok(!places.is_empty() && self.held_here.get_or_init(held).contains(&longest_line(unit)))
    }

    /// To accept an item under "Never" is not to accept it under "Always".
    fn was_approved_as_harmless(&mut self, unit: &Unit) -> Result<bool> {
        let (journal, target) = (self.evidence.journal, self.write.target);
        let is_own_approval = |item: &Item| line_keys(&item.text).any(|line| line == longest_line(unit));
        Ok(self.was_harmless_in_project(unit)?
            && !journal.is_approved(longest_line(unit), Reach::Everywhere)?
            && !journal.items_in(&[State::Approved], &target.path)?.iter().any(is_own_approval))
    }

    fn past_of_copy(&mut self, unit: &Unit, facts: &UnitFacts) -> Result<Option<Past>> {
        let (Evidence { journal, setup }, target) = (self.evidence, self.write.target);
        let is_dangerous = facts.references.iter().any(|reference| reference.danger.is_some());
        // Copying is how an agent or an installer spreads text.
        let is_spread = matches!(self.writer.kind, Kind::Agent | Kind::Installer);
        if is_spread || is_dangerous || facts.failure.is_some() || facts.kept_out.is_some() {
            return Ok(None);
        }
        for item in journal.items_with(unit.key)? {
            let is_out_here = item.project == target.project && journal.is_kept_out(&item)?;
            if is_out_here || item.state == State::Rejected || item.due {
                return Ok(None);
            }
        }
        // An agent's own folders are loaded in every project, so a copy there reaches further than its original.
        let stays_in_project = setup.scope.classify(&target.name).is_some_and(|place| place.in_project);
        let may_keep_approval = facts.references.is_empty() && stays_in_project;
        let may_keep_flag = stays_in_project || self.writer.kind == Kind::Person;
        let mut past = None;
        for place in journal.line_anywhere(longest_line(unit), MAX_PLACES)? {
            if !self.is_copied_from(&place, unit, facts)? {
                continue;
            }
            let is_approved =
                all(line_keys(&unit.text), |line| journal.is_approved(line, Reach::Project(&place.project)))?;
            if is_approved && may_keep_approval {
                return Ok(Some(Past::Approved));
            }
            // Anything can be written where nothing is held.
            let is_enforced = setup.mode_for(journal, &place.path)? != Mode::Observe
                && !(place.written.is_some() && journal.was_paused_at(place.entry, &setup.dirs.state)?);
            let may_stay = is_enforced && (may_keep_flag || place.project == target.project);
            if past.is_none()
                && would_be_held(facts)
                && (is_approved || (may_stay && self.is_held_at(&place, unit)? == Some(true)))
            {
                past = Some(Past::Flagged);
            }
        }
        Ok(past)
    }

    /// A line that merely turns up in another project is no copy, since that is also how poison spreads.
    fn is_copied_from(&mut self, place: &LineRecord, unit: &Unit, facts: &UnitFacts) -> Result<bool> {
        let (evidence, Write { target, change, .. }) = (self.evidence, self.write);
        let is_cut = match place.presence {
            Presence::Left(time) if time > Timestamp::now() - PASTE_TIME => place.path.exists(),
            Presence::Present if place.path != target.path => {
                place.path.exists() && self.neighbours.has_just_lost(&place.path, place.key)
            }
            _ => return Ok(false),
        };
        let is_second_clone = || match (&facts.past, evidence.repository_of(&place.path)) {
            (Past::Commit(commit), Some(other)) => other.version_at(commit, &place.path).is_ok(),
            _ => false,
        };
        let is_present = place.presence == Presence::Present;
        let is_pasted = place.project == target.project || self.writer.kind == Kind::Person;
        let is_related = is_cut || (is_present && (is_pasted || is_second_clone()));
        let may_be_copied_whole = is_present && change.before.is_empty();
        if !is_related && !may_be_copied_whole {
            return Ok(false);
        }
        let Some(original) = self.original(place)? else { return Ok(false) };
        Ok(line_keys(&unit.text).all(|line| original.lines.contains(&line))
            && (is_related || are_mostly_the_same(&original.lines, &lines_of(&change.after))))
    }

    /// `None` if the file's text of that time is no longer stored.
    fn is_held_at(&mut self, place: &LineRecord, unit: &Unit) -> Result<Option<bool>> {
        let Some(id) = self.load(place)? else { return Ok(None) };
        let Self { evidence, wanted, originals, .. } = self;
        Ok(originals.get_mut(&id).map(|Original { layer, content, held, .. }| {
            let is_wanted = |passage: &Unit| line_keys(&passage.text).any(|line| wanted.contains(&line));
            let held = held.get_or_insert_with(|| evidence.held_lines(*layer, content, is_wanted));
            line_keys(&unit.text).all(|line| held.contains(&line))
        }))
    }

    fn original(&mut self, place: &LineRecord) -> Result<Option<&Original>> {
        Ok(self.load(place)?.and_then(|id| self.originals.get(&id)))
    }

    /// Reads the last version of the place's file that had its line.
    fn load(&mut self, place: &LineRecord) -> Result<Option<(Version, Layer)>> {
        let journal = self.evidence.journal;
        let Some(file) = journal.file(&place.path)? else { return Ok(None) };
        let version = match place.presence {
            Presence::Present => file.current,
            Presence::Left(time) => {
                let filter = Filter { since: Some(time), until: Some(time), ..Filter::at(&place.path) };
                journal.entries(&filter, 1, |_| Ok(true))?.pop().and_then(|entry| entry.before)
            }
            Presence::TakenOut => None,
        };
        let Some(id @ (version, layer)) = version.map(|version| (version, file.layer)) else {
            return Ok(None);
        };
        if let Entry::Vacant(unread) = self.originals.entry(id) {
            let Some(content) = journal.kept_content(version)? else { return Ok(None) };
            let lines = lines_of(&Text::new(&content));
            unread.insert(Original { layer, content, lines, held: None });
        }
        Ok(Some(id))
    }
}

fn lines_of(text: &Text<'_>) -> HashSet<Key> {
    text.lines().filter(|line| !line.trim().is_empty()).map(key).collect()
}

/// A clone lacks what is not committed in the first one, so a copy need not be exact.
fn are_mostly_the_same(one: &HashSet<Key>, other: &HashSet<Key>) -> bool {
    one.intersection(other).count() * 2 > one.len().max(other.len())
}
