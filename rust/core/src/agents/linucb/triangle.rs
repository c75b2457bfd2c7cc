//! A lower-triangular matrix that grows a row at a time.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::reserve;

/// Rows and work vectors are padded with zeros to whole blocks, so that no loop has a tail.
pub const BLOCK: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Triangle {
    rows: usize,
    values: Vec<f64>,
}

/// Where a row begins; also the length of a triangle with that many rows.
#[inline(always)]
fn start(row: usize) -> usize {
    let (blocks, rest) = (row / BLOCK, row % BLOCK);
    (blocks + 1) * BLOCK * (blocks * BLOCK / 2 + rest)
}

impl Triangle {
    pub fn bytes(rows: usize) -> f64 {
        (rows * size_of::<f64>()) as f64 * (rows + BLOCK) as f64 / 2.0
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Makes room for `rows` rows in all.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        let more = start(rows).saturating_sub(self.values.len());
        reserve(&mut self.values, more, "LinUCB's matrix for one action")
    }

    /// Adds a row of zeros, and returns it.
    pub fn push(&mut self) -> &mut [f64] {
        self.rows += 1;
        self.values.resize(start(self.rows), 0.0);
        self.row_mut(self.rows - 1)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[start(row)..start(row + 1)]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[start(row)..start(row + 1)]
    }
}

/// Sets `values` to `count` zeros and their padding.
pub fn zeros(values: &mut Vec<f64>, count: usize) {
    values.clear();
    values.resize(count.next_multiple_of(BLOCK), 0.0);
}

#[inline(always)]
pub fn total(lanes: [f64; BLOCK]) -> f64 {
    let half: [f64; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}

/// Σ x\[i\] y\[i\] over the whole blocks that both have.
#[inline(always)]
pub fn dot<T: Copy + Into<f64>>(x: &[T], y: &[f64]) -> f64 {
    let mut sums = [0.0; BLOCK];
    for (x, y) in x
        .as_chunks::<BLOCK>()
        .0
        .iter()
        .zip(y.as_chunks::<BLOCK>().0)
    {
        sums = std::array::from_fn(|lane| sums[lane] + x[lane].into() * y[lane]);
    }
    total(sums)
}

/// y += factor · x over the whole blocks that both have.
#[inline(always)]
pub fn axpy<T: Copy + Into<f64>>(factor: f64, x: &[T], y: &mut [f64]) {
    for (x, y) in x
        .as_chunks::<BLOCK>()
        .0
        .iter()
        .zip(y.as_chunks_mut::<BLOCK>().0)
    {
        *y = std::array::from_fn(|lane| y[lane] + factor * x[lane].into());
    }
}
