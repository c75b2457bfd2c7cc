//! A context of named cells, encoded one cell at a time.

use super::cell::is_missing;
use super::date::DateTime;
use super::features::Features;
use super::hash::Hash;
use super::literal::{items, literal, literal_or_vector};
use super::number::without_unit;
use super::schema::Place;
use super::tiles::{MOST_TILED, tiles};
use super::words::{category, count_words};
use super::{Cell, ColumnKind, Encoder, FeatureKind, Schema, Version};
use crate::data::RowBuf;
use crate::{Error, Result, invalid};

/// Features that a column has besides its value. Their numbers are hashed, so they must not change.
enum Indicator {
    Missing = 1,
    Month,
    Weekday,
    Hour,
    Item,
}

impl Indicator {
    fn of(self, column: Hash, value: u32) -> Hash {
        column.number((self as u64) << 32 | u64::from(value))
    }
}

/// Without a schema, text of up to this many words may as well be a category, and counts as both.
const CATEGORY_WORDS: usize = 4;
/// Without a schema, dates count from 2020, where f32 still resolves a minute for decades.
const OPEN_ORIGIN: f64 = 18_262.0;

/// Gathers one row's cells. After [`RowEncoder::finish`] it can take the next row.
pub struct RowEncoder<'a> {
    encoder: &'a Encoder,
    features: Features,
    /// For each column of the schema, whether it was given.
    given: Vec<bool>,
    /// Each number and its column. Their tiles wait until it is known how many there are.
    numbers: Vec<(Hash, f64)>,
    /// False if the schema has too many numbers for them to get tiles.
    may_tile: bool,
}

impl<'a> RowEncoder<'a> {
    pub(super) fn new(encoder: &'a Encoder) -> Self {
        let columns = encoder.schema().map_or(0, |schema| schema.columns().len());
        Self {
            encoder,
            features: Features::new(encoder.version),
            given: vec![false; columns],
            numbers: Vec::new(),
            may_tile: encoder.schema().map_or(0, Schema::numbers) <= MOST_TILED,
        }
    }

    /// Sets a cell of an encoder that has no schema.
    pub fn set_untyped(&mut self, name: &str, cell: Cell<'_>) -> Result<()> {
        let hash = Hash::of(name);
        let place = Place {
            name: hash,
            value: FeatureKind::Number.index(hash, self.encoder.version),
        };
        self.add_untyped(place, cell)
            .map_err(|wanted| refusal(name, cell, wanted))
    }

    /// Sets the text of a context that is nothing else.
    pub fn set_text(&mut self, text: &str) -> Result<()> {
        let Some(schema) = self.encoder.schema() else {
            count_words(text, Hash::EMPTY, true, &mut self.features);
            return Ok(());
        };
        let position = schema
            .plain_text()
            .ok_or_else(|| self.encoder.wrong_kind("text"))?;
        self.set_column(position, Cell::Text(text))
    }

    /// Sets the schema's column at `position`. Here NaN is a missing cell, as it is in a frame.
    #[inline(always)]
    pub fn set_column(&mut self, position: usize, cell: Cell<'_>) -> Result<()> {
        self.mark_given(position)?;
        self.add_column(position, cell)
    }

    /// Appends the row to `out`. Columns that were not given are missing.
    pub fn finish(&mut self, out: &mut RowBuf) -> Result<()> {
        let mut next = 0;
        while let Some(gap) = memchr::memchr(0, bytemuck::cast_slice(&self.given[next..])) {
            next += gap;
            self.set_column(next, Cell::Missing)?;
        }
        self.given.fill(false);
        self.append_to(out)
    }

    /// The positions of the schema's other columns, for a table whose rows all have those `given`.
    /// Such rows are built with the methods below, which keep no record of the columns.
    pub(super) fn absent(&mut self, mut given: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        given.try_for_each(|position| self.mark_given(position))?;
        Ok((0..self.given.len())
            .filter(|&at| !self.given[at])
            .collect())
    }

