//! The features of one row while they are gathered, and where each lies.

use std::ops::Range;

use super::hash::Hash;
use super::sort::sort;
use crate::data::{Row, RowBuf};
use crate::memory::reserve;
use crate::{Result, invalid};

/// Named features lie below this index: first those of text, then those of other cells.
pub const WIDTH: usize = 1 << 20;
/// The features of cells that are not text. There are few to a row, and each says more than a word.
pub const CELLS: Range<u32> = 3 << 18..WIDTH as u32;
/// The upper half of [`CELLS`], for the values of numbers: no count is ever added to an amount.
pub const VALUES: Range<u32> = 7 << 17..CELLS.end;

pub struct Features {
    values: RowBuf,
    /// An index for each occurrence.
    counts: Vec<u32>,
}

impl Default for Features {
    fn default() -> Self {
        let (values, counts) = (RowBuf::default(), Vec::with_capacity(192));
        Self { values, counts }
    }
}

impl Features {
    #[inline]
    pub fn add(&mut self, index: u32, value: f32) {
        if value != 0.0 {
            self.values.push(index, value);
        }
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
        let most = self.values.indices.len() + self.counts.len();
        reserve(&mut out.indices, most, "the features")?;
        reserve(&mut out.values, most, "the features")?;
        self.drain_counts(out);
        if !self.values.row().is_rising() {
            self.add_up_values()?;
        }
        out.indices.append(&mut self.values.indices);
        out.values.append(&mut self.values.values);
        Ok(())
    }

    fn drain_counts(&mut self, out: &mut RowBuf) {
        sort(&mut self.counts);
        let start = out.values.len();
        out.values.resize(start + self.counts.len(), 0.0);
        // Whether an index repeats cannot be foreseen, so this has no branch on it.
        let (mut distinct, mut times, mut last) = (0, 0, u32::MAX);
        for at in 0..self.counts.len() {
            let index = self.counts[at];
            distinct += usize::from(index != last);
            times = times * u32::from(index == last) + 1;
            (self.counts[distinct - 1], last) = (index, index);
            out.values[start + distinct - 1] = times as f32;
        }
        out.values.truncate(start + distinct);
        out.indices.extend(&self.counts[..distinct]);
        self.counts.clear();
    }

    fn add_up_values(&mut self) -> Result<()> {
        let mut entries: Vec<_> = self.values.row().iter().collect();
        // By value too, so that a sum is the same however the cells were ordered.
        entries.sort_unstable_by_key(|&(index, value)| (index, value.to_bits()));
        self.values.clear();
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            let sum: f32 = run.iter().map(|entry| entry.1).sum();
            if !sum.is_finite() {
                return Err(invalid!(
                    "context: its values add up to more than float32 holds"
                ));
            }
            self.add(run[0].0, sum);
        }
        Ok(())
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
