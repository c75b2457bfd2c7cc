//! From checks to an accuracy with an interval, and to the point at which it last changed.

use serde::Serialize;

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_964;
/// The log-likelihood ratio at which two stretches of checks count as different. Among 1,000 checks
/// of one accuracy, the best split reaches it by chance about once in 500 times.
const CHANGE_EVIDENCE: f64 = 9.0;

/// A share, with its 95% interval and the number of checks that it rests on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub checks: u64,
}

impl Estimate {
    /// The estimate for a larger whole, in which a `share` could not be checked. That part is
    /// taken at the accuracy `guess` for the value, and at its worst and its best for the interval.
    pub fn with_unchecked(self, share: f64, guess: f64) -> Self {
        let mix = |checked: f64, unchecked: f64| checked + share * (unchecked - checked);
        Self {
            value: mix(self.value, guess),
            low: mix(self.low, 0.0),
            high: mix(self.high, 1.0),
            checks: self.checks,
        }
    }
}

/// The sums of a weighted sample of checks.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    checks: u64,
    weight: f64,
    squared_weight: f64,
    right: f64,
}

impl Sample {
    /// Adds a check that stands for `weight` decisions.
    pub fn add(&mut self, right: bool, weight: f64) {
        self.checks += 1;
        self.weight += weight;
        self.squared_weight += weight * weight;
        self.right += weight * f64::from(right);
    }

    /// The weighted mean, with Wilson's interval (continuity-corrected) at Kish's effective size.
    pub fn estimate(&self) -> Option<Estimate> {
        let (value, size) = (
            self.right / self.weight,
            self.weight.powi(2) / self.squared_weight,
        );
        let limit = |side: f64| {
            let p = (value + side * 0.5 / size).clamp(0.0, 1.0);
            let spread = Z * (size * p * (1.0 - p) + Z * Z / 4.0).sqrt();
            ((size * p + Z * Z / 2.0 + side * spread) / (size + Z * Z)).clamp(0.0, 1.0)
        };
        (self.weight > 0.0).then(|| Estimate {
            value,
            low: limit(-1.0).min(value),
            high: limit(1.0).max(value),
            checks: self.checks,
        })
    }
}

/// Splits off the latest stretch of `outcomes` that has one accuracy, by binary segmentation.
///
/// Returns where the stretch before it starts and where it starts itself; both are 0 if the
/// accuracy never changed.
pub fn latest_change(outcomes: &[bool]) -> (usize, usize) {
    let (mut previous, mut start) = (0, 0);
    while let Some(split) = best_split(&outcomes[start..]) {
        (previous, start) = (start, start + split);
    }
    (previous, start)
}

/// The point at which two accuracies explain the outcomes best, if that is far better than one.
fn best_split(outcomes: &[bool]) -> Option<usize> {
    let log_likelihood = |right: usize, all: usize| {
        let term = |count: usize| count as f64 * (count.max(1) as f64 / all as f64).ln();
        term(right) + term(all - right)
    };
    let (all, right) = (outcomes.len(), outcomes.iter().filter(|&&x| x).count());
    let (mut best, mut most) = (None, log_likelihood(right, all) + CHANGE_EVIDENCE);
    let mut right_before = 0;
    for split in 1..all {
        right_before += usize::from(outcomes[split - 1]);
        let fit =
            log_likelihood(right_before, split) + log_likelihood(right - right_before, all - split);
        if fit > most {
            (best, most) = (Some(split), fit);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Draws, Stream};

    #[test]
    fn the_interval_is_that_of_newcombes_example() {
        // Newcombe (1998), "Two-sided confidence intervals for the single proportion", method 4.
        let mut sample = Sample::default();
        (0..263).for_each(|check| sample.add(check < 81, 3.0));
        let Estimate { low, high, .. } = sample.estimate().unwrap();
        assert!((low - 0.2535).abs() < 1e-4 && (high - 0.3682).abs() < 1e-4);
    }

    #[test]
    fn the_interval_holds_the_truth_where_risky_decisions_are_audited_more() {
        let holds = |run: &u64| {
            let (mut draws, mut sample) = (Draws::new(*run, Stream::Gate, 0), Sample::default());
            for round in 0..4000 {
                let (accuracy, audited) = if round % 4 == 0 {
                    (0.8, 0.08)
                } else {
                    (0.99, 0.02)
                };
                if draws.uniform() < audited {
                    sample.add(draws.uniform() < accuracy, 1.0 / audited);
                }
            }
            let Estimate { low, high, .. } = sample.estimate().unwrap();
            (low..=high).contains(&(0.25 * 0.8 + 0.75 * 0.99))
        };
        assert!((0..200).filter(holds).count() >= 190);
    }

    #[test]
    fn a_fall_and_a_recovery_are_found_and_noise_is_not() {
        let stretch = |seed, count, accuracy| -> Vec<bool> {
            let mut draws = Draws::new(seed, Stream::Gate, 0);
            (0..count).map(|_| draws.uniform() < accuracy).collect()
        };
        let false_alarms = (0..200).filter(|&seed| latest_change(&stretch(seed, 1000, 0.9)).1 > 0);
        assert!(false_alarms.count() <= 2);
        let outcomes = [
            stretch(0, 300, 0.95),
            stretch(1, 60, 0.2),
            stretch(2, 100, 0.95),
        ]
        .concat();
        assert!(latest_change(&outcomes[..330]).1.abs_diff(300) < 5);
        assert!(latest_change(&outcomes).1.abs_diff(360) < 5);
    }
}
