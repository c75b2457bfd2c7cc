//! The features of one row while they are being gathered.

use super::hash::Hash;
use super::{FeatureKind, Version};
use crate::data::RowBuf;
use crate::memory::reserve;
use crate::{Result, invalid};

pub struct Features {
    pub version: Version,
    /// An index for each occurrence of a word, a category or a tile.
    counted: Vec<u32>,
    numbers: RowBuf,
}

impl Features {
    pub fn new(version: Version) -> Self {
        Self {
            version,
            counted: Vec::with_capacity(192),
            numbers: RowBuf::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, index: u32, value: f32) {
        if value != 0.0 {
            self.numbers.push(index, value);
        }
    }

    /// The same as [`Self::add`] for each index and value in turn.
    #[inline]
    pub fn add_all(&mut self, indices: &[u32], values: &[f32]) {
        for (indices, values) in std::iter::zip(indices.chunks(256), values.chunks(256)) {
            // A fold has no early exit, and so compiles to vector code.
            if values.iter().fold(false, |any, &x| any | (x == 0.0)) {
                std::iter::zip(indices, values).for_each(|(&index, &value)| self.add(index, value));
            } else {
                self.numbers.indices.extend_from_slice(indices);
                self.numbers.values.extend_from_slice(values);
            }
        }
    }

    #[inline]
    pub fn count(&mut self, kind: FeatureKind, name: Hash) {
        self.counted.push(kind.index(name, self.version));
    }

    /// Appends the features to `out` by rising index, without zeros, and is then empty again.
    pub fn drain_into(&mut self, out: &mut RowBuf) -> Result<()> {
        let most = self.numbers.indices.len() + self.counted.len();
        reserve(&mut out.indices, most, "the features")?;
        reserve(&mut out.values, most, "the features")?;
        if !self.numbers.row().is_rising() {
            self.add_up_numbers()?;
        }
        self.counted.sort_unstable();
        let is_early = |&index: &u32| FeatureKind::of(index) < FeatureKind::Number;
        let (early, late) = self
            .counted
            .split_at(self.counted.partition_point(is_early));
        append_counts(early, out);
        out.indices.append(&mut self.numbers.indices);
        out.values.append(&mut self.numbers.values);
        append_counts(late, out);
        self.counted.clear();
        Ok(())
    }

    /// Sorts the numbers, and adds up those that share an index.
    fn add_up_numbers(&mut self) -> Result<()> {
        let mut entries: Vec<_> = self.numbers.row().iter().collect();
        // Sorting by value too makes a sum the same, whatever the order of the cells.
        entries.sort_unstable_by_key(|&(index, value)| (index, value.to_bits()));
        self.numbers.clear();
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

/// Appends each of the `sorted` indices once, with the number of times that it occurs.
fn append_counts(sorted: &[u32], out: &mut RowBuf) {
    let start = out.indices.len();
    out.indices.resize(start + sorted.len(), 0);
    out.values.resize(start + sorted.len(), 0.0);
    // The processor cannot predict whether an index repeats, so the loop has no branch on that.
    let (mut end, mut times, mut last) = (start, 0, u32::MAX);
    for &index in sorted {
        end += usize::from(index != last);
        times = times * u32::from(index == last) + 1;
        (out.indices[end - 1], out.values[end - 1], last) = (index, times as f32, index);
    }
    out.indices.truncate(end);
    out.values.truncate(end);
}
