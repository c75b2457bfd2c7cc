//! A⁻¹ for an arm with few observations, by Woodbury's identity.
//!
//! With the observations as the rows of Z and their weights in W,
//! A⁻¹ = (I − ZᵀMᵀMZ) / ridge, where M is the inverse Cholesky factor of ZZᵀ + ridge · W⁻¹.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::arm::Work;
use super::context::{Context, Kept};
use super::triangle::Triangle;
use crate::math::blocks::{axpy, dot, zeros};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LowRank {
    pub rows: Kept,
    pub weights: Vec<f64>,
    pub factor: Triangle,
}

impl LowRank {
    /// Products are taken this many rows ahead of their use, so that no load waits for a store.
    const BATCH: usize = 16;

    /// zᵀA⁻¹z, or `None` as soon as it is known to lie below `needed`.
    #[inline(always)]
    pub fn variance<S: Simd>(
        &self,
        simd: S,
        z: &Context,
        ridge: f64,
        needed: f64,
        work: &mut Work,
    ) -> Option<f64> {
        zeros(&mut work.first, self.rows.len());
        let (products, mut left) = (&mut work.first[..], z.square);
        for from in (0..self.rows.len()).step_by(Self::BATCH) {
            let batch = from..self.rows.len().min(from + Self::BATCH);
            for row in batch.clone() {
                products[row] = self.rows.dot(simd, row, &z.spread);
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

    /// Adds weight · zzᵀ to A, and the new weight · A⁻¹z to `work.gain`.
    #[inline(always)]
    pub fn update<S: Simd>(
        &mut self,
        simd: S,
        z: &Context,
        weight: f64,
        ridge: f64,
        work: &mut Work,
    ) {
        let count = self.rows.len();
        zeros(&mut work.first, count);
        zeros(&mut work.second, count + 1);
        let (products, solved) = (&mut work.first[..], &mut work.second[..]);
        for (row, product) in products[..count].iter_mut().enumerate() {
            *product = self.rows.dot(simd, row, &z.spread);
        }
        let mut left = z.square;
        for row in 0..count {
            let part = dot(simd, self.factor.row(row), products);
            left -= part * part;
            axpy(simd, -part, self.factor.row(row), solved);
        }
        solved[count] = 1.0;
        // The bound keeps the factor finite where rounding has swallowed the ridge.
        let pivot = left.max(z.square * 1e-14) + ridge / weight;
        self.rows.push(z);
        self.weights.push(weight);
        axpy(simd, pivot.sqrt().recip(), solved, self.factor.push());
        for (row, share) in solved[..=count].iter().enumerate() {
            self.rows.add(row, share / pivot, &mut work.gain);
        }
    }
}
