//! ε-greedy: with probability ε a uniformly drawn action, and otherwise the best one.

use serde::{Deserialize, Serialize};

use super::{Exploration, Predictions};
use crate::policy::Policy;

#[derive(Clone, Serialize, Deserialize)]
pub struct EpsilonGreedy {
    epsilon: f64,
}

impl Exploration for EpsilonGreedy {
    fn fill(&self, predictions: &mut Predictions, policy: &mut Policy) {
        let best = predictions.best().into_iter();
        policy.choices.extend(best.map(|action| (action, 1.0)));
        policy.explore = self.epsilon;
    }
}
