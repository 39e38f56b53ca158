//! Indexes the text that each entry changed, by the runs of three bytes in its letters and digits.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Batch, Document, Index};
use crate::journal::{Filter, Journal, Result};
use crate::model::{Entry, EntryId, Version};
use crate::text::{Invisible, Text, hunks};

const BATCH_ENTRIES: usize = 500;
/// A hold has to wait for the transaction in which a batch is saved.
const BATCH_TERMS: usize = 20_000;
const BATCH_BYTES: usize = 16 << 20;
/// A phrase can run from a changed line into unchanged ones, so this many bytes on each side are indexed too.
const CONTEXT: usize = 64;
const MAX_QUERY_TERMS: usize = 8;
const PIECE_STEP: usize = 12;

/// Whether a text that is searched for must lie within one line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrapping {
    OneLine,
    AnyLines,
}

/// Ties an entry to its change, which has the id of the first entry that made it.
pub struct Link {
    digest: i64,
    pub change: i64,
    pub entry: i64,
}

impl Link {
    pub fn is_repeat(&self) -> bool {
        self.change != self.entry
    }
}

impl Journal {
    pub(super) fn changes_after(&self, last: i64) -> Result<Batch> {
        let filter = Filter { above_id: Some(EntryId(last)), ..Filter::default() };
        let (mut batch, mut new) = (Batch::default(), HashMap::new());
        let (mut terms, mut bytes) = (0, 0);
        for entry in self.earliest_entries(&filter, BATCH_ENTRIES, |_| Ok(true))? {
            if terms > BATCH_TERMS || bytes > BATCH_BYTES {
                break;
            }
            let (id, mut items) = (entry.id.0, Vec::new());
            for &item in &entry.detail.items {
                items.extend(self.find_item(item)?.map(|item| item.text));
            }
            let digest = self.digest_of_change(&entry, &items);
            let known =
                self.one("SELECT change FROM changes WHERE digest = ?", [digest], |row| row.get(0))?;
            // An index with a broken seal is built anew, and still has its old rows until the first batch is saved.
            let change =
                known.filter(|&change| change <= last).unwrap_or_else(|| *new.entry(digest).or_insert(id));
            if change == id {
                let mut found = BTreeSet::new();
                bytes += self.add_changed_text(&entry, &mut found);
                items.iter().for_each(|text| found.extend(trigrams(&letters(text))));
                terms += found.len();
                batch.documents.push(Document { id, terms: found.into_iter().map(hex::encode).collect() });
            }
            batch.links.push(Link { digest, change, entry: id });
            batch.last = Some(id);
        }
        Ok(batch)
    }

    /// It is keyed, so that nobody can write a change that passes for an earlier one.
    fn digest_of_change(&self, entry: &Entry, items: &[String]) -> i64 {
        // A version that was dropped can return, and its text must then be indexed.
        let state = |version: Version| (hex::encode(version), self.is_stored(version).unwrap_or(false));
        let versions = [entry.before, entry.written, entry.after].map(|version| version.map(state));
        let digest = self.chain.digest(&format!("{versions:?} {items:?}"));
        u64::from_str_radix(&digest, 16).unwrap_or_default().cast_signed()
    }

    /// Returns how many bytes it read. A version that is dropped or damaged counts as empty.
    fn add_changed_text(&self, entry: &Entry, found: &mut BTreeSet<[u8; 3]>) -> usize {
        let read = |version: Option<Version>| self.content(version).unwrap_or_default();
        let mut bytes = 0;
        for pair in [[entry.before, entry.written], [entry.written, entry.after]] {
            if pair[0] == pair[1] {
                continue;
            }
            let [old, new] = pair.map(read);
            bytes += old.len() + new.len();
            let (old, new) = (Text::new(&old), Text::new(&new));
            let (dropped, added): (Vec<_>, Vec<_>) =
                hunks(&old, &new).into_iter().map(|hunk| (hunk.old, hunk.new)).unzip();
            add_with_context(&old, &dropped, found);
            add_with_context(&new, &added, found);
        }
        bytes
    }

    pub(super) fn save_link(&self, link: &Link) -> Result<()> {
        match link.is_repeat() {
            true => self.execute("INSERT INTO repeats VALUES (?, ?)", (link.change, link.entry)),
            false => self.execute("INSERT OR REPLACE INTO changes VALUES (?, ?)", (link.digest, link.change)),
        }
    }

