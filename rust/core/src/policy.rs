//! The distribution that an action is really drawn from.

use crate::random::Draws;

/// The actions open to one decision.
#[derive(Clone, Copy, Debug)]
pub enum Allowed<'a> {
    /// Every action below this count.
    All(usize),
    /// These actions, rising and never empty.
    Only(&'a [u32]),
}

impl<'a> Allowed<'a> {
    pub fn new(only: Option<&'a [u32]>, actions: usize) -> Self {
        only.map_or(Self::All(actions), Self::Only)
    }

    pub fn count(self) -> usize {
        match self {
            Self::All(count) => count,
            Self::Only(actions) => actions.len(),
        }
    }

    pub fn nth(self, place: usize) -> u32 {
        match self {
            Self::All(_) => place as u32,
            Self::Only(actions) => actions[place],
        }
    }

    pub fn iter(self) -> impl Iterator<Item = u32> + 'a {
        (0..self.count()).map(move |place| self.nth(place))
    }

    /// Sets the score of every other action to −∞.
    pub fn mask(self, scores: &mut [f32]) {
        if let Self::Only(actions) = self {
            let mut from = 0;
            for &action in actions {
                scores[from..action as usize].fill(f32::NEG_INFINITY);
                from = action as usize + 1;
            }
            scores[from..].fill(f32::NEG_INFINITY);
        }
    }
}

/// Weights on a few actions, mixed with a uniform draw.
///
/// Most policies are greedy but for ties and a floor, so this costs nothing per action.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Allowed actions with positive weights, of any sum. An action may stand more than once.
    pub choices: Vec<(u32, f32)>,
    /// The share of draws that are uniform over the allowed actions.
    pub explore: f64,
    /// A value for every action, by which a ranking is ordered. If this is empty, the belief is.
    pub priority: Vec<f32>,
}

impl Policy {
    pub fn reset(&mut self, explore: f64) {
        self.choices.clear();
        self.priority.clear();
        self.explore = explore;
    }

    /// Adds a weight of 1, split evenly among the actions whose (masked) score is `best`.
    pub fn vote(&mut self, scores: &[f32], best: f32) {
        let from = self.choices.len();
        for (block, scores) in scores.chunks(32).enumerate() {
            // A fold has no early exit, so it compiles to vector code.
            if scores.iter().fold(false, |any, &s| any | (s == best)) {
                let tied = (block as u32 * 32..).zip(scores).filter(|t| *t.1 == best);
                self.choices.extend(tied.map(|(action, _)| (action, 0.0)));
            }
        }
        let tied = &mut self.choices[from..];
        let share = 1.0 / tied.len() as f32;
        tied.iter_mut().for_each(|choice| choice.1 = share);
    }

    fn total(&self) -> f64 {
        self.choices.iter().map(|c| f64::from(c.1)).sum()
    }

    /// Whether [`draw`](Self::draw), given the same draws, is uniform.
    pub fn is_uniform(&self, draws: &mut Draws) -> bool {
        draws.uniform() < self.explore
    }

    /// Draws an action, and gives its probability.
    pub fn draw(&self, allowed: Allowed, draws: &mut Draws) -> (u32, f64) {
        let total = self.total();
        let action = if self.is_uniform(draws) {
            allowed.nth(draws.below(allowed.count()))
        } else {
            let mut left = draws.uniform() * total;
            let passed = self.choices.iter().take_while(|choice| {
                left -= f64::from(choice.1);
                left >= 0.0
            });
            self.choices[passed.count().min(self.choices.len() - 1)].0
        };
        let own = self.choices.iter().filter(|choice| choice.0 == action);
        let weight: f64 = own.map(|choice| f64::from(choice.1)).sum();
        (action, self.mixed(weight / total, allowed))
    }

    fn mixed(&self, share: f64, allowed: Allowed) -> f64 {
        ((1.0 - self.explore) * share + self.explore / allowed.count() as f64).min(1.0)
    }

    /// Every action's probability.
    pub fn probabilities(&self, allowed: Allowed, out: &mut [f64]) {
        out.fill(0.0);
        for &(action, weight) in &self.choices {
            out[action as usize] += f64::from(weight);
        }
        let total = self.total();
        for action in allowed.iter() {
            out[action as usize] = self.mixed(out[action as usize] / total, allowed);
        }
    }

    /// A lower bound on every allowed action's probability; 0 where some action is never played.
    pub fn floor(&self, allowed: Allowed) -> f64 {
        let covers_all =
            self.choices.len() == allowed.count() && self.choices.is_sorted_by(|a, b| a.0 < b.0);
        if !covers_all {
            return self.mixed(0.0, allowed);
        }
        let least = self.choices.iter().fold(f32::MAX, |m, c| m.min(c.1));
        self.mixed(f64::from(least) / self.total(), allowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;

    const ALLOWED: Allowed = Allowed::Only(&[0, 2, 3, 5]);
    /// Of a policy with weights 3 : 1 on actions 2 and 5, and a fifth of its draws uniform.
    const EXPECTED: [f64; 6] = [0.05, 0.0, 0.65, 0.05, 0.0, 0.25];

    fn mixed() -> Policy {
        Policy {
            choices: vec![(2, 2.0), (5, 1.0), (2, 1.0)],
            explore: 0.2,
            ..Policy::default()
        }
    }

    #[test]
    fn draws_come_as_often_as_their_logged_probabilities_say() {
        let (policy, mut shares, mut stated) = (mixed(), [0.0; 6], [0.0; 6]);
        for round in 0..100_000 {
            let (action, logged) = policy.draw(ALLOWED, &mut Draws::new(1, Stream::Action, round));
            assert!((logged - EXPECTED[action as usize]).abs() < 1e-12);
            shares[action as usize] += 1e-5;
        }
        policy.probabilities(ALLOWED, &mut stated);
        for action in 0..6 {
            assert!((stated[action] - EXPECTED[action]).abs() < 1e-12);
            assert!((shares[action] - EXPECTED[action]).abs() < 0.005);
        }
    }

    #[test]
    fn the_floor_is_the_least_probability_of_an_allowed_action() {
        assert_eq!(mixed().floor(ALLOWED), 0.05);
        let covering = Policy {
            choices: vec![(0, 3.0), (1, 1.0)],
            ..Policy::default()
        };
        assert_eq!(covering.floor(Allowed::All(2)), 0.25);
        assert_eq!(covering.floor(Allowed::All(3)), 0.0);
    }

    #[test]
    fn a_vote_is_split_among_the_allowed_ties() {
        let (mut scores, mut policy) = (vec![1.0; 70], Policy::default());
        scores[40] = 0.0;
        Allowed::Only(&[31, 40, 69]).mask(&mut scores);
        policy.vote(&scores, 1.0);
        assert_eq!(policy.choices, [(31, 0.5), (69, 0.5)]);
    }
}
