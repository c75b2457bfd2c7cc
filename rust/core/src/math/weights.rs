//! A table of weights with a row for each feature and a column for each action.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_bytes::ByteBuf;

use super::level::dispatch;
use super::outer;
use crate::data::Row;
use crate::error::reserve;
use crate::{Error, Result};

/// Values in a cache line, and in the widest vector.
const LINE: usize = 16;

/// Feature-major weights: scoring a sparse row reads one contiguous run for each of its values.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// The table begins at `start`, on a cache line. An over-aligned `Vec` would do that too, but
    /// could not grow in place.
    values: Vec<f32>,
    start: usize,
    stride: usize,
    features: usize,
    actions: usize,
}

fn padded(actions: usize) -> usize {
    if actions < LINE {
        actions.next_power_of_two().max(2)
    } else {
        actions.next_multiple_of(LINE)
    }
}

impl Weights {
    /// The most that one table may take.
    pub const MAX_BYTES: usize = 4_000_000_000;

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
            // Room to spare, so that adding actions one by one does not move the table each time.
            let spare = if self.features > 0 { stride / 8 } else { 0 };
            stride = padded(actions.max(stride + spare));
        }
        let bytes = features as f64 * stride as f64 * size_of::<f32>() as f64;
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
        self.values.resize(length + LINE, 0.0);
        let start = self.values.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        if start != self.start {
            self.values
                .copy_within(self.start..self.start + old_length, start);
            self.values[start + old_length..].fill(0.0);
        }
        if stride != self.stride {
            let table = &mut self.values[start..];
            for feature in (0..self.features).rev() {
                let (from, to) = (feature * self.stride, feature * stride);
                table.copy_within(from..from + self.actions, to);
                table[to + self.actions..to + stride].fill(0.0);
            }
        }
        (self.start, self.stride) = (start, stride);
        (self.features, self.actions) = (features, actions);
        Ok(())
    }

    #[inline]
    fn table(&self) -> &[f32] {
        &self.values[self.start..][..self.features * self.stride]
    }

    #[inline]
    fn table_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..][..self.features * self.stride]
    }

    /// One feature's weight for each action.
    #[inline]
    pub fn row(&self, feature: usize) -> &[f32] {
        &self.table()[feature * self.stride..][..self.actions]
    }

    #[inline]
    pub fn row_mut(&mut self, feature: usize) -> &mut [f32] {
        let (stride, actions) = (self.stride, self.actions);
        &mut self.table_mut()[feature * stride..][..actions]
    }

    /// out\[a\] += Σ value · w\[index\]\[a\]. Indices past [`features`](Self::features) are skipped.
    pub fn accumulate(&self, row: Row, out: &mut [f32]) {
        if self.features > 0 {
            assert_eq!(out.len(), self.actions);
            dispatch!(simd => outer::accumulate(simd, self.table(), self.stride, row, out));
        }
    }

    /// w\[indices\[i\]\] += steps\[i\] · direction, where `direction` has a value for each action.
    pub fn add_outer(&mut self, indices: &[u32], steps: &[f32], direction: &[f32]) {
        if !indices.is_empty() {
            assert_eq!(direction.len(), self.actions);
            let (stride, table, values) = (self.stride, self.table_mut(), steps);
            dispatch!(simd => outer::add(simd, table, stride, Row { indices, values }, direction));
        }
    }

    /// The same for a direction of a few (action, value) pairs.
    pub fn add_sparse(&mut self, indices: &[u32], steps: &[f32], direction: &[(u32, f32)]) {
        let (stride, actions, table) = (self.stride, self.actions, self.table_mut());
        for &(action, value) in direction {
            assert!((action as usize) < actions);
            for (&index, &step) in indices.iter().zip(steps) {
                table[index as usize * stride + action as usize] += step * value;
            }
        }
    }
}

/// Stored as the shape, then the rows without padding, little-endian.
impl Serialize for Weights {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        let size = self.features * self.actions * size_of::<f32>();
        reserve(&mut bytes, size, "saving the weights").map_err(serde::ser::Error::custom)?;
        for feature in 0..self.features {
            bytes.extend(
                self.row(feature)
                    .iter()
                    .flat_map(|weight| weight.to_le_bytes()),
            );
        }
        (self.features, self.actions, ByteBuf::from(bytes)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Weights {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let (features, actions, bytes) = <(u32, u32, &[u8])>::deserialize(deserializer)?;
        let (features, actions, stored) =
            (features as usize, actions as usize, bytes.as_chunks().0);
        if features.checked_mul(actions) != Some(stored.len()) {
            return Err(de::Error::custom("the weights do not fit their shape"));
        }
        let mut weights = Self::default();
        weights.grow(features, actions).map_err(de::Error::custom)?;
        for (feature, stored) in stored.chunks(actions.max(1)).enumerate() {
            for (weight, &bytes) in weights.row_mut(feature).iter_mut().zip(stored) {
                *weight = f32::from_le_bytes(bytes);
            }
        }
        Ok(weights)
    }
}
