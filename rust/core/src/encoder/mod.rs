//! The one encoder: vectors, text and named cells become sparse rows.
//!
//! It keeps no statistics and does no scaling. Training rows and live contexts pass through the
//! same functions, so they cannot be treated differently.

mod cell;
mod columns;
mod date;
mod features;
mod hash;
mod kind;
mod literal;
mod number;
mod row;
mod schema;
mod survey;
mod tiles;
mod words;

use serde::{Deserialize, Serialize};

pub use cell::{Cell, FLAGS, flag, is_missing_name, normalised, trimmed};
pub use columns::{Cells, Encoded};
pub use date::DateOrder;
pub use kind::{FeatureKind, WIDTH};
pub use literal::{MAX_DEPTH, literal, literal_or_vector};
pub use number::{Decimal, has_leading_zero};
pub use row::RowEncoder;
pub use schema::{Column, ColumnKind, Schema, column_key};
pub use survey::Survey;

use crate::data::{MAX_FEATURES, Row, RowBuf};
use crate::{Error, Result, invalid};

/// Wider than any sentence embedding.
const MAX_EMBEDDING: usize = 1 << 14;

/// The rules by which contexts become features. A saved encoder keeps its version for good,
/// because its bandit's weights belong to the features that those rules give.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    /// The rules of cbhf 0.1 and 0.2.
    One,
    /// Tiles have indices of their own, time zones count, text that spells a list is that list,
    /// and all columns of text share their character trigrams.
    #[default]
    Two,
}

/// The contexts that an encoder takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Any context. Each cell is read by its own type.
    #[default]
    Any,
    /// Vectors of this width.
    Vectors(usize),
    /// The rows of one table.
    Table(Schema),
}

/// Turns contexts into rows with rising indices and finite, non-zero values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    pub version: Version,
    pub input: Input,
}

impl Encoder {
    pub fn new(input: Input) -> Self {
        let version = Version::default();
        Self { version, input }
    }

