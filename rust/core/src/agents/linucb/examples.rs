//! A lesson as one weighted observation for each action that it speaks of.

use bytemuck::Pod;

use super::{Inverses, held};
use crate::agents::advice;
use crate::lesson::Lesson;
use crate::math::Table;
use crate::policy::Allowed;

/// What one action should predict for the lesson's context: `reward`, plus `shares` of what a right
/// and a wrong action are worth.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    pub action: usize,
    pub weight: f64,
    pub reward: f64,
    pub shares: [f64; 2],
}

const RIGHT: [f64; 2] = [1.0, 0.0];
const WRONG: [f64; 2] = [0.0, 1.0];

/// Gives the played action, the advised and the rejected ones, and their rivals.
///
/// Advised actions alone would teach each action that it always pays. So the actions with the
/// highest `scores` among those left out are taught as wrong.
pub fn gather<R: Inverses>(lesson: &Lesson, inverses: &R, scores: &[f64], out: &mut Vec<Example>) {
    out.clear();
    out.extend(lesson.outcome.map(|outcome| {
        Example {
            action: outcome.action as usize,
            weight: outcome
                .probability
                .filter(|_| lesson.round.is_none())
                .map_or(1.0, R::logged_weight),
            reward: held(outcome.reward),
            shares: [0.0; 2],
        }
    }));
    let Some(advice) = advice::of(lesson) else {
        return;
    };
    let mut others = Vec::new();
    if advice::excludes(&advice) {
        let mut named = vec![false; scores.len()];
        for &action in advice.actions.iter().chain(advice.rejected) {
            named[action as usize] = true;
        }
        let allowed = Allowed::new(lesson.allowed, scores.len()).iter();
        others.extend(allowed.filter(|&action| !named[action as usize]));
    }
    let rivals = inverses.rivals(&advice);
    if rivals < others.len() {
        let score = |action: &u32| scores[*action as usize];
        others.select_nth_unstable_by(rivals, |a, b| score(b).total_cmp(&score(a)).then(a.cmp(b)));
        others.truncate(rivals);
    }
    let weight = f64::from(advice.weight);
    for (actions, shares) in [
        (advice.actions, RIGHT),
        (advice.rejected, WRONG),
        (&others, WRONG),
    ] {
        let example = |&action: &u32| Example {
            action: action as usize,
            weight,
            reward: 0.0,
            shares,
        };
        out.extend(actions.iter().map(example));
    }
    merge(out);
}

/// Σ value · table\[feature\]\[action\] over the `terms`, for each example's action.
pub fn sums<T: Pod + Into<f64>>(
    table: &Table<T>,
    terms: impl Iterator<Item = (usize, f64)>,
    examples: &[Example],
) -> std::vec::IntoIter<f64> {
    let mut sums = vec![0.0; examples.len()];
    // A feature at a time, which is how the table lies in memory.
    for (feature, value) in terms {
        let row = table.row(feature);
        for (sum, example) in sums.iter_mut().zip(examples) {
            *sum += value * row[example.action].into();
        }
    }
    sums.into_iter()
}

/// Leaves one example for each action. Least squares sees no difference.
fn merge(examples: &mut Vec<Example>) {
    examples.sort_by_key(|example| example.action);
    examples.dedup_by(|next, kept| {
        let same = next.action == kept.action;
        if same {
            kept.weight += next.weight;
            let mix = |old: f64, new: f64| old + (new - old) * next.weight / kept.weight;
            kept.reward = mix(kept.reward, next.reward);
            kept.shares = [0, 1].map(|part| mix(kept.shares[part], next.shares[part]));
        }
        same
    });
}
