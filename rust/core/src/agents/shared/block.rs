//! A few weights with a joint normal posterior, which follows every correlation among them.
//!
//! The covariance is kept as a square root, Σ = RᵀR, and is changed by Potter's update. Rounding
//! can then never make a variance negative, even in single precision.

use serde::{Deserialize, Serialize};

use super::Step;
use crate::math;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Block {
    #[serde(with = "crate::state::packed")]
    pub means: Vec<f32>,
    /// The diagonal of Σ.
    #[serde(with = "crate::state::packed")]
    pub variances: Vec<f32>,
    /// R, row after row.
    #[serde(with = "crate::state::packed")]
    root: Vec<f32>,
    /// Rφ for the inputs φ that [`Self::variance`] was given last, and Σφ.
    #[serde(skip)]
    projection: Vec<f32>,
    #[serde(skip)]
    step: Vec<f32>,
}

impl Block {
    /// Makes the weights independent, with these standard deviations. Their means stay.
    pub fn set_deviations(&mut self, deviations: &[f32]) {
        let size = deviations.len();
        self.means.resize(size, 0.0);
        self.variances = deviations.iter().map(|own| own * own).collect();
        self.root = vec![0.0; size * size];
        let diagonal = self.root.iter_mut().step_by(size + 1);
        diagonal.zip(deviations).for_each(|(at, own)| *at = *own);
    }

    /// φᵀΣφ.
    pub fn variance(&mut self, inputs: &[f32]) -> f32 {
        let rows = self.root.chunks_exact(inputs.len());
        self.projection.clear();
        self.projection
            .extend(rows.map(|row| math::dot(row, inputs)));
        math::dot(&self.projection, &self.projection)
    }

    /// Takes a step for the inputs of the last call of [`Self::variance`].
    pub fn update(&mut self, Step { slope, curvature }: Step) {
        let size = self.means.len();
        let variance = math::dot(&self.projection, &self.projection);
        self.step.clear();
        self.step.resize(size, 0.0);
        for (row, &share) in self.root.chunks_exact(size).zip(&self.projection) {
            math::axpy(share, row, &mut self.step);
        }
        math::axpy(slope, &self.step, &mut self.means);
        for (own, step) in self.variances.iter_mut().zip(&self.step) {
            *own = (*own - curvature * step * step).max(0.0);
        }
        let shrink = curvature / (1.0 + (1.0 - curvature * variance).max(0.0).sqrt());
        for (row, &share) in self.root.chunks_exact_mut(size).zip(&self.projection) {
            math::axpy(-shrink * share, &self.step, row);
        }
    }

    /// Raises one weight's standard deviation a little above `least`, if it has fallen below that.
    pub fn keep_unsure(&mut self, weight: usize, least: f32) {
        let (variance, raised) = (self.variances[weight], 1.1 * least);
        if 0.0 < variance && variance < least * least {
            let column = self.root[weight..].iter_mut().step_by(self.means.len());
            column.for_each(|value| *value *= raised / variance.sqrt());
            self.variances[weight] = raised * raised;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normal_observations_give_the_ridge_solution() {
        let mut block = Block::default();
        block.set_deviations(&[1.0, 1.0]);
        for (inputs, target) in [([1.0, 0.0], 1.0), ([1.0, 1.0], 3.0), ([0.0, 2.0], 2.0)] {
            let precision = (block.variance(&inputs) + 1.0).recip();
            let error = target - math::dot(&block.means, &inputs);
            block.update(Step {
                slope: error * precision,
                curvature: precision,
            });
        }
        // A = I + XᵀX = [[3, 1], [1, 6]] and b = Xᵀy = [4, 7], so A⁻¹b = [1, 1].
        assert!(block.means.iter().all(|mean| (mean - 1.0).abs() < 1e-6));
        assert!((block.variance(&[1.0, 0.0]) - 6.0 / 17.0).abs() < 1e-6);
        assert!((block.variances[0] - 6.0 / 17.0).abs() < 1e-6);
    }
}
