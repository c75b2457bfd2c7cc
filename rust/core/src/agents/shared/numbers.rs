//! The numbers of a context or a candidate that go into the model's block, and their scaling.
//!
//! They are chosen and standardised by a sample of rows, and then stay as they are. So they can be
//! read straight into a dense vector.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::encoder::FeatureKind;

/// Features are looked up by their index modulo this. Of two that collide, one is not chosen.
const SLOTS: usize = 4096;
/// A number is clipped at this many standard deviations from its mean.
const CLIP: f32 = 6.0;
/// The share of a sample, at either end, that counts as outliers. They are drawn in to the rest.
const TAIL: f32 = 0.02;

/// Each number also falls in one of this many bins, half a standard deviation wide, the outer two
/// open. Their weights let its effect be any curve.
pub const BINS: usize = 8;

/// Place 0 is that of the constant 1, and the numbers follow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Numbers {
    /// The place of the feature in each slot, or 0.
    #[serde(with = "crate::state::packed")]
    slots: Vec<u16>,
    /// By place.
    indices: Vec<u32>,
    means: Vec<f32>,
    factors: Vec<f32>,
}

impl Default for Numbers {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            indices: vec![u32::MAX],
            means: vec![0.0],
            factors: vec![0.0],
        }
    }
}

/// A plain vector states no kinds. Its entries are numbers unless they look like counts of words.
fn is_number(index: u32, values: &[f32], rows: usize) -> bool {
    let is_count = |value: &f32| (1.0..=5.0).contains(value) && value.fract() == 0.0;
    match FeatureKind::of(index) {
        FeatureKind::Number => true,
        // A hashed word is as good as never so low.
        FeatureKind::Word if (index as usize) < SLOTS => {
            !values.iter().all(is_count) || (2 * values.len() > rows && rows >= 32)
        }
        _ => false,
    }
}

/// The mean and the standard deviation of some values, once their outliers are drawn in.
fn moments(values: &mut [f32]) -> (f64, f64) {
    let (count, tail) = (values.len(), (TAIL * values.len() as f32) as usize);
    let low = *values.select_nth_unstable_by(tail, f32::total_cmp).1;
    let high = *values
        .select_nth_unstable_by(count - 1 - tail, f32::total_cmp)
        .1;
    let drawn_in = || values.iter().map(|value| f64::from(value.clamp(low, high)));
    let mean = drawn_in().sum::<f64>() / count as f64;
    let squares: f64 = drawn_in().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / count as f64).sqrt())
}

impl Numbers {
    /// Chooses the `most` numbers that these rows hold most often, among those that vary.
    pub fn fit(rows: &[Row], most: usize) -> Self {
        let mut columns = vec![Vec::new(); SLOTS];
        let mut named = BTreeMap::<u32, Vec<f32>>::new();
        for (index, value) in rows.iter().flat_map(|row| row.iter()) {
            if let Some(column) = columns.get_mut(index as usize) {
                column.push(value);
            } else if FeatureKind::of(index) == FeatureKind::Number {
                named.entry(index).or_default().push(value);
            }
        }
        let mut found: Vec<_> = (0..).zip(columns).chain(named).collect();
        found.retain(|(index, values)| !values.is_empty() && is_number(*index, values, rows.len()));
        found.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
        let mut chosen = Self::default();
        for (index, mut values) in found {
            if chosen.width() > most {
                break;
            }
            values.resize(rows.len(), 0.0);
            let (mean, deviation) = moments(&mut values);
            chosen.slots.resize(SLOTS, 0);
            let slot = &mut chosen.slots[index as usize % SLOTS];
            if *slot == 0 && deviation > 1e-30 {
                *slot = chosen.indices.len() as u16;
                chosen.indices.push(index);
                chosen.means.push(mean as f32);
                chosen.factors.push(deviation.recip() as f32);
            }
        }
        chosen
    }

    /// How many numbers there are, with the constant.
    pub fn width(&self) -> usize {
        self.indices.len()
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// Writes a row's numbers, unscaled, into `numbers`, which must hold zeros. Returns the rest
    /// of the row, for which `rest` is a buffer.
    #[inline(always)]
    pub fn split<'a>(&self, row: Row<'a>, numbers: &mut [f32], rest: &'a mut RowBuf) -> Row<'a> {
        if self.width() == 1 {
            return row;
        }
        let (size, mut kept) = (row.indices.len(), 0);
        rest.indices.resize(size.max(rest.indices.len()), 0);
        rest.values.resize(size.max(rest.values.len()), 0.0);
        // Which features are chosen cannot be predicted, so the loop has no branch on that.
        for (index, value) in row.iter() {
            let place = usize::from(self.slots[index as usize % SLOTS]);
            let is_chosen = self.indices[place] == index;
            numbers[place * usize::from(is_chosen)] = value;
            (rest.indices[kept], rest.values[kept]) = (index, value);
            kept += usize::from(!is_chosen);
        }
        numbers[0] = 0.0;
        Row {
            indices: &rest.indices[..kept],
            values: &rest.values[..kept],
        }
    }

    /// What one standard deviation becomes, so that all the numbers have about unit length.
    fn unit(&self) -> f32 {
        (self.width().max(2) as f32 - 1.0).sqrt().recip()
    }

    /// Writes the bin of each standardised number, counted across all of them, with its value as
    /// an input.
    #[inline(always)]
    pub fn bins(&self, numbers: &[f32], out: &mut [(u32, f32)]) {
        let unit = self.unit();
        for (at, (value, out)) in numbers[1..].iter().zip(out).enumerate() {
            let position = value * (2.0 / unit) + BINS as f32 / 2.0;
            // Counting the edges below it compiles to vector code, which a cast to u32 does not.
            let bin: u32 = (1..BINS)
                .map(|edge| u32::from(position >= edge as f32))
                .sum();
            *out = ((at * BINS) as u32 + bin, unit);
        }
    }

    /// Standardises what [`split`](Self::split) wrote, to about unit length, and sets the constant.
    #[inline(always)]
    pub fn standardise(&self, numbers: &mut [f32]) {
        let length = self.unit();
        for ((value, mean), factor) in numbers.iter_mut().zip(&self.means).zip(&self.factors) {
            *value = length * ((*value - mean) * factor).clamp(-CLIP, CLIP);
        }
        numbers[0] = 1.0;
    }
}
