//! The places where the encoder stops early, because a small network finds the text plainly harmless.
//!
//! This must compute the same as `training/exits.py`.

use std::sync::LazyLock;

use serde::Deserialize;

pub const WIDTH: usize = 384;
const HIDDEN: usize = 128;
/// For each hidden unit, as `f32`: a weight for each dimension, its bias, and its own weight in the result.
const UNIT_BYTES: usize = 4 * (WIDTH + 2);

static NETWORKS: &[u8] = include_bytes!("../../models/exits.bin");
pub static EXITS: LazyLock<Vec<Exit>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/exits.json")).expect("the tests load the exits")
});

#[derive(Deserialize)]
pub struct Exit {
    /// The value in the encoder's graph that it reads.
    pub state: String,
    /// How many of the encoder's layers come before it.
    pub layers: usize,
    /// Where its network starts in the file, in bytes.
    offset: usize,
    /// Text that scores less is harmless.
    threshold: f32,
}

impl Exit {
    /// `state` has a row for each token, and `shares` each token's share in their average.
    /// A score that is not a number clears nothing.
    pub fn clears(&self, state: &[f32], shares: &[f32], ngram_score: f32) -> bool {
        let mut average = [0.0; WIDTH];
        for (row, share) in state.chunks_exact(WIDTH).zip(shares) {
            average.iter_mut().zip(row).for_each(|(sum, value)| *sum += share * value);
        }
        let units = NETWORKS[self.offset..][..HIDDEN * UNIT_BYTES].chunks_exact(UNIT_BYTES);
        let score: f32 = units.map(|unit| output(unit.as_chunks().0, &average)).sum();
        score + ngram_score < self.threshold
    }
}

fn output(unit: &[[u8; 4]], input: &[f32; WIDTH]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let mut sums = [0.0; 16];
    for (weights, values) in unit.chunks_exact(16).zip(input.chunks_exact(16)) {
        for lane in 0..16 {
            sums[lane] += f32::from_le_bytes(weights[lane]) * values[lane];
        }
    }
    let sum = sums.iter().sum::<f32>() + f32::from_le_bytes(unit[WIDTH]);
    // `max` would turn a value that is not a number into zero.
    if sum < 0.0 { 0.0 } else { sum * f32::from_le_bytes(unit[WIDTH + 1]) }
}
