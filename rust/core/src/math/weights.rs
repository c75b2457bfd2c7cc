//! A table of weights with a row for each feature and a column for each action, which grows as
//! features and actions are added.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_bytes::{ByteBuf, Bytes};

use super::level::{dispatch, vectorized};
use super::outer::{self, Gain, Growth};
use super::{dot, sampled};
use crate::data::Row;
use crate::memory::reserve;
use crate::{Error, Result, state};

/// The number of f32 values in the widest vector, which is also the size of a cache line.
pub(super) const LINE: usize = 16;

/// Up to this many actions, a full step costs no more than choosing a sample of its columns.
const FEW_ACTIONS: usize = 4 * LINE;

/// Each feature's weights lie together, so scoring a sparse row reads one run for each feature.
#[derive(Clone, Debug, Default)]
pub struct Table<T> {
    /// The table begins at `start`, on a cache line. An over-aligned `Vec` would do that too, but
    /// could not grow in place.
    values: Vec<T>,
    start: usize,
    /// The distance between the starts of two rows: the number of actions, plus padding.
    stride: usize,
    features: usize,
    actions: usize,
}

pub type Weights = Table<f32>;

/// The length of a row with its padding: a multiple or a divisor of a vector's length.
fn padded(actions: usize) -> usize {
    if actions < LINE {
        actions.next_power_of_two().max(2)
    } else {
        actions.next_multiple_of(LINE)
    }
}

impl<T: Pod> Table<T> {
    /// The most memory that one table may take.
    pub const MAX_BYTES: usize = 4_000_000_000;

    /// The memory that one feature takes in a table with this many columns.
    pub fn row_bytes(columns: usize) -> usize {
        padded(columns) * size_of::<T>()
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn actions(&self) -> usize {
        self.actions
    }

    /// Grows to at least this shape, with zeros. On failure nothing has changed.
    #[inline]
    pub fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        if features <= self.features && actions <= self.actions {
            return Ok(());
        }
        self.reshape(features.max(self.features), actions.max(self.actions))
    }

    fn reshape(&mut self, features: usize, actions: usize) -> Result<()> {
        let mut stride = self.stride;
        if actions > stride || stride == 0 {
            // Spare columns keep the table from being moved each time that one action is added.
            let spare = if self.features > 0 { stride / 8 } else { 0 };
            stride = padded(actions.max(stride + spare));
        }
        let bytes = features as f64 * stride as f64 * size_of::<T>() as f64;
        if bytes > Self::MAX_BYTES as f64 {
            return Err(Error::Memory(format!(
                "the weights for {features} features and {actions} actions would need {:.0} MB, \
                 above the limit of {} MB",
                bytes / 1e6,
                Self::MAX_BYTES / 1_000_000
            )));
        }
        let (length, old_length) = (features * stride, self.features * self.stride);
        let more = length + LINE - self.values.len();
        reserve(&mut self.values, more, "the weights")?;
        self.values.resize(length + LINE, T::zeroed());
        let start = self.values.as_ptr().addr().wrapping_neg() / size_of::<T>() % LINE;
        if start != self.start {
            self.values
                .copy_within(self.start..self.start + old_length, start);
            self.values[start + old_length..].fill(T::zeroed());
        }
        if stride != self.stride {
            let table = &mut self.values[start..];
            for feature in (0..self.features).rev() {
                let (from, to) = (feature * self.stride, feature * stride);
                table.copy_within(from..from + self.actions, to);
                table[to + self.actions..to + stride].fill(T::zeroed());
            }
        }
        (self.start, self.stride) = (start, stride);
        (self.features, self.actions) = (features, actions);
        Ok(())
    }

    #[inline]
    fn table(&self) -> &[T] {
        &self.values[self.start..][..self.features * self.stride]
    }

    #[inline]
    fn table_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..][..self.features * self.stride]
    }

    /// One feature's weight for each action.
    #[inline]
    pub fn row(&self, feature: usize) -> &[T] {
        &self.table()[feature * self.stride..][..self.actions]
    }

    #[inline]
    pub fn row_mut(&mut self, feature: usize) -> &mut [T] {
        let (stride, actions) = (self.stride, self.actions);
        &mut self.table_mut()[feature * stride..][..actions]
    }

    /// Sets one column to `value` for every feature.
    pub fn fill_column(&mut self, column: usize, value: T) {
        for feature in 0..self.features {
            self.row_mut(feature)[column] = value;
        }
    }
}

