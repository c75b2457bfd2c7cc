//! How far apart two contexts are.
//!
//! A row becomes a point with three parts: robustly standardised numbers, a TF-IDF vector of unit
//! length for words (with one coordinate for each category), and a text's embedding. Distance is
//! Euclidean, in units of the spread of the rows that the metric was fitted to. So two rows drawn
//! at random lie about √2 apart on any data, and one kernel width serves everywhere.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::encoder::FeatureKind;

/// The squared length of a text's part of a point, where one standardised number has 1.
const TEXT_SQUARES: f32 = 12.0;
/// The embedding's share of that, where there is one.
const EMBEDDING_SHARE: f32 = 0.8;
/// A vector in which at least this share of the entries are not zero holds numbers, not counts.
const DENSE_SHARE: f32 = 0.2;
/// A token in at least this share of the rows is faster to compare as a dense column.
const FREQUENT_SHARE: f32 = 1.0 / 12.0;
/// A number that fewer than this share of the rows hold is left out.
const RARE_SHARE: f32 = 0.01;
/// No number is weighed so low that it could not come back.
const LEAST_RELEVANCE: f32 = 0.1;
/// How many rows the quantiles of a number are taken from.
const SAMPLE: usize = 256;

/// A row as the metric sees it.
#[derive(Clone, Debug, Default)]
pub struct Point {
    /// Numbers, the embedding and frequent tokens, by column.
    pub dense: RowBuf,
    /// The other tokens, by their indices in the row.
    pub sparse: RowBuf,
    pub squared_length: f32,
}

impl Point {
    pub fn squared_distance(&self, other: &Self) -> f32 {
        // The entries of both parts come in the order of the row, which is that of their keys.
        let dot = |own: &RowBuf, other: &RowBuf| -> f32 {
            let value = |key| {
                own.indices
                    .binary_search(&key)
                    .map_or(0.0, |place| own.values[place])
            };
            other
                .row()
                .iter()
                .map(|(key, other)| other * value(key))
                .sum()
        };
        self.squared_length + other.squared_length
            - 2.0 * (dot(&self.dense, &other.dense) + dot(&self.sparse, &other.sparse))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Feature {
    Number { column: u32 },
    Token { weight: f32, column: Option<u32> },
}

/// Maps a number to its signed distance from the median, in robust standard deviations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Standardiser {
    median: f32,
    factor: f32,
    /// How much the number counts in a distance. The squares of all the numbers' average about 1.
    #[serde(default = "even_relevance")]
    relevance: f32,
}

fn even_relevance() -> f32 {
    1.0
}

impl Standardiser {
    fn of(values: &mut [f32]) -> Self {
        let mut quantile = |share: f32| {
            let rank = (share * (values.len() - 1) as f32).round() as usize;
            f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
        };
        let median = quantile(0.5);
        // The middle 80% of a normal distribution span 2.56 standard deviations.
        let mut deviation = (quantile(0.9) - quantile(0.1)) / 2.56;
        if deviation == 0.0 {
            let squares = values.iter().map(|&v| (f64::from(v) - median).powi(2));
            deviation = (squares.sum::<f64>() / values.len() as f64).sqrt();
        }
        Self {
            median: median as f32,
            relevance: even_relevance(),
            factor: if deviation > 0.0 {
                deviation.recip().min(1e37) as f32
            } else {
                0.0
            },
        }
    }

