//! The features of one row while they are gathered, and where each lies.

use super::hash::Hash;
use crate::data::{Row, RowBuf};
use crate::{Result, invalid};

/// Named features lie below this index.
pub const WIDTH: usize = 1 << 20;
/// Numbers lie below this and counts above, so that no word is ever added to an amount.
pub const NUMBERS: usize = 1 << 18;

/// Each entry is an index above the bits of its value: sorting them is one integer sort, and
/// gives one order of summation however the cells were ordered.
#[derive(Default)]
pub struct Features(Vec<u64>);

impl Features {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub fn add(&mut self, index: u32, value: f32) {
        self.0
            .push(u64::from(index) << 32 | u64::from(value.to_bits()));
    }

    /// Counts one occurrence of a word, a category or a state.
    pub fn count(&mut self, name: Hash) {
        self.add(NUMBERS as u32 + name.below(WIDTH - NUMBERS), 1.0);
    }

    /// Appends the sums to `out` by rising index, without zeros, and is empty again.
    pub fn drain_into(&mut self, out: &mut RowBuf) -> Result<()> {
        self.0.sort_unstable();
        out.indices.reserve(self.0.len());
        out.values.reserve(self.0.len());
        let mut finite = true;
        for run in self.0.chunk_by(|a, b| a >> 32 == b >> 32) {
            let sum: f32 = run.iter().map(|&entry| f32::from_bits(entry as u32)).sum();
            finite &= sum.is_finite();
            if sum != 0.0 {
                out.push((run[0] >> 32) as u32, sum);
            }
        }
        self.0.clear();
        finite
            .then_some(())
            .ok_or_else(|| invalid!("context: its values add up to more than float32 holds"))
    }
}

impl From<Row<'_>> for Features {
    fn from(row: Row<'_>) -> Self {
        let mut features = Self::with_capacity(row.indices.len());
        row.iter()
            .for_each(|(index, value)| features.add(index, value));
        features
    }
}
