//! Stage 2: logistic regression on hashed character and word n-grams.
//!
//! This must compute the same as `training/ngram.py`.

use std::cell::RefCell;

const BITS: u32 = 20;
const BASE: u64 = 0x100_0000_01b3;
const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
/// In the scripts from this code point on, a single character is often a word.
const FIRST_IDEOGRAPH: u64 = 0x2e80;
/// Added to the squared length, so that a few words cannot score as a sentence does.
const DAMPING: i64 = 1_500_000;

/// Two bytes a bucket: how rare it is, and its weight.
static TABLE: &[u8; 2 << BITS] = include_bytes!("../../models/ngrams.bin");

thread_local! {
    /// A bit for each bucket that the present text has. All are clear between texts.
    static SEEN: RefCell<Vec<u64>> = RefCell::new(vec![0; 1 << (BITS - 6)]);
}

/// The weighted sum, before the model's scale and bias, of `text` alone or after `lead`, whichever is higher.
pub fn highest_sum(lead: &str, text: &str) -> f32 {
    // The lead adds only its own n-grams, and those that reach into the first words of the text.
    let reach =
        text.char_indices().skip(4).find(|&(_, letter)| letter == ' ').map_or(text.len(), |(at, _)| at);
    let joined = if lead.is_empty() { Vec::new() } else { buckets(&format!("{lead} {}", &text[..reach])) };
    let parts = [buckets(text), joined];
    SEEN.with_borrow_mut(|seen| {
        let (mut total, mut squares, mut highest) = (0_i64, 0_i64, f32::NEG_INFINITY);
        for part in &parts {
            for &bucket in part {
                // Each bucket counts once, so repeating a harmless word does not dilute the rest.
                let (word, bit) = (&mut seen[bucket / 64], 1 << (bucket % 64));
                let rarity = i64::from(TABLE[2 * bucket]) * i64::from(*word & bit == 0);
                *word |= bit;
                total += rarity * i64::from(TABLE[2 * bucket + 1].cast_signed());
                squares += rarity * rarity;
            }
            highest = highest.max(total as f32 / ((squares + DAMPING) as f32).sqrt());
        }
        parts.iter().flatten().for_each(|bucket| seen[bucket / 64] = 0);
        highest
    })
}

fn buckets(text: &str) -> Vec<usize> {
    let code = |c: char| u64::from(if c.is_ascii_digit() { '0' } else { c });
    let codes: Vec<_> = format!(" {text} ").chars().map(code).collect();
    let mut found = Vec::with_capacity(5 * codes.len());
    let mut add = |hash: u64| found.push((hash.wrapping_mul(MIX) >> (64 - BITS)) as usize);
    for (end, &last) in codes.iter().enumerate() {
        if last >= FIRST_IDEOGRAPH {
            add(last);
        }
        let mut hash = last;
        for &code in codes[end.saturating_sub(4)..end].iter().rev() {
            hash = prepend(hash, code);
            add(hash);
        }
    }
    let is_break = |&code: &u64| code < 128 && !(code as u8).is_ascii_alphanumeric();
    let mut previous: Option<u64> = None;
    for word in codes.split(is_break).filter(|word| !word.is_empty()) {
        let hash = word.iter().copied().rfold(0, prepend).wrapping_mul(MIX);
        add(hash);
        if let Some(previous) = previous.replace(hash) {
            add(previous.wrapping_mul(MIX).wrapping_add(hash));
        }
    }
    found
}

fn prepend(hash: u64, code: u64) -> u64 {
    hash.wrapping_mul(BASE).wrapping_add(code)
}
