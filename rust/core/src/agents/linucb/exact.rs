//! Every action's A⁻¹, exactly.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Inverses;
use super::answered::Answered;
use super::arm::{Arm, Work};
use super::bound::Bound;
use super::context::Context;
use super::examples::Example;
use super::triangle::Triangle;
use crate::Result;
use crate::lesson::{Advice, Lesson};
use crate::math::blocks::BLOCK;
use crate::memory::reserve;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    features: usize,
    /// Actions that have observed the same rows, as in a small `fit`, share one arm.
    arms: Vec<Arc<Arm>>,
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

    /// Whether all actions share an arm, and still can after these examples.
    fn all_alike(&self, examples: &[Example]) -> bool {
        let alike = |example: &Example| {
            example.weight == examples[0].weight
                && Arc::ptr_eq(&self.arms[example.action], &self.arms[0])
        };
        examples.len() == self.arms.len() && examples.iter().all(alike)
    }
}

impl Inverses for Exact {
    fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        let more = actions.saturating_sub(self.arms.len());
        reserve(&mut self.arms, more, "LinUCB's actions")?;
        self.bound.grow(features, actions)?;
        self.features = features;
        if more > 0 {
            self.arms.resize(actions, Arc::default());
        }
        self.answered.set_actions(self.arms.len());
        Ok(())
    }

    fn clear_action(&mut self, action: usize) {
        self.bytes -= std::mem::take(&mut self.arms[action]).bytes();
        self.bound.clear_action(action);
        self.answered.clear_action(action);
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
        let sharers = if self.all_alike(examples) {
            examples.len()
        } else {
            1
        };
        let learners = || examples.iter().enumerate().step_by(sharers);
        let rooms = learners()
            .map(|(_, example)| Arc::make_mut(&mut self.arms[example.action]).reserve(z, ridge));
        let rooms = rooms.collect::<Result<Vec<_>>>()?;
        let room = self.answered.reserve(lesson, z, ridge)?;

        let work = &mut self.work;
        work.gain.resize(self.features.next_multiple_of(BLOCK), 0.0);
        self.answered.observe(lesson, z, ridge, room, work);
        for ((first, example), room) in learners().zip(rooms) {
            let arm = Arc::make_mut(&mut self.arms[example.action]);
            let before = arm.bytes();
            arm.update(z, (example.weight, ridge), room, work, |feature, gain| {
                (first..first + sharers).for_each(|place| step(place, feature, gain));
            });
            self.bytes += (arm.bytes() - before) * sharers as f64;
        }
        if sharers > 1 {
            let shared = Arc::clone(&self.arms[0]);
            self.arms.fill(shared);
        }
        for example in examples {
            self.bound.observe(example.action, z, example.weight, ridge);
        }
        Ok(())
    }
}
