//! The action for contexts that fit no other.
//!
//! An agent learns it from answers as it does any action, but only for contexts like those that
//! were answered. What fits no action is too varied for that. So a second model predicts
//! P(fallback) from how unfamiliar a context is, and that replaces the agent's belief in it.

use serde::{Deserialize, Serialize};

use super::logistic::{BayesianLogistic, Inputs, Prior};
use crate::agents::Assessment;
use crate::math;

/// Before any answer, a context more likely than not fits no action if its familiarity is below
/// 0.4, or if the agent itself is fairly sure of that. The entries follow [`Fallback::inputs`].
const PRIOR: Prior = [
    (-0.8, 1.0),
    (-4.0, 1.5),
    (4.0, 1.5),
    (0.0, 1.0),
    (0.0, 0.0),
    (0.0, 0.0),
    (0.0, 0.0),
    (0.0, 0.0),
];
/// The share of the prior's variance by which the weights drift with each answer.
const DRIFT: f64 = 0.002;

#[derive(Serialize, Deserialize)]
pub struct Fallback {
    pub action: u32,
    model: BayesianLogistic,
}

impl Fallback {
    pub fn new(action: u32) -> Self {
        let model = BayesianLogistic::new(&PRIOR);
        Self { action, model }
    }

    /// An intercept, the familiarity, and the agent's beliefs in the fallback and the best other.
    fn inputs(&self, assessment: &Assessment) -> Inputs {
        let (before, after) = assessment.belief.split_at(self.action as usize);
        let other = math::max(before).max(math::max(&after[1..])).max(0.0);
        let familiarity = 2.0 * super::familiarity(assessment) - 1.0;
        [1.0, familiarity, after[0], other - 0.5, 0.0, 0.0, 0.0, 0.0].map(f64::from)
    }

    /// Puts P(fallback) into the agent's belief, and plays the fallback if it is then the likeliest.
    pub fn revise(&self, assessment: &mut Assessment) {
        let p = self.model.probability(&self.inputs(assessment)) as f32;
        let Assessment { belief, policy, .. } = assessment;
        belief[self.action as usize] = 0.0;
        let others: f32 = belief.iter().sum();
        if others > 1e-20 {
            math::scale((1.0 - p) / others, belief);
            belief[self.action as usize] = p;
        } else {
            belief[self.action as usize] = 1.0;
        }
        let top = math::max(belief);
        let agent_chose_it = policy.choices.iter().any(|choice| choice.0 == self.action);
        if belief[self.action as usize] == top || agent_chose_it {
            policy.choices.clear();
            policy.vote(belief, top);
        }
    }

    /// Learns whether the fallback was right, from the agent's own assessment of the context.
    pub fn learn(&mut self, assessment: &Assessment, is_right: bool) {
        self.model.forget(DRIFT, &PRIOR);
        self.model.learn(&self.inputs(assessment), is_right, 1.0);
    }
}
