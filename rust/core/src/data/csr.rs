//! The matrices that the readers build.

use super::{MAX_ACTIONS, Row, Rows};
use crate::memory::reserve;
use crate::{Result, invalid};

/// The most stored values in one matrix, so that its offsets fit SciPy's 32-bit integers.
pub const MAX_VALUES: usize = i32::MAX as usize;

/// An owned CSR matrix with rising indices in each row, and no stored zero.
#[derive(Debug, PartialEq)]
pub struct Csr {
    pub starts: Vec<i64>,
    pub indices: Vec<u32>,
    pub values: Vec<f32>,
    pub width: usize,
}

impl Default for Csr {
    fn default() -> Self {
        Self {
            starts: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
            width: 0,
        }
    }
}

impl Csr {
    pub fn rows(&self) -> Result<Rows<'_>> {
        Rows::new(&self.starts, &self.indices, &self.values, self.width)
    }

    pub(super) fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, value: f32) -> Result<()> {
        if value != 0.0 {
            if self.indices.len() == self.indices.capacity()
                || self.values.len() == self.values.capacity()
            {
                self.grow()?;
            }
            self.indices.push(index);
            self.values.push(value);
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        reserve(&mut self.indices, 1 << 16, "the data set")?;
        reserve(&mut self.values, 1 << 16, "the data set")
    }

    /// Ends the row and sorts it. If an index repeats, one entry is kept and that index is returned.
    fn end_row(&mut self) -> Result<Option<u32>> {
        let start = self.starts[self.height()] as usize;
        let (indices, values) = (&self.indices[start..], &self.values[start..]);
        let rising = Row { indices, values }.is_rising();
        let repeated = if rising { None } else { self.sort_from(start) };
        if self.indices.len() > MAX_VALUES {
            return Err(invalid!("more than {MAX_VALUES} stored values"));
        }
        reserve(&mut self.starts, 1, "the data set")?;
        self.starts.push(self.indices.len() as i64);
        Ok(repeated)
    }

    fn sort_from(&mut self, start: usize) -> Option<u32> {
        let mut entries: Vec<_> =
            std::iter::zip(self.indices.drain(start..), self.values.drain(start..)).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        let repeated = entries.windows(2).find(|pair| pair[0].0 == pair[1].0);
        let repeated = repeated.map(|pair| pair[0].0);
        entries.dedup_by_key(|entry| entry.0);
        self.indices.extend(entries.iter().map(|entry| entry.0));
        self.values.extend(entries.iter().map(|entry| entry.1));
        repeated
    }
}

/// Rows of features, each with its labels.
#[derive(Debug, Default, PartialEq)]
pub struct Labelled {
    pub features: Csr,
    /// A 1 for each action that is right for the row.
    pub labels: Csr,
    /// The name of each column of `labels`; empty where the format only numbers them.
    pub actions: Vec<String>,
}

impl Labelled {
    /// A label given twice is still one label, but a feature given twice is an error.
    pub(super) fn end_row(&mut self) -> Result<()> {
        self.labels.end_row()?;
        match self.features.end_row()? {
            Some(index) => Err(invalid!("feature {index} appears twice")),
            None => Ok(()),
        }
    }

    /// Frees the spare capacity of both matrices.
    pub(super) fn finished(mut self) -> Result<Self> {
        if self.features.height() == 0 {
            return Err(invalid!("holds no rows"));
        }
        for matrix in [&mut self.features, &mut self.labels] {
            matrix.starts.shrink_to_fit();
            matrix.indices.shrink_to_fit();
            matrix.values.shrink_to_fit();
        }
        Ok(self)
    }

    pub(super) fn add_action(&mut self, name: String) -> Result<u32> {
        if self.actions.len() == MAX_ACTIONS {
            return Err(invalid!("more than {MAX_ACTIONS} actions"));
        }
        self.actions.push(name);
        self.labels.width = self.actions.len();
        Ok(self.actions.len() as u32 - 1)
    }
}
