//! The `agent` block of versions 1 and 2.

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};
use serde_bytes::Bytes;

use super::{Mean, Row, read_positional};
use crate::state::write;
use crate::{Result, invalid};

/// Writes today's state of the built-in agent of this `name` or, with none, of one in Python.
pub fn upgrade(name: Option<&str>, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if name.is_some() {
        // A built-in agent is now preceded by its map of reused columns, of which it had none.
        write(out, &None::<()>)?;
    }
    match name {
        Some("softmax") => copy::<Softmax>(bytes, out),
        Some("bootstrap-ts") => copy::<BootstrapTs>(bytes, out),
        Some("tamer") => copy::<Tamer>(bytes, out),
        Some("linucb") => upgrade_linucb::<Exact>(bytes, out),
        Some("diagonal-linucb") => upgrade_linucb::<Diagonal>(bytes, out),
        Some(name) => Err(invalid!(
            "a file of this version cannot hold the agent {name}"
        )),
        None => {
            let ((scaler, batches), own) = read_positional(bytes)?;
            let own = Bytes::new(own);
            write(
                out,
                &PythonAgent {
                    scaler,
                    batches,
                    own,
                },
            )
        }
    }
}

fn copy<'a, A: Serialize + Deserialize<'a>>(bytes: &'a [u8], out: &mut Vec<u8>) -> Result<()> {
    write(out, &read_positional::<Scaled<A>>(bytes)?.0)
}

/// LinUCB's last field, the offset, was left out where there was none, as always in version 1.
fn upgrade_linucb<'a, R>(bytes: &'a [u8], out: &mut Vec<u8>) -> Result<()>
where
    R: Serialize + Deserialize<'a>,
{
    let (mut scaled, rest): (Scaled<LinUcb<R>>, _) = read_positional(bytes)?;
    if !rest.is_empty() {
        scaled.agent.offset = read_positional(rest)?.0;
    }
    write(out, &scaled)
}

#[derive(Serialize)]
struct PythonAgent<'a> {
    scaler: Option<Scaler>,
    batches: Batches,
    own: &'a Bytes,
}

/// A table of weights: its shape, then its rows as one byte string.
#[derive(Deserialize)]
struct Table<'a>(Shape, &'a [u8]);

impl Serialize for Table<'_> {
    /// Today the rows follow the shape in blocks, so that loading needs no copy of them all.
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(shape, bytes) = self;
        let row_bytes = (bytes.len() / shape.features.max(1)).max(1);
        let blocks = bytes.chunks(row_bytes * (1usize << 16).div_ceil(row_bytes));
        let mut array = serializer.serialize_seq(Some(1 + blocks.len()))?;
        array.serialize_element(shape)?;
        for block in blocks {
            array.serialize_element(Bytes::new(block))?;
        }
        array.end()
    }
}

/// Whether the feature is a measure, its mean, its factor, and the logarithm of its count.
#[derive(Deserialize)]
struct OldRule(bool, f32, f32, f32);

#[derive(Serialize, Deserialize)]
#[serde(from = "OldRule")]
struct Rule {
    factor: f32,
    origin: f32,
}

impl From<OldRule> for Rule {
    fn from(OldRule(is_measure, mean, factor, log_count): OldRule) -> Self {
        let (factor, origin) = match is_measure {
            true => (-factor, mean),
            false => (factor, log_count),
        };
        Self { factor, origin }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scaling {
    None,
    Unit,
    Separate,
    Running,
}

#[derive(Serialize, Deserialize)]
enum Form {
    LowRank(LowRank),
    Dense(Dense),
}

#[derive(Serialize, Deserialize)]
struct Shape {
    features: usize,
    actions: usize,
}

#[derive(Serialize, Deserialize)]
struct Scaled<A> {
    scaler: Scaler,
    agent: A,
}

#[derive(Serialize, Deserialize)]
struct Scaler {
    scaling: Scaling,
    vocabulary: Vec<u32>,
    rows: u64,
    refresh: u64,
    statistics: Vec<FeatureStatistics>,
    rules: Vec<Rule>,
    measures: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct FeatureStatistics {
    count: u64,
    sum: f64,
    squares: f64,
    origin: f32,
    real: bool,
}

#[derive(Serialize, Deserialize)]
struct Temperature {
    ln_sharpness: f64,
    squares: f64,
    evidence: f64,
}

#[derive(Serialize, Deserialize)]
struct Softmax<'a> {
    settings: SoftmaxSettings,
    #[serde(borrow)]
    model: SoftmaxModel<'a>,
    /// Answers kept for rehearsal. They were stored scaled, so they cannot become examples.
    #[serde(skip_serializing, rename = "memory")]
    _memory: Memory,
    optimism: Optimism,
    contexts: u64,
}

#[derive(Serialize, Deserialize)]
struct Optimism {
    novelty: Vec<f32>,
    #[serde(skip_deserializing, default = "yes")]
    has_rewards: bool,
}

fn yes() -> bool {
    true
}

#[derive(Serialize, Deserialize)]
struct SoftmaxSettings {
    rate: f32,
    optimism: f32,
    explore: f64,
    memory: usize,
    growth: bool,
    calibrate: bool,
}

#[derive(Serialize, Deserialize)]
struct SoftmaxModel<'a> {
    #[serde(borrow)]
    weights: Table<'a>,
    squares: Vec<f32>,
    bias: Vec<f32>,
    bias_squares: f32,
    offset: Scalar,
    log_sharpness: Scalar,
}

#[derive(Serialize, Deserialize)]
struct Scalar {
    value: f32,
    squares: f32,
}

#[derive(Serialize, Deserialize)]
struct Memory {
    capacity: usize,
    seed: u64,
    examples: Vec<Example>,
    earned: f32,
    due: f32,
    done: u64,
}

#[derive(Serialize, Deserialize)]
struct Example {
    round: Option<u64>,
    row: Row,
    allowed: Option<Vec<u32>>,
    actions: Vec<u32>,
    credence: f32,
}

#[derive(Serialize, Deserialize)]
struct Tamer<'a> {
    #[serde(borrow)]
    models: Logistic<'a>,
    temperature: Temperature,
}

