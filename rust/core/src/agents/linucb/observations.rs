//! Turns a lesson into one weighted observation for each action that it says something about.

use bytemuck::Pod;

use super::{Inverses, clamp_reward};
use crate::agents::advice;
use crate::lesson::Lesson;
use crate::math::Table;
use crate::policy::Allowed;

/// The regression target of one action, in the lesson's context:
///
/// `reward` + `shares[0]` · (what a right action earns) + `shares[1]` · (what a wrong one earns).
///
/// An outcome has only a reward, and advice only shares.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub action: usize,
    pub weight: f64,
    pub reward: f64,
    pub shares: [f64; 2],
}

const RIGHT: [f64; 2] = [1.0, 0.0];
const WRONG: [f64; 2] = [0.0, 1.0];

/// Lists observations for the played action, the advised and the rejected ones, and their rivals.
///
/// If only advised actions observed an answer, each action would learn that it always pays. So the
/// *rivals*, which have the highest `scores` of the actions left out, observe that they are wrong.
pub fn gather<R: Inverses>(
    lesson: &Lesson,
    inverses: &R,
    scores: &[f64],
    out: &mut Vec<Observation>,
) {
    out.clear();
    out.extend(lesson.outcome.map(|outcome| {
        Observation {
            action: outcome.action as usize,
            weight: outcome
                .probability
                .filter(|_| lesson.round.is_none())
                .map_or(1.0, R::logged_weight),
            reward: clamp_reward(outcome.reward),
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
        let observation = |&action: &u32| Observation {
            action: action as usize,
            weight,
            reward: 0.0,
            shares,
        };
        out.extend(actions.iter().map(observation));
    }
    merge(out);
}

/// Σ value · table\[feature\]\[action\] over the `terms`, for each observation's action.
pub fn sums<T: Pod + Into<f64>>(
    table: &Table<T>,
    terms: impl Iterator<Item = (usize, f64)>,
    observations: &[Observation],
) -> std::vec::IntoIter<f64> {
    let mut sums = vec![0.0; observations.len()];
    // A feature at a time, which is how the table lies in memory.
    for (feature, value) in terms {
        let row = table.row(feature);
        for (sum, observation) in sums.iter_mut().zip(observations) {
            *sum += value * row[observation.action].into();
        }
    }
    sums.into_iter()
}

/// Replaces each action's observations by their weighted mean, which has the same least squares.
fn merge(observations: &mut Vec<Observation>) {
    observations.sort_by_key(|observation| observation.action);
    observations.dedup_by(|next, kept| {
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
