//! Moves the prior mean from 0 to a failure's reward, where all rewards lie on one side of 0.
//!
//! With rewards of 5 and 6, a prior mean of 0 puts every untried action far behind a tried one. The
//! cure is to regress on r − offset, but the right offset only becomes clear as rewards arrive. The
//! coefficients are linear in the targets, so θ(r − offset) = θ(r) − offset · θ(1). Keeping θ(1),
//! the regression on a target that is always 1, therefore allows any offset at any time.
//!
//! A [stray zero](super::stray_zeros) has the target 0 in θ(1). No offset is then subtracted from
//! it, so it counts exactly as much as a failure.

use serde::{Deserialize, Serialize};

use super::coefficients::Coefficients;
use super::observations::{Observation, sums};
use super::regressors::Regressors;
use crate::Result;
use crate::math::Table;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Offset {
    /// θ(1).
    ones: Table<f64>,
    #[serde(skip)]
    errors: Vec<f64>,
}

impl Offset {
    /// Starts at the first reward other than 0, when only advice and zeros have been learned.
    pub fn new(coefficients: &Coefficients) -> Result<Self> {
        Ok(Self {
            ones: coefficients.of_advice_worth_one()?,
            errors: Vec::new(),
        })
    }

    pub fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        self.ones.grow(features, actions)
    }

    pub fn clear_action(&mut self, action: usize) {
        self.ones.fill_column(action, 0.0);
    }

    /// Turns every action's mean into that of the regression on r − `offset`.
    pub fn subtract(&self, offset: f64, z: &Regressors, means: &mut [f64]) {
        let mut ones = vec![0.0; means.len()];
        self.ones.accumulate_exactly(z.known.row(), &mut ones);
        for (mean, one) in means.iter_mut().zip(ones) {
            *mean -= offset * one;
        }
    }

    /// Computes the errors of these observations. Call it before their steps. `stray` is the action
    /// whose reward was a stray zero, if there is one.
    pub fn prepare(&mut self, z: &Regressors, observations: &[Observation], stray: Option<usize>) {
        let predictions = sums(&self.ones, z.terms(), observations);
        let error = |(observation, predicted): (&Observation, f64)| {
            let advised_share = observation.shares.iter().sum();
            let is_stray = stray == Some(observation.action);
            (if is_stray { advised_share } else { 1.0 }) - predicted
        };
        self.errors.clear();
        self.errors
            .extend(observations.iter().zip(predictions).map(error));
    }

    #[inline]
    pub fn step(&mut self, place: usize, feature: usize, action: usize, gain: f64) {
        self.ones.row_mut(feature)[action] += gain * self.errors[place];
    }
}
