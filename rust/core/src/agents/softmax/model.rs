//! A linear softmax model, and one gradient step on it.
//!
//! scores = sharpness · Wx + bias, belief = softmax(scores). Two likelihoods train it:
//!
//! - Advice is a draw from the belief.
//! - An action pays with probability σ(SLOPE · logit(belief) + offset). The offset rises where rows
//!   have many right actions, and falls where even the right one seldom pays.
//!
//! Every step size adapts to the gradients seen (AdaGrad, with one sum for each feature).

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::Row;
use crate::math::{self, Growth, Weights};
use crate::policy::Allowed;

/// A weight's step grows with its size, so the few features that matter outrun the many that do not.
const GROWTH: Growth = Growth {
    least: 0.27,
    most: 1.5,
};
const EVEN: Growth = Growth {
    least: 0.7,
    most: 0.7,
};
/// Base step sizes, and the squared gradient that each sum starts from.
const WEIGHTS: (f32, f32) = (3.7, 0.04);
const BIAS: (f32, f32) = (1.0, 3.0);
const OFFSET: (f32, f32) = (0.8, 1.0);
const SHARPNESS: (f32, f32) = (0.15, 10.0);
/// The sums stop here, so that steps never become too small to follow a drift.
const MOST_SQUARES: f32 = 1000.0;
const SLOPE: f32 = 0.6;
/// An outcome's weight beside advice.
const OUTCOME: f32 = 0.7;
/// This share of the pull of an advised set goes to those of its actions that are believed
/// already, since one right action is enough. The rest is even.
const FAVOUR: f32 = 0.35;

/// Adds a squared gradient to its sum, and gives the step size.
fn adapt(squares: &mut f32, square: f32, (rate, start): (f32, f32)) -> f32 {
    *squares = (*squares + square).min(MOST_SQUARES);
    rate / (*squares + start).sqrt()
}

/// One number that is learned.
#[derive(Default, Serialize, Deserialize)]
struct Scalar {
    value: f32,
    squares: f32,
}

