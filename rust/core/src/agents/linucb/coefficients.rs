//! Every action's A⁻¹b, kept up by recursive least squares.
//!
//! Advice is observed as the reward of a right or a wrong action. Until rewards have shown their
//! scale, as after `fit`, those two are a guess that may be off by any factor. The coefficients are
//! linear in them, so for that time their two parts are kept too, and are valued again as rewards come.

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::examples::{Example, sums};
use super::held;
use crate::Result;
use crate::lesson::Lesson;
use crate::math::Table;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Coefficients {
    table: Table<f64>,
    /// What a right and a wrong action are taken to earn.
    worth: [f64; 2],
    /// The coefficients for each unit of those; kept from the first advice until the scale is known.
    parts: Option<[Table<f64>; 2]>,
    first_reward: Option<f64>,
    /// Rewards since the first that differed from `first_reward`.
    telling: u32,
    /// How far the predictions fall short of each example in hand: the whole, and each part.
    #[serde(skip)]
    errors: Vec<(f64, [f64; 2])>,
}

/// How much the rewards so far have shown of their scale.
#[derive(PartialEq)]
pub enum Shown {
    NoReward,
    OneValue,
    Little,
    Enough,
}

impl Coefficients {
    /// The scale is taken as known after this many telling rewards.
    const TELLING: u32 = 16;

    pub fn features(&self) -> usize {
        self.table.features()
    }

    pub fn shown(&self) -> Shown {
        match (self.first_reward, self.telling) {
            (None, _) => Shown::NoReward,
            (_, 0) => Shown::OneValue,
            (_, Self::TELLING) => Shown::Enough,
            _ => Shown::Little,
        }
    }

    /// A failure's reward, as of the last lesson.
    pub fn low(&self) -> f64 {
        self.worth[1]
    }

    /// What the advice so far would have taught, had right and wrong both been worth 1.
    pub fn of_advice_worth_one(&self) -> Result<Table<f64>> {
        let mut sum = Table::default();
        sum.grow(self.table.features(), self.table.actions())?;
        for part in self.parts.iter().flatten() {
            add(&mut sum, 1.0, part);
        }
        Ok(sum)
    }

    /// The size for each feature and action, once a lesson with or without advice has been learned.
    pub fn cell_bytes(&self, advised: bool) -> usize {
        size_of::<f64>() * if self.needs_parts(advised) { 3 } else { 1 }
    }

    fn needs_parts(&self, advised: bool) -> bool {
        self.parts.is_some() || (advised && self.telling < Self::TELLING)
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
    pub fn means(&self, z: &Context, out: &mut [f64]) {
        out.fill(0.0);
        self.table.accumulate_exactly(z.known.row(), out);
    }

    /// Comes before the steps for these examples.
    pub fn prepare(&mut self, lesson: &Lesson, z: &Context, examples: &[Example], means: &[f64]) {
        let [right, wrong] = self.parts.as_ref().map_or(worth(lesson), |_| self.worth);
        self.errors.clear();
        self.errors.extend(examples.iter().map(|example| {
            let target = example.reward + example.shares[0] * right + example.shares[1] * wrong;
            (target - means[example.action], example.shares)
        }));
        for (index, part) in self.parts.iter().flatten().enumerate() {
            for (errors, predicted) in self.errors.iter_mut().zip(sums(part, z.terms(), examples)) {
                errors.1[index] -= predicted;
            }
        }
    }

    #[inline]
    pub fn step(&mut self, place: usize, feature: usize, action: usize, gain: f64) {
        let (whole, parts) = self.errors[place];
        self.table.row_mut(feature)[action] += gain * whole;
        if let Some([right, wrong]) = &mut self.parts {
            right.row_mut(feature)[action] += gain * parts[0];
            wrong.row_mut(feature)[action] += gain * parts[1];
        }
    }

    /// Ends a lesson: values past advice by the rewards' present scale.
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
            self.telling = Self::TELLING.min(self.telling + u32::from(differs || self.telling > 0));
        }
        if self.telling == Self::TELLING {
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
    [held(lesson.scale.right()), held(lesson.scale.low)]
}
