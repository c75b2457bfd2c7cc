//! What a lesson's advice and reward say, in the kernel learner's terms.

use super::in_unit;
use crate::agents::kernel::{Finding, Observation};
use crate::lesson::{Lesson, Scale};
use crate::policy::Allowed;

/// The kernel's weight for a reward that is a measurement, and not a plain success or failure.
const GRADED_WEIGHT: f32 = 0.3;
/// Advice that is less likely than this to be right gets no landmark.
const LEAST_CREDENCE: f32 = 0.05;

pub fn of_advice(lesson: &Lesson) -> Option<Observation> {
    // A later lesson of a round may discredit advice that already has a landmark.
    let is_revision = !lesson.first && lesson.round.is_some();
    let advice =
        (lesson.advice).filter(|advice| advice.credence >= LEAST_CREDENCE || is_revision)?;
    Some(Observation {
        finding: match advice.actions.is_empty() && !advice.complete {
            true => Finding::Wrong(advice.rejected.to_vec()),
            false => Finding::Right(advice.actions.to_vec()),
        },
        weight: advice.credence,
    })
}

/// `unit` is the scale in which the kernel holds rewards, and `noise` is its λ.
pub fn of_reward(
    lesson: &Lesson,
    allowed: Allowed,
    unit: Scale,
    noise: f32,
) -> Option<Observation> {
    let (outcome, payoff) = (lesson.outcome?, lesson.scale.payoff as f32);
    let (action, success) = (outcome.action, lesson.scale.success(outcome.reward));
    let value = in_unit(unit, lesson.scale, outcome.reward).clamp(-10.0, 10.0);
    let is_verdict = unit.two_valued && allowed.count() > 1 && !(0.1..0.9).contains(&success);
    let (finding, weight) = match lesson.scale.is_success(outcome.reward) {
        _ if !is_verdict => (Finding::Earned { action, value }, GRADED_WEIGHT),
        true => (Finding::Right(vec![action]), 1.0),
        // Where even a right action seldom pays, a failure says little. The noise λ of the
        // landmark then grows as the odds that a right action fails.
        false => (
            Finding::Wrong(vec![action]),
            noise / (noise + (1.0 - payoff) / payoff),
        ),
    };
    Some(Observation { finding, weight })
}
