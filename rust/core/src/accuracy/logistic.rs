//! Bayesian logistic regression on a few inputs, updated one outcome at a time.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_8;

use serde::{Deserialize, Serialize};

/// The number of inputs. A model that needs fewer leaves the others at 0.
pub const INPUTS: usize = 8;
pub type Inputs = [f64; INPUTS];

/// The mean and the standard deviation of each weight, before any outcome has been seen.
pub type Prior = [(f64, f64); INPUTS];

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn dot(x: &Inputs, y: &Inputs) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// P(true | x) = σ(w · x), with a Gaussian posterior over the weights w.
#[derive(Clone, Serialize, Deserialize)]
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

    /// The probability averaged over the posterior, by MacKay's approximation. It is closer to ½
    /// where the outcomes so far say little about such an input.
    pub fn expected_probability(&self, x: &Inputs) -> f64 {
        sigmoid(dot(&self.mean, x) / (1.0 + FRAC_PI_8 * self.variance(x)).sqrt())
    }

    /// The posterior variance of w · x.
    pub fn variance(&self, x: &Inputs) -> f64 {
        dot(x, &self.covariance.each_ref().map(|row| dot(row, x))).max(0.0)
    }

    /// Learns one outcome, by a Laplace approximation of the new posterior.
    pub fn learn(&mut self, x: &Inputs, outcome: bool) {
        let gain = self.covariance.each_ref().map(|row| dot(row, x));
        let (before, variance) = (dot(&self.mean, x), dot(&gain, x));
        // The new mean is mean + gain · r, where r = outcome − σ(before + variance · r). Each step
        // uses the steepest slope that σ can have, ¼, so it never overshoots as Newton's can.
        let (mut residual, mut p) = (0.0, 0.5);
        for _ in 0..50 {
            p = sigmoid(before + variance * residual);
            let step = (f64::from(outcome) - p - residual) / (1.0 + variance / 4.0);
            residual += step;
            if (variance * step).abs() < 0.01 {
                break;
            }
        }
        let information = p * (1.0 - p);
        let shrink = information / (1.0 + information * variance);
        for row in 0..INPUTS {
            self.mean[row] += gain[row] * residual;
            let old = self.covariance[row];
            self.covariance[row] = from_fn(|at| old[at] - shrink * (gain[row] * gain[at]));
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
            );
        }
        for (place, truth) in truth.into_iter().enumerate() {
            let sd = model.covariance[place][place].sqrt();
            assert!(sd < 0.08 && (model.mean[place] - truth).abs() < 3.0 * sd);
        }
    }
}
