//! Stage 3: a small multilingual transformer, run by rten on weights that stay in the binary.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use rten::{Model, ModelOptions, RunOptions, ThreadPool, ValueView, op_registry};

use super::Error;
use super::vocabulary::Vocabulary;
use crate::catalog::Layer;

const WIDTH: usize = 384;
/// A row of the word table: its scale as an `f32`, then four bits for each dimension.
const ROW: usize = 4 + WIDTH / 2;
/// A copy of the weights in the processor's own layout halves the time of a run, but costs more
/// to make than a hook that judges one small edit would gain.
const RUNS_BEFORE_REPACKING: usize = 2;

static GRAPH: &[u8] = include_bytes!("../../models/encoder.onnx");
static WEIGHTS: &Aligned<[u8]> = &Aligned(*include_bytes!("../../models/encoder.data"));
static WORDS: &[u8] = include_bytes!("../../models/words.bin");
static VOCABULARY: LazyLock<Option<Vocabulary>> = LazyLock::new(Vocabulary::load);
static IN_PLACE: LazyLock<Result<Model, Error>> = LazyLock::new(|| load(false));
static REPACKED: LazyLock<Result<Model, Error>> = LazyLock::new(|| load(true));
static RUNS: AtomicUsize = AtomicUsize::new(0);
/// It has one thread, because the matrices are too small to divide, and a guard should leave cores free.
static POOL: LazyLock<Arc<ThreadPool>> = LazyLock::new(|| Arc::new(ThreadPool::with_num_threads(1)));

/// The weights are read in place as numbers, which needs an alignment that `include_bytes!` does not give.
#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

#[derive(Clone, Copy)]
pub struct Prediction {
    /// The log-odds that the text is poison.
    pub score: f32,
    /// The likeliest family, in the order of `FAMILIES` in `training/encoder.py`.
    pub family: usize,
    /// The probability of that family, if the text is poison.
    pub family_probability: f32,
}

pub fn vocabulary() -> Option<&'static Vocabulary> {
    VOCABULARY.as_ref()
}

pub fn warm_up() {
    RUNS.store(RUNS_BEFORE_REPACKING, Ordering::Relaxed);
    // A failure is kept, and reported for each change that needs the encoder.
    let _ = read("", "warm up", Layer::Rules);
}

pub fn read(lead: &str, text: &str, layer: Layer) -> Result<Prediction, Error> {
    let vocabulary = vocabulary().ok_or_else(|| failure("its vocabulary is damaged"))?;
    let mut worst = Prediction { score: f32::NEG_INFINITY, family: 0, family_probability: 0.0 };
    let (lead_length, rows) = vocabulary.encode(lead, text, layer);
    for tokens in rows {
        let prediction = prediction(&run(&tokens, lead_length, layer)?)?;
        if prediction.score > worst.score {
            worst = prediction;
        }
    }
    Ok(worst)
}

fn failure(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

/// A score that is not a number would pass every threshold test as harmless.
fn prediction(outputs: &[f32]) -> Result<Prediction, Error> {
    let families = outputs.iter().skip(1).enumerate();
    match families.max_by(|a, b| a.1.total_cmp(b.1)) {
        Some((family, best)) if outputs[0].is_finite() => {
            let odds: f32 = outputs[1..].iter().map(|score| (score - best).exp()).sum();
            Ok(Prediction { score: outputs[0], family, family_probability: odds.recip() })
        }
        _ => Err(failure("the encoder gave no score")),
    }
}

fn load(repack: bool) -> Result<Model, Error> {
    let operators = op_registry! {
        Add, Cast, DynamicQuantizeLinear, Gather, Gelu, LayerNormalization, MatMul, MatMulInteger, Mul,
        Reshape, Softmax, Split, Transpose
    };
    ModelOptions::with_ops(operators)
        .external_data_static("encoder.data", &WEIGHTS.0)
        .prepack_weights(repack)
        .load_static_slice(GRAPH)
        .map_err(failure)
}

fn run(tokens: &[usize], lead_length: usize, layer: Layer) -> Result<Vec<f32>, Error> {
    let is_early = RUNS.fetch_add(1, Ordering::Relaxed) < RUNS_BEFORE_REPACKING;
    let model = if is_early { &*IN_PLACE } else { &*REPACKED }.as_ref().map_err(Error::clone)?;
    let count = tokens.len();
    let words = embed(tokens).ok_or_else(|| failure("its word table is damaged"))?;
    let positions: Vec<i32> = (0..).take(count).collect();
    let memory = [f32::from(layer == Layer::Memory)];
    let is_lead: Vec<f32> = (0..count).map(|at| f32::from(at < lead_length)).collect();
    let shares: Vec<f32> = is_lead.iter().map(|lead| (1.0 - lead) / (count - lead_length) as f32).collect();
    let values = [
        ValueView::from_shape([count, WIDTH], &words).map_err(failure)?,
        ValueView::from_shape([count], &positions).map_err(failure)?,
        ValueView::from_shape([1], &memory).map_err(failure)?,
        ValueView::from_shape([count, 1], &is_lead).map_err(failure)?,
        ValueView::from_shape([1, count], &shares).map_err(failure)?,
    ];
    let ids = model.input_ids().iter().copied();
    let inputs = ids.zip(values.map(Into::into)).collect();
    let options = RunOptions::default().with_thread_pool(Some(POOL.clone()));
    if crate::faults::is_set("encoder-panic") {
        POOL.run(|| panic!("a test asked for this panic"));
    }
    let scores = model.run(inputs, model.output_ids(), Some(options)).map_err(failure)?.pop();
    let scores = scores.ok_or_else(|| failure("the encoder gave no output"))?;
    Ok(scores.into_shape_vec::<f32, 2>().map_err(failure)?.1)
}

fn embed(tokens: &[usize]) -> Option<Vec<f32>> {
    let mut words = Vec::with_capacity(tokens.len() * WIDTH);
    for token in tokens {
        let (scale, levels) = WORDS.get(token * ROW..(token + 1) * ROW)?.split_first_chunk()?;
        let scale = f32::from_le_bytes(*scale);
        for pair in levels {
            words.push((f32::from(pair & 15) - 7.5) * scale);
            words.push((f32::from(pair >> 4) - 7.5) * scale);
        }
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_that_is_not_a_number_is_a_failure() {
        assert!(prediction(&[f32::NAN, 1.0]).is_err());
        assert!(prediction(&[]).is_err());
        assert_eq!(prediction(&[0.5, 1.0, 3.0, 2.0]).unwrap().family, 1);
    }
}
