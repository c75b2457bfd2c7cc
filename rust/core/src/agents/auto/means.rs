//! Each action's mean reward, whatever the context, and how far it could be underrated.
//!
//! The true means are taken as draws from one population, N(μ, τ²), which is fitted to the actions
//! in use (empirical Bayes). An action with n rewards of mean m is then estimated at
//! (n m + n₀ μ) / (n + n₀), where n₀ = σ² / τ². So a new action starts from what the others earn.

use serde::{Deserialize, Serialize};

use crate::mean::Mean;

/// About this many of an action's rewards count, so that a slow drift is followed.
const WINDOW: f64 = 10_000.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Arm {
    reward: Mean,
    /// The mean squared error with which its rewards were predicted.
    noise: Mean,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Means {
    arms: Vec<Arm>,
    /// σ², over all actions.
    noise: Mean,
    /// μ and n₀.
    population_mean: f64,
    prior_count: f64,
    /// The mean number of rewards of the actions that have any.
    usual_count: f64,
    /// Rewards until the population is fitted again.
    refit_in: usize,
}

impl Default for Means {
    fn default() -> Self {
        Self {
            arms: Vec::new(),
            noise: Mean::default(),
            population_mean: 0.5,
            prior_count: 1.0,
            usual_count: 0.0,
            refit_in: 0,
        }
    }
}

impl Means {
    pub fn set_actions(&mut self, count: usize) {
        self.arms.resize(count, Arm::default());
    }

    pub fn clear_action(&mut self, action: u32) {
        self.arms[action as usize] = Arm::default();
    }

    pub fn actions(&self) -> usize {
        self.arms.len()
    }

    pub fn is_untried(&self, action: usize) -> bool {
        self.arms[action].reward.weight == 0.0
    }

    /// σ², with one imagined reward that is a coin's toss.
    pub fn noise(&self) -> f64 {
        self.noise.with_prior(0.25, 1.0)
    }

    pub fn estimate(&self, action: usize) -> f32 {
        self.arms[action]
            .reward
            .with_prior(self.population_mean, self.prior_count) as f32
    }

    /// The standard error of an estimate. An action with rare large rewards has a noise of its own.
    pub fn error(&self, action: usize) -> f32 {
        let Arm { reward, noise } = self.arms[action];
        (noise.value.max(self.noise()) / (reward.weight + self.prior_count)).sqrt() as f32
    }

    /// How many standard errors to add in choosing: √(2 ln(usual count / count)), as in MOSS
    /// (Audibert and Bubeck, 2009), and at least 1.
    pub fn bonus(&self, action: usize) -> f32 {
        let rarity = (self.usual_count / (self.arms[action].reward.weight + 1.0)) as f32;
        self.error(action) * (2.0 * rarity.max(1.0).ln()).max(1.0).sqrt()
    }

    /// Takes a reward, and the error of its prediction.
    pub fn learn(&mut self, action: usize, reward: f64, error: f64) {
        let arm = &mut self.arms[action];
        arm.reward.add(reward, 1.0, WINDOW);
        arm.noise.add(error * error, 1.0, WINDOW);
        self.noise.add(error * error, 1.0, WINDOW);
        if self.refit_in == 0 {
            self.refit_population();
            self.refit_in = (self.arms.len() / 2).min(self.noise.weight as usize / 8);
        }
        self.refit_in = self.refit_in.saturating_sub(1);
    }

    /// One step of expectation-maximisation. One imagined action at a distance of σ / 3 keeps τ
    /// from collapsing.
    fn refit_population(&mut self) {
        let (noise, mut means, mut counts) = (self.noise(), Mean::default(), Mean::default());
        let mut spread = Mean {
            value: noise / 9.0,
            weight: 1.0,
        };
        for Arm { reward, .. } in self.arms.iter().filter(|arm| arm.reward.weight > 0.0) {
            let estimate = reward.with_prior(self.population_mean, self.prior_count);
            let variance = noise / (reward.weight + self.prior_count);
            spread.add(
                (estimate - self.population_mean).powi(2) + variance,
                1.0,
                f64::INFINITY,
            );
            means.add(
                reward.value,
                reward.weight / (reward.weight + self.prior_count),
                f64::INFINITY,
            );
            counts.add(reward.weight, 1.0, f64::INFINITY);
        }
        (self.population_mean, self.prior_count) = (means.value, noise / spread.value);
        self.usual_count = counts.value;
    }
}
