//! SquareCB (Foster and Rakhlin, 2020), which weights each action by the inverse of its gap.
//!
//! With K actions, one whose predicted reward is Δ below the best is played with probability
//! 1 / (K + γ Δ), and the best with the rest. After t examples, γ = `gamma` · √(K t).

use serde::{Deserialize, Serialize};

use super::{Exploration, Predictions};
use crate::policy::Policy;

#[derive(Clone, Serialize, Deserialize)]
pub struct SquareCb {
    gamma: f64,
}

impl Exploration for SquareCb {
    fn fill(&self, predictions: &mut Predictions, policy: &mut Policy) {
        let actions = predictions.allowed.count() as f64;
        let gamma = self.gamma * (actions * predictions.examples as f64).sqrt();
        let best = predictions.best();
        let highest = predictions.mean(best[0]);
        let inverse_gap = |action| (actions + gamma * (highest - predictions.mean(action))).recip();
        let rest = 1.0 - predictions.allowed.iter().map(inverse_gap).sum::<f64>();
        let bonus = rest / best.len() as f64;
        policy
            .choices
            .extend(predictions.allowed.iter().map(|action| {
                let is_best = best.binary_search(&action).is_ok();
                let probability = inverse_gap(action) + if is_best { bonus } else { 0.0 };
                (action, probability as f32)
            }));
    }
}
