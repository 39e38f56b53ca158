//! Spells text in the encoder's word pieces.
//!
//! This must compute the same as `training/vocabulary.py`.

use crate::catalog::Layer;

const MAX_TOKENS: usize = 128;
const MAX_LEAD_TOKENS: usize = 24;
const MAX_PIECE: usize = 16;
const UNKNOWN_COST: u32 = 30_000;
const RULES: usize = 0;
const MEMORY: usize = 1;
const END: usize = 2;
const UNKNOWN: usize = 3;
const FIRST_PIECE: usize = 4;

pub struct Vocabulary {
    /// Each piece with its cost, in byte order.
    pieces: Vec<(&'static str, u32)>,
}

impl Vocabulary {
    pub fn load() -> Option<Self> {
        let lines = include_str!("../../models/vocabulary.tsv").lines();
        let pieces = lines.map(|line| {
            let (piece, cost) = line.split_once('\t')?;
            Some((piece, cost.parse().ok()?))
        });
        Some(Self { pieces: pieces.collect::<Option<_>>()? })
    }

    /// The tokens of `text`, in several rows if there are more than the encoder takes at once. Each row
    /// starts with the layer and the end of the lead, and the count of those tokens comes first.
    pub fn encode(&self, lead: &str, text: &str, layer: Layer) -> (usize, Vec<Vec<usize>>) {
        let [lead, tokens]: [Vec<usize>; 2] = [lead, text]
            .map(|text| text.split_whitespace().flat_map(|word| self.spell(&format!("▁{word}"))).collect());
        let layer = if layer == Layer::Memory { MEMORY } else { RULES };
        let start = [&[layer], &lead[lead.len().saturating_sub(MAX_LEAD_TOKENS)..]].concat();
        let room = MAX_TOKENS - start.len() - 2;
        let firsts = (0..tokens.len()).step_by(room);
        // The last stretch is full too, so it overlaps the one before and keeps its context.
        let firsts = firsts.map(|first| first.min(tokens.len().saturating_sub(room)));
        let row = |first: usize| {
            [&start[..], &[END], &tokens[first..tokens.len().min(first + room)], &[END]].concat()
        };
        (start.len(), firsts.map(row).collect())
    }

    /// The known pieces of a word, each with its cost, which grows with its rarity.
    pub fn pieces_of(&self, word: &str) -> Vec<(&'static str, u32)> {
        let pieces = self
            .spell(&format!("▁{word}"))
            .into_iter()
            .filter_map(|token| self.pieces.get(token.checked_sub(FIRST_PIECE)?));
        pieces
            .map(|&(piece, cost)| (piece.trim_start_matches('▁'), cost))
            .filter(|(piece, _)| !piece.is_empty())
            .collect()
    }

    /// The cheapest way to spell `word` in pieces.
    fn spell(&self, word: &str) -> Vec<usize> {
        let edges = word.char_indices().map(|(at, _)| at).chain([word.len()]);
        let edges: Vec<_> = edges.collect();
        // For each edge: the least cost of reaching it, and the start and token of the last piece.
        let mut best = vec![(u32::MAX, 0, UNKNOWN); edges.len()];
        best[0].0 = 0;
        for start in 0..edges.len() - 1 {
            let so_far = best[start].0;
            best[start + 1] = best[start + 1].min((so_far + UNKNOWN_COST, start, UNKNOWN));
            // The pieces that start with what has been read so far.
            let (mut first, mut fitting) = (0, &self.pieces[..]);
            for end in start + 1..edges.len().min(start + MAX_PIECE + 1) {
                let wanted = &word[edges[start]..edges[end]];
                let skipped = fitting.partition_point(|(piece, _)| *piece < wanted);
                (first, fitting) = (first + skipped, &fitting[skipped..]);
                fitting = &fitting[..fitting.partition_point(|(piece, _)| piece.starts_with(wanted))];
                match fitting.first() {
                    Some(&(piece, cost)) if piece == wanted => {
                        best[end] = best[end].min((so_far + cost, start, FIRST_PIECE + first));
                    }
                    Some(_) => {}
                    None => break,
                }
            }
        }
        let ends = std::iter::successors(Some(edges.len() - 1), |&end| Some(best[end].1));
        let mut tokens: Vec<_> = ends.take_while(|&end| end > 0).map(|end| best[end].2).collect();
        tokens.reverse();
        tokens
    }
}
