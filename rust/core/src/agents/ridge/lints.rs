//! Linear Thompson sampling (Agrawal and Goyal, 2013), with one regression for each action.
//!
//! Drawing θ from N(A⁻¹b, α²A⁻¹) gives zᵀθ the distribution N(zᵀA⁻¹b, α² zᵀA⁻¹z), so that number
//! is drawn directly. The policy is the vote of `samples` such draws. Playing it is the same as
//! playing one draw, and gives the log a probability.

use serde::{Deserialize, Serialize};

use super::{Exploration, Predictions};
use crate::policy::Policy;
use crate::random::Draws;

#[derive(Clone, Serialize, Deserialize)]
pub struct LinTs {
    alpha: f64,
    samples: usize,
}

impl Exploration for LinTs {
    fn fill(&self, predictions: &mut Predictions, policy: &mut Policy) {
        let allowed = predictions.allowed;
        let mut winners = vec![(allowed.nth(0), f64::NEG_INFINITY); self.samples];
        for action in allowed.iter() {
            let mean = predictions.mean(action);
            let deviation = self.alpha * predictions.width(action);
            for winner in &mut winners {
                let drawn = mean + deviation * normal(&mut predictions.draws);
                if drawn > winner.1 {
                    *winner = (action, drawn);
                }
            }
        }
        let votes = winners.into_iter().map(|(action, _)| (action, 1.0));
        policy.choices.extend(votes);
    }
}

/// A standard normal number, by the Box–Muller transform.
fn normal(draws: &mut Draws) -> f64 {
    let radius = (-2.0 * (1.0 - draws.uniform()).ln()).sqrt();
    radius * (std::f64::consts::TAU * draws.uniform()).cos()
}
