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
/// the highest `scores` among those left out are taught as wrong.
pub fn from_advice(
    lesson: &Lesson,
    Targets { right, wrong }: Targets,
    rivals: usize,
    scores: &[f64],
    out: &mut Vec<Example>,
) {
    let Some(advice) = advice(lesson) else {
        return;
    };
    let mut others = Vec::new();
    if excludes(&advice) {
        let mut named = vec![false; scores.len()];
        for &action in advice.actions.iter().chain(advice.rejected) {
            named[action as usize] = true;
        }
        let allowed = Allowed::new(lesson.allowed, scores.len()).iter();
        others.extend(allowed.filter(|&action| !named[action as usize]));
    }
    if rivals < others.len() {
        let score = |action: &u32| scores[*action as usize];
        others.select_nth_unstable_by(rivals, |a, b| score(b).total_cmp(&score(a)).then(a.cmp(b)));
        others.truncate(rivals);
    }
    let weight = f64::from(advice.weight);
    for (actions, target) in [
        (advice.actions, right),
        (advice.rejected, wrong),
        (&others, wrong),
    ] {
        out.extend(actions.iter().map(|&action| Example {
            action,
            target,
            weight,
        }));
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
