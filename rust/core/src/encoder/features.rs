//! The features of one row while they are gathered, and where each lies.

use super::hash::Hash;
use crate::data::{Row, RowBuf};
use crate::error::reserve;
use crate::{Result, invalid};

/// Named features lie below this index.
pub const WIDTH: usize = 1 << 20;
/// Numbers lie below this and counts above, so that no word is ever added to an amount.
pub const NUMBERS: usize = 1 << 18;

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

    /// Counts one occurrence of a word, a category or a state.
    pub fn count(&mut self, name: Hash) {
        self.counts
            .push(NUMBERS as u32 + name.below(WIDTH - NUMBERS));
    }

    /// Appends the sums to `out` by rising index, without zeros, and is empty again.
    pub fn drain_into(&mut self, out: &mut RowBuf) -> Result<()> {
        let most = self.values.len() + self.counts.len();
        reserve(&mut out.indices, most, "the features")?;
        reserve(&mut out.values, most, "the features")?;
        self.values.sort_unstable();
        let mut finite = true;
        for run in self.values.chunk_by(|a, b| a >> 32 == b >> 32) {
            let sum: f32 = run.iter().map(|&entry| f32::from_bits(entry as u32)).sum();
            finite &= sum.is_finite();
            if sum != 0.0 {
                out.push((run[0] >> 32) as u32, sum);
            }
        }
        self.counts.sort_unstable();
        for run in self.counts.chunk_by(|a, b| a == b) {
            out.push(run[0], run.len() as f32);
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
