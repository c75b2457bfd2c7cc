//! A⁻¹ for an arm with many observations, factored as L D Lᵀ with L unit lower-triangular.
//!
//! Bierman's update keeps D positive whatever the rounding. Updating A⁻¹ itself, as Sherman and
//! Morrison do, loses twice as many digits, and on badly scaled features all of them.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::arm::Buffers;
use super::triangle::Triangle;
use crate::data::Row;
use crate::math::blocks::{BLOCK, axpy, dot, multiply, subtract_suffix_sums, zeros};

/// The factors cover the first `lower.rows()` features. For any later one, A⁻¹ is still I / ridge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dense {
    pub lower: Triangle,
    diagonal: Vec<f64>,
}

impl Dense {
    /// Extends the factors to cover `width` features.
    pub fn widen(&mut self, width: usize, ridge: f64) {
        self.diagonal.truncate(self.lower.rows());
        for row in self.lower.rows()..width {
            self.lower.push()[row] = 1.0;
            self.diagonal.push(ridge.recip());
        }
        self.diagonal
            .resize(self.lower.rows().next_multiple_of(BLOCK), 0.0);
    }

    /// Writes Lᵀz to `buffers.first` and DLᵀz to `buffers.second`, and returns the squared length of the
    /// part of z that is not covered.
    #[inline(always)]
    fn project<S: Simd>(&self, simd: S, z: Row, buffers: &mut Buffers) -> f64 {
        zeros(&mut buffers.first, self.lower.rows());
        zeros(&mut buffers.second, self.lower.rows());
        let mut beyond = 0.0;
        for (index, value) in z.iter() {
            if (index as usize) < self.lower.rows() {
                axpy(
                    simd,
                    f64::from(value),
                    self.lower.row(index as usize),
                    &mut buffers.first,
                );
            } else {
                beyond += f64::from(value).powi(2);
            }
        }
        multiply(simd, &self.diagonal, &buffers.first, &mut buffers.second);
        beyond
    }

    /// zᵀA⁻¹z.
    #[inline(always)]
    pub fn variance<S: Simd>(&self, simd: S, z: Row, ridge: f64, buffers: &mut Buffers) -> f64 {
        let beyond = self.project(simd, z, buffers);
        dot(simd, &buffers.first, &buffers.second) + beyond / ridge
    }

    /// Adds weight · zzᵀ to A, and writes the new weight · A⁻¹z to `buffers.gain`. The factors must
    /// already cover all of z's features.
    #[inline(always)]
    pub fn update<S: Simd>(&mut self, simd: S, z: Row, weight: f64, buffers: &mut Buffers) {
        let width = self.lower.rows();
        self.project(simd, z, buffers);
        let Buffers {
            first: pulls,
            second: spreads,
            gain,
        } = buffers;
        let mut variance = weight.recip();
        for column in (0..width).rev() {
            let before = variance;
            variance += pulls[column] * spreads[column];
            self.diagonal[column] *= before / variance;
            pulls[column] /= before;
        }
        // Each row is read backwards, so starting with the last row reads memory in one sweep.
        for (row, gain) in gain[..width].iter_mut().enumerate().rev() {
            *gain = subtract_suffix_sums(simd, pulls, spreads, self.lower.row_mut(row)) / variance;
        }
    }
}
