//! Bayesian logistic regression on a few inputs, updated one outcome at a time.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_8;

use serde::{Deserialize, Serialize};

/// The number of inputs. A model that needs fewer leaves the others at 0.
pub const INPUTS: usize = 8;
pub type Inputs = [f64; INPUTS];

/// The mean and the standard deviation of each weight, before any outcome has been seen.
pub type Prior = [(f64, f64); INPUTS];

/// The positive nodes of six-point Gauss–Hermite quadrature for the standard normal, with weights.
const QUADRATURE: [(f64, f64); 3] = [
    (0.616_706_590_192_594, 0.408_828_469_556_029),
    (1.889_175_877_753_711, 0.088_615_746_041_915),
    (3.324_257_433_552_119, 0.002_555_784_402_056),
];

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn dot(x: &Inputs, y: &Inputs) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// P(true | x) = σ(w · x), with a Gaussian posterior over the weights w.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BayesianLogistic {
    mean: Inputs,
    covariance: [Inputs; INPUTS],
}

impl BayesianLogistic {
    pub fn new(prior: &Prior) -> Self {
        let mut model = Self {
            mean: prior.map(|(mean, _)| mean),
            covariance: [[0.0; INPUTS]; INPUTS],
        };
        model.forget(1.0, prior);
        model
    }

    /// The probability under the most probable weights.
    pub fn probability(&self, x: &Inputs) -> f64 {
        sigmoid(dot(&self.mean, x))
    }

    /// The probability averaged over the posterior (MacKay, 1992). It is nearer to one half where
    /// few outcomes have been seen.
    pub fn mean_probability(&self, x: &Inputs) -> f64 {
        sigmoid(dot(&self.mean, x) / (1.0 + FRAC_PI_8 * self.variance(x)).sqrt())
    }

    /// The posterior variance of w · x.
    pub fn variance(&self, x: &Inputs) -> f64 {
        dot(x, &self.covariance.each_ref().map(|row| dot(row, x))).max(0.0)
    }

    /// Learns one outcome by assumed-density filtering: the new Gaussian has the mean and the
    /// covariance of the exact posterior. Those depend only on the first two moments of w · x.
    /// The outcome's likelihood is raised to the `power`, so that it counts as so many. Returns
    /// the mean of that likelihood before the update.
    pub fn learn(&mut self, x: &Inputs, outcome: bool, power: f64) -> f64 {
        let gain = self.covariance.each_ref().map(|row| dot(row, x));
        let variance = dot(&gain, x).max(1e-12);
        let (before, deviation) = (dot(&self.mean, x), variance.sqrt());
        let sign = if outcome { 1.0 } else { -1.0 };
        // The moments of t = (w · x − before) / deviation, which was standard normal.
        let (mut total, mut first, mut second) = (f64::MIN_POSITIVE, 0.0, 0.0);
        for (node, weight) in QUADRATURE {
            for t in [-node, node] {
                let mass = weight * sigmoid(sign * (before + deviation * t)).powf(power);
                (total, first, second) = (total + mass, first + mass * t, second + mass * t * t);
            }
        }
        let shift = first / total;
        let shrink = (1.0 - (second / total - shift * shift)).clamp(0.0, 0.9) / variance;
        for row in 0..INPUTS {
            self.mean[row] += gain[row] * shift / deviation;
            let old = self.covariance[row];
            self.covariance[row] = from_fn(|at| old[at] - shrink * (gain[row] * gain[at]));
        }
        total
    }

    /// Moves the mean towards the prior's, as far as goes with forgetting this `share` in a
    /// stationary (Ornstein–Uhlenbeck) drift.
    pub fn revert(&mut self, share: f64, prior: &Prior) {
        for (mean, (start, _)) in self.mean.iter_mut().zip(prior) {
            *mean = start + (*mean - start) * (1.0 - share).sqrt();
        }
    }

    /// Moves the covariance a `share` of the way back to the prior's, so that the weights can drift.
    pub fn forget(&mut self, share: f64, prior: &Prior) {
        for (place, row) in self.covariance.iter_mut().enumerate() {
            row.iter_mut().for_each(|entry| *entry *= 1.0 - share);
            row[place] += share * prior[place].1.powi(2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Draws, Stream};

    #[test]
    fn it_finds_the_weights_that_made_the_outcomes_and_knows_how_well() {
        let (truth, mut draws) = ([1.0, -2.0], Draws::new(0, Stream::Gate, 0));
        let inputs = |x: f64| from_fn(|at| [1.0, x].get(at).copied().unwrap_or(0.0));
        let mut model = BayesianLogistic::new(&[(0.0, 2.0); INPUTS]);
        for _ in 0..5000 {
            let x = 4.0 * draws.uniform() - 2.0;
            model.learn(
                &inputs(x),
                draws.uniform() < sigmoid(truth[0] + truth[1] * x),
                1.0,
            );
        }
        for (place, truth) in truth.into_iter().enumerate() {
            let sd = model.covariance[place][place].sqrt();
            assert!(sd < 0.08 && (model.mean[place] - truth).abs() < 3.0 * sd);
        }
    }
}
