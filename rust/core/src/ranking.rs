//! Extends a policy from one action to a ranking, with an exact probability for each place.
//!
//! The first place is the policy's own draw. If that draw was uniform, so is the whole ranking.
//! Otherwise the other actions follow in the agent's order of priority, with ties shuffled.
//!
//! Say that a group of g tied actions stands at the places s..e of that order, and that the policy
//! draws an action from before, inside or after the group with the probabilities b, i and a. Moving
//! the drawn action to the front shifts only those that stood before it. So each member of the
//! group takes the place k ≥ 1 with the probability
//!
//! (1 − ε) (b [s ≤ k < e] + i [s < k < e] + a [s < k ≤ e]) / g + ε / n,
//!
//! where ε is the share of uniform draws, and n the number of allowed actions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::agents::Assessment;
use crate::policy::Allowed;
use crate::random::Draws;

/// The most places that a ranking may have.
pub const MAX_TOP: usize = 1000;

/// One place of a ranking.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranked {
    pub action: u32,
    /// The probability that this action takes this place, whatever stands in the others.
    pub probability: f64,
}

/// The distribution of the rankings for one context.
pub struct Rankings {
    /// The allowed actions by falling priority, each with the places of those that it ties with.
    order: Vec<(u32, Range<usize>)>,
    /// For each place of `order`, and its end: the policy's share of the actions before it.
    shares: Vec<f64>,
    explore: f64,
}

impl Rankings {
    pub fn new(Assessment { belief, policy, .. }: &Assessment, allowed: Allowed) -> Self {
        let priority = match &policy.priority[..] {
            [] => belief,
            given => given,
        };
        let mut weights = vec![0.0; belief.len()];
        for &(action, weight) in &policy.choices {
            weights[action as usize] += f64::from(weight);
        }
        // Actions tie only if the policy treats them alike too. Adding 0 turns −0 into 0.
        let compare = |a: &u32, b: &u32| {
            let (a, b) = (*a as usize, *b as usize);
            let by_priority = (priority[b] + 0.0).total_cmp(&(priority[a] + 0.0));
            by_priority.then(weights[b].total_cmp(&weights[a]))
        };
        let mut actions: Vec<u32> = allowed.iter().collect();
        actions.sort_by(compare);
        let (mut order, mut shares, mut total) = (Vec::new(), vec![0.0], 0.0);
        for group in actions.chunk_by(|a, b| compare(a, b).is_eq()) {
            let places = order.len()..order.len() + group.len();
            for &action in group {
                total += weights[action as usize];
                order.push((action, places.clone()));
                shares.push(total);
            }
        }
        shares.iter_mut().for_each(|share| *share /= total);
        Self {
            order,
            shares,
            explore: policy.explore,
        }
    }

    /// No action has a smaller probability than this in any place.
    pub fn floor(&self) -> f64 {
        self.explore / self.order.len() as f64
    }

    fn probability(&self, &Range { start, end }: &Range<usize>, place: usize) -> f64 {
        let (before, after) = (self.shares[start], 1.0 - self.shares[end]);
        let inside = self.shares[end] - before;
        let share = match place {
            0 => inside,
            _ => {
                before * f64::from(start <= place && place < end)
                    + inside * f64::from(start < place && place < end)
                    + after * f64::from(start < place && place <= end)
            }
        };
        ((1.0 - self.explore) * share / (end - start) as f64 + self.floor()).min(1.0)
    }

    /// Every action's probability of taking this place. All are 0 if there are too few actions.
    pub fn probabilities(&self, place: usize, out: &mut [f64]) {
        out.fill(0.0);
        for (action, group) in self.order.iter().filter(|_| place < self.order.len()) {
            out[*action as usize] = self.probability(group, place);
        }
    }

    /// Draws up to `top` places, given the policy's draw of the `first` and whether it was uniform.
    pub fn draw(
        &self,
        first: Ranked,
        is_uniform: bool,
        top: usize,
        draws: &mut Draws,
    ) -> Vec<Ranked> {
        let mut rest: Vec<_> = self.order.iter().filter(|x| x.0 != first.action).collect();
        let mut ranking = vec![first];
        for at in 0..rest.len().min(top - 1) {
            let tied = rest[at..].partition_point(|x| is_uniform || x.1 == rest[at].1);
            rest.swap(at, at + draws.below(tied));
            ranking.push(Ranked {
                action: rest[at].0,
                probability: self.probability(&rest[at].1, at + 1),
            });
        }
        ranking
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Policy;
    use crate::random::Stream;

    #[test]
    fn each_action_takes_each_place_as_often_as_its_probability_says() {
        let allowed = Allowed::Only(&[0, 1, 2, 4, 5, 6]);
        let policy = Policy {
            choices: vec![(2, 3.0), (5, 1.0), (6, 1.0), (0, 1.0)],
            explore: 0.2,
            priority: vec![0.0, 1.0, 2.0, 9.0, 1.0, 1.0, 1.0],
        };
        let assessment = Assessment {
            belief: vec![0.0; 7],
            policy: policy.clone(),
            familiarity: None,
        };
        let rankings = Rankings::new(&assessment, allowed);
        let (mut stated, mut shares) = ([[0.0; 7]; 6], [[0.0; 7]; 6]);
        (0..6).for_each(|place| rankings.probabilities(place, &mut stated[place]));
        for round in 0..100_000 {
            let draws = |stream| Draws::new(1, stream, round);
            let (action, probability) = policy.draw(allowed, &mut draws(Stream::Action));
            let first = Ranked {
                action,
                probability,
            };
            let is_uniform = policy.is_uniform(&mut draws(Stream::Action));
            let ranking = rankings.draw(first, is_uniform, 9, &mut draws(Stream::Ranking));
            for (place, ranked) in ranking.iter().enumerate() {
                assert!((ranked.probability - stated[place][ranked.action as usize]).abs() < 1e-12);
                shares[place][ranked.action as usize] += 1e-5;
            }
        }
        for (share, stated) in shares.as_flattened().iter().zip(stated.as_flattened()) {
            assert!((share - stated).abs() < 0.005, "{share} {stated}");
        }
    }
}
