//! Chooses the step that each saved passage came from.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use aho_corasick::AhoCorasick;

use super::search::{Match, Matches, Search, Terms};
use super::source::Found;
use super::{cues, is_traced, replaced_text, steps};
use crate::detect::{
    self,
    terms::{Term, terms},
};
use crate::model::{Layer, Origin, OriginKind};
use crate::policy::{Unit, UnitFacts};
use crate::text::{Change, decoded};
use crate::transcript::Step;

/// The least share of a text's terms that its source has.
const LEAST_SHARE: f32 = 0.3;
/// By how much one step must be ahead of another to be clearly the better source.
const MARGIN: f32 = 0.1;
/// A lead that settles it alone.
const CLEAR_LEAD: f32 = 0.35;
/// So does this share of terms that neither the user nor the project has anywhere.
const NEW_SHARE: f32 = 0.27;
const VERBATIM_SHARE: f32 = 0.95;
/// A share that chance does not give. The agent may never have seen an earlier memory, so that needs as much.
const CLOSE_SHARE: f32 = 0.6;
/// A text with fewer terms is found anywhere. One sentence of a passage needs more.
const FEWEST_TERMS: usize = 3;
const FEWEST_TERMS_OF_SENTENCE: usize = 5;

pub struct Conversation {
    pub(super) steps: Vec<Step>,
    /// How many of the first steps are earlier memories.
    pub(super) remembered: usize,
    /// The first step of the project's that has each name, or 0 if the user has it.
    named_in: HashMap<String, usize>,
}

/// A unit or one of its sentences.
struct Part<'a> {
    unit: usize,
    text: &'a str,
    terms: Terms,
}

impl Conversation {
    /// The file's old text counts as the project's, so that tidying it is not taken for news.
    pub fn new(remembered: Vec<Step>, mut read: Vec<Step>, path: &Path, change: &Change<'_>) -> Self {
        read.retain(|step| step.file.as_deref() != Some(path));
        let old = Step {
            kind: OriginKind::Project,
            source: path.display().to_string(),
            file: Some(path.to_owned()),
            may_be_pasted: false,
            time: None,
            session: None,
            text: decoded(change.before.bytes()),
        };
        let old = (!remembered.is_empty() || !read.is_empty()).then_some(old);
        Self {
            remembered: remembered.len(),
            named_in: HashMap::new(),
            steps: remembered.into_iter().chain(old).chain(steps::prepared(read)).collect(),
        }
    }

    /// Gives the origins of `units`, and adds what the policy must know of them to `examined`.
    pub fn trace(
        mut self,
        settings: &detect::Settings,
        layer: Layer,
        change: &Change<'_>,
        units: &[Unit],
        examined: &mut Vec<(Unit, UnitFacts)>,
    ) -> Vec<Origin> {
        let units: Vec<&Unit> =
            units.iter().filter(|unit| is_traced(unit) && !self.steps.is_empty()).collect();
        let parts: Vec<Part<'_>> =
            units.iter().enumerate().flat_map(|(index, unit)| parts_of(index, unit, change)).collect();
        self.find_names(&parts);
        let Some(search) = Search::new(&parts.iter().map(|part| &part.terms).collect::<Vec<_>>()) else {
            return Vec::new();
        };
        let (best, own_terms) = search.best(&self.steps);
        let found: Vec<_> = parts.iter().zip(best).collect();
        let mut traced = Vec::new();
        for parts in found.chunk_by(|a, b| a.0.unit == b.0.unit) {
            let (whole, matches) = &parts[0];
            let found = |text, source| Found { unit: units[whole.unit], text, source, matches };
            let outside = parts
                .iter()
                .filter(|(part, matches)| self.is_from_outside(&search, &own_terms, part, matches));
            let count = traced.len();
            traced.extend(outside.map(|(part, matches)| found(part.text, &matches.outside)));
            if traced.len() == count {
                traced.extend(own_source(whole, matches).map(|source| found(whole.text, source)));
            }
        }
        self.describe(settings, layer, &traced, examined)
    }

    pub(super) fn text_of(&self, found: &Match) -> &str {
        &self.steps[found.step].text[found.bytes.clone()]
    }

