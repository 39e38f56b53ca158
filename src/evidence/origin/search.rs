//! Finds, in one pass over a conversation, the stretch that holds the largest share of each text's terms.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::detect::terms::{Boundary, Term, is_unspaced};
use crate::model::OriginKind;
use crate::transcript::Step;

/// In bytes, which say about as much in every script.
const WINDOW: usize = 440;
/// A term is dropped once its occurrences times the texts that have it pass this, or the search would be quadratic.
/// So common a term tells nothing apart.
const MOST_WORK_FOR_TERM: usize = 2_000_000;
/// The fastest automaton takes too much memory for more terms than this.
const MOST_TERMS_FOR_DFA: usize = 2_000;

pub type Terms = BTreeMap<Term, f32>;

#[derive(Clone, Debug, Default)]
pub struct Match {
    pub share: f32,
    pub step: usize,
    pub bytes: Range<usize>,
}

/// The best match in each kind of step. Of two that are as good, it is the earlier.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    pub user: Match,
    pub project: Match,
    pub outside: Match,
}

impl Matches {
    fn of(&mut self, kind: OriginKind) -> &mut Match {
        match kind {
            OriginKind::User => &mut self.user,
            OriginKind::Project => &mut self.project,
            OriginKind::Outside => &mut self.outside,
        }
    }
}

pub struct Search<'a> {
    texts: usize,
    /// Each term, with the texts that have it and its share of each.
    terms: Vec<(&'a Term, Vec<(usize, f32)>)>,
    automaton: AhoCorasick,
    term_of_pattern: Vec<usize>,
}

impl<'a> Search<'a> {
    pub fn new(texts: &[&'a Terms]) -> Option<Self> {
        let mut shares: HashMap<&Term, Vec<(usize, f32)>> = HashMap::new();
        for (text, terms) in texts.iter().enumerate() {
            let total: f32 = terms.values().sum();
            terms
                .iter()
                .for_each(|(term, weight)| shares.entry(term).or_default().push((text, weight / total)));
        }
        let mut terms: Vec<_> = shares.into_iter().collect();
        terms.sort_by_key(|(term, _)| *term);
        let (term_of_pattern, patterns): (Vec<usize>, Vec<String>) = (terms.iter().enumerate())
            .flat_map(|(index, (term, _))| spellings(&term.text).into_iter().map(move |text| (index, text)))
            .unzip();
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .prefilter(false)
            .kind((patterns.len() <= MOST_TERMS_FOR_DFA).then_some(AhoCorasickKind::DFA))
            .build(patterns);
        Some(Self { texts: texts.len(), terms, automaton: automaton.ok()?, term_of_pattern })
    }

    /// Also gives, the terms that the user or the project has anywhere.
    pub fn best(&self, steps: &[Step]) -> (Vec<Matches>, HashSet<&'a Term>) {
        let mut work = vec![0_usize; self.terms.len()];
        let mut is_own = vec![false; self.terms.len()];
        let mut best = vec![Matches::default(); self.texts];
        let (mut shares, mut counts) = (vec![0.0_f64; self.texts], vec![0_usize; self.terms.len()]);
        let mut window: VecDeque<(usize, usize, usize)> = VecDeque::new();
        for (index, step) in steps.iter().enumerate() {
            for (term, bytes) in self.occurrences(&step.text) {
                work[term] += self.terms[term].1.len();
                if work[term] > MOST_WORK_FOR_TERM {
                    continue;
                }
                while let Some(&(old, old_step, start)) = window.front()
                    && (old_step != index || start + WINDOW < bytes.end)
                {
                    window.pop_front();
                    counts[old] -= 1;
                    if counts[old] == 0 {
                        self.terms[old].1.iter().for_each(|&(text, share)| shares[text] -= f64::from(share));
                    }
                }
                is_own[term] |= step.kind != OriginKind::Outside;
                window.push_back((term, index, bytes.start));
                counts[term] += 1;
                for &(text, share) in self.terms[term].1.iter().filter(|_| counts[term] == 1) {
                    shares[text] += f64::from(share);
                    let best = best[text].of(step.kind);
                    if shares[text] as f32 > best.share + 1e-4 {
                        let start = window.front().map_or(bytes.start, |first| first.2.min(bytes.start));
                        *best = Match { share: shares[text] as f32, step: index, bytes: start..bytes.end };
                    }
                }
            }
        }
        (
            best,
            self.terms.iter().zip(is_own).filter_map(|((term, _), is_own)| is_own.then_some(*term)).collect(),
        )
    }

    pub fn terms_in(&self, text: &str) -> HashSet<&'a Term> {
        self.occurrences(text).map(|(term, _)| self.terms[term].0).collect()
    }

    fn occurrences(&self, text: &str) -> impl Iterator<Item = (usize, Range<usize>)> {
        let joins = |letter: Option<char>| {
            letter.is_some_and(|letter| letter.is_alphanumeric() && !is_unspaced(letter))
        };
        self.automaton.find_overlapping_iter(text).filter_map(move |found| {
            let term = self.term_of_pattern[found.pattern().as_usize()];
            let starts = || !joins(text[..found.start()].chars().next_back());
            let counts = match self.terms[term].0.boundary {
                Boundary::None => true,
                Boundary::Start => starts(),
                Boundary::Both => starts() && !joins(text[found.end()..].chars().next()),
            };
            counts.then(|| (term, found.range()))
        })
    }
}

/// The automaton ignores the case of ASCII letters only.
fn spellings(term: &str) -> Vec<String> {
    let first = term.ceil_char_boundary(1);
    let mut all = vec![term.to_owned(), term[..first].to_uppercase() + &term[first..], term.to_uppercase()];
    all.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
    all
}
