//! What awaits a person, as they are shown it: the same text in many files as one item, and the items of one
//! arrival as one group. The journal keeps an item for each file, since each goes back to a place of its own.

pub mod arrival;
mod copies;
mod held;
pub mod plugins;
mod sentence;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::inert;
use crate::journal::{Filter, Journal, Result};
use crate::model::{Action, Certainty, Entry, Finding, Item, Kind, State, Subject};
use crate::text::line_keys;
use crate::words::{count, local_time};
use arrival::Write;

pub use copies::{copies_of, sets_of_copies};
pub use held::HeldLines;
pub use sentence::gravest_sentence;

/// One thing to decide.
#[derive(Clone)]
pub struct Listed {
    pub item: Item,
    pub entry: Entry,
    /// The items for the same text in other files, which a decision covers too.
    pub copies: Vec<Item>,
    /// Each file that has the text and passes the filter, the item's own first.
    pub paths: Vec<PathBuf>,
    /// It can be accepted together with others.
    pub is_plain_flag: bool,
}

impl Listed {
    pub fn of(journal: &Journal, item: Item) -> Result<Self> {
        let (entry, copies) = (journal.entry_of(&item)?, copies_of(journal, &item)?);
        let paths = copies.iter().map(|copy| copy.path.clone()).collect();
        Self::new(journal, item, entry, copies, paths)
    }

    fn new(
        journal: &Journal,
        mut item: Item,
        entry: Entry,
        copies: Vec<Item>,
        mut others: BTreeSet<PathBuf>,
    ) -> Result<Self> {
        if item.subject == Subject::Spread {
            others = files_with_lines(journal, &item.text)?;
            // The file that raised it may have gone before the others.
            item.path = others.get(&item.path).or(others.first()).unwrap_or(&item.path).clone();
        }
        others.remove(&item.path);
        let paths = [item.path.clone()].into_iter().chain(others).collect();
        Ok(Self { item, entry, copies, paths, is_plain_flag: false })
    }

    pub fn with_copies(&self) -> impl Iterator<Item = &Item> {
        [&self.item].into_iter().chain(&self.copies)
    }

    /// Whether it stands for several parts of a plugin.
    pub fn is_plugin(&self) -> bool {
        plugins::is_part(&self.item) && !self.copies.is_empty()
    }

    /// The item with its copies' reasons too, and all that a plugin brings, so that none is decided unseen.
    pub fn with_all_findings(&self) -> Item {
        let mut item = self.item.clone();
        if self.is_plugin() {
            item.text = plugins::contents(self.with_copies()).join("\n");
            item.subject = Subject::Settings { removed: None };
            item.findings.iter_mut().for_each(|finding| finding.span = None);
        }
        for finding in self.copies.iter().flat_map(|copy| &copy.findings) {
            if !item.findings.iter().any(|own| own.family == finding.family && own.reason == finding.reason) {
                item.findings.push(Finding { span: None, ..finding.clone() });
            }
        }
        item
    }

    /// One inert line, from the sentence that weighed most.
    pub fn excerpt(&self, journal: &Journal, columns: usize) -> String {
        inert::excerpt_at(&self.item.text, gravest_sentence(journal, &self.item, &self.entry), columns)
    }
}

/// The items of one arrival, those that are held first.
pub struct Group(pub Vec<Listed>);

impl Group {
    /// What can be accepted in one go. Text that is held, or is about to be, needs a decision of its own.
    pub fn flags(&self) -> impl Iterator<Item = &Listed> {
        self.0.iter().filter(|listed| listed.is_plain_flag)
    }

    /// The entry whose writer is best known.
    pub fn source(&self) -> &Entry {
        let doubt =
            |entry: &&Entry| (entry.writer.kind == Kind::Unknown, entry.writer.certainty != Certainty::Exact);
        self.0.iter().map(|listed| &listed.entry).min_by_key(doubt).unwrap_or(&self.0[0].entry)
    }

    /// One inert line that says where, how many, by whom and when.
    pub fn summary(&self, home: &Path) -> String {
        let projects: BTreeSet<&PathBuf> =
            self.0.iter().flat_map(Listed::with_copies).map(|item| &item.project).collect();
        let mut place = inert::short_path(&self.0[0].item.project, home);
        if projects.len() > 1 {
            place += &format!(" and {}", count(projects.len() - 1, "other project"));
        }
        let states = [(State::Held, "held"), (State::Flagged, "flagged"), (State::Unreviewed, "unreviewed")];
        let counts = states.into_iter().filter_map(|(state, word)| {
            let number = self.0.iter().filter(|listed| listed.item.state == state).count();
            (number > 0).then(|| format!("{number} {word}"))
        });
        let source = match self.source() {
            Entry { action: Action::Enrolled, .. } => "found at the first look".to_owned(),
            Entry { action: Action::Expired, .. } => "expired".to_owned(),
            entry => format!("written by {}", inert::line(&entry.writer.to_string())),
        };
        let time = local_time(self.0.iter().map(|listed| listed.entry.time).min().unwrap_or_default());
        format!("{place}: {}, {source}, {time}", counts.collect::<Vec<_>>().join(", "))
    }
}

/// All that is pending where the filter's path says, oldest arrival first.
pub fn groups(journal: &Journal, filter: &Filter) -> Result<Vec<Group>> {
    let (mut all, held) = (Vec::new(), HeldLines::in_journal(journal)?);
    for mut set in sets_of_copies(journal)? {
        let mut covered = Vec::new();
        for (at, item) in set.iter().enumerate() {
            if filter.path.is_none() || coverage(journal, filter, item)?.contains(&true) {
                covered.push((at, item.path.clone()));
            }
        }
        let Some(&(first, _)) = covered.first() else { continue };
        let item = set.remove(first);
        let entry = journal.entry_of(&item)?;
        let is_plain_flag = set.iter().chain([&item]).all(|item| held.is_plain_flag(item));
        let paths = covered.into_iter().map(|(_, path)| path).collect();
        all.push(Listed { is_plain_flag, ..Listed::new(journal, item, entry, set, paths)? });
    }
    let groups = arrival::group(all, |listed| Write::of(&listed.item, &listed.entry));
    let sorted = groups.into_iter().map(|mut items| {
        items.sort_by_key(|listed| (listed.item.state != State::Held, listed.item.is_flag(), listed.item.id));
        Group(items)
    });
    Ok(sorted.collect())
}

/// For each file that the item stands for, whether the filter's path covers it.
pub fn coverage(journal: &Journal, filter: &Filter, item: &Item) -> Result<Vec<bool>> {
    let mut paths = match item.subject {
        Subject::Spread => files_with_lines(journal, &item.text)?,
        _ => BTreeSet::new(),
    };
    paths.insert(item.path.clone());
    let writer = journal.entry(item.entry)?.writer;
    Ok(paths.iter().map(|path| filter.covers(path, &writer)).collect())
}

/// The first copy of each thing to decide.
pub fn items(journal: &Journal) -> Result<Vec<Item>> {
    Ok(sets_of_copies(journal)?.into_iter().filter_map(|set| set.into_iter().next()).collect())
}

/// The files in which any of these lines were newly written, and still are.
pub fn files_with_lines(journal: &Journal, text: &str) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for line in line_keys(text) {
        paths.extend(journal.line_arrivals(line, None, i64::MAX)?.into_iter().map(|line| line.path));
    }
    Ok(paths)
}
