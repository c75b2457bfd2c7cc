//! A belief about which action is right, and how likely a lesson is under it.
//!
//! The belief is p = softmax(z) over the allowed actions, for logits z. There are two likelihoods:
//!
//! - Advice is a draw from p.
//! - A played action a succeeds with probability c · σ(SLOPE · logit(pₐ) + offset). The offset
//!   rises where a context has many right actions. The [`ceiling`] c is 1 unless even a right
//!   action seldom pays.

use crate::lesson::Lesson;
use crate::math;
use crate::policy::Allowed;

/// Below 1, because several actions may be right, and the belief can favour only one of them.
const SLOPE: f32 = 0.6;
/// The weight of a reward, where that of advice is 1.
const OUTCOME_WEIGHT: f32 = 0.7;
/// One right action is enough. So this share of the pull of an advised set goes to those of its
/// actions that are believed already, and the rest is spread evenly.
const FAVOURED_SHARE: f32 = 0.35;

/// The most often that any action is taken to succeed. It is twice the estimated payoff, so that
/// an estimate that is somewhat low does no harm.
pub fn ceiling(lesson: &Lesson) -> f32 {
    (2.0 * lesson.scale.payoff as f32).min(1.0)
}

#[derive(Clone, Default)]
pub struct Belief {
    /// The logits, with −∞ for each action that is not allowed.
    pub masked: Vec<f32>,
    pub probabilities: Vec<f32>,
    /// The gradient of a lesson's log-likelihood by the logits, and by the offset.
    pub gradient: Vec<f32>,
    pub offset_gradient: f32,
}

impl Belief {
    pub fn set(&mut self, logits: &[f32], allowed: Allowed) {
        logits.clone_into(&mut self.masked);
        allowed.mask(&mut self.masked);
        self.probabilities.resize(logits.len(), 0.0);
        math::softmax(
            &self.masked,
            math::max(&self.masked),
            1.0,
            &mut self.probabilities,
        );
    }

    /// The total belief in all actions but this one.
    pub fn others(&self, action: u32) -> f32 {
        let (before, rest) = self.probabilities.split_at(action as usize);
        match rest[0] {
            own if own < 0.99 => 1.0 - own,
            // Near 1, the subtraction would lose all that the other actions hold.
            _ => before.iter().chain(&rest[1..]).sum(),
        }
    }

    /// The probability that an action succeeds if it is played, as a share of the ceiling.
    pub fn success_chance(&self, action: u32, offset: f32) -> f32 {
        let odds = self.probabilities[action as usize] / self.others(action).max(1e-9);
        1.0 / (1.0 + (-SLOPE * odds.max(1e-9).ln() - offset).exp())
    }

    /// Works out the gradients for a lesson.
    pub fn differentiate(&mut self, lesson: &Lesson, offset: f32) {
        self.gradient.clear();
        self.gradient.resize(self.probabilities.len(), 0.0);
        self.offset_gradient = 0.0;
        if let Some(advice) = lesson.advice {
            self.add_advice(advice.actions, advice.weight);
            for &action in advice.rejected {
                self.add_outcome(action, 0.0, advice.weight, offset, 1.0);
            }
        }
        // With no other action, an outcome says nothing of which is best.
        let has_choice = Allowed::new(lesson.allowed, self.gradient.len()).count() > 1;
        if let Some(outcome) = lesson.outcome.filter(|_| has_choice) {
            let success = lesson.scale.success(outcome.reward).clamp(-3.0, 5.0) as f32;
            let error = self.add_outcome(outcome.action, success, 1.0, offset, ceiling(lesson));
            // An action that an expert picked succeeds more often than the belief can know.
            if !outcome.is_experts_pick() {
                self.offset_gradient = error;
            }
        }
    }

    /// A larger set says more, though not in proportion: its weight grows as the cube root.
    fn add_advice(&mut self, actions: &[u32], weight: f32) {
        if actions.is_empty() || weight == 0.0 {
            return;
        }
        let count = actions.len() as f32;
        let weight = weight * count.cbrt();
        let belief = |action: u32| self.probabilities[action as usize] + 1e-20;
        let believed: f32 = actions.iter().map(|&action| belief(action)).sum();
        math::axpy(-weight, &self.probabilities, &mut self.gradient);
        for &action in actions {
            let share = (1.0 - FAVOURED_SHARE) / count + FAVOURED_SHARE * belief(action) / believed;
            self.gradient[action as usize] += weight * share;
        }
    }

    /// The gradient is linear in the success, so any real reward will do. Returns the error.
    fn add_outcome(
        &mut self,
        action: u32,
        success: f32,
        weight: f32,
        offset: f32,
        ceiling: f32,
    ) -> f32 {
        let chance = self.success_chance(action, offset);
        let damping = if ceiling < 1.0 {
            (1.0 - chance) / (1.0 - ceiling * chance)
        } else {
            1.0
        };
        let error = (success - ceiling * chance) * damping;
        let pull = OUTCOME_WEIGHT * weight * error;
        let own = self.gradient[action as usize];
        math::axpy(
            -pull / self.others(action).max(1e-20),
            &self.probabilities,
            &mut self.gradient,
        );
        self.gradient[action as usize] = own + pull;
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn softmax(logits: &[f64]) -> Vec<f64> {
        let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
        logits.iter().map(|logit| logit.exp() / total).collect()
    }

    /// Holds a gradient against finite differences of a log-likelihood.
    fn check(logits: &[f64], add: impl Fn(&mut Belief), likelihood: impl Fn(&[f64]) -> f64) {
        let mut belief = Belief {
            probabilities: softmax(logits).iter().map(|&p| p as f32).collect(),
            gradient: vec![0.0; logits.len()],
            ..Belief::default()
        };
        add(&mut belief);
        for action in 0..logits.len() {
            let moved = |by: f64| {
                let mut logits = logits.to_vec();
                logits[action] += by;
                likelihood(&softmax(&logits))
            };
            let expected = (moved(1e-4) - moved(-1e-4)) / 2e-4;
            let error = f64::from(belief.gradient[action]) - expected;
            assert!(error.abs() < 1e-3, "action {action}");
        }
    }

    #[test]
    fn advice_follows_the_likelihoods_of_each_advised_action_and_of_any() {
        let favoured = f64::from(FAVOURED_SHARE);
        check(
            &[0.3, -1.0, 2.0, 0.5],
            |belief| belief.add_advice(&[1, 3], 0.8),
            |p| {
                let (each, any) = ((p[1].ln() + p[3].ln()) / 2.0, (p[1] + p[3]).ln());
                0.8 * 2f64.cbrt() * ((1.0 - favoured) * each + favoured * any)
            },
        );
    }

    #[test]
    fn an_outcome_follows_its_logistic_likelihood_even_where_the_belief_rounds_to_one() {
        for (lead, success, ceiling) in [
            (0.4, 1.0, 1.0),
            (0.4, 0.3, 1.0),
            (19.0, 0.0, 1.0),
            (1.0, 0.0, 0.1),
            (1.0, 1.0, 0.1),
        ] {
            let add = |belief: &mut Belief| {
                belief.add_outcome(0, success as f32, 1.0, 0.0, ceiling as f32);
            };
            check(&[lead, -1.0, 0.2], add, |p| {
                let odds = (p[0] / (p[1] + p[2])).powf(SLOPE.into());
                let (paid, failed) = (ceiling * odds, 1.0 + (1.0 - ceiling) * odds);
                let logs = success * paid.ln() + (1.0 - success) * failed.ln() - odds.ln_1p();
                f64::from(OUTCOME_WEIGHT / SLOPE) * logs
            });
        }
    }
}
