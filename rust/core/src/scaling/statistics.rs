//! The running mean and variance of one feature, and the rule for scaling it that follows.
//!
//! One absurd value, such as 9999 for "unknown", would inflate the variance for thousands of rows
//! and shrink every other value to nothing. There are two defences:
//!
//! - Once a feature has a few values, a new one is clipped before it is counted (it is
//!   *winsorised*), so it can only raise the variance gradually.
//! - An outlier among the first values cannot be recognised when it arrives. So each time that the
//!   count doubles, the standard deviation is compared with the range of the values since the last
//!   doubling. If it is far larger, it came from older values, and those are forgotten.

use serde::{Deserialize, Serialize};

use super::rule::Rule;

/// Clipping, and the check for early outliers, begin at this count. It must be a power of two.
const ENOUGH_VALUES: u64 = 8;
/// Older values are forgotten if the standard deviation is this many times the recent range.
const INFLATED: f64 = 2.0;

/// Sums over the rows that hold a feature.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FeatureStatistics {
    count: u64,
    /// Σ (value − origin) and Σ (value − origin)². An origin among the values keeps the variance
    /// precise even if the values lie far from 0.
    sum: f64,
    squares: f64,
    origin: f32,
    /// Some value was negative or fractional, so this is no word count.
    real: bool,
    /// The least and the greatest value since the count last doubled.
    #[serde(default = "empty_range")]
    recent: (f32, f32),
}

fn empty_range() -> (f32, f32) {
    (f32::MAX, f32::MIN)
}

fn is_count(value: f32) -> bool {
    value == value as u32 as f32
}

impl FeatureStatistics {
    pub fn new(first: f32) -> Self {
        Self {
            count: 1,
            sum: 0.0,
            squares: 0.0,
            origin: first,
            real: !is_count(first),
            recent: empty_range(),
        }
    }

    /// Counts a value `times` times, given the feature's present `rule`. Returns whether that rule
    /// is due to be worked out again, which it is four times for each doubling of the count.
    #[inline]
    pub fn add(&mut self, mut value: f32, times: u64, rule: Rule) -> bool {
        self.real = self.real || !is_count(value);
        if self.count >= ENOUGH_VALUES {
            value = rule.winsorise(value);
        }
        let (shifted, before) = (f64::from(value) - f64::from(self.origin), self.count);
        self.count += times;
        self.sum += times as f64 * shifted;
        self.squares += times as f64 * shifted * shifted;
        // Plain comparisons are quicker than `min` and `max`, which must allow for NaN.
        let (low, high) = &mut self.recent;
        *low = if value < *low { value } else { *low };
        *high = if value > *high { value } else { *high };
        // The highest bit that has changed tells how far the count has grown.
        let changed_bits = before ^ self.count;
        if changed_bits > before {
            self.forget_early_outliers();
        }
        changed_bits > before >> 2
    }

    #[cold]
    fn forget_early_outliers(&mut self) {
        let (low, high) = std::mem::replace(&mut self.recent, empty_range());
        let (middle, range) = (low.midpoint(high), f64::from(high) - f64::from(low));
        // A constant has no range, so it is judged by its size.
        let spread = if range > 0.0 {
            range
        } else {
            high.abs().into()
        };
        if self.count >= ENOUGH_VALUES && self.moments().1 > (INFLATED * spread).powi(2) {
            // The sums start again, as if all values had been spread evenly over the recent range.
            let variance = range * range / 12.0;
            (self.origin, self.sum) = (middle, 0.0);
            self.squares = self.count as f64 * variance;
        }
    }

    /// The mean and the variance.
    fn moments(&self) -> (f64, f64) {
        let share = (self.count as f64).recip();
        let shift = self.sum * share;
        let variance = (self.squares * share - shift * shift).max(0.0);
        (f64::from(self.origin) + shift, variance)
    }

    /// The rule for this feature, after this many `rows` with or without it.
    pub fn rule(&self, rows: u64, was_measure: bool) -> Rule {
        let (mean, variance) = self.moments();
        // Common words vary too, but they are small whole numbers and missing from many rows.
        let presence_needed = if self.real || mean > 5.0 { 0.5 } else { 0.9 };
        // The margin keeps a feature from changing kind back and forth.
        let margin = if was_measure { 0.15 } else { 0.0 };
        if variance > 0.0 && self.count as f64 > (presence_needed - margin) * rows as f64 {
            return Rule::measure(mean as f32, variance.sqrt() as f32);
        }
        let usual_size = (variance + mean * mean).sqrt();
        Rule::token(usual_size as f32, (self.count as f32 + 1.0).ln())
    }
}
