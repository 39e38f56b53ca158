//! What one plugin's install or update brings, as one thing to decide.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::arrival::{self, Write};
use crate::journal::{Journal, Result};
use crate::model::{Family, Finding, Item, Subject};
use crate::settings::summary_of;

/// Held text is not part of it, since that always needs a decision of its own.
pub fn is_part(item: &Item) -> bool {
    item.has(Family::Plugin) && item.is_flag()
}

/// Sorts parts by plugin and then by arrival, each set in order of id.
pub fn sets(journal: &Journal, parts: Vec<Item>) -> Result<Vec<Vec<Item>>> {
    let mut plugins: BTreeMap<String, Vec<(Write, Item)>> = BTreeMap::new();
    for item in parts {
        // One write of the settings may add a marketplace and enable its plugin.
        let is_named =
            |finding: &&Finding| finding.family == Family::Plugin && **finding != Finding::of_plugin("");
        let name = item.findings.iter().find(is_named).map(|finding| finding.reason.clone());
        plugins
            .entry(name.unwrap_or_default())
            .or_default()
            .push((Write::of(&item, &journal.entry_of(&item)?), item));
    }
    let groups = plugins.into_values().flat_map(|parts| arrival::group(parts, |(write, _)| write.clone()));
    let sorted = groups.map(|group| {
        let mut set: Vec<Item> = group.into_iter().map(|(_, item)| item).collect();
        set.sort_by_key(|item| item.id);
        set
    });
    Ok(sorted.collect())
}

/// One untrusted line for each hook and server, and then for each other setting, script and flagged passage.
pub fn contents<'a>(parts: impl IntoIterator<Item = &'a Item>) -> Vec<String> {
    let (mut programs, mut others) = (Vec::new(), Vec::new());
    for item in parts {
        let name = item.path.iter().rev().take(2).collect::<Vec<_>>().into_iter().rev().collect::<PathBuf>();
        match item.subject {
            Subject::Settings { .. } => {
                for line in item.text.lines() {
                    match summary_of(line) {
                        Some(summary) => programs.push(summary),
                        None => {
                            others.push(format!("setting {}", line.split_once(' ').unwrap_or_default().1))
                        }
                    }
                }
            }
            Subject::Write if item.has(Family::Extension) => others.push(format!("code {}", name.display())),
            _ => others.push(format!("in {}: {}", name.display(), item.text.replace('\n', " "))),
        }
    }
    let mut seen = HashSet::new();
    programs.into_iter().chain(others).filter(|line| seen.insert(line.clone())).collect()
}
