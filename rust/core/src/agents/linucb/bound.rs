//! A cheap upper bound on every action's variance zᵀA⁻¹z. An action that cannot be chosen even with
//! this bound needs no exact variance.
//!
//! Let s = Σ wz and n = Σ w over some of an arm's observations. Then A ⪰ ridge · I + ssᵀ / n, so
//! zᵀA⁻¹z ≤ (zᵀz − (sᵀz)² / (n · ridge + sᵀs)) / ridge, and one pass gives sᵀz for all arms.

use serde::{Deserialize, Serialize};

use super::regressors::Regressors;
use crate::Result;
use crate::math::Weights;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Totals {
    observations: u32,
    /// n · ridge + sᵀs.
    divisor: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bound {
    /// Each action's s.
    sums: Weights,
    totals: Vec<Totals>,
    #[serde(skip)]
    products: Vec<f32>,
}

impl Bound {
    /// Later observations hardly move the mean, and would only add rounding to it.
    const OBSERVATIONS: u32 = 256;
    /// The bound is raised by this share of zᵀz, to allow for rounding in the f32 sums.
    const SLACK: f64 = 2e-4;

    pub fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        self.sums.grow(features, actions)?;
        self.totals.resize(self.sums.actions(), Totals::default());
        Ok(())
    }

    pub fn clear_action(&mut self, action: usize) {
        self.sums.fill_column(action, 0.0);
        self.totals[action] = Totals::default();
    }

    pub fn observe(&mut self, action: usize, z: &Regressors, weight: f64, ridge: f64) {
        let totals = &mut self.totals[action];
        if totals.observations < Self::OBSERVATIONS {
            totals.observations += 1;
            totals.divisor += weight * ridge;
            for (index, value) in z.known.row().iter() {
                let sum = &mut self.sums.row_mut(index as usize)[action];
                let before = f64::from(*sum);
                *sum += weight as f32 * value;
                totals.divisor += f64::from(*sum).powi(2) - before.powi(2);
            }
        }
    }

    /// Writes each arm's bound.
    pub fn variances(&mut self, z: &Regressors, ridge: f64, out: &mut Vec<f64>) {
        self.products.clear();
        self.products.resize(self.totals.len(), 0.0);
        self.sums.accumulate(z.known.row(), &mut self.products);
        let (most, inverse_ridge) = (z.squared_norm * (1.0 + Self::SLACK), ridge.recip());
        out.clear();
        out.extend(
            self.products
                .iter()
                .zip(&self.totals)
                .map(|(&product, totals)| {
                    let explained = f64::from(product).powi(2) / totals.divisor;
                    // False for an arm without observations, and where the sums overflowed.
                    let sound = explained < most;
                    (most - if sound { explained } else { 0.0 }) * inverse_ridge
                }),
        );
    }
}
