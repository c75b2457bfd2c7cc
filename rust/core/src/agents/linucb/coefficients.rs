//! Every action's coefficients θ = A⁻¹b, updated by recursive least squares:
//!
//! θ ← θ + gain · (target − θᵀz), where gain = weight · A⁻¹z with the new A.
//!
//! The target of advice is what a right or a wrong action earns. Before there are rewards, as after
//! `fit`, those two values are guesses that may be off by any factor. But θ is linear in them:
//!
//! θ = θ_rewards + right · θ_right + wrong · θ_wrong.
//!
//! So the *parts* θ_right and θ_wrong are kept too until the scale of the rewards is known, and θ
//! is corrected whenever the two values change.

use serde::{Deserialize, Serialize};

use super::clamp_reward;
use super::observations::{Observation, sums};
use super::regressors::Regressors;
use crate::Result;
use crate::lesson::Lesson;
use crate::math::Table;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Coefficients {
    table: Table<f64>,
    /// What a right and a wrong action are taken to earn.
    worth: [f64; 2],
    /// θ_right and θ_wrong. They exist from the first advice until the scale is known.
    parts: Option<[Table<f64>; 2]>,
    first_reward: Option<f64>,
    /// How many rewards there have been since one differed from `first_reward`, up to `ENOUGH`.
    varied_rewards: u32,
    /// For each of the present observations, target − prediction, of θ and of each part.
    #[serde(skip)]
    errors: Vec<(f64, [f64; 2])>,
}

/// How much the rewards so far have shown of their scale.
#[derive(PartialEq)]
pub enum RewardsSeen {
    NoReward,
    /// All rewards have been equal.
    OneValue,
    /// Rewards have differed, but too few have come since to trust their scale.
    Little,
    Enough,
}

impl Coefficients {
    /// The scale counts as known once this many rewards have come since the first that differed.
    const ENOUGH: u32 = 16;

    pub fn features(&self) -> usize {
        self.table.features()
    }

    pub fn rewards_seen(&self) -> RewardsSeen {
        match (self.first_reward, self.varied_rewards) {
            (None, _) => RewardsSeen::NoReward,
            (_, 0) => RewardsSeen::OneValue,
            (_, Self::ENOUGH) => RewardsSeen::Enough,
            _ => RewardsSeen::Little,
        }
    }

    /// A failure's reward, as of the last lesson.
    pub fn low(&self) -> f64 {
        self.worth[1]
    }

    /// θ_right + θ_wrong: what the advice so far would have taught if every target had been 1.
    pub fn of_advice_worth_one(&self) -> Result<Table<f64>> {
        let mut sum = Table::default();
        sum.grow(self.table.features(), self.table.actions())?;
        for part in self.parts.iter().flatten() {
            add(&mut sum, 1.0, part);
        }
        Ok(sum)
    }

    /// How many tables there are, or will be if advice comes next.
    pub fn tables(&self) -> usize {
        if self.needs_parts(true) { 3 } else { 1 }
    }

    fn needs_parts(&self, advised: bool) -> bool {
        self.parts.is_some() || (advised && self.varied_rewards < Self::ENOUGH)
    }

    pub fn grow(&mut self, features: usize, actions: usize, advised: bool) -> Result<()> {
        if self.needs_parts(advised) {
            for part in self.parts.get_or_insert_default() {
                part.grow(features, actions)?;
            }
        }
        self.table.grow(features, actions)
    }

    pub fn clear_action(&mut self, action: usize) {
        self.table.fill_column(action, 0.0);
        for part in self.parts.iter_mut().flatten() {
            part.fill_column(action, 0.0);
        }
    }

    /// Every action's zᵀA⁻¹b.
    pub fn means(&self, z: &Regressors, out: &mut [f64]) {
        out.fill(0.0);
        self.table.accumulate_exactly(z.known.row(), out);
    }

    /// Computes the errors of these observations. Call it before their steps.
    pub fn prepare(
        &mut self,
        lesson: &Lesson,
        z: &Regressors,
        observations: &[Observation],
        means: &[f64],
    ) {
        let [right, wrong] = self.parts.as_ref().map_or(worth(lesson), |_| self.worth);
        self.errors.clear();
        self.errors.extend(observations.iter().map(|observation| {
            let target =
                observation.reward + observation.shares[0] * right + observation.shares[1] * wrong;
            (target - means[observation.action], observation.shares)
        }));
        for (index, part) in self.parts.iter().flatten().enumerate() {
            for (errors, predicted) in
                self.errors
                    .iter_mut()
                    .zip(sums(part, z.terms(), observations))
            {
                errors.1[index] -= predicted;
            }
        }
    }

    /// Applies one entry of the gain of the observation at this `place` in the list.
    #[inline]
    pub fn step(&mut self, place: usize, feature: usize, action: usize, gain: f64) {
        let (whole, parts) = self.errors[place];
        self.table.row_mut(feature)[action] += gain * whole;
        if let Some([right, wrong]) = &mut self.parts {
            right.row_mut(feature)[action] += gain * parts[0];
            wrong.row_mut(feature)[action] += gain * parts[1];
        }
    }

    /// Ends a lesson, by correcting the targets of past advice to the present scale of the rewards.
    pub fn revalue(&mut self, lesson: &Lesson) {
        let (old, new) = (self.worth, worth(lesson));
        for (index, part) in self.parts.iter().flatten().enumerate() {
            if new[index] != old[index] {
                add(&mut self.table, new[index] - old[index], part);
            }
        }
        self.worth = new;
        if let Some(outcome) = lesson.outcome {
            let differs = *self.first_reward.get_or_insert(outcome.reward) != outcome.reward;
            self.varied_rewards = Self::ENOUGH
                .min(self.varied_rewards + u32::from(differs || self.varied_rewards > 0));
        }
        if self.varied_rewards == Self::ENOUGH {
            self.parts = None;
        }
    }
}

/// sum += factor · part.
fn add(sum: &mut Table<f64>, factor: f64, part: &Table<f64>) {
    for feature in 0..sum.features() {
        for (sum, part) in sum.row_mut(feature).iter_mut().zip(part.row(feature)) {
            *sum += factor * part;
        }
    }
}

fn worth(lesson: &Lesson) -> [f64; 2] {
    [
        clamp_reward(lesson.scale.right()),
        clamp_reward(lesson.scale.low),
    ]
}
