//! What the stream of rewards says: their scale, and whether the world has changed.

use serde::{Deserialize, Serialize};

use crate::lesson::Scale;
use crate::mean::Mean;

/// The mean reward on each side of the overall mean.
///
/// For rewards of two values these are those values. Unlike the extremes, they are not thrown by
/// noise or by one huge reward.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Levels {
    all: Mean,
    low: Mean,
    high: Mean,
}

impl Levels {
    const WINDOW: f64 = 10_000.0;

    pub fn observe(&mut self, mut reward: f64) {
        if !self.known() && self.all.get().is_some_and(|only| only != reward) {
            // The first reward that differs shows on which side all the earlier ones lay.
            let earlier = self.all;
            *self.side(earlier.value > reward) = earlier;
            self.side(reward > earlier.value).add(reward, 1.0, 0.0);
        } else if self.known() {
            // A reward out of reach is drawn in. If more come, the levels grow to meet them.
            let Scale { low, high, .. } = self.scale(1.0);
            let reach = Scale::REACH * (high - low);
            reward = reward.clamp(low - reach, low + reach);
            let high = reward > self.all.value || reward >= self.high.value;
            self.side(high).add(reward, 1.0, Self::WINDOW);
        }
        self.all.add(reward, 1.0, f64::INFINITY);
    }

    fn side(&mut self, high: bool) -> &mut Mean {
        if high { &mut self.high } else { &mut self.low }
    }

    /// Whether two different rewards have been seen.
    pub fn known(&self) -> bool {
        self.high.weight > 0.0
    }

    /// Until rewards differ, a positive one is taken for a success and any other for a failure.
    pub fn scale(&self, payoff: f64) -> Scale {
        let (low, high) = match self.all.value {
            _ if self.high.value / 2.0 > self.low.value / 2.0 => (self.low.value, self.high.value),
            only if only / 2.0 > 0.0 => (0.0, only),
            only if only / 2.0 < 0.0 => (only, 0.0),
            _ => (0.0, 1.0),
        };
        Scale { low, high, payoff }
    }
}

/// Notices a lasting fall in the success of the agent's own plays (Page's CUSUM test).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    success: Mean,
    evidence: f64,
}

impl Watch {
    const WINDOW: f64 = 500.0;
    /// The fall that is looked for, as a share of the usual success.
    const FALL: f64 = 0.4;
    /// The log-likelihood ratio that counts as proof; chance reaches it once in over e^this rounds.
    const PROOF: f64 = 16.0;

    /// Takes one success in [0, 1], and says whether the world has changed.
    pub fn observe(&mut self, success: f64) -> bool {
        let usual = self.success.value.clamp(1e-3, 0.95);
        if self.success.weight >= 100.0 {
            let if_failed = ((1.0 - usual * Self::FALL) / (1.0 - usual)).ln();
            let ratio = success * Self::FALL.ln() + (1.0 - success) * if_failed;
            self.evidence = (self.evidence + ratio).max(0.0);
        }
        self.success.add(success, 1.0, Self::WINDOW);
        let changed = self.evidence > Self::PROOF;
        if changed {
            *self = Self::default();
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Draws, Stream};

    fn levels(rewards: impl IntoIterator<Item = f64>) -> (f64, f64) {
        let mut levels = Levels::default();
        rewards.into_iter().for_each(|r| levels.observe(r));
        let scale = levels.scale(1.0);
        (scale.low, scale.high)
    }

    fn in_turn(values: [f64; 2], count: usize) -> impl Iterator<Item = f64> {
        values.into_iter().cycle().take(count)
    }

    /// The rounds, of `rounds`, in which a change is seen.
    fn changes(rounds: u64, success_rate: impl Fn(u64) -> f64) -> Vec<u64> {
        let mut watch = Watch::default();
        let paid = |round| Draws::new(0, Stream::Reward, round).uniform() < success_rate(round);
        (0..rounds)
            .filter(|&round| watch.observe(f64::from(paid(round))))
            .collect()
    }

    #[test]
    fn rewards_of_two_values_have_those_as_their_levels() {
        for (low, high) in [(0.0, 1.0), (-7.0, -2.0), (1e-300, 2e-300), (-1e308, 1e308)] {
            assert_eq!(levels([low, low, high, low, high]), (low, high));
            assert_eq!(levels([high, high, low, high, low]), (low, high));
        }
    }

    #[test]
    fn until_rewards_differ_only_a_positive_one_is_a_success() {
        assert_eq!(levels([5.0, 5.0]), (0.0, 5.0));
        assert_eq!(levels([-5.0]), (-5.0, 0.0));
        assert_eq!(levels([0.0]), (0.0, 1.0));
    }

    #[test]
    fn one_huge_reward_hardly_moves_the_levels() {
        for huge in [1e6, f64::MAX, f64::MIN] {
            let usual = || in_turn([0.0, 1.0], 200);
            let (low, high) = levels(usual().chain([huge]).chain(usual()));
            assert!(low.abs() < 0.1 && (high - 1.0).abs() < 0.1, "{low} {high}");
        }
    }

    #[test]
    fn the_levels_outgrow_a_first_span_that_was_far_too_small() {
        let (_, high) = levels([0.0, 1e-3].into_iter().chain(in_turn([0.0, 100.0], 400)));
        assert!(high > 90.0, "{high}");
    }

    #[test]
    fn a_steady_or_rising_success_is_no_change() {
        for rate in [0.02, 0.5, 0.99] {
            assert_eq!(changes(100_000, |_| rate), [0u64; 0]);
        }
        assert_eq!(changes(10_000, |round| round as f64 / 1e4), [0u64; 0]);
    }

    #[test]
    fn a_lasting_fall_is_seen_soon_and_once() {
        let seen = changes(4000, |round| if round < 2000 { 0.8 } else { 0.2 });
        assert!(matches!(seen[..], [2000..2100]), "{seen:?}");
    }
}
