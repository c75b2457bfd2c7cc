//! The view that every action has a mean reward of its own, which only its own rewards show.
//!
//! The estimate stacks three regressions (Breiman, 1996): the action's plain mean m, a linear
//! regression ℓ and the kernel's value f,
//!
//! m + w₁ (ℓ − m) + w₂ (f − m), with w ≥ 0 and w₁ + w₂ ≤ 1.
//!
//! The weights minimise the squared error on recent rewards, each predicted before it was learned.
//! Where the context does not matter they fall to 0, and this is a plain multi-armed bandit.

use serde::{Deserialize, Serialize};

use super::means::Means;
use super::ridge::Ridge;
use crate::Result;
use crate::agents::Assessment;
use crate::data::Row;
use crate::lesson::Advice;
use crate::math;
use crate::policy::Allowed;

/// About this many recent rewards decide the weights.
const WINDOW: f32 = 10_000.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Value {
    means: Means,
    ridge: Option<Ridge>,
    weights: [f32; 2],
    /// The normal equations: for each regression, its sums of products with both and with the reward.
    sums: [[f32; 3]; 2],
    rewards: f32,
    #[serde(skip)]
    estimates: Vec<f32>,
    #[serde(skip)]
    variances: Vec<f32>,
    #[serde(skip)]
    bounds: Vec<f32>,
}

/// A context as the regressions need it. `kernel` is empty where there is no kernel.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub row: Row<'a>,
    pub kernel: &'a [f32],
}

/// The probability that an action with the highest score is advised, if ties are broken at random.
pub fn agreement(scores: &[f32], advised: &[u32]) -> f32 {
    let best = math::max(scores);
    let hits = advised
        .iter()
        .filter(|&&action| scores[action as usize] == best)
        .count();
    hits as f32 / scores.iter().filter(|&&score| score == best).count().max(1) as f32
}

impl Value {
    pub fn new(linear: bool) -> Self {
        Self {
            ridge: linear.then(Ridge::default),
            ..Self::default()
        }
    }

    pub fn set_actions(&mut self, count: usize) -> Result<()> {
        self.ridge
            .iter_mut()
            .try_for_each(|ridge| ridge.set_actions(count))?;
        self.means.set_actions(count);
        Ok(())
    }

    pub fn clear_action(&mut self, action: u32) {
        self.ridge
            .iter_mut()
            .for_each(|ridge| ridge.clear_action(action));
        self.means.clear_action(action);
    }

    /// The weights of the linear regression and of the kernel.
    pub fn weights(&self) -> [f32; 2] {
        self.weights
    }

    pub fn noise(&self) -> f32 {
        self.means.noise() as f32
    }

    /// What the log-likelihood of a reward gains from the kernel, on average.
    pub fn kernel_gain(&self) -> f32 {
        let [[linear, both, _], [_, kernel, _]] = self.sums;
        let own_squares = kernel - both * both / linear.max(1e-9);
        self.weights[1].powi(2) * own_squares / (2.0 * self.noise() * self.rewards.max(1.0))
    }

    /// An action's plain mean, and how far each regression differs from it.
    fn parts(&self, action: usize, linear: Option<f32>, kernel: &[f32]) -> (f32, [f32; 2]) {
        let mean = self.means.estimate(action);
        let difference = |value: Option<f32>| {
            value
                .filter(|_| !self.means.is_untried(action))
                .map_or(0.0, |value| value - mean)
        };
        (
            mean,
            [difference(linear), difference(kernel.get(action).copied())],
        )
    }

    fn stack(&self, mean: f32, differences: [f32; 2]) -> f32 {
        mean + self.weights[0] * differences[0] + self.weights[1] * differences[1]
    }

