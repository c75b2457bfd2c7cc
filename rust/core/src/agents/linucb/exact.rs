//! Every action's ridge regression, solved exactly after each observation.

use serde::{Deserialize, Serialize};

use super::arm::{Arm, Work};
use super::bound::Bound;
use super::context::Context;
use super::triangle::BLOCK;
use super::{Regressions, Settings};
use crate::agents::examples::Example;
use crate::math::Table;
use crate::{Error, Result};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    /// A⁻¹b, a column for each action.
    coefficients: Table<f64>,
    arms: Vec<Arm>,
    /// What the arms weigh together.
    bytes: f64,
    bound: Bound,
    #[serde(skip)]
    work: Work,
}

impl Exact {
    /// The coefficient and the bound's sum.
    const BYTES_PER_WEIGHT: f64 = 12.0;

    fn check(&self, features: usize, actions: usize, more: f64, settings: &Settings) -> Result<()> {
        let tables = features as f64 * actions as f64 * Self::BYTES_PER_WEIGHT;
        let needed = (tables + self.bytes + more) / 1e6;
        if needed <= settings.memory_mb {
            return Ok(());
        }
        Err(Error::Memory(format!(
            "exact LinUCB would need {:.0} MB for {} features, {actions} actions and its \
             observations, above memory_mb={}. Raise that, or use the agent diagonal-linucb",
            needed.ceil(),
            features.saturating_sub(1),
            settings.memory_mb
        )))
    }
}

impl Regressions for Exact {
    fn features(&self) -> usize {
        self.coefficients.features()
    }

    fn grow(&mut self, features: usize, actions: usize, settings: &Settings) -> Result<()> {
        self.check(features, actions, 0.0, settings)?;
        self.bound.grow(features, actions)?;
        self.coefficients.grow(features, actions)?;
        self.arms.resize_with(actions, Arm::default);
        Ok(())
    }

    fn means(&mut self, z: &Context, out: &mut [f64]) {
        out.fill(0.0);
        self.coefficients.accumulate_exactly(z.known.row(), out);
    }

    fn bounds(&mut self, z: &Context, ridge: f64, out: &mut Vec<f64>) {
        self.bound.variances(z, ridge, out);
    }

    fn variance(&mut self, action: usize, z: &Context, ridge: f64, needed: f64) -> Option<f64> {
        self.arms[action].variance(z, ridge, needed, &mut self.work)
    }

    fn learn(
        &mut self,
        z: &Context,
        examples: &[Example],
        means: &[f64],
        settings: &Settings,
    ) -> Result<()> {
        let ridge = settings.ridge;
        let actions = || examples.iter().map(|example| example.action as usize);
        let growth = actions()
            .map(|action| self.arms[action].growth(z, ridge))
            .sum();
        self.check(self.features(), self.arms.len(), growth, settings)?;
        let rooms = actions().map(|action| self.arms[action].reserve(z, ridge));
        let rooms = rooms.collect::<Result<Vec<_>>>()?;

        self.work
            .gain
            .resize(self.features().next_multiple_of(BLOCK), 0.0);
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
