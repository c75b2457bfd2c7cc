//! A context of named cells, encoded one cell at a time.

use std::borrow::Cow;

use super::date::Moment;
use super::features::{Features, VALUES};
use super::hash::Hash;
use super::number::{is_missing, without_unit};
use super::schema::Place;
use super::tiles::{MOST_TILED, tiles};
use super::words::{category, count_words, is_unspaced};
use super::{Encoder, Kind, Schema};
use crate::data::RowBuf;
use crate::{Error, Result, invalid};

/// One value of a row. Dates arrive as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Flag(bool),
    /// Kept apart from other numbers because a 64-bit code is a category, and f64 would round it.
    Integer(i64),
    Number(f64),
    Text(&'a str),
    List(&'a [Cell<'a>]),
}

impl<'a> Cell<'a> {
    /// The cell as a file would spell it, without outer spaces; empty if it is missing.
    #[inline]
    pub fn spelled(self) -> Option<Cow<'a, str>> {
        Some(match self {
            Self::Missing => "".into(),
            Self::Number(number) if number.is_nan() => "".into(),
            Self::Flag(flag) => if flag { "true" } else { "false" }.into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => trimmed(text).into(),
            Self::List(_) => return None,
        })
    }

    #[inline]
    pub(super) fn number(self) -> Option<f64> {
        match self {
            Self::Flag(flag) => Some(f64::from(flag)),
            Self::Integer(number) => Some(number as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Whether, with no schema to say, this is free text: more than one word, and no date.
    pub fn is_prose(self) -> bool {
        matches!(self, Self::Text(text) if Moment::iso(text).is_none()
            && text.trim().contains(|char: char| char.is_whitespace() || is_unspaced(char)))
    }

    /// The cell for a message: quoted, escaped and cut short.
    pub fn shown(self) -> String {
        match self.spelled() {
            Some(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            None => "a list".into(),
        }
    }
}

/// As [`str::trim`], but at once for what a table's cells mostly are.
#[inline]
pub fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// States of a column that count as a feature each. Their numbers are part of saved bandits.
enum State {
    Missing = 1,
    Month,
    Weekday,
    Hour,
    Item,
}

impl State {
    fn of(self, column: Hash, value: u32) -> Hash {
        column.number((self as u64) << 32 | u64::from(value))
    }
}

/// Without a schema, text of up to this many words may as well be a category, and counts as both.
const CATEGORY_WORDS: usize = 4;
/// Without a schema, dates count from 2020, where f32 still resolves a minute for decades.
const OPEN_ORIGIN: f64 = 18_262.0;

/// A row in the making. After [`Record::finish`] it can take the next row.
pub struct Record<'a> {
    encoder: &'a Encoder,
    features: Features,
    /// For each column of the schema, whether it was given.
    given: Vec<bool>,
    /// Each number and its column. Their tiles wait until it is known how many there are.
    numbers: Vec<(Hash, f64)>,
    /// False if the schema shows that there are too many.
    may_tile: bool,
}

impl<'a> Record<'a> {
    pub(super) fn new(encoder: &'a Encoder) -> Self {
        let columns = encoder.schema().map_or(0, |schema| schema.columns().len());
        Self {
            encoder,
            features: Features::default(),
            given: vec![false; columns],
            numbers: Vec::new(),
            may_tile: encoder.schema().map_or(0, Schema::numbers) <= MOST_TILED,
        }
    }

    /// The schema's position for `name`; `None` without a schema. An unknown column is refused.
    pub fn locate(&self, name: &str) -> Result<Option<usize>> {
        let unknown = || {
            let (name, expects) = (Cell::Text(name).shown(), self.encoder.expects());
            invalid!("context has the unknown column {name}; expected {expects}")
        };
        let schema = self.encoder.schema();
        schema
            .map(|schema| schema.find(name).ok_or_else(unknown))
            .transpose()
    }

    pub fn set(&mut self, name: &str, cell: Cell<'_>) -> Result<()> {
        if let Some(position) = self.locate(name)? {
            return self.set_column(position, cell);
        }
        let hash = Hash::of(name);
        let place = Place {
            name: hash,
            value: hash.within(VALUES),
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
        let schema = self
            .encoder
            .schema()
            .expect("a position comes from a schema");
        let column = &schema.columns()[position];
        if std::mem::replace(&mut self.given[position], true) {
            return Err(invalid!("context gives the column {:?} twice", column.name));
        }
        let place = schema.place(position);
        match (&column.kind, cell.number()) {
            (Kind::Number { origin, .. }, Some(number)) if !number.is_nan() => {
                self.add_number(place, number, *origin)
            }
            (kind, _) => self.add_typed(kind, place, cell),
        }
        .map_err(|wanted| refusal(&column.name, cell, wanted))
    }

    /// Appends the row to `out`. Columns that were not given are missing.
    pub fn finish(&mut self, out: &mut RowBuf) -> Result<()> {
        let mut next = 0;
        while let Some(gap) = self.given[next..].iter().position(|given| !given) {
            next += gap;
            self.set_column(next, Cell::Missing)?;
        }
        self.given.fill(false);
        let count = self.numbers.len();
        for (column, number) in self.numbers.drain(..) {
            // Without a schema, an absent key gives nothing, so 0 always needs its tile.
            if count <= MOST_TILED || number == 0.0 {
                tiles(number, column).for_each(|tile| self.features.count_state(tile));
            }
        }
        self.features.drain_into(out)
    }

    fn add_typed(&mut self, kind: &Kind, place: Place, cell: Cell<'_>) -> Added {
        match kind {
            Kind::Ignored => Ok(()),
            Kind::Number {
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
            Kind::Date { order, origin } => {
                let text = cell.spelled().ok_or("a date")?;
                match order.parse(&text) {
                    Some(moment) => self.add_moment(place, moment, *origin),
                    None => self.add_missing(place, &text).ok_or("a date"),
                }
            }
            Kind::Text => {
                let text = cell.spelled().ok_or("text")?;
                count_words(&text, place.name, true, &mut self.features);
                Ok(())
            }
            Kind::Category | Kind::List => match cell {
                Cell::List(items) if *kind == Kind::List => self.add_items(place, items),
                _ => self.add_category(place, cell),
            },
        }
    }

    fn add_untyped(&mut self, place: Place, cell: Cell<'_>) -> Added {
        match (cell, cell.number()) {
            (_, Some(number)) => self.add_number(place, number, 0.0)?,
            (Cell::List(items), _) => self.add_items(place, items)?,
            (Cell::Text(text), _) => {
                if let Some(moment) = Moment::iso(text.trim()) {
                    self.add_moment(place, moment, OPEN_ORIGIN)?;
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
        is_missing(text).then(|| self.features.count_state(State::Missing.of(place.name, 0)))
    }

    fn add_category(&mut self, place: Place, cell: Cell<'_>) -> Added {
        let value = cell.spelled().ok_or("a category")?;
        if !value.is_empty() {
            self.features.count_state(category(&value, place.name));
        }
        Ok(())
    }

    fn add_items(&mut self, place: Place, items: &[Cell<'_>]) -> Added {
        for (position, &item) in (0..).zip(items) {
            match item.number() {
                Some(number) => {
                    let index = State::Item.of(place.name, position).within(VALUES);
                    self.add_value(index, number)
                        .or(Err("a list of finite numbers"))?;
                }
                None => self.add_category(place, item)?,
            }
        }
        Ok(())
    }

    fn add_moment(&mut self, place: Place, moment: Moment, origin: f64) -> Added {
        if let Some(date) = moment.date {
            self.features
                .count_state(State::Month.of(place.name, date.month));
            self.features
                .count_state(State::Weekday.of(place.name, date.weekday()));
        }
        // Midnight sharp is how spreadsheets hold a date without a time.
        if moment.seconds != 0 {
            self.features
                .count_state(State::Hour.of(place.name, moment.seconds / 3600));
        }
        self.add_value(place.value, moment.days() - origin)
    }
}

/// On failure, what the cell should have been.
type Added = std::result::Result<(), &'static str>;

const NUMBER: &str = "a finite number within float32";

#[cold]
fn refusal(column: &str, cell: Cell<'_>, wanted: &str) -> Error {
    let shown = match cell {
        Cell::Number(number) => format!("{number:e}"),
        _ => cell.shown(),
    };
    invalid!("column {column:?} holds {shown}, which is not {wanted}")
}
