//! Holds back an action that takes more than its share of the guesses.
//!
//! An action that is guessed too often gains examples from that, and is then guessed more often still
//! (Wang et al., 2022). Let it have n recent guesses, where the mean is n̄, and let the lessons show
//! it to be r times as common as the mean action. Its score is then
//!
//! ln((r n̄ + n₀) / (n + n₀)), with n₀ = n̄ / 2 + 1.
//!
//! Lessons are few, so r is a posterior mean. With m of them for this action and m̄ on average, a
//! gamma prior of shape α gives r = (m + α) / (m̄ + α). The counts then have the variance
//! m̄ + m̄² / α, from which α is estimated.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::GUESSES_KEPT;
use crate::accuracy::push_bounded;
use crate::math;

/// A count for each action, of about the last `GUESSES_KEPT` contexts.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Counts {
    values: Vec<f32>,
    /// The last actions that occurred: a quarter as many as there are actions, and at least two.
    recent: VecDeque<u32>,
}

impl Counts {
    fn mean(&self) -> f32 {
        self.values.iter().sum::<f32>() / self.values.len().max(1) as f32
    }

    /// Lets one context pass. A count that gains nothing ends at exactly 0.
    fn fade(&mut self) {
        for count in &mut self.values {
            *count = (*count - (*count + 1.0) / GUESSES_KEPT as f32).max(0.0);
        }
    }

    /// Adds `weight` to an action's count, unless it is among the `recent` ones. So a real surge of
    /// one topic adds little, and is not taken for an action that is guessed too often.
    fn add(&mut self, action: u32, weight: f32) {
        self.fade();
        if !self.recent.contains(&action) {
            self.values[action as usize] += weight;
        }
        push_bounded(&mut self.recent, action, (self.values.len() / 4).max(2));
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shares {
    guessed: Counts,
    right: Counts,
}

impl Shares {
    /// A new action starts at the means, so it is not favoured for never having been guessed.
    pub fn set_actions(&mut self, count: usize) {
        for counts in [&mut self.guessed, &mut self.right] {
            counts.values.resize(count, counts.mean());
        }
    }

    pub fn clear_action(&mut self, action: u32) {
        for counts in [&mut self.guessed, &mut self.right] {
            counts.values[action as usize] = counts.mean();
        }
    }

    pub fn empty(&mut self) {
        self.guessed.values.fill(0.0);
        self.right.values.fill(0.0);
    }

    /// Counts a lesson in which the action was right. The guesses' counts fade here too: once rewards
    /// come there are no new guesses, and the old counts must not hold an action back for ever.
    pub fn add_right(&mut self, action: u32, credence: f32) {
        self.guessed.fade();
        self.right.add(action, credence);
    }

    pub fn add_guess(&mut self, action: u32, confidence: f32) {
        self.guessed.add(action, confidence);
    }

    /// Writes each action's score. Without guesses it writes none.
    pub fn score(&self, out: &mut Vec<f32>) {
        let (mean_guessed, mean_right) = (self.guessed.mean(), self.right.mean());
        if mean_guessed == 0.0 {
            return;
        }
        let (guessed, right) = (&self.guessed.values, &self.right.values);
        let variance = math::dot(right, right) / right.len() as f32 - mean_right.powi(2);
        // 1 / (m̄ + α), which is 0 where the counts vary no more than chance would make them.
        let slope = match variance > mean_right {
            true => (1.0 - mean_right / variance) / mean_right,
            false => 0.0,
        };
        let floor = mean_guessed / 2.0 + 1.0;
        out.extend(guessed.iter().zip(right).map(|(guessed, right)| {
            let expected = mean_guessed * (1.0 + slope * (right - mean_right));
            (expected + floor) / (guessed + floor)
        }));
        math::logarithms(out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_counts(guessed: [f32; 2], right: [f32; 2]) -> Shares {
        let [guessed, right] = [guessed, right].map(|values| Counts {
            values: values.into(),
            ..Counts::default()
        });
        Shares { guessed, right }
    }

    fn assert_ratios(shares: &Shares, expected: &[f32]) {
        let mut scores = Vec::new();
        shares.score(&mut scores);
        assert_eq!(scores.len(), expected.len());
        for (score, ratio) in scores.iter().zip(expected) {
            assert!((score - ratio.ln()).abs() < 1e-4, "{scores:?}");
        }
    }

    #[test]
    fn lessons_that_differ_only_by_chance_expect_even_shares() {
        // n̄ = 4 and n₀ = 3.
        let mut shares = with_counts([8.0, 0.0], [3.0, 2.0]);
        assert_ratios(&shares, &[7.0 / 11.0, 7.0 / 3.0]);
        shares.set_actions(3);
        assert_ratios(&shares, &[7.0 / 11.0, 7.0 / 3.0, 1.0]);
    }

    #[test]
    fn an_action_that_lessons_show_to_be_common_is_not_held_back() {
        // m̄ = 20 and the variance is 100, so α = 5, and r is 35 / 25 and 15 / 25.
        assert_ratios(&with_counts([140.0, 60.0], [30.0, 10.0]), &[1.0, 1.0]);
    }

    #[test]
    fn a_surge_of_one_action_among_others_counts_once() {
        let mut shares = Shares::default();
        shares.set_actions(12);
        (1..12).for_each(|other| {
            [0, other]
                .into_iter()
                .for_each(|a| shares.add_guess(a, 1.0))
        });
        assert!(
            shares
                .guessed
                .values
                .iter()
                .all(|count| (count - 1.0).abs() < 0.03)
        );
    }

    #[test]
    fn the_scores_end_once_lessons_have_replaced_the_guesses() {
        let mut shares = with_counts([8.0, 0.0], [0.0, 0.0]);
        (0..3 * GUESSES_KEPT).for_each(|_| shares.add_right(0, 1.0));
        assert_ratios(&shares, &[]);
    }
}
