//! Approximates each action's A by its diagonal D.
//!
//! Taking θ = D⁻¹b would let every feature explain the whole reward by itself, so that a row with
//! n features would predict n times too much. Instead, θ takes the step of recursive least squares,
//! with the gain D⁻¹z / (1 / weight + zᵀD⁻¹z).

use serde::{Deserialize, Serialize};

use super::Inverses;
use super::observations::{Observation, sums};
use super::regressors::Regressors;
use crate::Result;
use crate::data::Row;
use crate::lesson::{Advice, Lesson};
use crate::math::Weights;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Diagonal {
    /// ridge / Aᵢᵢ for each feature i and action. It starts at 1, and falls with each observation.
    shares: Weights,
    #[serde(skip)]
    squares: Vec<f32>,
    #[serde(skip)]
    sums: Vec<f32>,
}

impl Diagonal {
    /// The least share; it keeps f32 clear of denormal numbers.
    const LEAST: f64 = 1e-20;
}

impl Inverses for Diagonal {
    fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        let (old_features, old_actions) = (self.shares.features(), self.shares.actions());
        self.shares.grow(features, actions)?;
        if actions > old_actions {
            (0..old_features).for_each(|old| self.shares.row_mut(old)[old_actions..].fill(1.0));
        }
        (old_features..features).for_each(|new| self.shares.row_mut(new).fill(1.0));
        Ok(())
    }

    fn clear_action(&mut self, action: usize) {
        self.shares.fill_column(action, 1.0);
    }

    fn bounds(&mut self, z: &Regressors, ridge: f64, out: &mut Vec<f64>) {
        let share = |&value: &f32| (f64::from(value).powi(2) / z.squared_norm) as f32;
        self.squares.clear();
        self.squares.extend(z.known.values.iter().map(share));
        self.sums.clear();
        self.sums.resize(self.shares.actions(), 0.0);
        let squares = Row {
            indices: &z.known.indices,
            values: &self.squares,
        };
        self.shares.accumulate(squares, &mut self.sums);
        // The slack covers the rounding of f32 sums.
        let bound = |&sum: &f32| {
            ((f64::from(sum) * 1.001 + 1e-30) * z.squared_norm + z.unseen * 1.001) / ridge
        };
        out.clear();
        out.extend(self.sums.iter().map(bound));
    }

    fn variance(&mut self, action: usize, z: &Regressors, ridge: f64, _: f64) -> Option<f64> {
        let share = |feature| f64::from(self.shares.row(feature)[action]);
        let term = |(feature, value): (usize, f64)| value * value * share(feature);
        Some((z.terms().map(term).sum::<f64>() + z.unseen) / ridge)
    }

    fn rivals(&self, _: &Advice) -> usize {
        usize::MAX
    }

    /// Weights a logged outcome by its inverse probability. Steps shrink with every observation, so
    /// the logger's usual actions would otherwise use up the large ones before its rare draws came.
    fn logged_weight(probability: f64) -> f64 {
        0.3 / probability.max(0.01)
    }

    fn learn(
        &mut self,
        _: &Lesson,
        z: &Regressors,
        ridge: f64,
        _max_bytes: f64,
        observations: &[Observation],
        mut step: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let squares = z.terms().map(|(feature, value)| (feature, value * value));
        let paces: Vec<f64> = sums(&self.shares, squares, observations)
            .zip(observations)
            .map(|(sum, observation)| (ridge * (observation.weight.recip() + sum / ridge)).recip())
            .collect();
        for (feature, value) in z.terms() {
            let (shares, growth) = (self.shares.row_mut(feature), value * value / ridge);
            for (place, (observation, pace)) in observations.iter().zip(&paces).enumerate() {
                let share = f64::from(shares[observation.action]);
                let fallen = share / (1.0 + share * observation.weight * growth);
                shares[observation.action] = fallen.max(Self::LEAST) as f32;
                step(place, feature, pace * share * value);
            }
        }
        Ok(())
    }
}
