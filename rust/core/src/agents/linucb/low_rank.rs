//! A⁻¹ for an arm with few observations, by Woodbury's identity.
//!
//! With the observations as the rows of Z and their weights in W,
//! A⁻¹ = (I − ZᵀMᵀMZ) / ridge, where M is the inverse Cholesky factor of ZZᵀ + ridge · W⁻¹.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::arm::Buffers;
use super::regressors::{Regressors, StoredRows};
use super::triangle::Triangle;
use crate::math::blocks::{axpy, dot, zeros};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LowRank {
    pub rows: StoredRows,
    pub weights: Vec<f64>,
    pub factor: Triangle,
}

impl LowRank {
    /// The entries of Zz are computed this many at a time. Using each one at once would make the
    /// processor wait for it to be stored.
    const BATCH: usize = 16;

    /// zᵀA⁻¹z = (zᵀz − ‖MZz‖²) / ridge. Each row of M can only lower it, so the loop stops with
    /// `None` as soon as the result lies below `needed`.
    #[inline(always)]
    pub fn variance<S: Simd>(
        &self,
        simd: S,
        z: &Regressors,
        ridge: f64,
        needed: f64,
        buffers: &mut Buffers,
    ) -> Option<f64> {
        zeros(&mut buffers.first, self.rows.len());
        let (products, mut left) = (&mut buffers.first[..], z.squared_norm);
        for from in (0..self.rows.len()).step_by(Self::BATCH) {
            let batch = from..self.rows.len().min(from + Self::BATCH);
            for row in batch.clone() {
                products[row] = self.rows.dot(simd, row, &z.dense);
            }
            for row in batch {
                left -= dot(simd, self.factor.row(row), products).powi(2);
            }
            if left < needed * ridge {
                return None;
            }
        }
        Some(left.max(0.0) / ridge)
    }

    /// Adds weight · zzᵀ to A, and the new weight · A⁻¹z to `buffers.gain`.
    #[inline(always)]
    pub fn update<S: Simd>(
        &mut self,
        simd: S,
        z: &Regressors,
        weight: f64,
        ridge: f64,
        buffers: &mut Buffers,
    ) {
        let count = self.rows.len();
        zeros(&mut buffers.first, count);
        zeros(&mut buffers.second, count + 1);
        let (products, solved) = (&mut buffers.first[..], &mut buffers.second[..]);
        for (row, product) in products[..count].iter_mut().enumerate() {
            *product = self.rows.dot(simd, row, &z.dense);
        }
        let mut left = z.squared_norm;
        for row in 0..count {
            let part = dot(simd, self.factor.row(row), products);
            left -= part * part;
            axpy(simd, -part, self.factor.row(row), solved);
        }
        solved[count] = 1.0;
        // The bound keeps the factor finite where rounding has swallowed the ridge.
        let pivot = left.max(z.squared_norm * 1e-14) + ridge / weight;
        self.rows.push(z);
        self.weights.push(weight);
        axpy(simd, pivot.sqrt().recip(), solved, self.factor.push());
        for (row, share) in solved[..=count].iter().enumerate() {
            self.rows.add(row, share / pivot, &mut buffers.gain);
        }
    }
}