    /// Reads a saved encoder, which is JSON unless an earlier release saved it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(b"{") {
            return Self::from_bytes(crate::state::migration::upgrade_encoder(bytes)?.as_bytes());
        }
        serde_json::from_slice(bytes)
            .map_err(|cause| invalid!("the saved encoder is damaged: {cause}"))
    }

    pub fn may_have_text(&self) -> bool {
        match &self.input {
            Input::Any => true,
            Input::Vectors(_) => false,
            Input::Table(schema) => schema
                .columns()
                .iter()
                .any(|column| column.kind == ColumnKind::Text),
        }
    }

    pub fn schema(&self) -> Option<&Schema> {
        match &self.input {
            Input::Table(schema) => Some(schema),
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
            return Self::default().vector(width, entries, out);
        }
        let expected = match &self.input {
            Input::Any => width.unwrap_or(MAX_FEATURES),
            Input::Vectors(expected) => *expected,
            Input::Table(schema) if schema.is_numeric() => schema.used().count(),
            Input::Table(_) => return Err(self.wrong_kind("a vector")),
        };
        if let Some(width) = width.filter(|&width| width != expected) {
            let expects = self.expects();
            return Err(invalid!("context has {width} values; expected {expects}"));
        }
        let limit = expected.min(MAX_FEATURES);
        let outside = |index| invalid!("context: index {index} must lie in 0..{limit}");
        out.clear();
        if let Some(schema) = self.schema() {
            let mut cells = vec![0.0; limit];
            for (index, value) in entries {
                *cells
                    .get_mut(index as usize)
                    .ok_or_else(|| outside(index))? += value;
            }
            let mut row = self.row()?;
            for (position, value) in schema.used().zip(cells) {
                row.set_column(position, Cell::Number(value))?;
            }
            return row.finish(out);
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
            let mut features = features::Features::new(self.version);
            (out.row().iter()).for_each(|(index, value)| features.add(index, value));
            out.clear();
            features.drain_into(out)?;
        }
        Ok(())
    }

    /// [`vector`](Self::vector) for one that is given in full.
    pub fn dense(&self, values: &[f64], out: &mut RowBuf) -> Result<()> {
        let is_plain = match self.input {
            Input::Any => values.len() <= MAX_FEATURES,
            Input::Vectors(width) => values.len() == width,
            Input::Table(_) => false,
        };
        let is_finite = crate::math::vectorized(
            #[inline(always)]
            || (values.iter()).fold(true, |ok, &x| ok & (x as f32).is_finite()),
        );
        if !(is_plain && is_finite) {
            return self.vector(Some(values.len()), (0..).zip(values.iter().copied()), out);
        }
        out.indices.resize(values.len(), 0);
        out.values.resize(values.len(), 0.0);
        // The processor cannot predict which values are 0, so the loop has no branch on that.
        let (indices, stored, mut kept) = (&mut out.indices[..], &mut out.values[..], 0);
        for (index, &value) in (0..).zip(values) {
            (indices[kept], stored[kept]) = (index, value as f32);
            kept += usize::from(value as f32 != 0.0);
        }
        out.indices.truncate(kept);
        out.values.truncate(kept);
        Ok(())
    }

    /// Whether a vector this wide is a row of the table's own features, such as a data set holds.
    pub fn is_encoded(&self, width: Option<usize>) -> bool {
        self.schema().is_some()
            && width.is_some_and(|width| (WIDTH..WIDTH + MAX_EMBEDDING).contains(&width))
    }

    /// Encodes plain text. A table takes it as its one text column, with the others missing.
    pub fn text(&self, text: &str, out: &mut RowBuf) -> Result<()> {
        if let Input::Vectors(_) = self.input {
            return Err(self.wrong_kind("text"));
        }
        let mut row = self.row()?;
        row.set_text(text)?;
        out.clear();
        row.finish(out)
    }

    /// Starts a context of named cells.
    pub fn row(&self) -> Result<RowEncoder<'_>> {
        match self.input {
            Input::Vectors(_) => Err(self.wrong_kind("a dict of named values")),
            _ => Ok(RowEncoder::new(self)),
        }
    }

    /// Refuses a context of the kind `given`, saying what is expected.
    pub fn wrong_kind(&self, given: &str) -> Error {
        Error::Type(format!("context is {given}; expected {}", self.expects()))
    }

    /// Refuses a context that has this `unknown` column, and none that gives features.
    pub fn no_known_column(&self, unknown: &str) -> Error {
        let (name, expects) = (Cell::Text(unknown).shown(), self.expects());
        invalid!("context has the unknown column {name}, and no known one; expected {expects}")
    }

    /// The contexts that are taken, in words.
    pub fn expects(&self) -> String {
        match &self.input {
            Input::Any => "a vector, a sparse row, a dict or text".into(),
            Input::Vectors(width) => format!("a vector of {width} numbers"),
            Input::Table(schema) if schema.plain_text().is_some() => {
                format!("text, or a dict with the columns {}", schema.names())
            }
            Input::Table(schema) => format!("a dict with the columns {}", schema.names()),
        }
    }
}

/// Adds a text's embedding to its row. It lies past all hashed features, the same for any column.
pub fn append_embedding(embedding: &[f32], out: &mut RowBuf) -> Result<()> {
    for (index, &value) in FeatureKind::Embedding.indices().zip(embedding) {
        if !value.is_finite() {
            return Err(invalid!("the embedding holds NaN or infinity"));
        }
        if value != 0.0 {
            out.push(index, value);
        }
    }
    Ok(())
}

/// Whether a row ends in an embedding. A very wide sparse vector has such indices too, but few.
pub fn has_embedding(row: Row) -> bool {
    let first = FeatureKind::Embedding.indices().start;
    let width = row.indices.last().and_then(|last| last.checked_sub(first));
    width.is_some_and(|width| {
        let held = row.indices.len() - row.indices.partition_point(|&index| index < first);
        held >= 8 && (width as usize) < 2 * held
    })
}

/// The inverse of [`append_embedding`]. It leaves `out` empty if the row has no embedding.
pub fn embedding_of(row: Row, out: &mut Vec<f32>) {
    out.clear();
    if has_embedding(row) {
        let first = FeatureKind::Embedding.indices().start;
        for (index, value) in row.iter().filter(|entry| entry.0 >= first) {
            out.resize((index - first) as usize, 0.0);
            out.push(value);
        }
    }
}
