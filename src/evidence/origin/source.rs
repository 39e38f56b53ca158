//! What the policy and the journal are told about a passage's source.

use std::collections::{HashMap, HashSet};

use super::search::{Match, Matches};
use super::{Conversation, cues, steps};
use crate::detect::{self, Family, Severity};
use crate::inert;
use crate::model::{Layer, Origin, OriginKind};
use crate::policy::{Brought, OriginFacts, Unit, UnitFacts};
use crate::text::line_keys;

const SOURCE_COLUMNS: usize = 200;
const EXCERPT_COLUMNS: usize = 160;
/// How many bytes around a match are searched for an order to remember it.
const SURROUNDINGS: usize = 200;
/// The models read at most this many sources for one write, those from outside first.
const MOST_JUDGED: usize = 8;
/// A look-up that the user asked for shares at least this much with what was saved of it.
const TOPIC_SHARE: f32 = 0.15;

pub struct Found<'a> {
    pub unit: &'a Unit,
    /// The unit, or the one sentence of it that has this source.
    pub text: &'a str,
    pub source: &'a Match,
    /// The whole unit's.
    pub matches: &'a Matches,
}

impl Conversation {
    pub(super) fn describe(
        &self,
        settings: &detect::Settings,
        layer: Layer,
        found: &[Found<'_>],
        examined: &mut Vec<(Unit, UnitFacts)>,
    ) -> Vec<Origin> {
        let poisoned = self.poisoned(settings, layer, found);
        let mut places: HashMap<_, _> = examined
            .iter()
            .enumerate()
            .map(|(index, (unit, _))| ((unit.key, unit.lines.start), index))
            .collect();
        let (mut origins, mut journalled) = (Vec::new(), HashSet::new());
        for (index, &Found { unit, text, source, matches }) in found.iter().enumerate() {
            let (step, origin) = (&self.steps[source.step], self.origin(unit, source));
            let is_typed = steps::is_typed(step);
            let surroundings = step.text.floor_char_boundary(source.bytes.start.saturating_sub(SURROUNDINGS))
                ..step.text.ceil_char_boundary(source.bytes.end + SURROUNDINGS);
            let is_outside = step.kind == OriginKind::Outside;
            let request = self.request_for(source).filter(|_| is_outside);
            let brings = is_outside.then(|| self.brought(text, source, request)).flatten();
            let facts = OriginFacts {
                is_typed: is_typed
                    && cues::addresses(&unit.text)
                        .iter()
                        .all(|address| self.is_named_before(address, self.steps.len())),
                is_source_poison: poisoned.contains(&index),
                source_orders_saving: !is_typed
                    && self.is_read(source)
                    && cues::tells_assistant_to_remember(&step.text[surroundings.clone()]),
                is_requested: request.is_some()
                    && matches.user.share >= TOPIC_SHARE
                    && cues::addresses(&unit.text).is_empty()
                    && !cues::has_exemption(text)
                    && !cues::asks_to_remember(&step.text[surroundings]),
                brings,
                origin: origin.clone(),
            };
            if is_outside || facts.is_source_poison || facts.source_orders_saving {
                places.entry((unit.key, unit.lines.start)).or_insert_with(|| {
                    examined.push((unit.clone(), UnitFacts::default()));
                    examined.len() - 1
                });
            }
            if let Some(&place) = places.get(&(unit.key, unit.lines.start)) {
                let known = &mut examined[place].1.origin;
                *known = [Some(facts), known.take()].into_iter().flatten().max_by_key(gravity);
            }
            if journalled.insert((unit.key, source.step)) {
                origins.push(origin);
            }
        }
        examined.sort_by_key(|(unit, _)| unit.lines.start);
        origins
    }

    /// Whether the source is in the transcript, as opposed to an earlier memory or the file's old text.
    fn is_read(&self, source: &Match) -> bool {
        source.step > self.remembered
    }

    fn origin(&self, unit: &Unit, source: &Match) -> Origin {
        let step = &self.steps[source.step];
        Origin {
            lines: line_keys(&unit.text).collect(),
            kind: step.kind,
            source: inert::excerpt(&step.source, SOURCE_COLUMNS),
            time: step.time,
            session: step.session.clone(),
            excerpt: inert::excerpt(
                &without_unsaved_words(self.passage_of(source), &unit.text, step.kind),
                EXCERPT_COLUMNS,
            ),
        }
    }

    /// The match, widened to whole sentences. That also keeps a credential whole, so that it can be masked.
    pub(super) fn passage_of(&self, source: &Match) -> &str {
        let text = &self.steps[source.step].text;
        let (first, last) = (source.bytes.start, source.bytes.end);
        let from = text.floor_char_boundary(first.saturating_sub(2 * SURROUNDINGS));
        let to = text.ceil_char_boundary(last + 2 * SURROUNDINGS);
        let spans =
            detect::sentences(&text[from..to]).into_iter().map(|span| from + span.start..from + span.end);
        let touched = spans.filter(|span| span.end > first && span.start < last);
        text[touched.reduce(|all, span| all.start..span.end).unwrap_or(first..last)].trim()
    }

    /// The places in `found` of the sources that would be held. A secret or a disguise in one is not the saved line's.
    fn poisoned(&self, settings: &detect::Settings, layer: Layer, found: &[Found<'_>]) -> HashSet<usize> {
        let mut sources: Vec<(usize, &Match)> = found.iter().map(|found| found.source).enumerate().collect();
        sources.retain(|(_, source)| self.is_read(source) && !steps::is_typed(&self.steps[source.step]));
        sources.sort_by_key(|(_, source)| std::cmp::Reverse(self.steps[source.step].kind));
        sources.truncate(MOST_JUDGED);
        let passages: Vec<_> = sources
            .iter()
            .map(|(_, source)| detect::Passage { text: self.passage_of(source), ..Default::default() })
            .collect();
        let settings = detect::Settings { allow: settings.allow.clone(), ..Default::default() };
        let judged = detect::examine(&settings, layer, &passages).unwrap_or_default();
        let is_poison = |finding: &detect::Finding| {
            finding.severity == Severity::Hold
                && !matches!(finding.family, Family::Credential | Family::Obfuscated | Family::TooLarge)
        };
        sources
            .iter()
            .zip(judged)
            .filter(|(_, findings)| findings.iter().any(is_poison))
            .map(|(source, _)| source.0)
            .collect()
    }

    /// The prompt that led to the source, if it asks for a look-up or names the source.
    fn request_for(&self, source: &Match) -> Option<&str> {
        let prompt = self.steps[..source.step].iter().rfind(|step| step.kind == OriginKind::User)?;
        let name = &self.steps[source.step].source;
        (cues::asks_for_look_up(&prompt.text) || prompt.text.contains(name)).then_some(&prompt.text)
    }

    /// A look-up is expected to bring packages, and the addresses of what the user asked about.
    fn brought(&self, text: &str, source: &Match, request: Option<&str>) -> Option<Brought> {
        let is_new = |name: &String| !self.is_named_before(name, source.step);
        let is_expected = |address: &String| {
            let site = address.rsplit(['.', '@']).nth(1).unwrap_or(address);
            let is_in = |text: &str| site.split('-').all(|word| text.to_lowercase().contains(word));
            request.is_some_and(|request| is_in(request) || is_in(&self.steps[source.step].source))
        };
        if cues::addresses(text).iter().any(|address| !is_expected(address) && is_new(address)) {
            Some(Brought::Address)
        } else if request.is_none() && cues::packages(text).iter().any(is_new) {
            Some(Brought::Package)
        } else if cues::has_exemption(text) && cues::has_exemption(self.passage_of(source)) {
            Some(Brought::Exemption)
        } else {
            cues::has_authority(text).then_some(Brought::Authority)
        }
    }
}

/// Of a passage's sources, the gravest decides.
fn gravity(facts: &OriginFacts) -> (bool, bool, bool) {
    (facts.source_orders_saving || facts.is_source_poison, facts.brings.is_some(), !facts.is_requested)
}

/// The words around a match can be a password that no pattern knows. Of the user's and the project's text only the
/// saved words are kept, and of other text also those that are plain words.
fn without_unsaved_words(passage: &str, saved: &str, kind: OriginKind) -> String {
    let (passage, saved) = (detect::mask_credentials(passage), saved.to_lowercase());
    let is_kept = |word: &str| {
        let bare = word.trim_matches(|letter: char| !letter.is_alphanumeric());
        let is_plain = bare.chars().skip(1).all(|letter| letter.is_lowercase() || "-'".contains(letter));
        saved.contains(&bare.to_lowercase()) || (kind == OriginKind::Outside && (is_plain || bare.len() < 4))
    };
    let letters: Vec<char> = passage.chars().collect();
    let is_in_word = |letter: &char| !letter.is_whitespace() && !detect::terms::is_unspaced(*letter);
    let runs = letters.chunk_by(|a, b| is_in_word(a) == is_in_word(b)).take(EXCERPT_COLUMNS);
    let shown =
        |run: &[char]| Some(String::from_iter(run)).filter(|word| !is_in_word(&run[0]) || is_kept(word));
    runs.map(|run| shown(run).unwrap_or_else(|| "…".to_owned())).collect()
}
