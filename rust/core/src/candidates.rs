//! The items among which one round chooses, each with an id and features of its own.
//!
//! In such a round, an action is a position in this list.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::round::Name;
use crate::{Result, invalid, refused};

/// The most candidates that one round may have.
pub const MAX_CANDIDATES: usize = 100_000;
/// Up to this many ids are searched in turn, which is faster than building an index.
const FEW: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidates {
    /// Empty if the candidates have no ids, as in a data set in which none recurs.
    ids: Vec<Name>,
    /// Where each candidate's entries end in `features`.
    #[serde(with = "crate::state::packed")]
    ends: Vec<u64>,
    features: RowBuf,
    #[serde(skip)]
    positions: OnceLock<FxHashMap<Name, u32>>,
}

impl Candidates {
    /// Refuses a round with this many candidates, unless it is within the limits.
    pub fn check_count(count: usize) -> Result<()> {
        match count {
            1..=MAX_CANDIDATES => Ok(()),
            _ => Err(invalid!(
                "candidates: there are {count}, and a round takes 1 to {MAX_CANDIDATES}"
            )),
        }
    }

    /// Adds one of `count` candidates. The first makes room for all, if they are about its size.
    pub fn push_among(&mut self, count: usize, id: Name, row: Row) {
        if self.is_empty() {
            let entries = (count * row.indices.len() * 3 / 2).min(1 << 16);
            self.ids.reserve(count);
            self.ends.reserve(count);
            self.features.indices.reserve(entries);
            self.features.values.reserve(entries);
        }
        self.push(Some(id), row);
    }

    /// Adds a candidate. Either all of them have an id, or none has.
    pub fn push(&mut self, id: Option<Name>, row: Row) {
        self.ids.extend(id);
        self.features.indices.extend_from_slice(row.indices);
        self.features.values.extend_from_slice(row.values);
        self.ends.push(self.features.indices.len() as u64);
        self.positions.take();
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn ids(&self) -> &[Name] {
        &self.ids
    }

    pub fn id(&self, position: u32) -> Option<&Name> {
        self.ids.get(position as usize)
    }

    /// A candidate's id or, if it has none, its position.
    pub fn name(&self, position: u32) -> Name {
        let id = self.id(position).cloned();
        id.unwrap_or(Name::Number(position.into()))
    }

    pub fn row(&self, position: u32) -> Row<'_> {
        let position = position as usize;
        let start = position.checked_sub(1).map_or(0, |last| self.ends[last]);
        let span = start as usize..self.ends[position] as usize;
        Row {
            indices: &self.features.indices[span.clone()],
            values: &self.features.values[span],
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len() as u32).map(|position| self.row(position))
    }

    /// The position of the candidate with this id.
    pub fn find(&self, id: &Name) -> Option<u32> {
        if self.ids.len() <= FEW {
            return (0..).zip(&self.ids).find(|(_, x)| *x == id).map(|x| x.0);
        }
        let index = || self.ids.iter().cloned().zip(0..).collect();
        self.positions.get_or_init(index).get(id).copied()
    }

    /// [`find`](Self::find), with an error that names the `argument` that gave the id.
    pub fn position(&self, id: &Name, argument: &str) -> Result<u32> {
        let unknown = || {
            refused!(
                UnknownAction,
                "{argument}: that round had no candidate {id}"
            )
        };
        self.find(id).ok_or_else(unknown)
    }

    /// The candidates at these positions.
    pub fn select(&self, positions: &[u32]) -> Self {
        let mut selected = Self::default();
        for &position in positions {
            selected.push(self.id(position).cloned(), self.row(position));
        }
        selected
    }

    /// The same ids, with no features.
    pub fn without_features(&self) -> Self {
        Self {
            ids: self.ids.clone(),
            ends: vec![0; self.len()],
            ..Self::default()
        }
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        8 * (self.features.indices.len() + self.len()) + size_of_val(&self.ids[..])
    }
}
