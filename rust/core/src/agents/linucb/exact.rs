//! Keeps every action's A⁻¹ exactly, for as long as the matrices fit into their memory.
//!
//! An observation for which there is no room is left out of A, but θ still learns from it. With
//! v = zᵀA⁻¹z, its gain is z / zᵀz · v / (1 / weight + v), which corrects the prediction for z by
//! just as much as the exact update would.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Inverses;
use super::answered::Answered;
use super::arm::{Arm, Buffers};
use super::bound::Bound;
use super::observations::Observation;
use super::regressors::Regressors;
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
    /// The memory that the arms take together.
    bytes: f64,
    /// The total weight of each action's observations for which there was no room.
    #[serde(default)]
    left_out: Vec<f64>,
    bound: Bound,
    answered: Answered,
    #[serde(skip)]
    buffers: Buffers,
}

impl Exact {
    /// An answer is observed by this many rivals, and by one more for each advised action.
    const RIVALS: usize = 4;
    /// Every action observes a labelled row if all arms in dense form fit into this many bytes.
    const SMALL: f64 = 8e6;
    /// In a larger problem, every action observes the first rows until the arms take this much.
    const EARLY: f64 = 64e6;

    /// Whether all actions share an arm, and still can after these observations.
    fn all_alike(&self, observations: &[Observation]) -> bool {
        let alike = |observation: &Observation| {
            observation.weight == observations[0].weight
                && Arc::ptr_eq(&self.arms[observation.action], &self.arms[0])
        };
        observations.len() == self.arms.len() && observations.iter().all(alike)
    }

    /// Gives the gains of observations that are left out of the matrices.
    fn learn_without_growing(
        &mut self,
        z: &Regressors,
        ridge: f64,
        observations: &[Observation],
        mut step: impl FnMut(usize, usize, f64),
    ) {
        self.bounds(z, ridge, &mut Vec::new());
        for (place, &Observation { action, weight, .. }) in observations.iter().enumerate() {
            let variance = self.variance(action, z, ridge, 0.0).unwrap_or(0.0);
            let factor = variance / (weight.recip() + variance) / z.squared_norm;
            for (feature, value) in z.terms() {
                step(place, feature, factor * value);
            }
            self.left_out[action] += weight;
        }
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
        self.left_out.resize(self.arms.len(), 0.0);
        self.answered.set_actions(self.arms.len());
        Ok(())
    }

    fn clear_action(&mut self, action: usize) {
        self.bytes -= std::mem::take(&mut self.arms[action]).bytes();
        self.left_out[action] = 0.0;
        self.bound.clear_action(action);
        self.answered.clear_action(action);
    }

    fn is_full(&self) -> bool {
        self.left_out.iter().any(|&weight| weight > 0.0)
    }

    fn bounds(&mut self, z: &Regressors, ridge: f64, out: &mut Vec<f64>) {
        self.bound.variances(z, ridge, out);
        self.answered.cap_all(z, ridge, &mut self.buffers, out);
    }

    fn variance(&mut self, action: usize, z: &Regressors, ridge: f64, needed: f64) -> Option<f64> {
        let arm = &self.arms[action];
        let mut own = arm.variance(z, ridge, needed, &mut self.buffers)?;
        // A variance falls as 1 / observations. Without this, an action would be explored for ever.
        if self.left_out[action] > 0.0 {
            own /= 1.0 + self.left_out[action] / (1 + arm.rank()) as f64;
        }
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
        z: &Regressors,
        ridge: f64,
        max_bytes: f64,
        observations: &[Observation],
        mut step: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let growth = |observation: &Observation| self.arms[observation.action].growth(z, ridge);
        let growth: f64 = observations.iter().map(growth).sum();
        if growth > 0.0 && self.bytes + growth > max_bytes {
            self.learn_without_growing(z, ridge, observations, step);
            return Ok(());
        }
        let sharers = if self.all_alike(observations) {
            observations.len()
        } else {
            1
        };
        let learners = || observations.iter().enumerate().step_by(sharers);
        let rooms = learners().map(|(_, observation)| {
            Arc::make_mut(&mut self.arms[observation.action]).reserve(z, ridge)
        });
        let rooms = rooms.collect::<Result<Vec<_>>>()?;
        let room = self.answered.reserve(lesson, z, ridge)?;

        let buffers = &mut self.buffers;
        buffers
            .gain
            .resize(self.features.next_multiple_of(BLOCK), 0.0);
        self.answered.observe(lesson, z, ridge, room, buffers);
        for ((first, observation), room) in learners().zip(rooms) {
            let arm = Arc::make_mut(&mut self.arms[observation.action]);
            let before = arm.bytes();
            arm.update(
                z,
                (observation.weight, ridge),
                room,
                buffers,
                |feature, gain| {
                    (first..first + sharers).for_each(|place| step(place, feature, gain));
                },
            );
            self.bytes += (arm.bytes() - before) * sharers as f64;
        }
        if sharers > 1 {
            let shared = Arc::clone(&self.arms[0]);
            self.arms.fill(shared);
        }
        for observation in observations {
            self.bound
                .observe(observation.action, z, observation.weight, ridge);
        }
        Ok(())
    }
}
