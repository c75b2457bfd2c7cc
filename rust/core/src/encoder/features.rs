//! The features of one row while they are gathered, and where each lies.

use std::ops::Range;

use super::hash::Hash;
use crate::data::{Row, RowBuf};
use crate::error::reserve;
use crate::{Result, invalid};

/// Named features lie below this index: first those of text, then those of other cells.
pub const WIDTH: usize = 1 << 20;
/// The features of cells that are not text. There are few to a row, and each says more than a word.
pub const CELLS: Range<u32> = 3 << 18..WIDTH as u32;
/// The upper half of [`CELLS`], for the values of numbers: no count is ever added to an amount.
pub const VALUES: Range<u32> = 7 << 17..CELLS.end;

pub struct Features {
    /// Each is an index above the bits of its value: sorting them is one integer sort, and gives
    /// one order of summation however the cells were ordered.
    values: Vec<u64>,
    /// An index for each occurrence.
    counts: Vec<u32>,
}

impl Default for Features {
    fn default() -> Self {
        let (values, counts) = (Vec::new(), Vec::with_capacity(192));
        Self { values, counts }
    }
}

impl Features {
    pub fn add(&mut self, index: u32, value: f32) {
        self.values
            .push(u64::from(index) << 32 | u64::from(value.to_bits()));
    }

    pub fn count_word(&mut self, name: Hash) {
        self.counts.push(name.within(0..CELLS.start));
    }

    /// Counts a category, or a state such as "missing" or "a Monday".
    pub fn count_state(&mut self, name: Hash) {
        self.counts.push(name.within(CELLS.start..VALUES.start));
    }

    /// Appends the sums to `out` by rising index, without zeros, and is empty again.
    pub fn drain_into(&mut self, out: &mut RowBuf) -> Result<()> {
        let most = self.values.len() + self.counts.len();
        reserve(&mut out.indices, most, "the features")?;
        reserve(&mut out.values, most, "the features")?;
        self.counts.sort_unstable();
        for run in self.counts.chunk_by(|a, b| a == b) {
            out.push(run[0], run.len() as f32);
        }
        self.values.sort_unstable();
        let mut finite = true;
        for run in self.values.chunk_by(|a, b| a >> 32 == b >> 32) {
            let sum: f32 = run.iter().map(|&entry| f32::from_bits(entry as u32)).sum();
            finite &= sum.is_finite();
            if sum != 0.0 {
                out.push((run[0] >> 32) as u32, sum);
            }
        }
        self.values.clear();
        self.counts.clear();
        finite
            .then_some(())
            .ok_or_else(|| invalid!("context: its values add up to more than float32 holds"))
    }
}

impl From<Row<'_>> for Features {
    fn from(row: Row<'_>) -> Self {
        let mut features = Self::default();
        row.iter()
            .for_each(|(index, value)| features.add(index, value));
        features
    }
}
