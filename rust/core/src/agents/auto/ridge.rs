//! A Bayesian linear regression of each action's reward, with a diagonal covariance.
//!
//! Variances are in units of the noise, and start at 1. With x extended by a constant 1, the error
//! e and s = 1 + Σ vⱼ xⱼ², one reward moves the played action's weights as a Kalman filter does:
//!
//! wⱼ += vⱼ xⱼ e / s, vⱼ −= (vⱼ xⱼ)² / s.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Row, RowBuf};
use crate::math::Weights;

/// The most features × actions. Features are numbered as they first come, so the common ones fit.
const MOST_WEIGHTS: usize = 1 << 19;
/// No variance falls below this, so that a slow drift is followed.
const LEAST_VARIANCE: f32 = 3e-4;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ridge {
    /// Row 0 holds the intercepts, and row j + 1 the weights of feature j.
    weights: Weights,
    /// 1 − v for each weight.
    certainties: Weights,
    #[serde(skip)]
    extended: RowBuf,
}

/// The extended row, as (row of the tables, value).
fn terms(row: Row, rows: usize) -> impl Iterator<Item = (usize, f32)> {
    let features = row.iter().map(|(index, value)| (index as usize + 1, value));
    std::iter::once((0, 1.0)).chain(features.filter(move |term| term.0 < rows))
}

impl Ridge {
    pub fn set_actions(&mut self, count: usize) -> Result<()> {
        self.weights.grow(1, count)?;
        self.certainties.grow(1, count)
    }

    pub fn clear_action(&mut self, action: u32) {
        self.weights.fill_column(action as usize, 0.0);
        self.certainties.fill_column(action as usize, 0.0);
    }

    pub fn set_intercept(&mut self, action: usize, value: f32) {
        self.weights.row_mut(0)[action] = value;
    }

    /// An action's mean reward in this context.
    pub fn mean(&self, row: Row, action: usize) -> f32 {
        let terms = terms(row, self.weights.features());
        terms
            .map(|(feature, x)| x * self.weights.row(feature)[action])
            .sum()
    }

    /// Every action's mean reward in this context and the variances of those estimates.
    pub fn predict(&mut self, row: Row, means: &mut [f32], variances: &mut [f32]) {
        self.extended.clear();
        terms(row, self.weights.features())
            .for_each(|(feature, x)| self.extended.push(feature as u32, x));
        means.fill(0.0);
        self.weights.accumulate(self.extended.row(), means);
        self.extended.values.iter_mut().for_each(|x| *x *= -*x);
        variances.fill(-self.extended.values.iter().sum::<f32>());
        self.certainties.accumulate(self.extended.row(), variances);
    }

    /// Learns a reward that counts as `weight` of an observation.
    pub fn learn(&mut self, row: Row, action: usize, reward: f32, weight: f32) -> Result<()> {
        let rows = (row.width() + 1).min(MOST_WEIGHTS / self.weights.actions());
        self.certainties.grow(rows, 0)?;
        self.weights.grow(rows, 0)?;
        let rows = self.weights.features();
        let variance: f32 = terms(row, rows)
            .map(|(feature, x)| x * x * (1.0 - self.certainties.row(feature)[action]))
            .sum();
        let (error, precision) = (
            reward - self.mean(row, action),
            weight / (1.0 + weight * variance),
        );
        for (feature, x) in terms(row, rows) {
            let certainty = &mut self.certainties.row_mut(feature)[action];
            let gain = (1.0 - *certainty) * x;
            *certainty = (*certainty + gain * gain * precision).min(1.0 - LEAST_VARIANCE);
            self.weights.row_mut(feature)[action] += gain * precision * error;
        }
        Ok(())
    }
}
