//! The scale of the rewards: what a failure usually earns, and what a success does.
//!
//! These are the mean rewards below and above the overall mean. For rewards of two values they are
//! those values. The single smallest and largest rewards are left out, so one outlier does no harm
//! even if it comes first.

use serde::{Deserialize, Serialize};

use crate::lesson::Scale;
use crate::mean::Mean;

/// About this many rewards count towards each level.
const WINDOW: f64 = 10_000.0;
/// Rewards stop being two-valued when the share that repeat the last on their side of the mean
/// falls below the first of these, and become so again above the second.
const REPEATING: (f64, f64) = (0.75, 0.95);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Levels {
    all: Mean,
    low: Mean,
    high: Mean,
    /// The smallest and the largest reward, which the means leave out.
    #[serde(default)]
    extremes: Vec<f64>,
    /// The smallest and the largest of the other rewards.
    #[serde(default)]
    range: Option<(f64, f64)>,
    /// The last reward below the mean and above it, and how often a reward equals that.
    #[serde(default)]
    last: [f64; 2],
    #[serde(default)]
    repeats: Mean,
    #[serde(default)]
    is_graded: bool,
}

impl Levels {
    pub fn observe(&mut self, mut reward: f64) {
        let [least, most] = &mut self.extremes[..] else {
            self.extremes.push(reward);
            return self.extremes.sort_by(f64::total_cmp);
        };
        if reward < *least {
            std::mem::swap(&mut reward, least);
        } else if reward > *most {
            std::mem::swap(&mut reward, most);
        }
        let (least, most) = self.range.unwrap_or((reward, reward));
        self.range = Some((least.min(reward), most.max(reward)));
        if self.high.weight > 0.0 {
            self.count_repeat(reward);
            // A reward out of reach is drawn in. If more come, the levels grow to meet them.
            let reach = Scale::REACH * (self.high.value - self.low.value);
            reward = reward
                .min(self.low.value + reach)
                .max(self.low.value - reach);
            self.side(self.is_high(reward)).add(reward, 1.0, WINDOW);
        } else if self.all.get().is_some_and(|only| only != reward) {
            // The first reward that differs shows on which side all the earlier ones lay.
            let earlier = self.all;
            *self.side(earlier.value > reward) = earlier;
            self.side(reward > earlier.value).add(reward, 1.0, 0.0);
        }
        self.all.add(reward, 1.0, f64::INFINITY);
    }

    fn is_high(&self, reward: f64) -> bool {
        reward > self.all.value || reward >= self.high.value
    }

    fn side(&mut self, high: bool) -> &mut Mean {
        if high { &mut self.high } else { &mut self.low }
    }

    fn count_repeat(&mut self, reward: f64) {
        let last = std::mem::replace(&mut self.last[usize::from(self.is_high(reward))], reward);
        let repeats = [last, self.low.value, self.high.value].contains(&reward);
        self.repeats.add(f64::from(repeats), 1.0, 500.0);
        let threshold = if self.is_graded {
            REPEATING.1
        } else {
            REPEATING.0
        };
        self.is_graded = self.repeats.with_prior(1.0, 10.0) < threshold;
    }

    /// The two levels, once two different rewards have been seen.
    fn levels(&self) -> Option<(f64, f64)> {
        // Halved, because the scale divides by the difference of the halves.
        let differ = |&(low, high): &(f64, f64)| high / 2.0 > low / 2.0;
        let extremes = self
            .extremes
            .first()
            .copied()
            .zip(self.extremes.last().copied());
        Some((self.low.value, self.high.value))
            .filter(differ)
            .or(extremes.filter(differ))
    }

    /// Whether two different rewards have been seen.
    pub fn known(&self) -> bool {
        self.levels().is_some()
    }

    /// Until rewards differ, a positive one is taken for a success and any other for a failure.
    pub fn scale(&self, payoff: f64) -> Scale {
        let (low, high) = self.levels().unwrap_or_else(|| {
            match *self.extremes.first().unwrap_or(&self.all.value) {
                only if only / 2.0 > 0.0 => (0.0, only),
                only if only / 2.0 < 0.0 => (only, 0.0),
                _ => (0.0, 1.0),
            }
        });
        let (reach, (least, most)) = (
            Scale::REACH * (high - low),
            self.range.unwrap_or((low, high)),
        );
        Scale {
            low,
            high,
            least: least.min(low - reach).max(f64::MIN),
            most: most.max(low + reach).min(f64::MAX),
            varies: self.known(),
            two_valued: !self.is_graded,
            payoff,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(rewards: impl IntoIterator<Item = f64>) -> (f64, f64) {
        let mut levels = Levels::default();
        rewards.into_iter().for_each(|r| levels.observe(r));
        let scale = levels.scale(1.0);
        (scale.low, scale.high)
    }

    fn in_turn(values: [f64; 2], count: usize) -> impl Iterator<Item = f64> {
        values.into_iter().cycle().take(count)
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
    fn an_outlier_that_comes_first_is_soon_left_out() {
        assert_eq!(levels([1e4, 0.0, 0.0, 1.0, 0.0]), (0.0, 1.0));
    }

    #[test]
    fn a_large_reward_counts_in_full_once_it_has_come_twice() {
        let mut levels = Levels::default();
        in_turn([0.0, 1.0], 1000)
            .chain([500.0])
            .for_each(|r| levels.observe(r));
        assert_eq!(levels.scale(1.0).most, 10.0);
        levels.observe(500.0);
        assert_eq!(levels.scale(1.0).most, 500.0);
    }

    #[test]
    fn rewards_are_two_valued_despite_a_rare_exception_and_noisy_ones_are_not() {
        let two_valued = |reward: fn(u32) -> f64| {
            let mut levels = Levels::default();
            (0..500).for_each(|round| levels.observe(reward(round)));
            levels.scale(1.0).two_valued
        };
        assert!(two_valued(|round| if round % 100 == 9 {
            7.0
        } else {
            f64::from(round % 2)
        }));
        assert!(!two_valued(|round| f64::from(round).sin()));
        assert!(!two_valued(|round| f64::from(round % 5)));
    }
}
