//! A lesson as examples for agents that fit one regression for each action.

use crate::lesson::{Advice, Lesson};
use crate::policy::Allowed;

/// What one action should predict for the lesson's context.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Example {
    pub action: u32,
    pub target: f64,
    pub weight: f64,
}

/// What right and wrong actions should predict.
#[derive(Clone, Copy)]
pub struct Targets {
    pub right: f64,
    pub wrong: f64,
}

/// The lesson's advice, where it has any to learn.
pub fn advice<'a>(lesson: &Lesson<'a>) -> Option<Advice<'a>> {
    lesson.advice.filter(|advice| advice.weight > 0.0)
}

/// Whether the advice counts against the actions that it leaves out. A bare rejection does not.
pub fn excludes(advice: &Advice) -> bool {
    advice.complete || !advice.actions.is_empty()
}

/// Turns advice into examples: the advised actions, the rejected ones, and their rivals.
///
/// Advised actions alone would teach each action that it always pays. So the `rivals` actions with
/// the highest `scores` among those left out are taught as wrong. This overwrites `scores`.
pub fn from_advice(
    lesson: &Lesson,
    Targets { right, wrong }: Targets,
    rivals: usize,
    scores: &mut [f32],
    out: &mut Vec<Example>,
) {
    let Some(advice) = advice(lesson) else {
        return;
    };
    let weight = f64::from(advice.weight);
    let example = |action, target| Example {
        action,
        target,
        weight,
    };
    Allowed::new(lesson.allowed, scores.len()).mask(scores);
    for (actions, target) in [(advice.actions, right), (advice.rejected, wrong)] {
        for &action in actions {
            out.push(example(action, target));
            scores[action as usize] = f32::NEG_INFINITY;
        }
    }
    if !excludes(&advice) {
        return;
    }
    for _ in 0..rivals {
        let best = crate::math::max(scores);
        let place = scores.iter().position(|&score| score == best);
        let Some(action) = place.filter(|_| best.is_finite()) else {
            break;
        };
        out.push(example(action as u32, wrong));
        scores[action] = f32::NEG_INFINITY;
    }
}

/// Leaves one example for each action. Least squares sees no difference.
pub fn merge(examples: &mut Vec<Example>) {
    examples.sort_by_key(|example| example.action);
    examples.dedup_by(|next, kept| {
        let same = next.action == kept.action;
        if same {
            kept.weight += next.weight;
            kept.target += (next.target - kept.target) * next.weight / kept.weight;
        }
        same
    });
}
