//! Sparse rows: one borrowed, one owned, and a borrowed CSR matrix.

use serde::{Deserialize, Serialize};

use crate::math::vectorized;
use crate::memory::prefetch;
use crate::{Result, invalid};

/// Feature indices lie below this, so that they fit SciPy's 32-bit indices.
pub const MAX_FEATURES: usize = i32::MAX as usize;
/// The most actions that a bandit or a data set may have.
pub const MAX_ACTIONS: usize = 1 << 22;

/// A context as features. No index repeats, and every value is finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row<'a> {
    pub indices: &'a [u32],
    pub values: &'a [f32],
}

impl<'a> Row<'a> {
    pub fn iter(self) -> impl Iterator<Item = (u32, f32)> + 'a {
        std::iter::zip(self.indices, self.values).map(|(&index, &value)| (index, value))
    }

    #[inline]
    pub fn is_rising(self) -> bool {
        // A fold, not a search: without an early exit it compiles to vector code.
        let pairs = std::iter::zip(self.indices, self.indices.iter().skip(1));
        pairs.fold(true, |ok, (a, b)| ok & (a < b))
    }

    /// One more than its largest index, in whatever order they come.
    pub fn width(self) -> usize {
        let widen = |width: u32, &index: &u32| width.max(index + 1);
        vectorized(
            #[inline(always)]
            || self.indices.iter().fold(0, widen) as usize,
        )
    }
}

/// An owned [`Row`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowBuf {
    #[serde(with = "crate::state::packed")]
    pub indices: Vec<u32>,
    #[serde(with = "crate::state::packed")]
    pub values: Vec<f32>,
}

impl RowBuf {
    pub fn row(&self) -> Row<'_> {
        Row {
            indices: &self.indices,
            values: &self.values,
        }
    }

    pub fn clear(&mut self) {
        self.indices.clear();
        self.values.clear();
    }

    #[inline]
    pub fn push(&mut self, index: u32, value: f32) {
        self.indices.push(index);
        self.values.push(value);
    }
}

impl From<Row<'_>> for RowBuf {
    fn from(row: Row<'_>) -> Self {
        Self {
            indices: row.indices.to_vec(),
            values: row.values.to_vec(),
        }
    }
}

/// A borrowed CSR matrix whose rows have rising indices and finite values.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    starts: &'a [i64],
    indices: &'a [u32],
    values: &'a [f32],
    width: usize,
}

impl<'a> Rows<'a> {
    /// Checks the arrays once, so that nothing later has to.
    pub fn new(
        starts: &'a [i64],
        indices: &'a [u32],
        values: &'a [f32],
        width: usize,
    ) -> Result<Self> {
        if starts.first() != Some(&0)
            || starts.last() != Some(&(indices.len() as i64))
            || indices.len() != values.len()
            || !starts.is_sorted()
        {
            return Err(invalid!("the arrays do not form a CSR matrix"));
        }
        let rows = Self {
            starts,
            indices,
            values,
            width,
        };
        for (number, row) in rows.iter().enumerate() {
            if !row.is_rising() || row.indices.last().is_some_and(|&i| i as usize >= width) {
                return Err(invalid!(
                    "row {number}: the indices must rise and lie below {width}"
                ));
            }
            if !row.values.iter().fold(true, |ok, v| ok & v.is_finite()) {
                return Err(invalid!("row {number} holds NaN or infinity"));
            }
        }
        Ok(rows)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn row(&self, number: usize) -> Row<'a> {
        let span = self.starts[number] as usize..self.starts[number + 1] as usize;
        Row {
            indices: &self.indices[span.clone()],
            values: &self.values[span],
        }
    }

    /// Starts to fetch the row that is wanted `soon`, and the bounds of one that is wanted `later`.
    pub fn prefetch(&self, soon: usize, later: usize) {
        let row = self.row(soon);
        prefetch(row.indices);
        prefetch(row.values);
        prefetch(&self.starts[later..=later]);
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Row<'a>> {
        (0..self.len()).map(move |number| self.row(number))
    }
}