impl Scalar {
    fn step(&mut self, gradient: f32, rate: (f32, f32), limit: f32) {
        let size = adapt(&mut self.squares, gradient * gradient, rate);
        self.value = (self.value + size * gradient).clamp(-limit, limit);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Model {
    weights: Weights,
    squares: Vec<f32>,
    bias: Vec<f32>,
    bias_squares: f32,
    offset: Scalar,
    log_sharpness: Scalar,
}

/// The model's view of one row, and the gradient of the log-likelihood by its scores.
#[derive(Default)]
pub struct Pass {
    linear: Vec<f32>,
    pub scores: Vec<f32>,
    pub belief: Vec<f32>,
    gradient: Vec<f32>,
    /// By the offset.
    surprise: f32,
    steps: Vec<f32>,
}

impl Pass {
    pub fn start_gradient(&mut self) {
        self.gradient.clear();
        self.gradient.resize(self.belief.len(), 0.0);
        self.surprise = 0.0;
    }

    /// Adds the gradient of advice. A larger set says more, though not in proportion.
    pub fn advised(&mut self, actions: &[u32], weight: f32) {
        if actions.is_empty() || weight == 0.0 {
            return;
        }
        let count = actions.len() as f32;
        let weight = weight * count.cbrt();
        let belief = |action: u32| self.belief[action as usize] + 1e-20;
        let believed: f32 = actions.iter().map(|&action| belief(action)).sum();
        math::axpy(-weight, &self.belief, &mut self.gradient);
        for &action in actions {
            let share = (1.0 - FAVOUR) / count + FAVOUR * belief(action) / believed;
            self.gradient[action as usize] += weight * share;
        }
    }

    /// Adds the gradient of one action's success. It is linear in that, so any reward will do.
    pub fn played(&mut self, model: &Model, action: u32, success: f32, weight: f32) {
        let action = action as usize;
        let own = std::mem::take(&mut self.belief[action]);
        // Near 1, the subtraction would lose all that the other actions hold.
        let others = if own < 0.99 {
            1.0 - own
        } else {
            self.belief.iter().sum()
        };
        let odds = (own / others.max(1e-9)).max(1e-9);
        let error = success - 1.0 / (1.0 + (-SLOPE * odds.ln() - model.offset.value).exp());
        let pull = OUTCOME * weight * error;
        math::axpy(-pull / others.max(1e-20), &self.belief, &mut self.gradient);
        self.gradient[action] += pull;
        self.belief[action] = own;
        self.surprise += weight * error;
    }
}

impl Model {
    pub fn actions(&self) -> usize {
        self.bias.len()
    }

    pub fn set_actions(&mut self, count: usize) -> Result<()> {
        self.weights.grow(0, count)?;
        self.bias.resize(count, 0.0);
        Ok(())
    }

    pub fn clear_action(&mut self, action: usize) {
        self.weights.fill_column(action, 0.0);
        self.bias[action] = 0.0;
    }

    /// Allocates the weights of any feature of the row that has none.
    pub fn make_room(&mut self, row: Row) -> Result<()> {
        self.weights.grow(row.width(), 0)?;
        self.squares.resize(self.weights.features(), 0.0);
        Ok(())
    }

    pub fn score(&self, row: Row, pass: &mut Pass) {
        pass.linear.clear();
        pass.linear.resize(self.actions(), 0.0);
        self.weights.accumulate(row, &mut pass.linear);
        pass.scores.clone_from(&self.bias);
        math::axpy(
            self.log_sharpness.value.exp(),
            &pass.linear,
            &mut pass.scores,
        );
    }

    pub fn believe(&self, row: Row, allowed: Allowed, pass: &mut Pass) {
        self.score(row, pass);
        allowed.mask(&mut pass.scores);
        pass.belief.resize(self.actions(), 0.0);
        math::softmax(&pass.scores, math::max(&pass.scores), 1.0, &mut pass.belief);
    }

    /// Moves the weights along the pass's gradient.
    pub fn step(&mut self, row: Row, pass: &mut Pass, rate: f32, growth: bool) {
        let square = math::dot(&pass.gradient, &pass.gradient);
        if square < 1e-6 {
            return;
        }
        pass.steps.clear();
        pass.steps.extend(row.iter().map(|(index, value)| {
            let squares = &mut self.squares[index as usize];
            *squares = (*squares + value * value * square).min(MOST_SQUARES);
            *squares
        }));
        // The rest of `adapt`, apart from the scattered sums so that it runs on vectors.
        math::vectorized(
            #[inline(always)]
            || {
                for (step, value) in pass.steps.iter_mut().zip(row.values) {
                    *step = rate * WEIGHTS.0 * value / (*step + WEIGHTS.1).sqrt();
                }
            },
        );
        self.weights.add_growing(
            row.indices,
            &pass.steps,
            &pass.gradient,
            if growth { GROWTH } else { EVEN },
        );
        let size = rate * adapt(&mut self.bias_squares, square, BIAS);
        math::axpy(size, &pass.gradient, &mut self.bias);
    }

    /// Learns how far to believe itself. Only a row that it has not trained on can show that.
    pub fn calibrate(&mut self, pass: &Pass) {
        let gradient = self.log_sharpness.value.exp() * math::dot(&pass.gradient, &pass.linear);
        self.log_sharpness.step(gradient, SHARPNESS, 3.0);
        self.offset.step(pass.surprise, OFFSET, 20.0);
    }

    /// Keeps the ranking of the actions, but holds it lightly and takes large steps again.
    pub fn loosen(&mut self) {
        const KEPT: f32 = 0.15;
        let shrink = KEPT * self.log_sharpness.value.exp();
        for feature in 0..self.weights.features() {
            math::scale(shrink, self.weights.row_mut(feature));
        }
        math::scale(KEPT, &mut self.bias);
        self.squares.fill(0.0);
        (self.bias_squares, self.offset, self.log_sharpness) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::{FAVOUR, Model, OUTCOME, Pass, SLOPE};

    fn belief(scores: &[f64]) -> Vec<f64> {
        let total: f64 = scores.iter().map(|score| score.exp()).sum();
        scores.iter().map(|score| score.exp() / total).collect()
    }

    /// Holds a pass's gradient against finite differences of the log-likelihood of a belief.
    fn check(scores: &[f64], add: impl Fn(&mut Pass), likelihood: impl Fn(&[f64]) -> f64) {
        let belief32 = belief(scores).iter().map(|&p| p as f32).collect();
        let mut pass = Pass {
            belief: belief32,
            ..Pass::default()
        };
        pass.start_gradient();
        add(&mut pass);
        for action in 0..scores.len() {
            let moved = |by: f64| {
                let mut scores = scores.to_vec();
                scores[action] += by;
                likelihood(&belief(&scores))
            };
            let expected = (moved(1e-4) - moved(-1e-4)) / 2e-4;
            assert!(
                (f64::from(pass.gradient[action]) - expected).abs() < 1e-3,
                "action {action}"
            );
        }
    }

    #[test]
    fn advice_follows_the_likelihoods_of_each_advised_action_and_of_any() {
        let favour = f64::from(FAVOUR);
        check(
            &[0.3, -1.0, 2.0, 0.5],
            |pass| pass.advised(&[1, 3], 0.8),
            |p| {
                let (each, any) = ((p[1].ln() + p[3].ln()) / 2.0, (p[1] + p[3]).ln());
                0.8 * 2f64.cbrt() * ((1.0 - favour) * each + favour * any)
            },
        );
    }

    #[test]
    fn an_outcome_follows_its_logistic_likelihood_even_where_the_belief_rounds_to_one() {
        for (lead, success) in [(0.4, 1.0), (0.4, 0.3), (19.0, 0.0)] {
            let add = |pass: &mut Pass| pass.played(&Model::default(), 0, success as f32, 1.0);
            check(&[lead, -1.0, 0.2], add, |p| {
                let odds = (p[0] / (p[1] + p[2])).powf(SLOPE.into());
                f64::from(OUTCOME / SLOPE) * (success * odds.ln() - odds.ln_1p())
            });
        }
    }
}
