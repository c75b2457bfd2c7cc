//! Turns an agent's scores into a belief about which action is best:
//!
//! belief = softmax(sharpness · scores),  sharpness = β · (1 + lessons for each action)^⅛.
//!
//! β is learned, as in temperature scaling. Before the agent learns a lesson, ln β takes one AdaGrad
//! step on the log loss of the belief in the advised set, or else in the played action. So the
//! belief sharpens as the scores prove right, and softens when they prove wrong.

use serde::{Deserialize, Serialize};

use super::advice;
use crate::lesson::Lesson;
use crate::math;
use crate::policy::Allowed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Temperature {
    /// ln β.
    ln_sharpness: f64,
    /// The sum of squared gradients, in which older ones fade.
    squares: f64,
    /// The total weight of the lessons so far, divided by the number of actions.
    evidence: f64,
    #[serde(skip)]
    masked: Vec<f32>,
    #[serde(skip)]
    belief: Vec<f32>,
}

impl Default for Temperature {
    fn default() -> Self {
        Self::new(1.0)
    }
}

impl Temperature {
    /// The base step size of ln β.
    const STEP: f64 = 0.3;
    /// The share of `squares` that is kept from one lesson to the next.
    const FADE: f64 = 0.998;
    /// The gradient is clipped, so that one mistake by the expert cannot move β far.
    const CLIP: f64 = 3.0;
    /// The weight of a lesson about actions that score below the others. Several actions may be
    /// right, so such a lesson hardly shows that the top one is wrong. At full weight, an agent that
    /// only ever plays advice would stay unsure, and so would ask for ever.
    const OUTSIDER: f64 = 0.1;
    /// The exponent in the sharpness. β predicts single rewards, which stay noisy for ever, but doubt
    /// about which action is best should fade as lessons accumulate.
    const GROWTH: f64 = 0.125;
    /// The limits of ln β.
    const LN_RANGE: (f64, f64) = (-2.0, 8.0);

    pub fn new(sharpness: f64) -> Self {
        Self {
            ln_sharpness: sharpness.ln(),
            squares: 1.0,
            evidence: 0.0,
            masked: Vec::new(),
            belief: Vec::new(),
        }
    }

    pub fn sharpness(&self) -> f64 {
        self.ln_sharpness.exp() * (1.0 + self.evidence).powf(Self::GROWTH)
    }

    /// Learns from the `scores` that the agent gave before learning `lesson`. `unit` is the
    /// difference in score between a failure and a success.
    pub fn learn(&mut self, scores: &[f32], unit: f64, lesson: &Lesson) {
        self.step(scores, unit, lesson, Self::OUTSIDER);
    }

    /// As `learn`, where advice that leaves the top action out does show it to be wrong.
    pub fn learn_from_full_advice(&mut self, scores: &[f32], unit: f64, lesson: &Lesson) {
        self.step(scores, unit, lesson, 1.0);
    }

    fn step(&mut self, scores: &[f32], unit: f64, lesson: &Lesson, outsider: f64) {
        // On a later pass over a data set the agent has seen the answer, so it would look too sure.
        if lesson.round.is_none() && !lesson.first {
            return;
        }
        let sharpness = self.ln_sharpness.exp() / unit;
        let advised = advice::of(lesson).filter(|advice| !advice.actions.is_empty());
        let (actions, truth, weight) = match (advised, &lesson.outcome) {
            (Some(advice), _) => (advice.actions, 1.0, f64::from(advice.weight)),
            (None, Some(outcome)) => {
                let success = lesson.scale.success(outcome.reward).clamp(0.0, 1.0);
                let truth = success / lesson.scale.payoff.max(0.01);
                (std::slice::from_ref(&outcome.action), truth, 1.0)
            }
            (None, None) => return,
        };
        self.evidence += weight / scores.len() as f64;
        scores.clone_into(&mut self.masked);
        Allowed::new(lesson.allowed, scores.len()).mask(&mut self.masked);
        self.belief.resize(scores.len(), 0.0);
        believe(&self.masked, sharpness, &mut self.belief);

        // With p the belief in the set, the log-likelihood's gradient by ln β is (truth − p) · lead,
        // where lead = β · (the mean score inside the set − that outside it), under the belief.
        let (mut inside, mut inside_sum) = (0.0, 0.0);
        for &action in actions {
            let share = f64::from(std::mem::take(&mut self.belief[action as usize]));
            inside += share;
            inside_sum += share * f64::from(scores[action as usize]);
        }
        let outside: f32 = self.belief.iter().sum();
        let outside_mean = f64::from(math::dot(&self.belief, scores) / outside);
        let lead = match (inside > 0.0, outside > 0.0) {
            (true, true) => sharpness * (inside_sum / inside - outside_mean),
            (true, false) => f64::MAX,
            (false, _) => f64::MIN,
        };
        let weight = if lead < 0.0 {
            weight * outsider
        } else {
            weight
        };
        let gradient = weight * ((truth - inside) * lead.clamp(-Self::CLIP, Self::CLIP));
        if gradient.is_finite() {
            self.squares = (self.squares * Self::FADE + gradient * gradient).max(1.0);
            let moved = self.ln_sharpness + Self::STEP * gradient / self.squares.sqrt();
            self.ln_sharpness = moved.clamp(Self::LN_RANGE.0, Self::LN_RANGE.1);
        }
    }
}

/// Writes softmax(sharpness · score) of masked scores, and returns the highest score.
pub fn believe(masked: &[f32], sharpness: f64, out: &mut [f32]) -> f32 {
    let best = math::max(masked);
    math::softmax(
        masked,
        best,
        (sharpness as f32).clamp(f32::MIN_POSITIVE, f32::MAX),
        out,
    );
    best
}