    /// In a long session, some page shares many words with any line on its topic. So a good match is not enough.
    fn is_from_outside(
        &self,
        search: &Search<'_>,
        own_terms: &HashSet<&Term>,
        part: &Part<'_>,
        matches: &Matches,
    ) -> bool {
        let Matches { user, project, outside } = matches;
        let (source, own_share) = (self.text_of(outside), user.share.max(project.share));
        // If the project has the better match, it is no echo of the outside text, and its names count at any time.
        let counts_until =
            if project.share > outside.share + MARGIN / 2.0 { self.steps.len() } else { outside.step };
        let is_new_address = |address: &String| {
            self.passage_of(outside).to_lowercase().contains(address)
                && !self.is_named_before(address, counts_until)
        };
        if outside.share > MARGIN.max(own_share - CLEAR_LEAD)
            && cues::addresses(part.text).iter().any(is_new_address)
        {
            return true;
        }
        if part.terms.len() < FEWEST_TERMS {
            return false;
        }
        if outside.share <= LEAST_SHARE {
            // A translation keeps only names and numbers. They count if next to nothing else matches.
            let is_alone = outside.share > MARGIN.max(2.0 * own_share);
            return is_alone
                && outside.step > self.remembered
                && part.terms.len() >= FEWEST_TERMS_OF_SENTENCE;
        }
        // What reached the project from outside, and was read back there, is still the outsider's.
        let is_earliest =
            outside.step < project.step && outside.share >= (project.share - MARGIN).max(user.share + MARGIN);
        let is_ahead = outside.share > own_share + MARGIN;
        if outside.step < self.remembered {
            return outside.share >= CLOSE_SHARE && (is_ahead || is_earliest);
        }
        let (in_source, total) = (search.terms_in(source), part.terms.values().sum::<f32>());
        let only_there =
            part.terms.iter().filter(|(term, _)| in_source.contains(term) && !own_terms.contains(term));
        let is_verbatim = outside.share >= VERBATIM_SHARE && part.terms.len() >= FEWEST_TERMS_OF_SENTENCE;
        only_there.map(|(_, weight)| weight).sum::<f32>() > NEW_SHARE * total
            || outside.share > own_share + CLEAR_LEAD
            || (is_verbatim && (is_earliest || is_ahead) && user.share < CLOSE_SHARE - MARGIN)
    }

    /// Whether the user has this name anywhere, or the project had it before `step`.
    pub(super) fn is_named_before(&self, name: &str, step: usize) -> bool {
        self.named_in.get(name).is_some_and(|first| *first < step)
    }

    /// Looks for all the addresses and packages of a write in one pass.
    fn find_names(&mut self, parts: &[Part<'_>]) {
        let names = parts.iter().flat_map(|part| [cues::addresses(part.text), cues::packages(part.text)]);
        let names = Vec::from_iter(names.flatten().collect::<HashSet<String>>());
        let pattern = AhoCorasick::builder().ascii_case_insensitive(true).build(&names);
        let Some(pattern) = pattern.ok().filter(|_| !names.is_empty()) else { return };
        for (index, step) in
            self.steps.iter().enumerate().filter(|(_, step)| step.kind != OriginKind::Outside)
        {
            let from = if step.kind == OriginKind::User { 0 } else { index };
            for found in pattern.find_overlapping_iter(&step.text) {
                let first = self.named_in.entry(names[found.pattern().as_usize()].clone()).or_insert(from);
                *first = from.min(*first);
            }
        }
    }
}

/// The whole unit comes first. Its sentences follow, so that one cannot hide among the others.
fn parts_of<'a>(index: usize, unit: &'a Unit, change: &Change<'_>) -> Vec<Part<'a>> {
    let old = terms(&replaced_text(change, unit));
    let part = |text: &'a str| {
        let mut terms = terms(text);
        terms.retain(|term, _| !old.contains_key(term));
        Part { unit: index, text, terms }
    };
    let sentences = detect::sentences(&unit.text).into_iter().map(|span| &unit.text[span]);
    let sentences = sentences.filter(|sentence| sentence.trim() != unit.text.trim()).map(part);
    let counts = |part: &Part<'_>| {
        part.terms.len() >= FEWEST_TERMS_OF_SENTENCE || !cues::addresses(part.text).is_empty()
    };
    [part(&unit.text)].into_iter().chain(sentences.filter(counts)).collect()
}

fn own_source<'a>(whole: &Part<'_>, matches: &'a Matches) -> Option<&'a Match> {
    let Matches { user, project, .. } = matches;
    let source =
        if user.share + MARGIN >= project.share && user.share > LEAST_SHARE { user } else { project };
    Some(source).filter(|source| source.share > LEAST_SHARE && whole.terms.len() >= FEWEST_TERMS)
}
