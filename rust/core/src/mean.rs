//! A running mean that forgets.

use serde::{Deserialize, Serialize};

/// A weighted mean of the values so far. It never overflows, and is exact for equal values.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Mean {
    pub value: f64,
    pub weight: f64,
}

impl Mean {
    /// Adds a value. The older ones count for at most `window` in all.
    pub fn add(&mut self, value: f64, weight: f64, window: f64) {
        if weight > 0.0 {
            self.weight = self.weight.min(window) + weight;
            let half = (value / 2.0 - self.value / 2.0) * (weight / self.weight);
            self.value = self.value + half + half;
        }
    }

    /// The mean with `weight` imagined values of `prior` among the real ones.
    pub fn with_prior(mut self, prior: f64, weight: f64) -> f64 {
        self.add(prior, weight, f64::INFINITY);
        self.value
    }

    pub fn get(&self) -> Option<f64> {
        (self.weight > 0.0).then_some(self.value)
    }
}
