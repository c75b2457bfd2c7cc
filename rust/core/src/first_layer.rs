//! The step of a neural agent's first layer on sparse rows, which PyTorch has no kernel for.

use std::ops::{Add, AddAssign, Div, Mul};

use crate::math::vectorized;
use crate::{Result, invalid};

/// How many of a row's gradients stay in registers while its features go by.
const TILE: usize = 256;

/// `f32` or `f64`.
pub trait Real:
    Copy + From<f32> + AddAssign + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn sqrt(self) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }
}

/// Rows in CSR form, whose indices need not be sorted.
pub struct SparseRows<'a> {
    pub starts: &'a [i32],
    pub indices: &'a [i32],
    pub values: &'a [f32],
}

impl SparseRows<'_> {
    #[inline(always)]
    fn row<T: Real>(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        let pairs = self.indices[span.clone()].iter().zip(&self.values[span]);
        pairs.map(|(&index, &value)| (index as usize, T::from(value)))
    }

    #[inline(always)]
    fn fit(&self, features: usize) -> bool {
        let mut largest = 0;
        for &index in self.indices {
            largest = largest.max(index as u32);
        }
        self.starts.first().is_some_and(|&first| first >= 0)
            && self.starts.is_sorted()
            && self.starts[self.starts.len() - 1] as usize <= self.indices.len()
            && self.indices.len() == self.values.len()
            && (largest as usize) < features
    }
}

#[inline(always)]
fn mean_square<T: Real>(values: &[T]) -> T {
    // Separate sums let the compiler use vectors without changing the order of additions.
    let (mut sums, (chunks, rest)) = ([T::from(0.0); 16], values.as_chunks::<16>());
    for chunk in chunks {
        for lane in 0..16 {
            sums[lane] += chunk[lane] * chunk[lane];
        }
    }
    sums.iter_mut().zip(rest).for_each(|(s, &v)| *s += v * v);
    sums.into_iter().fold(T::from(0.0), Add::add) / T::from(values.len() as f32)
}

/// Adds step · `gradient` to the weights from each place on.
#[inline(always)]
fn add<T: Real>(weights: &mut [T], steps: impl Iterator<Item = (usize, T)>, gradient: &[T]) {
    for (place, step) in steps {
        let weights = &mut weights[place..][..gradient.len()];
        for unit in 0..gradient.len() {
            weights[unit] += step * gradient[unit];
        }
    }
}

/// For each run and feature f: squares\[f\] += Σ x² · mean(g²), and then
/// weights\[f\] += size · Σ x · g / √squares\[f\], where the sums go over the run's rows.
///
/// `weights` is runs × features × hidden, `gradient` is rows × hidden, and each run has a size.
pub fn ascend<T: Real>(
    rows: &SparseRows,
    weights: &mut [T],
    squares: &mut [T],
    gradient: &[T],
    sizes: &[T],
) -> Result<()> {
    let count = rows.starts.len().saturating_sub(1);
    let hidden = gradient.len().checked_div(count).unwrap_or(0);
    let (features, each) = (
        squares.len() / sizes.len().max(1),
        count / sizes.len().max(1),
    );
    vectorized(
        #[inline(always)]
        || {
            if hidden == 0 || weights.len() != squares.len() * hidden || !rows.fit(features) {
                return Err(invalid!("first layer: the shapes do not fit"));
            }
            let runs = weights.chunks_mut(features * hidden);
            let runs = runs.zip(squares.chunks_mut(features)).zip(sizes);
            for (run, ((weights, squares), &size)) in runs.enumerate() {
                let own = gradient.chunks(hidden).enumerate();
                let own = own.skip(run * each).take(each);
                for (row, gradient) in own.clone() {
                    let energy = mean_square(gradient);
                    for (feature, x) in rows.row::<T>(row) {
                        squares[feature] += x * x * energy;
                    }
                }
                for (row, gradient) in own {
                    let step = |(f, x): (usize, T)| (f * hidden, size * x / squares[f].sqrt());
                    let steps = || rows.row(row).map(step);
                    let (tiles, rest) = gradient.as_chunks::<TILE>();
                    for (at, &tile) in tiles.iter().enumerate() {
                        add(&mut weights[at * TILE..], steps(), &tile);
                    }
                    if !rest.is_empty() {
                        add(&mut weights[hidden - rest.len()..], steps(), rest);
                    }
                }
            }
            Ok(())
        },
    )
}
