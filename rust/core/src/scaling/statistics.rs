//! What has been seen of one feature, and the rule for scaling it that follows.

use serde::{Deserialize, Serialize};

use super::rule::Rule;

/// Sums over the rows that hold a feature, taken around its first value to keep their precision.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FeatureStatistics {
    count: u64,
    sum: f64,
    squares: f64,
    first: f32,
    /// Some value was not a whole positive number, so this is no word count.
    real: bool,
}

impl FeatureStatistics {
    pub fn new(first: f32) -> Self {
        Self {
            count: 1,
            first,
            real: first != first as u32 as f32,
            ..Self::default()
        }
    }

    /// Counts a value `times` times, and says whether the rule is due to be worked out again,
    /// which it is four times for each doubling of the count.
    pub fn add(&mut self, value: f32, times: u64) -> bool {
        let (shifted, before) = (f64::from(value) - f64::from(self.first), self.count);
        self.count += times;
        self.sum += times as f64 * shifted;
        self.squares += times as f64 * shifted * shifted;
        self.real = self.real || value != value as u32 as f32;
        (before ^ self.count) > before >> 2
    }

    pub fn rule(&self, rows: u64, was_measure: bool) -> Rule {
        let count = self.count as f64;
        let (shift, presence) = (self.sum / count, count / rows as f64);
        let mean = f64::from(self.first) + shift;
        let variance = (self.squares / count - shift * shift).max(0.0);
        // Common words vary too, but are small whole numbers and missing from many rows.
        let needed = if self.real || mean > 5.0 { 0.5 } else { 0.9 };
        // The gap keeps a feature from changing kind back and forth.
        let measure = variance > 0.0 && presence > needed - if was_measure { 0.15 } else { 0.0 };
        match measure {
            true => Rule::measure(mean as f32, variance.sqrt() as f32),
            false => Rule::token(
                (variance + mean * mean).sqrt() as f32,
                (count as f32 + 1.0).ln(),
            ),
        }
    }
}
