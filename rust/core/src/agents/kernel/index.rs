//! The landmarks' points, arranged so that one context is compared with all of them at once.

use rustc_hash::FxHashMap;

use super::metric::Point;
use crate::Result;
use crate::math::{self, Weights};

/// The kernel at a distance d is exp(−DECAY · d − SQUARED_DECAY · d²). The Gaussian factor makes it
/// smooth, and the Laplacian one keeps near duplicates from making the regression ill-conditioned.
const DECAY: f32 = 0.3;
const SQUARED_DECAY: f32 = 0.7;
/// A narrower table is summed with other rounding, and a loaded bandit would then differ.
const LEAST_WIDTH: usize = 16;

#[derive(Clone, Default)]
pub struct Index {
    /// A row for each dense column of the metric, and a column for each landmark.
    dense: Weights,
    /// For each other token, the landmarks that hold it, and their values.
    postings: FxHashMap<u32, Vec<(u32, f32)>>,
    squared_lengths: Vec<f32>,
}

impl Index {
    pub fn new(columns: usize, landmarks: usize) -> Result<Self> {
        let mut index = Self::default();
        index.dense.grow(columns, landmarks.max(LEAST_WIDTH))?;
        index.squared_lengths.resize(landmarks, 0.0);
        Ok(index)
    }

    pub fn len(&self) -> usize {
        self.squared_lengths.len()
    }

    /// Each landmark's value in one dense column.
    pub fn column(&self, column: usize) -> &[f32] {
        &self.dense.row(column)[..self.len()]
    }

    /// Puts a point in an empty slot, or in the one after the last.
    pub fn insert(&mut self, slot: usize, point: &Point) -> Result<()> {
        if slot == self.len() {
            self.dense.grow(0, slot + 1)?;
            self.squared_lengths.push(0.0);
        }
        self.squared_lengths[slot] = point.squared_length;
        for (column, value) in point.dense.row().iter() {
            self.dense.row_mut(column as usize)[slot] = value;
        }
        for (token, value) in point.sparse.row().iter() {
            self.postings
                .entry(token)
                .or_default()
                .push((slot as u32, value));
        }
        Ok(())
    }

    /// Empties the slot that holds this point.
    pub fn remove(&mut self, slot: usize, point: &Point) {
        for &column in &point.dense.indices {
            self.dense.row_mut(column as usize)[slot] = 0.0;
        }
        for token in &point.sparse.indices {
            if let Some(posting) = self.postings.get_mut(token) {
                posting.retain(|entry| entry.0 != slot as u32);
            }
        }
    }

    /// Writes the kernel between a point and each landmark.
    pub fn similarities(&self, point: &Point, out: &mut Vec<f32>) {
        out.clear();
        out.resize(self.dense.actions(), 0.0);
        self.dense.accumulate(point.dense.row(), out);
        out.truncate(self.len());
        for (token, value) in point.sparse.row().iter() {
            for &(slot, other) in self.postings.get(&token).map_or(&[][..], Vec::as_slice) {
                out[slot as usize] += value * other;
            }
        }
        math::vectorized(
            #[inline(always)]
            || {
                for (value, squares) in out.iter_mut().zip(&self.squared_lengths) {
                    // ‖x − y‖² = ‖x‖² + ‖y‖² − 2 x·y, which rounding can take below 0.
                    let squared_distance = (point.squared_length + squares - 2.0 * *value).abs();
                    *value = -DECAY * squared_distance.sqrt() - SQUARED_DECAY * squared_distance;
                }
            },
        );
        math::exponentiate(out);
    }
}
