//! Every action's A⁻¹b, kept up by recursive least squares.
//!
//! Advice is observed as the reward of a right or a wrong action. Until rewards have shown their
//! scale, as after `fit`, those two are a guess that may be off by any factor. The coefficients are
//! linear in them, so for that time their two parts are kept too, and are valued again as rewards come.

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::examples::Example;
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
}

/// How far one action's predictions fall short of an example: the whole, and each part.
#[derive(Clone, Copy)]
pub struct Errors(f64, [f64; 2]);

impl Coefficients {
    /// The scale is taken as known after this many telling rewards.
    const TELLING: u32 = 16;

    pub fn features(&self) -> usize {
        self.table.features()
    }

    /// The size at this shape, once a lesson with or without advice has been learned.
    pub fn bytes(&self, features: usize, actions: usize, advised: bool) -> f64 {
        let tables = if self.needs_parts(advised) { 3 } else { 1 };
        features as f64 * actions as f64 * (tables * size_of::<f64>()) as f64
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

    /// Every action's zᵀA⁻¹b.
    pub fn means(&self, z: &Context, out: &mut [f64]) {
        out.fill(0.0);
        self.table.accumulate_exactly(z.known.row(), out);
    }

    /// `mean` is that of the example's action.
    pub fn errors(&self, lesson: &Lesson, z: &Context, example: &Example, mean: f64) -> Errors {
        let Example {
            action,
            reward,
            shares,
            ..
        } = *example;
        let (mut worth, mut errors) = (worth(lesson), shares);
        if let Some(parts) = &self.parts {
            worth = self.worth;
            for (error, part) in errors.iter_mut().zip(parts) {
                let term = |(index, value)| f64::from(value) * part.row(index as usize)[action];
                *error -= z.known.row().iter().map(term).sum::<f64>();
            }
        }
        Errors(
            reward + shares[0] * worth[0] + shares[1] * worth[1] - mean,
            errors,
        )
    }

    #[inline]
    pub fn step(&mut self, feature: usize, action: usize, gain: f64, errors: Errors) {
        self.table.row_mut(feature)[action] += gain * errors.0;
        if let Some([right, wrong]) = &mut self.parts {
            right.row_mut(feature)[action] += gain * errors.1[0];
            wrong.row_mut(feature)[action] += gain * errors.1[1];
        }
    }

    /// Ends a lesson: values past advice by the rewards' present scale.
    pub fn revalue(&mut self, lesson: &Lesson) {
        let (old, new) = (self.worth, worth(lesson));
        for (index, part) in self.parts.iter().flatten().enumerate() {
            let change = new[index] - old[index];
            if change != 0.0 {
                for feature in 0..self.table.features() {
                    let pairs = self
                        .table
                        .row_mut(feature)
                        .iter_mut()
                        .zip(part.row(feature));
                    pairs.for_each(|(coefficient, part)| *coefficient += change * part);
                }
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

fn worth(lesson: &Lesson) -> [f64; 2] {
    [held(lesson.scale.right()), held(lesson.scale.low)]
}