impl Table<f64> {
    /// As [`Weights::accumulate`], in double precision.
    pub fn accumulate_exactly(&self, row: Row, out: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                for (index, value) in row.iter().filter(|v| (v.0 as usize) < self.features) {
                    let terms = out.iter_mut().zip(self.row(index as usize));
                    terms.for_each(|(sum, weight)| *sum += f64::from(value) * weight);
                }
            },
        );
    }
}

impl Weights {
    /// out\[a\] += Σ value · w\[index\]\[a\]. Indices past [`features`](Self::features) are skipped.
    pub fn accumulate(&self, row: Row, out: &mut [f32]) {
        if self.features > 0 {
            assert_eq!(out.len(), self.actions);
            dispatch!(simd => outer::accumulate(simd, self.table(), self.stride, row, out));
        }
    }

    /// w\[indices\[i\]\] += steps\[i\] · direction, where `direction` has a value for each action.
    pub fn add_outer(&mut self, indices: &[u32], steps: &[f32], direction: &[f32]) {
        self.add(indices, steps, direction, ());
    }

    /// As [`add_outer`](Self::add_outer), with each step multiplied by its weight's [`Growth`].
    /// With many actions this holds in expectation: see [`sampled`].
    pub fn add_growing(
        &mut self,
        indices: &[u32],
        steps: &[f32],
        direction: &[f32],
        growth: Growth,
    ) {
        if self.actions <= FEW_ACTIONS {
            return self.add(indices, steps, direction, growth);
        }
        assert_eq!(direction.len(), self.actions);
        let length = dot(direction, direction).sqrt();
        if length > 0.0 {
            let (stride, table, values) = (self.stride, self.table_mut(), steps);
            let steps = Row { indices, values };
            dispatch!(simd => sampled::add(simd, table, stride, steps, direction, length, growth));
        }
    }

    fn add(&mut self, indices: &[u32], steps: &[f32], direction: &[f32], gain: impl Gain) {
        if !indices.is_empty() {
            assert_eq!(direction.len(), self.actions);
            let (stride, table, values) = (self.stride, self.table_mut(), steps);
            dispatch!(simd => outer::add(simd, table, stride, Row { indices, values }, direction, gain));
        }
    }

    /// As [`add_outer`](Self::add_outer), for a direction that covers a few columns from `first` on.
    pub fn add_narrow(&mut self, row: Row, first: usize, direction: &[f32]) {
        for (index, step) in row.iter() {
            let weights = &mut self.row_mut(index as usize)[first..][..direction.len()];
            for (weight, value) in weights.iter_mut().zip(direction) {
                *weight += step * value;
            }
        }
    }
}

// The stored form is the weights' own bytes.
const _: () = assert!(cfg!(target_endian = "little"));

/// A table is saved in blocks of about this size, so that saving and loading need no copy of it.
const BLOCK_BYTES: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
struct Shape {
    features: usize,
    actions: usize,
}

/// Saved as an array: the shape, then byte strings that each hold whole rows without padding.
impl<T: Pod> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self {
            features, actions, ..
        } = *self;
        let block_rows = BLOCK_BYTES.div_ceil(actions.max(1) * size_of::<T>());
        let mut array = serializer.serialize_seq(Some(1 + features.div_ceil(block_rows)))?;
        array.serialize_element(&Shape { features, actions })?;
        let mut block = Vec::new();
        for first in (0..features).step_by(block_rows) {
            block.clear();
            for feature in first..features.min(first + block_rows) {
                block.extend_from_slice(bytemuck::cast_slice(self.row(feature)));
            }
            array.serialize_element(Bytes::new(&block))?;
        }
        array.end()
    }
}

impl<'de, T: Pod + Default> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_seq(TableVisitor(PhantomData))
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Pod + Default> de::Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a shape and blocks of weights")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(
        self,
        mut array: A,
    ) -> std::result::Result<Table<T>, A::Error> {
        let misfit = || <A::Error as de::Error>::custom("the weights do not fit their shape");
        let Shape { features, actions } = array.next_element()?.ok_or_else(misfit)?;
        let mut table = Table::<T>::default();
        table.grow(features, actions).map_err(state::fail_with)?;
        let (row_bytes, mut filled) = (actions * size_of::<T>(), 0);
        while let Some(block) = array.next_element::<ByteBuf>()? {
            for stored in block.chunks(row_bytes.max(1)) {
                if filled == features || stored.len() != row_bytes {
                    return Err(misfit());
                }
                bytemuck::cast_slice_mut(table.row_mut(filled)).copy_from_slice(stored);
                filled += 1;
            }
        }
        (filled == features || actions == 0)
            .then_some(table)
            .ok_or_else(misfit)
    }
}
