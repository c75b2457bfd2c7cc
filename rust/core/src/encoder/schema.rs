//! A table's columns, and how each is read.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::features::VALUES;
use super::hash::Hash;
use super::words::folded;
use super::{DateOrder, Decimal};
use crate::{Error, Result, invalid};

/// How a column's cells become features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The value less `origin`, taken in f64: timestamps keep their digits, and a missing cell,
    /// which gives no value, lies among the others. Cells may end in `unit`.
    Number {
        decimal: Decimal,
        unit: String,
        origin: f64,
    },
    /// Days since `origin`, and the month, weekday and hour.
    Date { order: DateOrder, origin: f64 },
    /// One feature for each value.
    Category,
    /// Words, pairs of words and trigrams of letters.
    Text,
    /// A list of numbers, by position, or of categories.
    List,
    /// No feature. A live row may hold the column or not.
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

/// Where one column's features lie. Neither depends on the order of the columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub name: Hash,
    pub value: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Column>", into = "Vec<Column>")]
pub struct Schema {
    columns: Vec<Column>,
    places: Vec<Place>,
    positions: FxHashMap<String, usize>,
    plain_text: Option<usize>,
    numbers: usize,
}

fn fold(name: &str) -> String {
    let is_gap = |char: char| char.is_whitespace() || matches!(char, '_' | '-' | '\u{feff}');
    folded(name).filter(|&char| !is_gap(char)).collect()
}

impl TryFrom<Vec<Column>> for Schema {
    type Error = Error;

    fn try_from(columns: Vec<Column>) -> Result<Self> {
        if columns.len() > VALUES.len() {
            let (count, limit) = (columns.len(), VALUES.len());
            return Err(invalid!("{count} columns; the limit is {limit}"));
        }
        let mut positions = FxHashMap::default();
        for (position, Column { name, .. }) in columns.iter().enumerate() {
            if positions.insert(name.clone(), position).is_some() {
                return Err(invalid!("two columns are named {name:?}"));
            }
        }
        let mut texts = (0..columns.len()).filter(|&at| columns[at].kind == Kind::Text);
        let plain_text = texts.next().filter(|_| texts.next().is_none());
        let mut by_name: Vec<_> = columns
            .iter()
            .map(|column| fold(&column.name))
            .zip(0..)
            .collect();
        by_name.sort_unstable();
        let mut places = vec![
            Place {
                name: Hash::EMPTY,
                value: 0
            };
            columns.len()
        ];
        let mut value = VALUES.start;
        for alike in by_name.chunk_by(|a, b| a.0 == b.0) {
            for (twin, (name, position)) in (0..).zip(alike) {
                positions.entry(name.clone()).or_insert(*position);
                let name = match plain_text == Some(*position) {
                    true => Hash::EMPTY,
                    false => Hash::of(name).number(twin),
                };
                places[*position] = Place { name, value };
                value += u32::from(columns[*position].kind != Kind::Ignored);
            }
        }
        let is_number = |column: &&Column| matches!(column.kind, Kind::Number { .. });
        Ok(Self {
            numbers: columns.iter().filter(is_number).count(),
            columns,
            places,
            positions,
            plain_text,
        })
    }
}

impl From<Schema> for Vec<Column> {
    fn from(schema: Schema) -> Self {
        schema.columns
    }
}

impl Schema {
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The positions of the columns that give features.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&at| self.columns[at].kind != Kind::Ignored)
    }

    /// The column of this name, whatever its case, spaces, hyphens and underscores.
    pub fn find(&self, name: &str) -> Option<usize> {
        let exact = self.positions.get(name);
        exact.or_else(|| self.positions.get(&fold(name))).copied()
    }

    /// A blank name is what a CSV reader makes of a separator at the end of the header.
    pub fn ignores(&self, name: &str) -> bool {
        let ignored = |at: usize| self.columns[at].kind == Kind::Ignored;
        self.find(name).map_or(name.is_empty(), ignored)
    }

    /// The column that plain text stands for: the text column, if there is just one.
    pub fn plain_text(&self) -> Option<usize> {
        self.plain_text
    }

    /// How many columns are numbers.
    pub fn numbers(&self) -> usize {
        self.numbers
    }

    /// Whether all columns are numbers, so that a vector can stand for a row.
    pub fn is_numeric(&self) -> bool {
        self.used().count() == self.numbers
    }

    /// The columns that give features, for a message.
    pub fn names(&self) -> String {
        const SHOWN: usize = 40;
        let quoted = |at: usize| format!("{:?}", self.columns[at].name);
        let names: Vec<_> = self.used().take(SHOWN).map(quoted).collect();
        match self.used().count() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    pub(super) fn place(&self, position: usize) -> Place {
        self.places[position]
    }
}