#[derive(Serialize, Deserialize)]
struct BootstrapTs<'a> {
    settings: BootstrapSettings,
    seed: u64,
    lessons: u64,
    #[serde(borrow)]
    replicates: Logistic<'a>,
    evidence: Vec<f32>,
    temperature: Temperature,
}

#[derive(Serialize, Deserialize)]
struct BootstrapSettings {
    replicates: usize,
    rate: f32,
    optimism: f32,
}

#[derive(Serialize, Deserialize)]
struct Logistic<'a> {
    models: usize,
    rate: f32,
    #[serde(borrow)]
    weights: Table<'a>,
    biases: Vec<f32>,
    squares: Vec<f32>,
    importance: Mean,
}

#[derive(Serialize, Deserialize)]
struct LinUcb<'a, R> {
    settings: LinUcbSettings,
    actions: usize,
    #[serde(borrow)]
    coefficients: Coefficients<'a>,
    inverses: R,
    temperature: Temperature,
    gap: f64,
    #[serde(skip_deserializing)]
    offset: Option<Offset<'a>>,
}

#[derive(Serialize, Deserialize)]
struct LinUcbSettings {
    alpha: f64,
    ridge: f64,
    scale: bool,
    memory_mb: f64,
}

#[derive(Serialize, Deserialize)]
struct Coefficients<'a> {
    #[serde(borrow)]
    table: Table<'a>,
    worth: [f64; 2],
    #[serde(borrow)]
    parts: Option<[Table<'a>; 2]>,
    first_reward: Option<f64>,
    varied_rewards: u32,
}

#[derive(Serialize, Deserialize)]
struct Offset<'a> {
    #[serde(borrow)]
    ones: Table<'a>,
}

#[derive(Serialize, Deserialize)]
struct Diagonal<'a> {
    #[serde(borrow)]
    shares: Table<'a>,
}

#[derive(Serialize, Deserialize)]
struct Exact<'a> {
    features: usize,
    arms: Vec<Arm>,
    bytes: f64,
    #[serde(borrow)]
    bound: Bound<'a>,
    answered: Answered,
}

#[derive(Serialize, Deserialize)]
struct Arm {
    form: Form,
    extent: usize,
}

#[derive(Serialize, Deserialize)]
struct LowRank {
    rows: KeptRows,
    weights: Vec<f64>,
    factor: Triangle,
}

#[derive(Serialize, Deserialize)]
struct KeptRows {
    ends: Vec<(usize, usize)>,
    indices: Vec<u32>,
    values: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct Dense {
    lower: Triangle,
    diagonal: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Triangle {
    rows: usize,
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Bound<'a> {
    #[serde(borrow)]
    sums: Table<'a>,
    totals: Vec<Totals>,
}

#[derive(Serialize, Deserialize)]
struct Totals {
    observations: u32,
    divisor: f64,
}

#[derive(Serialize, Deserialize)]
struct Answered {
    arm: Arm,
    observations: usize,
    covered: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
struct Batches {
    size: Option<usize>,
    gathering: Vec<Lesson>,
    filled: usize,
    window: u64,
    stale: bool,
    ready: Vec<Vec<Lesson>>,
}

#[derive(Serialize, Deserialize)]
struct Lesson {
    row: Row,
    allowed: Vec<u32>,
    round: Option<u64>,
    first: bool,
    outcome: Option<Outcome>,
    advice: Option<Advice>,
    low: f64,
    right: f64,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    action: u32,
    reward: f64,
    success: f64,
    probability: Option<f64>,
    approved: Option<bool>,
}

#[derive(Serialize, Deserialize)]
struct Advice {
    actions: Vec<u32>,
    rejected: Vec<u32>,
    weight: f32,
    credence: f32,
    complete: bool,
}
