//! Every action's A⁻¹, exactly.

use serde::{Deserialize, Serialize};

use super::Inverses;
use super::answered::Answered;
use super::arm::{Arm, Work};
use super::bound::Bound;
use super::context::Context;
use super::examples::Example;
use super::triangle::Triangle;
use crate::Result;
use crate::error::reserve;
use crate::lesson::{Advice, Lesson};
use crate::math::blocks::BLOCK;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    features: usize,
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
    /// So are the first rows of a larger problem, up to these bytes in all.
    const EARLY: f64 = 64e6;
}

impl Inverses for Exact {
    fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        let more = actions.saturating_sub(self.arms.len());
        reserve(&mut self.arms, more, "LinUCB's actions")?;
        self.bound.grow(features, actions)?;
        self.features = features;
        self.arms.resize_with(self.arms.len() + more, Arm::default);
        self.answered.set_actions(self.arms.len());
        Ok(())
    }

    fn bytes(&self, z: &Context, ridge: f64, examples: &[Example]) -> f64 {
        let growth = |example: &Example| self.arms[example.action].growth(z, ridge);
        self.bytes + examples.iter().map(growth).sum::<f64>()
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
        let all_dense = self.arms.len() as f64 * Triangle::bytes(self.features);
        // With a row or two for each action, the scores cannot yet tell who the rivals are.
        let early = self.answered.observations() < 2 * self.arms.len() && self.bytes < Self::EARLY;
        if advice.complete && (all_dense <= Self::SMALL || early) {
            return usize::MAX;
        }
        Self::RIVALS + advice.actions.len()
    }

    fn learn(
        &mut self,
        lesson: &Lesson,
        z: &Context,
        ridge: f64,
        examples: &[Example],
        mut step: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let rooms = examples
            .iter()
            .map(|example| self.arms[example.action].reserve(z, ridge));
        let rooms = rooms.collect::<Result<Vec<_>>>()?;
        let room = self.answered.reserve(lesson, z, ridge)?;

        let work = &mut self.work;
        work.gain.resize(self.features.next_multiple_of(BLOCK), 0.0);
        self.answered.observe(lesson, z, ridge, room, work);
        for (place, (&Example { action, weight, .. }, room)) in
            examples.iter().zip(rooms).enumerate()
        {
            let (arm, step) = (&mut self.arms[action], |feature, gain| {
                step(place, feature, gain)
            });
            self.bytes -= arm.bytes();
            arm.update(z, (weight, ridge), room, work, step);
            self.bytes += arm.bytes();
            self.bound.observe(action, z, weight, ridge);
        }
        Ok(())
    }
}
