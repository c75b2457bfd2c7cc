//! Lets the prior mean follow rewards that all lie on one side of 0.
//!
//! With rewards of 5 and 6, a prior mean of 0 puts every untried action far behind a tried one.
//! The coefficients are linear in the rewards. So those of a reward that is always 1 are kept too,
//! and give the regression on r − offset for any offset, at any time.

use serde::{Deserialize, Serialize};

use super::coefficients::Coefficients;
use super::context::Context;
use super::examples::{Example, sums};
use crate::Result;
use crate::math::Table;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Offset {
    ones: Table<f64>,
    #[serde(skip)]
    errors: Vec<f64>,
}

impl Offset {
    /// Starts at the first reward, when all that was learned is advice.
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
    pub fn subtract(&self, offset: f64, z: &Context, means: &mut [f64]) {
        let mut ones = vec![0.0; means.len()];
        self.ones.accumulate_exactly(z.known.row(), &mut ones);
        for (mean, one) in means.iter_mut().zip(ones) {
            *mean -= offset * one;
        }
    }

    /// Comes before the steps for these examples.
    pub fn prepare(&mut self, z: &Context, examples: &[Example]) {
        let error = |predicted| 1.0 - predicted;
        self.errors.clear();
        self.errors
            .extend(sums(&self.ones, z.terms(), examples).map(error));
    }

    #[inline]
    pub fn step(&mut self, place: usize, feature: usize, action: usize, gain: f64) {
        self.ones.row_mut(feature)[action] += gain * self.errors[place];
    }
}
