//! Turns scores into a belief that sharpens as they prove right, and as evidence grows.

use serde::{Deserialize, Serialize};

use super::advice;
use crate::lesson::Lesson;
use crate::math;
use crate::policy::Allowed;

/// The belief is softmax(sharpness · score). Before each lesson is learned, ln sharpness takes one
/// step on the log loss of what the belief said of the played action, or of the advised set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Temperature {
    ln_sharpness: f64,
    /// A fading sum of squared gradients.
    squares: f64,
    /// Lessons for each action.
    evidence: f64,
    #[serde(skip)]
    masked: Vec<f32>,
    #[serde(skip)]
    belief: Vec<f32>,
}

impl Temperature {
    const STEP: f64 = 0.3;
    const FADE: f64 = 0.998;
    /// One surprise, such as a slip of the expert's, counts for no more than this gradient.
    const CLIP: f64 = 3.0;
    /// The weight of evidence about actions that score below the rest. Several actions may be right,
    /// so it hardly speaks against the favourite. At full weight, an agent that only ever plays
    /// advice stays unsure, and so asks for ever.
    const OUTSIDER: f64 = 0.1;
    /// Noise in the rewards never goes away, but doubt about which action is best does. So the
    /// belief is sharper than the fit, by this power of the evidence.
    const GROWTH: f64 = 0.125;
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

    /// Learns from the `scores` that the agent gives before it learns `lesson`, measured in `unit`.
    pub fn learn(&mut self, scores: &[f32], unit: f64, lesson: &Lesson) {
        // On a second pass over a data set the scores have seen the answer.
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

        // The belief's mass and mean score, inside the set and outside it.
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
            weight * Self::OUTSIDER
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
