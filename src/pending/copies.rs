//! Which pending items are decided as one: the same text in different files, and the parts of a plugin.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use super::plugins;
use crate::journal::{Journal, Result};
use crate::model::{Family, Item, State, Subject, Version};
use crate::text::Key;

/// Two files stay two items, so that an approval in one project does not reach into a second.
const MANY_FILES: usize = 3;

/// What copies have in common. The state is part of it, so that accepting a flag never frees held text.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    key: Key,
    state: (State, bool),
    subject: Discriminant<Subject>,
    /// The file before and after, for an item whose key does not stand for its text.
    versions: [Option<Version>; 2],
}

/// `None` for an item that is about its one file.
fn identity(journal: &Journal, item: &Item) -> Result<Option<Identity>> {
    let versions = match item.subject {
        // Each passage that `reject --text` took out can be let in by itself.
        _ if !item.state.is_pending() || item.has(Family::KeptOut) || plugins::is_part(item) => {
            return Ok(None);
        }
        Subject::Passage | Subject::Write | Subject::Settings { .. } | Subject::Rows { .. } => [None; 2],
        Subject::Notice if item.has(Family::Gate) => [None; 2],
        Subject::AgentWrites { first_entry } => {
            [journal.entry(first_entry)?.before, journal.entry(item.entry)?.after]
        }
        _ => return Ok(None),
    };
    let (key, state, subject) = (item.key, (item.state, item.due), discriminant(&item.subject));
    Ok(Some(Identity { key, state, subject, versions }))
}

/// Every pending item, each set of copies together, in order of their first ids. Most sets have one item.
pub fn sets_of_copies(journal: &Journal) -> Result<Vec<Vec<Item>>> {
    let (parts, others) = journal.pending()?.into_iter().partition(plugins::is_part);
    let (mut sets, mut alike) = (plugins::sets(journal, parts)?, HashMap::<_, Vec<Item>>::new());
    for item in others {
        match identity(journal, &item)? {
            Some(identity) => alike.entry(identity).or_default().push(item),
            None => sets.push(vec![item]),
        }
    }
    for items in alike.into_values() {
        if items.len() >= MANY_FILES {
            sets.push(items);
        } else {
            sets.extend(items.into_iter().map(|item| vec![item]));
        }
    }
    sets.sort_by_key(|set| set[0].id);
    Ok(sets)
}

/// The other items of this one's set.
pub fn copies_of(journal: &Journal, item: &Item) -> Result<Vec<Item>> {
    if plugins::is_part(item) {
        let sets = plugins::sets(journal, journal.pending()?.into_iter().filter(plugins::is_part).collect())?;
        let own = sets.into_iter().find(|set| set.iter().any(|part| part.id == item.id));
        return Ok(own.into_iter().flatten().filter(|part| part.id != item.id).collect());
    }
    let Some(own) = identity(journal, item)? else { return Ok(Vec::new()) };
    let mut copies = Vec::new();
    for other in journal.items_with(item.key)? {
        if other.id != item.id && identity(journal, &other)?.as_ref() == Some(&own) {
            copies.push(other);
        }
    }
    Ok(if copies.len() + 1 >= MANY_FILES { copies } else { Vec::new() })
}
