//! A sparse table of weights, with a row for each feature of a context and a column for each
//! feature of a candidate.
//!
//! Each weight has the prior N(0, 1) and a normal posterior of its own. It takes memory only once
//! it has been learned.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::Step;
use super::inputs::{Factor, UNSEEN};
use crate::memory::prefetch;

/// A row is searched for the wanted columns if it is this many times as long as their list.
const SEARCH_FROM: usize = 16;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(C)]
struct Weight {
    column: u32,
    mean: f32,
    /// How far the variance has fallen below 1.
    explained: f32,
}

// SAFETY: its three fields are of four bytes each, so it has no padding, and any bits are valid.
unsafe impl Zeroable for Weight {}
// SAFETY: as above.
unsafe impl Pod for Weight {}

/// The weights of one row, in the order of their columns.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Weights(#[serde(with = "crate::state::packed")] Vec<Weight>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Crosses {
    rows: Vec<Weights>,
    count: usize,
}

/// Σ xᵢ mean and Σ xᵢ² explained over some rows i, for each of the columns that are wanted.
#[derive(Default)]
pub struct ColumnSums {
    /// By column. Other columns than the wanted ones hold anything.
    sums: Vec<[f32; 2]>,
    wanted: Vec<u32>,
    is_sorted: bool,
}

impl ColumnSums {
    /// Starts sums for these columns, among the first `width`.
    pub fn start(&mut self, columns: impl Iterator<Item = u32>, width: usize) {
        self.sums.resize(width, [0.0; 2]);
        self.wanted.clear();
        self.wanted.extend(columns);
        self.is_sorted = false;
        for &column in &self.wanted {
            self.sums[column as usize] = [0.0; 2];
        }
    }

    pub fn of(&self, column: u32) -> [f32; 2] {
        *self.sums.get(column as usize).unwrap_or(&[0.0; 2])
    }
}

impl Crosses {
    pub fn bytes(&self) -> usize {
        self.count * size_of::<Weight>()
    }

    /// Adds the factors' rows to the sums.
    pub fn sum(&self, factors: &[Factor], out: &mut ColumnSums) {
        if out.wanted.is_empty() {
            return;
        }
        let rows = factors.iter().filter_map(|x| self.rows.get(x.row as usize));
        rows.for_each(|Weights(weights)| prefetch(weights));
        factors
            .iter()
            .for_each(|x| self.add_row(x.row, x.value, out));
    }

    /// The time does not grow with the columns that are not wanted, beyond a logarithm.
    fn add_row(&self, row: u32, value: f32, out: &mut ColumnSums) {
        let Some(Weights(weights)) = self.rows.get(row as usize) else {
            return;
        };
        let (sums, square) = (&mut out.sums, value * value);
        let mut add = |weight: &Weight| {
            let sums = &mut sums[weight.column as usize];
            *sums = [
                sums[0] + value * weight.mean,
                sums[1] + square * weight.explained,
            ];
        };
        if weights.len() <= SEARCH_FROM * out.wanted.len() {
            return weights.iter().for_each(add);
        }
        if !std::mem::replace(&mut out.is_sorted, true) {
            out.wanted.sort_unstable();
            out.wanted.dedup();
        }
        for column in &out.wanted {
            if let Ok(at) = weights.binary_search_by_key(column, |weight| weight.column) {
                add(&weights[at]);
            }
        }
    }

    /// Learns about the products of a factor with the inputs of these columns, which must rise. A
    /// weight that has not been learned before is added if the table `may_grow`.
    pub fn update(&mut self, factor: &Factor, columns: &[(u32, f32)], step: Step, may_grow: bool) {
        let row = factor.row;
        if row == UNSEEN || columns.is_empty() {
            return;
        }
        if self.rows.len() <= row as usize {
            self.rows.resize_with(row as usize + 1, Weights::default);
        }
        let (Weights(weights), mut at) = (&mut self.rows[row as usize], 0);
        if weights.is_empty() && may_grow {
            weights.reserve_exact(columns.len());
        }
        for &(column, value) in columns {
            if weights.get(at).is_some_and(|weight| weight.column < column) {
                at += weights[at..].partition_point(|weight| weight.column < column);
            }
            if weights.get(at).is_none_or(|weight| weight.column != column) {
                if !may_grow {
                    continue;
                }
                let mut new = Weight::zeroed();
                new.column = column;
                weights.insert(at, new);
                self.count += 1;
            }
            let Weight {
                mean, explained, ..
            } = &mut weights[at];
            step.apply(mean, explained, factor.value * value);
            at += 1;
        }
    }

    /// Gives every weight its prior variance back. The means stay.
    pub fn unsettle(&mut self) {
        let weights = self.rows.iter_mut().flat_map(|row| &mut row.0);
        weights.for_each(|weight| weight.explained = 0.0);
    }
}
