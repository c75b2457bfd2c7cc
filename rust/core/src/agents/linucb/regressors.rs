//! The vector of regressors z = \[1, x\], and the past ones that a low-rank arm stores.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Row, RowBuf};
use crate::math::blocks::{BLOCK, mixed_dot};
use crate::memory::reserve;

/// The present z, both as a sparse row and as a dense vector.
#[derive(Debug, Default)]
pub struct Regressors {
    /// The features that the model has weights for. The constant 1 is feature 0.
    pub known: RowBuf,
    pub dense: Vec<f64>,
    /// zᵀz, including the features that the model has no weights for.
    pub squared_norm: f64,
    /// The part of `squared_norm` that comes from features without weights.
    pub unseen: f64,
    /// One more than the highest known feature in this row.
    pub extent: usize,
}

impl Regressors {
    /// Sets x to `row`, for a model that has `width` features, the constant included.
    pub fn set(&mut self, row: Row, width: usize) {
        for &index in &self.known.indices {
            self.dense[index as usize] = 0.0;
        }
        let padded = width.max(1).next_multiple_of(BLOCK);
        self.dense.resize(padded.max(self.dense.len()), 0.0);
        self.known.clear();
        self.known.push(0, 1.0);
        (self.dense[0], self.squared_norm, self.extent) = (1.0, 1.0, 1);
        self.unseen = 0.0;
        for (index, value) in row.iter() {
            let index = index as usize + 1;
            self.squared_norm += f64::from(value).powi(2);
            if index < width {
                self.known.push(index as u32, value);
                self.dense[index] = f64::from(value);
                self.extent = self.extent.max(index + 1);
            } else {
                self.unseen += f64::from(value).powi(2);
            }
        }
    }

    /// Each known feature, and its value.
    pub fn terms(&self) -> impl Iterator<Item = (usize, f64)> {
        let term = |(index, value)| (index as usize, f64::from(value));
        self.known.row().iter().map(term)
    }
}

/// Past values of z. One with few zeros is stored as a dense vector, with no indices.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredRows {
    /// Where each row's indices and values end.
    ends: Vec<(usize, usize)>,
    #[serde(with = "crate::state::packed")]
    indices: Vec<u32>,
    #[serde(with = "crate::state::packed")]
    values: Vec<f32>,
}

impl StoredRows {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> f64 {
        (size_of_val(&*self.ends) + size_of_val(&*self.indices) + size_of_val(&*self.values)) as f64
    }

    /// The most that `z` can add to `bytes`.
    pub fn cost(z: &Regressors) -> f64 {
        (16 * z.known.indices.len() + 8 * BLOCK + 16) as f64
    }

    fn is_mostly_full(z: &Regressors) -> bool {
        4 * z.known.indices.len() >= z.extent
    }

    pub fn reserve(&mut self, z: &Regressors) -> Result<()> {
        let count = z.known.indices.len();
        let (indices, values) = if Self::is_mostly_full(z) {
            (0, z.extent)
        } else {
            (count + BLOCK, count)
        };
        reserve(&mut self.indices, indices, "LinUCB's observations")?;
        reserve(&mut self.values, values + BLOCK, "LinUCB's observations")
    }

    /// Every row is padded with zeros to whole blocks.
    pub fn push(&mut self, z: &Regressors) {
        if Self::is_mostly_full(z) {
            self.values
                .extend(z.dense[..z.extent].iter().map(|&value| value as f32));
        } else {
            self.indices.extend(&z.known.indices);
            self.values.extend(&z.known.values);
        }
        self.indices
            .resize(self.indices.len().next_multiple_of(BLOCK), 0);
        self.values
            .resize(self.values.len().next_multiple_of(BLOCK), 0.0);
        self.ends.push((self.indices.len(), self.values.len()));
    }

    #[inline(always)]
    fn parts(&self, row: usize) -> (&[u32], &[f32]) {
        let (from, to) = (
            row.checked_sub(1).map_or((0, 0), |last| self.ends[last]),
            self.ends[row],
        );
        (&self.indices[from.0..to.0], &self.values[from.1..to.1])
    }

    /// Calls `visit` with the index and value of each of a row's entries, zeros among them.
    #[inline(always)]
    pub fn for_each(&self, row: usize, mut visit: impl FnMut(usize, f32)) {
        match self.parts(row) {
            ([], values) => values.iter().enumerate().for_each(|(i, &v)| visit(i, v)),
            (indices, values) => indices
                .iter()
                .zip(values)
                .for_each(|(&i, &v)| visit(i as usize, v)),
        }
    }

    #[inline(always)]
    pub fn dot<S: Simd>(&self, simd: S, row: usize, dense: &[f64]) -> f64 {
        let (indices, values) = self.parts(row);
        if indices.is_empty() {
            return mixed_dot(simd, values, dense);
        }
        let mut sums = [0.0; 4];
        for (indices, values) in indices
            .as_chunks::<4>()
            .0
            .iter()
            .zip(values.as_chunks::<4>().0)
        {
            for lane in 0..4 {
                sums[lane] += f64::from(values[lane]) * dense[indices[lane] as usize];
            }
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    /// dense += factor · row.
    #[inline(always)]
    pub fn add(&self, row: usize, factor: f64, dense: &mut [f64]) {
        match self.parts(row) {
            ([], values) => {
                for (sum, &value) in dense.iter_mut().zip(values) {
                    *sum += factor * f64::from(value);
                }
            }
            _ => self.for_each(row, |index, value| {
                dense[index] += factor * f64::from(value)
            }),
        }
    }

    /// How many values are stored, padding included.
    pub fn values(&self) -> usize {
        self.values.len()
    }
}
