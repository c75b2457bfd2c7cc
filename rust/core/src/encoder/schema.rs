//! A table's columns, how each is read, and the one rule for matching their names.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::hash::Hash;
use super::{DateOrder, Decimal, FeatureKind, MAX_DEPTH, normalised};
use crate::{Error, Result, invalid};

/// How a column's cells become features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnKind {
    /// The value minus `origin`. The subtraction is in f64, so timestamps keep their digits, and a
    /// missing cell, which counts as 0, lies among the real values. Cells may end in `unit`.
    Number {
        decimal: Decimal,
        unit: String,
        origin: f64,
    },
    /// Days since `origin`, and the month, weekday and hour.
    Date { order: DateOrder, origin: f64 },
    /// One feature for each value.
    Category,
    /// Words, pairs of words and character trigrams.
    Text,
    /// A list of numbers, by position, or of categories.
    List,
    /// No feature. A live row may hold the column or not.
    Ignored,
    /// Text that few rows have, such as remarks. A context of plain text never stands for it.
    RareText,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
}

/// Where one column's features lie. Neither field depends on the order of the columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    /// Hashed into the name of each of the column's words, categories and tiles.
    pub name: Hash,
    /// The index of the column's value, if it holds numbers or dates.
    pub value: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Column>", into = "Vec<Column>")]
pub struct Schema {
    columns: Vec<Column>,
    places: Vec<Place>,
    /// Each column's position, under its name and under its key.
    positions: FxHashMap<String, usize>,
    /// The positions of the columns within each object, under its key: `user` holds `user.age`.
    objects: FxHashMap<String, Vec<usize>>,
    plain_text: Option<usize>,
    numbers: usize,
}

/// A column's name without its case, spaces, hyphens and underscores. Names with one key match.
pub fn column_key(name: &str) -> String {
    let is_kept = |char: &char| !char.is_whitespace() && !matches!(char, '_' | '-' | '\u{feff}');
    match name.is_ascii() {
        true => name.to_ascii_lowercase().chars().filter(is_kept).collect(),
        false => normalised(name).filter(is_kept).collect(),
    }
}

impl TryFrom<Vec<Column>> for Schema {
    type Error = Error;

    fn try_from(columns: Vec<Column>) -> Result<Self> {
        let (count, limit) = (columns.len(), FeatureKind::Number.indices().len());
        if count > limit {
            return Err(invalid!("{count} columns; the limit is {limit}"));
        }
        let mut positions = FxHashMap::default();
        let mut objects = FxHashMap::<_, Vec<_>>::default();
        for (position, Column { name, .. }) in columns.iter().enumerate() {
            if positions.insert(name.clone(), position).is_some() {
                return Err(invalid!("two columns are named {name:?}"));
            }
            for (dot, _) in name.match_indices('.').take(MAX_DEPTH) {
                objects
                    .entry(column_key(&name[..dot]))
                    .or_default()
                    .push(position);
            }
        }
        let mut texts = (0..count).filter(|&at| columns[at].kind == ColumnKind::Text);
        let plain_text = texts.next().filter(|_| texts.next().is_none());

        // Places are given out in the order of the keys, which no reordering of columns changes.
        let keys = columns.iter().map(|column| column_key(&column.name));
        let mut keys: Vec<_> = keys.zip(0..).collect();
        keys.sort_unstable();
        let mut value = FeatureKind::Number.indices().start;
        let name = Hash::EMPTY;
        let mut places = vec![Place { name, value }; count];
        for same_key in keys.chunk_by(|a, b| a.0 == b.0) {
            for (repeat, (key, position)) in (0..).zip(same_key) {
                positions.entry(key.clone()).or_insert(*position);
                places[*position].value = value;
                if plain_text != Some(*position) {
                    places[*position].name = Hash::of(key).number(repeat);
                }
                value += u32::from(columns[*position].kind != ColumnKind::Ignored);
            }
        }
        let is_number = |column: &&Column| matches!(column.kind, ColumnKind::Number { .. });
        Ok(Self {
            numbers: columns.iter().filter(is_number).count(),
            columns,
            places,
            positions,
            objects,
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

    /// Whether the column at `position` gives features.
    pub fn uses(&self, position: usize) -> bool {
        self.columns[position].kind != ColumnKind::Ignored
    }

    /// The positions of the columns that give features.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&at| self.uses(at))
    }

    /// The position of the column that `name` matches.
    pub fn find(&self, name: &str) -> Option<usize> {
        let exact = self.positions.get(name);
        (exact.or_else(|| self.positions.get(&column_key(name)))).copied()
    }

    /// The positions of the columns within the object `name`. There are none if it is no object.
    pub fn fields_of(&self, name: &str) -> &[usize] {
        let fields = (!self.objects.is_empty()).then(|| self.objects.get(&column_key(name)));
        fields.flatten().map_or(&[], Vec::as_slice)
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
