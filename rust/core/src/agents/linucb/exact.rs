//! Every action's ridge regression, solved exactly after each observation.

use serde::{Deserialize, Serialize};

use super::answered::Answered;
use super::arm::{Arm, Work};
use super::bound::Bound;
use super::context::Context;
use super::triangle::Triangle;
use super::{Regressions, Settings};
use crate::Result;
use crate::agents::examples::Example;
use crate::error::reserve;
use crate::lesson::{Advice, Lesson};
use crate::math::Table;
use crate::math::blocks::BLOCK;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    /// A⁻¹b, a column for each action.
    coefficients: Table<f64>,
    arms: Vec<Arm>,
    /// What the arms weigh together.
    bytes: f64,
    bound: Bound,
    answered: Answered,
    #[serde(skip)]
    work: Work,
}

impl Exact {
    /// Advice is taught to this many rivals, and to one more for each advised action.
    const RIVALS: usize = 4;
    /// Up to these bytes for all arms in dense form, a labelled row is taught to every action.
    const SMALL: f64 = 8e6;
}

impl Regressions for Exact {
    fn features(&self) -> usize {
        self.coefficients.features()
    }

    fn grow(&mut self, features: usize, actions: usize, settings: &Settings) -> Result<()> {
        settings.check_memory(features, actions, self.bytes)?;
        let more = actions.saturating_sub(self.arms.len());
        reserve(&mut self.arms, more, "LinUCB's actions")?;
        self.coefficients.grow(features, actions)?;
        self.bound.grow(features, actions)?;
        self.arms.resize_with(actions, Arm::default);
        self.answered.set_actions(actions);
        Ok(())
    }

    fn means(&mut self, z: &Context, out: &mut [f64]) {
        out.fill(0.0);
        self.coefficients.accumulate_exactly(z.known.row(), out);
    }

    fn bounds(&mut self, z: &Context, ridge: f64, out: &mut Vec<f64>) {
        self.bound.variances(z, ridge, out);
        self.answered.cap_all(z, ridge, &mut self.work, out);
    }

    fn variance(&mut self, action: usize, z: &Context, ridge: f64, needed: f64) -> Option<f64> {
        let own = self.arms[action].variance(z, ridge, needed, &mut self.work)?;
        Some(self.answered.cap(action, own))
    }

    fn rivals(&self, advice: &Advice) -> usize {
        let all_dense = self.arms.len() as f64 * Triangle::bytes(self.features());
        if advice.complete && all_dense <= Self::SMALL {
            return usize::MAX;
        }
        Self::RIVALS + advice.actions.len()
    }

    fn learn(
        &mut self,
        lesson: &Lesson,
        z: &Context,
        examples: &[Example],
        means: &[f64],
        settings: &Settings,
    ) -> Result<()> {
        let ridge = settings.ridge;
        let actions = || examples.iter().map(|example| example.action as usize);
        let growth: f64 = actions()
            .map(|action| self.arms[action].growth(z, ridge))
            .sum();
        settings.check_memory(self.features(), self.arms.len(), self.bytes + growth)?;
        let rooms = actions().map(|action| self.arms[action].reserve(z, ridge));
        let rooms = rooms.collect::<Result<Vec<_>>>()?;
        let room = self.answered.reserve(lesson, z, ridge)?;

        self.work
            .gain
            .resize(self.features().next_multiple_of(BLOCK), 0.0);
        self.answered
            .observe(lesson, z, ridge, room, &mut self.work);
        for (example, room) in examples.iter().zip(rooms) {
            let action = example.action as usize;
            let (arm, error) = (&mut self.arms[action], example.target - means[action]);
            self.bytes -= arm.bytes();
            arm.update(
                z,
                (example.weight, ridge),
                room,
                &mut self.work,
                |feature, gain| {
                    self.coefficients.row_mut(feature)[action] += gain * error;
                },
            );
            self.bytes += arm.bytes();
            self.bound.observe(action, z, example.weight, ridge);
        }
        Ok(())
    }
}