    #[inline(always)]
    pub(super) fn add_column(&mut self, position: usize, cell: Cell<'_>) -> Result<()> {
        let schema = self.schema();
        let (column, place) = (&schema.columns()[position], schema.place(position));
        match (&column.kind, cell.number()) {
            (ColumnKind::Number { origin, .. }, Some(number)) if !number.is_nan() => {
                self.add_number(place, number, *origin)
            }
            (kind, _) => self.add_typed(kind, place, cell),
        }
        .map_err(|wanted| refusal(&column.name, cell, wanted))
    }

    /// Adds untiled numbers, from which their origins are subtracted already, under their features'
    /// `indices`. It stops before a value that is not finite, and returns how many it has added.
    #[inline]
    pub(super) fn add_values(&mut self, indices: &[u32], values: &[f32]) -> usize {
        // A fold has no early exit, and so compiles to vector code.
        let is_whole = |part: &&[f32]| part.iter().fold(true, |ok, x| ok & x.is_finite());
        let whole: usize = (values.chunks(32).take_while(is_whole).map(<[_]>::len)).sum();
        let count = whole + values[whole..].iter().take_while(|x| x.is_finite()).count();
        self.features.add_all(&indices[..count], &values[..count]);
        count
    }

    pub(super) fn append_to(&mut self, out: &mut RowBuf) -> Result<()> {
        let count = self.numbers.len();
        for (column, number) in self.numbers.drain(..) {
            // Without a schema, an absent key gives nothing, so 0 always needs its tile.
            if count <= MOST_TILED || number == 0.0 {
                tiles(number, column).for_each(|tile| self.features.count(FeatureKind::Tile, tile));
            }
        }
        self.features.drain_into(out)
    }

