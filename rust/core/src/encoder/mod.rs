//! The one encoder: vectors, text and named cells become sparse rows.
//!
//! It keeps no statistics and does no scaling. Training rows and live contexts pass through the
//! same functions, so they cannot be treated differently.

mod cells;
mod date;
mod features;
mod hash;
mod number;
mod record;
mod schema;
mod sort;
mod survey;
mod tiles;
mod words;

use serde::{Deserialize, Serialize};

pub use cells::{Cells, Encoded};
pub use date::DateOrder;
pub use features::{CELLS, WIDTH};
pub use number::{Decimal, has_leading_zero};
pub use record::{Cell, Record, trimmed};
pub use schema::{Column, Kind, Schema};
pub use survey::Survey;

use crate::data::{MAX_FEATURES, RowBuf};
use crate::{Error, Result, invalid};

/// Wider than any sentence embedding.
const MAX_EMBEDDING: usize = 1 << 14;

/// What contexts a bandit takes. Rows come out with rising indices and finite, non-zero values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Encoder {
    /// Any context; each cell is read by its own type.
    #[default]
    Open,
    /// Vectors of this width.
    Vectors(usize),
    /// The rows of one table.
    Table(Schema),
}

impl Encoder {
    pub fn schema(&self) -> Option<&Schema> {
        match self {
            Self::Table(schema) => Some(schema),
            _ => None,
        }
    }

    /// Encodes a vector from its entries, in any order; entries with one index add up.
    /// `width` is the vector's own, where it states one.
    pub fn vector(
        &self,
        width: Option<usize>,
        entries: impl Iterator<Item = (i64, f64)>,
        out: &mut RowBuf,
    ) -> Result<()> {
        if self.is_encoded(width) {
            return Self::Open.vector(width, entries, out);
        }
        let expected = match self {
            Self::Open => width.unwrap_or(MAX_FEATURES),
            Self::Vectors(expected) => *expected,
            Self::Table(schema) if schema.is_numeric() => schema.used().count(),
            Self::Table(_) => return Err(self.wrong_kind("a vector")),
        };
        if let Some(width) = width.filter(|&width| width != expected) {
            let expects = self.expects();
            return Err(invalid!("context has {width} values; expected {expects}"));
        }
        let limit = expected.min(MAX_FEATURES);
        let outside = |index| invalid!("context: index {index} must lie in 0..{limit}");
        out.clear();
        if let Self::Table(schema) = self {
            let mut cells = vec![0.0; limit];
            for (index, value) in entries {
                *cells
                    .get_mut(index as usize)
                    .ok_or_else(|| outside(index))? += value;
            }
            let mut record = self.record()?;
            for (position, value) in schema.used().zip(cells) {
                record.set_column(position, Cell::Number(value))?;
            }
            return record.finish(out);
        }
        let room = entries.size_hint().0.min(1 << 12);
        out.indices.reserve(room);
        out.values.reserve(room);
        for (index, value) in entries {
            if index as u64 >= limit as u64 {
                return Err(outside(index));
            }
            if !(value as f32).is_finite() {
                return Err(invalid!(
                    "context: value {index} is {value:e}; it must be finite, within float32"
                ));
            }
            if value as f32 != 0.0 {
                out.push(index as u32, value as f32);
            }
        }
        if !out.row().is_rising() {
            let mut features = features::Features::from(out.row());
            out.clear();
            features.drain_into(out)?;
        }
        Ok(())
    }

    /// Whether a vector this wide is a row of the table's own features, such as a data set holds.
    pub fn is_encoded(&self, width: Option<usize>) -> bool {
        self.schema().is_some()
            && width.is_some_and(|width| (WIDTH..WIDTH + MAX_EMBEDDING).contains(&width))
    }

    /// Encodes plain text. A table takes it as its one text column, with the others missing.
    pub fn text(&self, text: &str, out: &mut RowBuf) -> Result<()> {
        let mut record = match self {
            Self::Vectors(_) => return Err(self.wrong_kind("text")),
            _ => self.record()?,
        };
        record.set_text(text)?;
        out.clear();
        record.finish(out)
    }

    /// Starts a context of named cells.
    pub fn record(&self) -> Result<Record<'_>> {
        match self {
            Self::Vectors(_) => Err(self.wrong_kind("a dict of named values")),
            _ => Ok(Record::new(self)),
        }
    }

    /// Refuses a context of the kind `given`, saying what is expected.
    pub fn wrong_kind(&self, given: &str) -> Error {
        Error::Type(format!("context is {given}; expected {}", self.expects()))
    }

    /// The contexts that are taken, in words.
    pub fn expects(&self) -> String {
        match self {
            Self::Open => "a vector, a sparse row, a dict or text".into(),
            Self::Vectors(width) => format!("a vector of {width} numbers"),
            Self::Table(schema) if schema.plain_text().is_some() => {
                format!("text, or a dict with the columns {}", schema.names())
            }
            Self::Table(schema) => format!("a dict with the columns {}", schema.names()),
        }
    }
}

/// Adds a text's embedding to its row. It lies past all hashed features, the same for any column.
pub fn append_embedding(embedding: &[f32], out: &mut RowBuf) -> Result<()> {
    for (index, &value) in (WIDTH as u32..).zip(embedding) {
        if !value.is_finite() {
            return Err(invalid!("the embedding holds NaN or infinity"));
        }
        if value != 0.0 {
            out.push(index, value);
        }
    }
    Ok(())
}
