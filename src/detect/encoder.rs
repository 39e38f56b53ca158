//! Stage 3: a small multilingual transformer, run by rten on weights that stay in the binary.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value, ValueView, op_registry};

use super::Error;
use super::exits::{EXITS, WIDTH};
use super::vocabulary::Vocabulary;
use crate::catalog::Layer;

/// A row of the word table: its scale as an `f32`, then four bits for each dimension.
const ROW: usize = 4 + WIDTH / 2;
/// A copy of the weights in the processor's own layout halves the time of a run, but costs more
/// to make than a hook that judges one small edit would gain.
const LAYERS_BEFORE_REPACKING: usize = 24;
/// The results for this many texts are remembered, in about a megabyte.
const MAX_REMEMBERED: usize = 14_000;

static GRAPH: &[u8] = include_bytes!("../../models/encoder.onnx");
static WEIGHTS: &Aligned<[u8]> = &Aligned(*include_bytes!("../../models/encoder.data"));
static WORDS: &[u8] = include_bytes!("../../models/words.bin");
static VOCABULARY: LazyLock<Option<Vocabulary>> = LazyLock::new(Vocabulary::load);
static IN_PLACE: LazyLock<Result<Model, Error>> = LazyLock::new(|| load(false));
static REPACKED: LazyLock<Result<Model, Error>> = LazyLock::new(|| load(true));
static LAYERS_RUN: AtomicUsize = AtomicUsize::new(0);
/// The same sentence comes in many files, such as the copies of a skill for several agents.
static REMEMBERED: LazyLock<Mutex<HashMap<blake3::Hash, Option<Prediction>>>> = LazyLock::new(Mutex::default);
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
    LAYERS_RUN.store(LAYERS_BEFORE_REPACKING, Ordering::Relaxed);
    // A failure is kept, and reported for each change that needs the encoder.
    let _ = read("", "warm up", Layer::Rules, None);
}

/// Given the text's n-gram score, it may stop early, and then returns `None` for harmless text.
pub fn read(
    lead: &str,
    text: &str,
    layer: Layer,
    ngram_score: Option<f32>,
) -> Result<Option<Prediction>, Error> {
    let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    let key = blake3::hash(format!("{layer:?} {}\n{lead}\n{text}", ngram_score.is_some()).as_bytes());
    if let Some(&known) = remembered().get(&key) {
        return Ok(known);
    }
    let vocabulary = vocabulary().ok_or_else(|| failure("its vocabulary is damaged"))?;
    let (lead_length, rows) = vocabulary.encode(lead, text, layer);
    // The exits were fitted on texts that fit one row.
    let ngram_score = ngram_score.filter(|_| rows.len() == 1);
    // Loading inside the pool could deadlock, since its thread takes the next job while it waits.
    let is_early = LAYERS_RUN.load(Ordering::Relaxed) < LAYERS_BEFORE_REPACKING;
    let model = if is_early { &*IN_PLACE } else { &*REPACKED }.as_ref().map_err(Error::clone)?;
    let predictions: Vec<Option<Prediction>> = POOL.run(|| {
        rows.iter()
            .map(|tokens| run(model, tokens, lead_length, layer, ngram_score))
            .collect::<Result<_, _>>()
    })?;
    let worst = predictions.into_iter().flatten().max_by(|a, b| a.score.total_cmp(&b.score));
    let mut remembered = remembered();
    if remembered.len() == MAX_REMEMBERED {
        remembered.clear();
    }
    remembered.insert(key, worst);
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

fn run(
    model: &Model,
    tokens: &[usize],
    lead_length: usize,
    layer: Layer,
    ngram_score: Option<f32>,
) -> Result<Option<Prediction>, Error> {
    assert!(!crate::faults::is_set("encoder-panic"), "a test asked for this panic");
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
    // Each step starts from the state at which the last one stopped.
    let step = |from: Option<(NodeId, Value)>, to: NodeId| {
        let inputs = model.input_ids().iter().copied().zip(values.iter().cloned().map(Into::into));
        let inputs = inputs.chain(from.map(|(id, state)| (id, state.into()))).collect();
        let options = RunOptions::default().with_thread_pool(Some(POOL.clone()));
        let output = model.run(inputs, &[to], Some(options)).map_err(failure)?.pop();
        Ok(output
            .ok_or_else(|| failure("the encoder gave no output"))?
            .into_shape_vec::<f32, 2>()
            .map_err(failure)?
            .1)
    };
    let (mut last, mut layers) = (None, 0);
    for exit in EXITS.iter() {
        LAYERS_RUN.fetch_add(exit.layers - std::mem::replace(&mut layers, exit.layers), Ordering::Relaxed);
        let Some(ngram_score) = ngram_score else { continue };
        let id = model.node_id(&exit.state).map_err(failure)?;
        let state = step(last.take(), id)?;
        if exit.clears(&state, &shares, ngram_score) {
            return Ok(None);
        }
        last = Some((id, Value::from_shape([count, WIDTH], state).map_err(failure)?));
    }
    prediction(&step(last, model.output_ids()[0])?).map(Some)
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