    /// Beyond a few deviations the result grows as a square root, so no outlier rules a distance.
    #[inline(always)]
    fn apply(self, value: f32) -> f32 {
        let z = ((value / 2.0 - self.median / 2.0) * self.factor).clamp(-8.0, 8.0) * 2.0;
        self.relevance * z / (1.0 + z * z / 16.0).sqrt().sqrt()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metric {
    features: FxHashMap<u32, Feature>,
    /// The first dense columns are these numbers.
    numbers: Vec<Standardiser>,
    columns: usize,
    /// The weight of a word that no fitted row held.
    unseen_weight: f32,
    has_embedding: bool,
    /// The mean number of features in the fitted rows.
    #[serde(default)]
    row_length: usize,
    /// One over the root mean squared distance of the fitted rows from their mean.
    factor: f32,
}

impl Default for Metric {
    fn default() -> Self {
        Self {
            features: FxHashMap::default(),
            numbers: Vec::new(),
            columns: 0,
            unseen_weight: 1.0,
            has_embedding: false,
            row_length: 0,
            factor: TEXT_SQUARES.sqrt().recip(),
        }
    }
}

impl Metric {
    pub fn fit(rows: &[Row]) -> Self {
        Self::default().refitted(rows)
    }

    /// A metric fitted to these rows, in which each number keeps its relevance.
    pub fn refitted(&self, rows: &[Row]) -> Self {
        let count = rows.len() as f32;
        let mut tallies = FxHashMap::<u32, (f32, bool)>::default();
        let (mut entries, mut width) = (0.0, 0.0_f32);
        for (index, value) in rows.iter().flat_map(|row| row.iter()) {
            let (held, is_real) = tallies.entry(index).or_default();
            *held += 1.0;
            *is_real |= f32::from(value as u8) != value || value > 100.0;
            if FeatureKind::of(index) == FeatureKind::Word {
                entries += 1.0;
                width = width.max(index as f32 + 1.0);
            }
        }
        let is_dense = entries >= DENSE_SHARE * width * count;
        let mut tallies: Vec<_> = tallies.into_iter().collect();
        tallies.sort_unstable_by_key(|tally| tally.0);
        let (numbers, tokens): (Vec<_>, Vec<_>) =
            tallies.into_iter().partition(|&(index, (held, is_real))| {
                match FeatureKind::of(index) {
                    FeatureKind::Number => held >= RARE_SHARE * count,
                    FeatureKind::Word => is_dense || (is_real && held > count / 2.0),
                    _ => false,
                }
            });

        let inverse_frequency = |held: f32| 1.0 + ((count + 1.0) / (held + 1.0)).ln();
        let mut metric = Self {
            features: FxHashMap::default(),
            numbers: Vec::new(),
            columns: numbers.len(),
            unseen_weight: inverse_frequency(0.0),
            has_embedding: false,
            row_length: rows.iter().map(|row| row.indices.len()).sum::<usize>() / rows.len().max(1),
            factor: 1.0,
        };
        for ((index, _), column) in numbers.into_iter().zip(0..) {
            metric.features.insert(index, Feature::Number { column });
        }
        let sample: Vec<Row> = rows
            .iter()
            .step_by(rows.len().div_ceil(SAMPLE).max(1))
            .copied()
            .collect();
        metric.fit_numbers(&sample);
        for (index, feature) in &metric.features {
            if let (&Feature::Number { column }, Some(&Feature::Number { column: earlier })) =
                (feature, self.features.get(index))
            {
                metric.numbers[column as usize].relevance =
                    self.numbers[earlier as usize].relevance;
            }
        }
        for (index, (held, _)) in tokens {
            let kind = FeatureKind::of(index);
            if matches!(kind, FeatureKind::Number | FeatureKind::Tile) {
                continue;
            }
            metric.has_embedding |= kind == FeatureKind::Embedding;
            let is_frequent = held >= (FREQUENT_SHARE * count).max(4.0);
            let column = is_frequent.then_some(metric.columns as u32);
            metric.columns += usize::from(is_frequent);
            let weight = inverse_frequency(held);
            metric
                .features
                .insert(index, Feature::Token { weight, column });
        }
        metric.factor = metric.spread(&sample).recip();
        metric
    }

    /// Makes each number's squared relevance follow the slope of a function along it. The slopes are
    /// those in this metric's own coordinates. It takes effect through `refitted`.
    pub fn weigh_numbers(&mut self, slopes: &[f32]) {
        let pairs = self.numbers.iter().zip(slopes);
        let slopes: Vec<f32> = pairs
            .map(|(number, slope)| number.relevance * slope)
            .collect();
        let mean = slopes.iter().sum::<f32>() / slopes.len() as f32;
        if mean > 0.0 {
            for (number, slope) in self.numbers.iter_mut().zip(slopes) {
                number.relevance = (slope / mean).sqrt().max(LEAST_RELEVANCE);
            }
        }
    }

    fn fit_numbers(&mut self, sample: &[Row]) {
        let mut columns = vec![vec![0.0; sample.len()]; self.columns];
        for (place, row) in sample.iter().enumerate() {
            for (index, value) in row.iter() {
                if let Some(&Feature::Number { column }) = self.features.get(&index) {
                    columns[column as usize][place] = value;
                }
            }
        }
        self.numbers = columns
            .iter_mut()
            .map(|values| Standardiser::of(values))
            .collect();
    }

    /// √(E|x|² − |E x|²), with the correction for a small sample.
    fn spread(&self, sample: &[Row]) -> f32 {
        let (mut point, mut squares) = (Point::default(), 0.0);
        let (mut dense, mut sparse) = (vec![0.0; self.columns], FxHashMap::<u32, f32>::default());
        for &row in sample {
            self.place(row, &mut point);
            squares += point.squared_length;
            point
                .dense
                .row()
                .iter()
                .for_each(|(column, value)| dense[column as usize] += value);
            point
                .sparse
                .row()
                .iter()
                .for_each(|(index, value)| *sparse.entry(index).or_default() += value);
        }
        let count = sample.len() as f32;
        let of_mean: f32 = dense
            .iter()
            .chain(sparse.values())
            .map(|sum| sum * sum)
            .sum();
        let variance = (squares - of_mean / count) / (count - 1.0);
        if variance > 1e-3 {
            variance.sqrt()
        } else {
            TEXT_SQUARES.sqrt()
        }
    }

    /// How many numbers a point has.
    pub fn numbers(&self) -> usize {
        self.numbers.len()
    }

    pub fn has_numbers(&self) -> bool {
        !self.numbers.is_empty()
    }

    pub fn row_length(&self) -> usize {
        self.row_length
    }

    pub fn has_embedding(&self) -> bool {
        self.has_embedding
    }

    /// How many dense columns a point has.
    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn place(&self, row: Row, point: &mut Point) {
        let Point { dense, sparse, .. } = point;
        dense.clear();
        sparse.clear();
        dense.indices.extend(0..self.numbers.len() as u32);
        dense.values.resize(self.numbers.len(), 0.0);
        // The indices of one kind stand together, so each kind is brought to its length in turn.
        let mut rest = row;
        while let Some(&first) = rest.indices.first() {
            let kind = FeatureKind::of(first);
            let end = rest
                .indices
                .partition_point(|&index| FeatureKind::of(index) == kind);
            let run = Row {
                indices: &rest.indices[..end],
                values: &rest.values[..end],
            };
            self.place_run(run, kind, dense, sparse);
            rest = Row {
                indices: &rest.indices[end..],
                values: &rest.values[end..],
            };
        }
        for (value, number) in dense.values.iter_mut().zip(&self.numbers) {
            *value = self.factor * number.apply(*value);
        }
        let squares = |values: &[f32]| crate::math::dot(values, values);
        point.squared_length = squares(&dense.values) + squares(&sparse.values);
    }

    fn place_run(&self, run: Row, kind: FeatureKind, dense: &mut RowBuf, sparse: &mut RowBuf) {
        if kind == FeatureKind::Tile {
            return; // Tiles restate a number for linear models.
        }
        let (dense_from, sparse_from, mut squares) = (dense.values.len(), sparse.values.len(), 0.0);
        for (index, value) in run.iter() {
            let (weight, column) = match self.features.get(&index) {
                Some(&Feature::Number { column }) => {
                    dense.values[column as usize] = value;
                    continue;
                }
                Some(&Feature::Token { weight, column }) => (weight, column),
                None if kind == FeatureKind::Number => continue,
                None => (self.unseen_weight, None),
            };
            let value = match kind {
                FeatureKind::Word => weight * value.abs().sqrt().min(1e15).copysign(value),
                _ => value.clamp(-1e15, 1e15),
            };
            squares += value * value;
            match column {
                Some(column) => dense.push(column, value),
                None => sparse.push(index, value),
            }
        }
        let embedding_share = if self.has_embedding {
            EMBEDDING_SHARE
        } else {
            0.0
        };
        let wanted_squares = match kind {
            FeatureKind::Word => TEXT_SQUARES * (1.0 - embedding_share),
            FeatureKind::Embedding => TEXT_SQUARES * embedding_share,
            _ => squares.min(TEXT_SQUARES.max(self.numbers.len() as f32)),
        };
        let factor = self.factor * (wanted_squares / squares.max(1e-30)).sqrt();
        let values = dense.values[dense_from..]
            .iter_mut()
            .chain(&mut sparse.values[sparse_from..]);
        values.for_each(|value| *value *= factor);
    }
}
