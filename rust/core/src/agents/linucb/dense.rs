//! A⁻¹ for an arm with many observations, factored as L D Lᵀ with L unit lower-triangular.
//!
//! Bierman's update keeps D positive whatever the rounding. Updating A⁻¹ itself, as Sherman and
//! Morrison do, loses twice as many digits, and on badly scaled features all of them.

use serde::{Deserialize, Serialize};

use super::arm::Work;
use super::triangle::{BLOCK, Triangle, axpy, total, zeros};
use crate::data::Row;
use crate::math::vectorized;

/// Covers the first `lower.rows()` features. On the others A⁻¹ is still I / ridge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dense {
    pub lower: Triangle,
    diagonal: Vec<f64>,
}

impl Dense {
    pub fn widen(&mut self, width: usize, ridge: f64) {
        self.diagonal.truncate(self.lower.rows());
        for row in self.lower.rows()..width {
            self.lower.push()[row] = 1.0;
            self.diagonal.push(ridge.recip());
        }
        self.diagonal
            .resize(self.lower.rows().next_multiple_of(BLOCK), 0.0);
    }

    /// Writes Lᵀz, and returns the squared length of the part of z that is not covered.
    #[inline(always)]
    fn project(&self, z: Row, out: &mut Vec<f64>) -> f64 {
        zeros(out, self.lower.rows());
        let mut beyond = 0.0;
        for (index, value) in z.iter() {
            if (index as usize) < self.lower.rows() {
                axpy(f64::from(value), self.lower.row(index as usize), out);
            } else {
                beyond += f64::from(value).powi(2);
            }
        }
        beyond
    }

    /// zᵀA⁻¹z.
    pub fn variance(&self, z: Row, ridge: f64, work: &mut Work) -> f64 {
        vectorized(
            #[inline(always)]
            || {
                let beyond = self.project(z, &mut work.first);
                let blocks = work.first.as_chunks::<BLOCK>().0.iter();
                let mut sums = [0.0; BLOCK];
                for (f, d) in blocks.zip(self.diagonal.as_chunks::<BLOCK>().0) {
                    sums = std::array::from_fn(|lane| sums[lane] + f[lane] * f[lane] * d[lane]);
                }
                total(sums) + beyond / ridge
            },
        )
    }

    /// Adds weight · zzᵀ to A, and writes the new weight · A⁻¹z to `work.gain`. It must cover z.
    pub fn update(&mut self, z: Row, weight: f64, work: &mut Work) {
        let width = self.lower.rows();
        vectorized(
            #[inline(always)]
            || self.project(z, &mut work.first),
        );
        zeros(&mut work.second, width);
        let (pulls, spreads) = (&mut work.first[..], &mut work.second[..]);
        let mut variance = weight.recip();
        for column in (0..width).rev() {
            let (projection, before) = (pulls[column], variance);
            spreads[column] = self.diagonal[column] * projection;
            variance += projection * spreads[column];
            self.diagonal[column] *= before / variance;
            pulls[column] = projection / before;
        }
        for (row, gain) in work.gain[..width].iter_mut().enumerate() {
            let mut sum = 0.0;
            let entries = self.lower.row_mut(row)[..=row].iter_mut();
            for (entry, (pull, spread)) in entries.zip(pulls.iter().zip(&*spreads)).rev() {
                (*entry, sum) = (*entry - pull * sum, sum + *entry * spread);
            }
            *gain = sum / variance;
        }
    }
}
