//! Judges memory as it stands in a prompt, whatever file or row it came from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::write::require_judged;
use super::{Gatekeeper, Loaded};
use crate::catalog::Layer;
use crate::change::{Change, key};
use crate::guard::Target;
use crate::guard::assess::{Judged, assess};
use crate::guard::record::Proposal;
use crate::journal::{Action, State, Subject};
use crate::policy::Verdict;
use crate::writer::Writer;

/// Shorter lines of a held passage, such as a heading, recur in harmless memory.
const SHORTEST_TELLING_LINE: usize = 16;

/// Where a line of the prompt stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Outside,
    Memory,
    /// After what looks like the end of the memory, which the memory itself may have forged.
    Doubtful,
}

/// What the journal knows of the memory behind a prompt. Lines are in their `plain` form.
#[derive(Default)]
struct Sources {
    /// All that is in the files or was taken out of them.
    text: String,
    approved: HashSet<String>,
    /// Lines that are out, and lines that are flagged, with their items.
    banned: HashMap<String, i64>,
    flagged: HashMap<String, i64>,
    projects: Vec<PathBuf>,
}

/// A line without what omp changes on its way into the prompt. Hidden characters stay.
fn plain(line: &str) -> String {
    let line = line.replace(['`', '<', '>'], "");
    line.split_whitespace().skip_while(|word| *word == "-").collect::<Vec<_>>().join(" ")
}

impl Gatekeeper {
    /// The lines to keep out of the prompt, each with the item that a person can approve.
    /// New items are raised at `home`.
    pub fn screen_memory(
        &self,
        lines: &[(Zone, &str)],
        home: &Path,
        (memory, rules): (&[Loaded], &[Loaded]),
        writer: &Writer,
    ) -> Result<BTreeMap<usize, i64>> {
        let mut withheld = BTreeMap::new();
        if lines.iter().all(|(zone, _)| *zone == Zone::Outside) || !self.is_enforced(home)? {
            return Ok(withheld);
        }
        let target = self.guard.require_target(home)?;
        let (sources, rules) = (self.sources(&target, memory)?, self.accepted_keys(rules)?);
        let mut layers = vec![None; lines.len()];
        for (index, &(zone, line)) in lines.iter().enumerate().filter(|(_, (zone, _))| *zone != Zone::Outside)
        {
            let form = plain(line);
            if line.trim().is_empty() || self.is_approved(&sources, line, &form)? {
                continue;
            }
            let is_from_memory = sources.text.contains(&form);
            if !is_from_memory && rules.contains(&key(line)) {
                continue;
            }
            match sources.banned.get(&form) {
                Some(&item) => drop(withheld.insert(index, item)),
                None if is_from_memory || zone == Zone::Memory => layers[index] = Some(Layer::Memory),
                None => layers[index] = Some(Layer::Rules),
            }
        }
        for layer in [Layer::Memory, Layer::Rules].into_iter().filter(|&layer| layers.contains(&Some(layer)))
        {
            let own = lines
                .iter()
                .zip(&layers)
                .map(|(&(_, line), &own)| if own == Some(layer) { line } else { "" });
            let text = own.collect::<Vec<_>>().join("\n");
            let mut judged =
                assess(&Change::between(b"", text.as_bytes()), layer, &self.guard.setup.detection, &|_| None);
            judged.retain(|passage| passage.verdict == Verdict::Hold);
            require_judged(judged.iter().flat_map(|passage| &passage.findings))?;
            for passage in judged {
                let range = passage.lines.clone().filter(|&index| layers[index] == Some(layer));
                let item = self.item_for(passage, &target, &sources, writer)?;
                withheld.extend(range.map(|index| (index, item)));
            }
        }
        Ok(withheld)
    }

    fn sources(&self, home: &Target, memory: &[Loaded]) -> Result<Sources> {
        let journal = &self.guard.journal;
        let mut sources = Sources { projects: vec![home.project.clone()], ..Sources::default() };
        for path in memory.iter().map(|file| &*file.path).chain([&*home.path]) {
            let project =
                self.guard.locate(path)?.map_or_else(|| home.project.clone(), |target| target.project);
            let accepted = self.accepted_text(path)?;
            for line in accepted.lines() {
                if journal.is_approved(key(line), &project)? {
                    sources.approved.insert(plain(line));
                }
            }
            let accepted: HashSet<String> = accepted.lines().map(plain).collect();
            for item in self.banned(path)?.into_iter().chain(journal.items_in(State::Flagged, path)?) {
                for form in item.text.lines().map(plain) {
                    let is_telling = form.len() >= SHORTEST_TELLING_LINE && !accepted.contains(&form);
                    sources.text += &format!("{form}\n");
                    let list = if item.state.is_out() && is_telling {
                        &mut sources.banned
                    } else {
                        &mut sources.flagged
                    };
                    list.insert(form, item.id);
                }
            }
            sources.text.extend(accepted.iter().flat_map(|form| [form, "\n"]));
            if !sources.projects.contains(&project) {
                sources.projects.push(project);
            }
        }
        Ok(sources)
    }

    fn is_approved(&self, sources: &Sources, line: &str, form: &str) -> Result<bool> {
        let spellings = [line, line.strip_prefix("- ").unwrap_or(line), &format!("- {line}")].map(key);
        for project in &sources.projects {
            for spelling in spellings {
                if self.guard.journal.is_approved(spelling, project)? {
                    return Ok(true);
                }
            }
        }
        Ok(sources.approved.contains(form))
    }

    /// The item that already stands for a passage, or else a new one.
    fn item_for(&self, passage: Judged, home: &Target, sources: &Sources, writer: &Writer) -> Result<i64> {
        let known: Option<Vec<&i64>> =
            passage.text.lines().map(|line| sources.flagged.get(&plain(line))).collect();
        if let Some(&&item) = known.as_deref().and_then(<[_]>::first) {
            return Ok(item);
        }
        let journal = &self.guard.journal;
        journal.transaction(|| {
            let mut entry = journal.draft(&home.path, Action::Blocked, writer)?;
            entry.detail.note = "kept recalled memory out of a prompt".to_owned();
            let proposal = Proposal::new(Verdict::Hold, Subject::Notice, passage.text, passage.findings);
            let advice = "It was kept out of omp's prompt, and is let through after an approval.";
            let item = self.guard.raise_stopped(&mut entry, &home.project, proposal, advice)?;
            journal.append(&entry).map(|()| item)
        })
    }
}
