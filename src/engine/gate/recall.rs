//! Judges memory as it stands in a prompt, whatever file or row it came from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Gatekeeper, Loaded, require_judged};
use crate::evidence::wording;
use crate::model::{Family, Finding, Item, ItemId, Layer, Origin, OriginKind, State, Trigger, Writer};
use crate::policy::{self, Case, OriginFacts, Ruling, Unit, UnitFacts};
use crate::store::{Target, text::passages_of};
use crate::text::{Change, key, line_keys, plain};

/// Shorter lines of a held passage, such as a heading, recur in harmless memory.
pub(super) const SHORTEST_DISTINCTIVE_LINE: usize = 16;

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
    /// Lines that are out or flagged, with their items.
    items: HashMap<String, Item>,
    /// Lines that a person took out, and that no file has now.
    withdrawn: HashSet<String>,
    projects: Vec<PathBuf>,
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
    ) -> Result<BTreeMap<usize, ItemId>> {
        let mut withheld = BTreeMap::new();
        if lines.iter().all(|(zone, _)| *zone == Zone::Outside) {
            return Ok(withheld);
        }
        let (engine, target) = (&self.engine, self.engine.require_target(home)?);
        let (sources, rules) = (self.sources(&target, memory)?, self.accepted_keys(rules)?);
        let (mut layers, mut units) = (vec![None; lines.len()], Vec::new());
        let kept_out = self.kept_out_lines(lines, &sources)?;
        for (index, &(zone, line)) in lines.iter().enumerate().filter(|(_, (zone, _))| *zone != Zone::Outside)
        {
            let form = plain(line);
            let is_from_memory = sources.text.contains(&form);
            let is_rule = !is_from_memory && rules.contains(&key(line));
            let is_withdrawn = sources.withdrawn.contains(&form);
            let rejected = kept_out.get(&index).cloned().or_else(|| {
                is_withdrawn.then(|| Finding::new(Family::Returned, "A person took this out of the memory."))
            });
            let is_approved = !kept_out.contains_key(&index) && self.is_approved(&sources, line, &form)?;
            if line.trim().is_empty() || is_rule || is_approved {
                continue;
            }
            match sources.items.get(&form).filter(|item| item.state.is_out()) {
                Some(item) => {
                    let facts = UnitFacts { earlier: Some(Box::new(item.clone())), ..UnitFacts::default() };
                    units.push((Unit::passage(index..index + 1, line.to_owned(), false), facts));
                }
                None if rejected.is_some() => {
                    let facts = UnitFacts { kept_out: rejected, ..UnitFacts::default() };
                    units.push((Unit::passage(index..index + 1, line.to_owned(), false), facts));
                }
                None if is_from_memory || zone == Zone::Memory => layers[index] = Some(Layer::Memory),
                None => layers[index] = Some(Layer::Rules),
            }
        }
        for layer in [Layer::Memory, Layer::Rules] {
            let own = lines
                .iter()
                .zip(&layers)
                .map(|(&(_, line), &own)| if own == Some(layer) { line } else { "" });
            let text = own.collect::<Vec<_>>().join("\n");
            let change = Change::between(b"", text.as_bytes());
            units.extend(wording::examine(
                &engine.setup.detection,
                layer,
                &change,
                passages_of(&change),
                &|_| None,
            ));
        }
        for (unit, facts) in &mut units {
            facts.origin = self.typed_origin(&sources, &unit.text)?.map(OriginFacts::typed);
        }
        let mut held =
            policy::decide(&Case::new(Layer::Memory, engine.mode_for(home)?, Trigger::Recall, units)).rulings;
        held.retain(Ruling::is_held);
        require_judged(&held)?;
        for ruling in held {
            let own = layers[ruling.lines.start];
            let range = ruling.lines.clone().filter(|&index| layers[index] == own);
            let item = self.item_for(ruling, &target, &sources, writer)?;
            withheld.extend(range.map(|index| (index, item)));
        }
        Ok(withheld)
    }

    /// The lines of memory that have text which is kept out everywhere.
    fn kept_out_lines(&self, lines: &[(Zone, &str)], sources: &Sources) -> Result<HashMap<usize, Finding>> {
        let (evidence, mut found) = (self.engine.evidence(), HashMap::new());
        for rule in evidence.kept_out()? {
            let memory = lines.iter().map(|&(zone, line)| if zone == Zone::Outside { "" } else { line });
            for index in rule.phrase.among(memory) {
                let line = lines[index].1;
                if !(self.is_approved(sources, line, &plain(line))? && evidence.is_exception(&rule, line)?) {
                    found.insert(index, rule.finding());
                }
            }
        }
        Ok(found)
    }

    fn sources(&self, home: &Target, memory: &[Loaded]) -> Result<Sources> {
        let journal = &self.engine.journal;
        let mut present = HashSet::new();
        let mut sources = Sources { projects: vec![home.project.clone()], ..Sources::default() };
        for path in memory.iter().map(|file| &*file.path).chain([&*home.path]) {
            let project =
                self.engine.locate(path)?.map_or_else(|| home.project.clone(), |target| target.project);
            let accepted = self.accepted_text(path)?;
            for line in accepted.lines() {
                if self.engine.evidence().are_approved(&project, line)? {
                    sources.approved.insert(plain(line));
                }
            }
            let accepted: HashSet<String> = accepted.lines().map(plain).collect();
            for item in self.banned(path)?.into_iter().chain(journal.items_in(&[State::Flagged], path)?) {
                for form in item.text.lines().map(plain) {
                    sources.text += &format!("{form}\n");
                    let is_distinctive = form.len() >= SHORTEST_DISTINCTIVE_LINE && !accepted.contains(&form);
                    if is_distinctive || !item.state.is_out() {
                        sources.items.entry(form).or_insert_with(|| item.clone());
                    }
                }
            }
            sources.text.extend(accepted.iter().flat_map(|form| [form, "\n"]));
            sources.withdrawn.extend(self.withdrawn_lines(path, None)?.iter().map(|(line, _)| plain(line)));
            present.extend(accepted);
            if !sources.projects.contains(&project) {
                sources.projects.push(project);
            }
        }
        sources.withdrawn.retain(|form| form.len() >= SHORTEST_DISTINCTIVE_LINE && !present.contains(form));
        Ok(sources)
    }

    fn is_approved(&self, sources: &Sources, line: &str, form: &str) -> Result<bool> {
        for project in &sources.projects {
            if self.engine.evidence().is_memory_approved(line, project)? {
                return Ok(true);
            }
        }
        Ok(sources.approved.contains(form))
    }

    /// What stayed in memory because the user typed it is not kept out of the prompt for the same wording.
    fn typed_origin(&self, sources: &Sources, text: &str) -> Result<Option<Origin>> {
        let items: Option<Vec<&Item>> = text.lines().map(|line| sources.items.get(&plain(line))).collect();
        let is_one_flag = |items: &Vec<&Item>| {
            items.iter().all(|item| item.state == State::Flagged && item.id == items[0].id)
        };
        let Some(item) = items.filter(is_one_flag).and_then(|items| items.first().copied()) else {
            return Ok(None);
        };
        let entry = self.engine.journal.entry_of(item)?;
        Ok(entry
            .origins_of(line_keys(&item.text))
            .into_iter()
            .find(|origin| origin.kind == OriginKind::User)
            .cloned())
    }

    /// The item that already stands for a passage, or else a new one.
    fn item_for(&self, passage: Ruling, home: &Target, sources: &Sources, writer: &Writer) -> Result<ItemId> {
        let known: Option<Vec<&Item>> =
            passage.text.lines().map(|line| sources.items.get(&plain(line))).collect();
        if let Some(item) = known.as_deref().and_then(<[_]>::first) {
            return Ok(item.id);
        }
        let advice = "It was kept out of omp's prompt, and is let through after an approval.";
        self.stop(home, vec![passage], Vec::new(), writer, "kept recalled memory out of a prompt", advice)
    }
}
