//! A lower-triangular matrix that grows a row at a time. Rows are padded to whole blocks.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::math::blocks::BLOCK;
use crate::memory::reserve;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Triangle {
    rows: usize,
    #[serde(with = "crate::state::packed")]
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