    /// The entries that may have brought this text or taken it away, in any letter case or spacing, oldest first.
    /// `None` if any entry may have.
    pub fn entries_touching(&self, text: &str, wrapping: Wrapping) -> Result<Option<Vec<EntryId>>> {
        let _snapshot = self.snapshot()?;
        let (letters, indexed) = (letters(text), self.indexed_up_to(Index::Text)?);
        if letters.len() < 3 || indexed.0 == 0 {
            return Ok(None);
        }
        // Whatever part of a long text lies in the context of a change, it covers one of these pieces.
        let is_whole = wrapping == Wrapping::OneLine || letters.len() <= CONTEXT;
        let length = if is_whole { letters.len() } else { CONTEXT - PIECE_STEP };
        let (last, mut found, mut rarities) = (letters.len() - length, Vec::new(), HashMap::new());
        for start in (0..last).step_by(PIECE_STEP).chain([last]) {
            let terms = BTreeSet::from_iter(trigrams(&letters[start..start + length]).map(hex::encode));
            let query = self.rarest(terms, &mut rarities)?.join(" AND ");
            found.extend(
                self.all("SELECT rowid FROM change_terms(?)", [query], |row| row.get::<_, EntryId>(0))?,
            );
        }
        found.sort();
        found.extend(self.repeats_of(&found)?);
        found.extend(
            self.all("SELECT id FROM entries WHERE id > ?", [indexed], |row| row.get::<_, EntryId>(0))?,
        );
        found.sort();
        found.dedup();
        Ok(Some(found))
    }

    /// A query slows with each common term in it, and the rarest few leave hardly any more candidates.
    fn rarest(&self, terms: BTreeSet<String>, known: &mut HashMap<String, i64>) -> Result<Vec<String>> {
        // The rarer a term is, the further back its fiftieth latest change lies.
        let sql = "SELECT rowid FROM change_terms(?) ORDER BY rowid DESC LIMIT 1 OFFSET 50";
        for term in &terms {
            if !known.contains_key(term) {
                known.insert(term.clone(), self.one(sql, [term], |row| row.get(0))?.unwrap_or(0));
            }
        }
        let mut terms = Vec::from_iter(terms);
        terms.sort_by_key(|term| known[term]);
        terms.truncate(MAX_QUERY_TERMS);
        Ok(terms)
    }

    /// `changes` is sorted. Each step jumps ahead in whichever list is behind, so the shorter one sets the cost.
    fn repeats_of(&self, mut changes: &[EntryId]) -> Result<Vec<EntryId>> {
        let mut entries = Vec::new();
        while let Some(first) = changes.first()
            && let Some(change) =
                self.one("SELECT change FROM repeats WHERE change >= ? LIMIT 1", [first], |row| {
                    row.get::<_, EntryId>(0)
                })?
        {
            if changes.binary_search(&change).is_ok() {
                entries.extend(self.all("SELECT entry FROM repeats WHERE change = ?", [change], |row| {
                    row.get::<_, EntryId>(0)
                })?);
            }
            changes = &changes[changes.partition_point(|&earlier| earlier <= change)..];
        }
        Ok(entries)
    }
}

fn add_with_context(text: &Text<'_>, changed: &[Range<usize>], found: &mut BTreeSet<[u8; 3]>) {
    let (mut all, mut starts) = (Vec::new(), vec![0]);
    for line in 0..text.len() {
        all.extend(letters(&text.readable(line)));
        starts.push(all.len());
    }
    for lines in changed {
        let (start, end) = (starts[lines.start].saturating_sub(CONTEXT), starts[lines.end] + CONTEXT);
        found.extend(trigrams(&all[start..end.min(all.len())]));
    }
}

fn trigrams(letters: &[u8]) -> impl Iterator<Item = [u8; 3]> {
    letters.array_windows().copied()
}

/// The letters and digits in one form, as UTF-8. Texts that any search takes for the same have the same letters.
fn letters(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text
            .bytes()
            .filter(u8::is_ascii_alphanumeric)
            .map(|byte| byte.to_ascii_lowercase())
            .collect();
    }
    let visible = text.chars().filter(|&letter| Invisible::of(letter).is_none());
    let folded =
        visible.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    String::from_iter(folded.filter(|&letter| letter.is_alphanumeric() && !is_combining_mark(letter)))
        .into_bytes()
}