    #[inline(always)]
    fn schema(&self) -> &'a Schema {
        (self.encoder.schema()).expect("a position comes from a schema")
    }

    #[inline(always)]
    fn mark_given(&mut self, position: usize) -> Result<()> {
        if std::mem::replace(&mut self.given[position], true) {
            let name = &self.schema().columns()[position].name;
            return Err(invalid!("context gives the column {name:?} twice"));
        }
        Ok(())
    }

    fn add_typed(&mut self, kind: &ColumnKind, place: Place, cell: Cell<'_>) -> Added {
        match kind {
            ColumnKind::Ignored => Ok(()),
            ColumnKind::Number {
                decimal,
                unit,
                origin,
            } => {
                let text = cell.spelled().ok_or(NUMBER)?;
                let bare = without_unit(&text, unit);
                match decimal.parse(bare).or_else(|| decimal.other().parse(bare)) {
                    Some(number) => self.add_number(place, number, *origin),
                    None => self.add_missing(place, &text).ok_or(NUMBER),
                }
            }
            ColumnKind::Date { order, origin } => {
                let text = cell.spelled().ok_or("a date")?;
                match order.parse(&text) {
                    Some(time) => self.add_time(place, time, *origin),
                    None => self.add_missing(place, &text).ok_or("a date"),
                }
            }
            ColumnKind::Text | ColumnKind::RareText => {
                let text = cell.spelled().ok_or("text")?;
                count_words(&text, place.name, true, &mut self.features);
                Ok(())
            }
            ColumnKind::Category => self.add_category(place, cell),
            ColumnKind::List => match cell {
                Cell::List(items) => self.add_items(place, items),
                Cell::Text(text) if self.encoder.version > Version::One => {
                    match literal_or_vector(text) {
                        Some(list) => self.add_items(place, &items(&list).ok_or(LIST)?),
                        None if is_missing(text.trim()) => Ok(()),
                        None if text.starts_with('[') => Err("a whole list"),
                        None => self.add_category(place, cell),
                    }
                }
                _ => self.add_category(place, cell),
            },
        }
    }

    fn add_untyped(&mut self, place: Place, cell: Cell<'_>) -> Added {
        match (cell, cell.number()) {
            (_, Some(number)) => self.add_number(place, number, 0.0)?,
            (Cell::List(items), _) => self.add_items(place, items)?,
            (Cell::Text(text), _) => {
                if let Some(time) = DateTime::iso(text.trim()) {
                    self.add_time(place, time, OPEN_ORIGIN)?;
                } else if self.encoder.version > Version::One
                    && text.starts_with('[')
                    && let Some(list) = literal(text)
                    && let Some(items) = items(&list)
                    && items.iter().all(|item| item.number().is_some())
                {
                    self.add_items(place, &items)?;
                } else if count_words(text, place.name, cell.is_prose(), &mut self.features)
                    <= CATEGORY_WORDS
                {
                    self.add_category(place, cell)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn add_number(&mut self, place: Place, number: f64, origin: f64) -> Added {
        if self.may_tile {
            self.numbers.push((place.name, number));
        }
        self.add_value(place.value, number - origin)
    }

    #[inline(always)]
    fn add_value(&mut self, index: u32, number: f64) -> Added {
        if !(number as f32).is_finite() {
            return Err(NUMBER);
        }
        self.features.add(index, number as f32);
        Ok(())
    }

    fn add_missing(&mut self, place: Place, text: &str) -> Option<()> {
        is_missing(text).then(|| self.add_indicator(place, Indicator::Missing, 0))
    }

    fn add_category(&mut self, place: Place, cell: Cell<'_>) -> Added {
        let value = cell.spelled().ok_or("a category")?;
        if !value.is_empty() {
            (self.features).count(FeatureKind::Category, category(&value, place.name));
        }
        Ok(())
    }

    fn add_items(&mut self, place: Place, items: &[Cell<'_>]) -> Added {
        // Some exports put every number in quotes, those of a vector too.
        let quoted = |item: &Cell<'_>| match item {
            Cell::Text(text) => text.parse::<f64>().ok(),
            _ => None,
        };
        let is_quoted_vector = self.encoder.version > Version::One
            && items.len() > 1
            && items.iter().all(|item| quoted(item).is_some())
            && items
                .iter()
                .any(|item| matches!(item, Cell::Text(text) if text.contains('.')));
        for (position, &item) in (0..).zip(items) {
            match if is_quoted_vector {
                quoted(&item)
            } else {
                item.number()
            } {
                Some(number) => {
                    let name = Indicator::Item.of(place.name, position);
                    let index = FeatureKind::Number.index(name, self.encoder.version);
                    self.add_value(index, number)
                        .or(Err("a list of finite numbers"))?;
                }
                // NumPy prints this in place of the middle of a long vector.
                None if item == Cell::Text("...") && items[0].number().is_some() => {
                    return Err("a whole list");
                }
                None => self.add_category(place, item)?,
            }
        }
        Ok(())
    }

    fn add_time(&mut self, place: Place, mut time: DateTime, origin: f64) -> Added {
        if let Some(date) = time.date {
            self.add_indicator(place, Indicator::Month, date.month);
            self.add_indicator(place, Indicator::Weekday, date.weekday());
        }
        // Spreadsheets hold a date without a time as midnight, so midnight gives no hour.
        if time.seconds != 0 {
            self.add_indicator(place, Indicator::Hour, time.seconds / 3600);
        }
        if self.encoder.version == Version::One {
            time.offset = 0;
        }
        self.add_value(place.value, time.days() - origin)
    }

    fn add_indicator(&mut self, place: Place, indicator: Indicator, value: u32) {
        (self.features).count(FeatureKind::Category, indicator.of(place.name, value));
    }
}

/// On failure, what the cell should have been.
type Added = std::result::Result<(), &'static str>;

const LIST: &str = "a list of numbers or names";
const NUMBER: &str = "a finite number within float32";

#[cold]
fn refusal(column: &str, cell: Cell<'_>, wanted: &str) -> Error {
    let shown = match cell {
        Cell::Number(number) => format!("{number:e}"),
        _ => cell.shown(),
    };
    invalid!("column {column:?} holds {shown}, which is not {wanted}")
}