    /// Every action's estimate, with −∞ for those that are not allowed.
    pub fn estimates(&mut self, inputs: Inputs, allowed: Allowed) -> &[f32] {
        let count = self.means.actions();
        self.estimates.resize(count, 0.0);
        self.variances.resize(count, 0.0);
        if let Some(ridge) = &mut self.ridge {
            ridge.predict(inputs.row, &mut self.estimates, &mut self.variances);
        }
        for action in 0..count {
            let linear = self.ridge.as_ref().map(|_| self.estimates[action]);
            let (mean, differences) = self.parts(action, linear, inputs.kernel);
            self.estimates[action] = self.stack(mean, differences);
        }
        allowed.mask(&mut self.estimates);
        &self.estimates
    }

    /// Plays the highest upper confidence bound. The belief is the softmax that best matches
    /// normal errors in the estimates: Gumbel noise of scale s has a deviation of 1.28 s.
    pub fn assess(&mut self, inputs: Inputs, allowed: Allowed, out: &mut Assessment) {
        self.estimates(inputs, allowed);
        self.bounds.clone_from(&self.estimates);
        let contextual = (self.weights[0] + self.weights[1]).powi(2) * self.noise();
        let mut errors = 0.0;
        for action in allowed.iter().map(|action| action as usize) {
            let error = (contextual * self.variances[action].max(0.0)).sqrt();
            self.bounds[action] += self.means.bonus(action) + error;
            errors += self.means.error(action) + error;
        }
        let sharpness = 1.28 * allowed.count() as f32 / errors.max(1e-6);
        math::softmax(
            &self.estimates,
            math::max(&self.estimates),
            sharpness,
            &mut out.belief,
        );
        out.policy.vote(&self.bounds, math::max(&self.bounds));
    }

    /// Learns a reward, and returns the error with which it was predicted.
    pub fn learn_reward(&mut self, inputs: Inputs, action: usize, reward: f32) -> Result<f32> {
        let linear = self
            .ridge
            .as_ref()
            .map(|ridge| ridge.mean(inputs.row, action));
        let (mean, differences) = self.parts(action, linear, inputs.kernel);
        let error = reward - self.stack(mean, differences);
        if let Some(ridge) = &mut self.ridge {
            if self.means.is_untried(action) {
                ridge.set_intercept(action, mean);
            }
            ridge.learn(inputs.row, action, reward, 1.0)?;
        }
        self.means.learn(action, reward.into(), error.into());
        let fade = 1.0 - WINDOW.recip();
        self.rewards = self.rewards * fade + 1.0;
        for (sums, difference) in self.sums.iter_mut().zip(differences) {
            for (sum, other) in sums
                .iter_mut()
                .zip([differences[0], differences[1], reward - mean])
            {
                *sum = *sum * fade + difference * other;
            }
        }
        self.refit_weights();
        Ok(error)
    }

    /// Learns that the advised actions earn more than the best one is thought to, unless that is
    /// among them. Returns the [`agreement`] beforehand.
    pub fn learn_advice(
        &mut self,
        inputs: Inputs,
        allowed: Allowed,
        advice: Advice,
    ) -> Result<f32> {
        let best = math::max(self.estimates(inputs, allowed));
        let agreement = agreement(&self.estimates, advice.actions);
        let target = best + self.noise().sqrt();
        if let Some(ridge) = self.ridge.as_mut().filter(|_| agreement < 1.0) {
            for &action in advice.actions {
                ridge.learn(
                    inputs.row,
                    action as usize,
                    target,
                    advice.weight / advice.actions.len() as f32,
                )?;
            }
        }
        Ok(agreement)
    }

    /// One sweep of coordinate descent on the normal equations, from the last solution. The prior
    /// on each weight is N(0, 1).
    fn refit_weights(&mut self) {
        for (own, other) in [(0, 1), (1, 0)] {
            let sums = self.sums[own];
            let best = (sums[2] - sums[other] * self.weights[other]) / (sums[own] + self.noise());
            self.weights[own] = best.clamp(0.0, 1.0);
        }
        let total = (self.weights[0] + self.weights[1]).max(1.0);
        self.weights = self.weights.map(|weight| weight / total);
    }
}
