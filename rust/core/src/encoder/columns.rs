//! Whole columns, as a table's parser holds them.

use std::ops::Range;

use super::cell::is_missing;
use super::number::without_unit;
use super::tiles::MOST_TILED;
use super::{Cell, ColumnKind, DateOrder, Decimal, Encoder, FLAGS, flag, trimmed};
use crate::data::RowBuf;
use crate::memory::{prefetch, reserve};
use crate::{Error, Result, invalid};

/// How many rows of numbers are turned from columns into rows at a time.
const BLOCK: usize = 64;

/// One column.
pub trait Cells {
    fn rows(&self) -> usize;

    /// Calls `take` with the cell of `row`.
    fn with<T>(&self, row: usize, take: impl FnOnce(Cell<'_>) -> T) -> T;

    /// The cells, if they are floats that lie side by side, with NaN for any that are missing.
    fn floats(&self) -> Option<&[f64]>;

    /// Each cell as a number: NaN where it is missing, and infinity where it is a *stray*, a cell
    /// that spells no number. It gives up once there are more strays than `most_strays`.
    fn numbers(&self, decimal: Decimal, unit: &str, most_strays: usize) -> Option<Vec<f64>> {
        parsed(
            self,
            most_strays,
            true,
            #[inline(always)]
            |text| decimal.parse(without_unit(text, unit)),
        )
    }

    /// Each cell as days since 1970; otherwise as [`Cells::numbers`].
    fn days(&self, order: DateOrder, most_strays: usize) -> Option<Vec<f64>> {
        parsed(self, most_strays, false, |text| {
            Some(order.parse(text)?.days())
        })
    }

    /// Each cell as 1 for true and 0 for false; otherwise as [`Cells::numbers`].
    fn flags(&self, most_strays: usize) -> Option<Vec<f64>> {
        parsed(self, most_strays, false, |text| {
            flag(text, &FLAGS).map(f64::from)
        })
    }
}

/// `parse` of each cell's spelling. If `are_numbers_taken`, a number is its own value instead.
fn parsed(
    cells: &(impl Cells + ?Sized),
    mut most_strays: usize,
    are_numbers_taken: bool,
    parse: impl Fn(&str) -> Option<f64>,
) -> Option<Vec<f64>> {
    let missing = |text: &str| is_missing(text).then_some(f64::NAN);
    let mut values = Vec::with_capacity(cells.rows());
    for row in 0..cells.rows() {
        let value = cells.with(
            row,
            #[inline(always)]
            |cell| {
                let spelling;
                let text = match cell {
                    Cell::Text(text) => trimmed(text),
                    _ if are_numbers_taken && cell.number().is_some() => return cell.number(),
                    _ => {
                        spelling = cell.spelled()?;
                        &spelling
                    }
                };
                parse(text).or_else(|| missing(text))
            },
        );
        most_strays = most_strays.checked_sub(usize::from(value.is_none()))?;
        values.push(value.unwrap_or(f64::INFINITY));
    }
    Some(values)
}

/// The rows of a CSR matrix, end to end.
pub struct Encoded {
    pub entries: RowBuf,
    pub starts: Vec<i64>,
}

impl Encoder {
    /// Encodes `rows` rows of named columns, cell by cell as live contexts are. `place` names a
    /// row for a message, and `go_on` is called now and then, so that the caller can interrupt.
    /// A column that the schema lacks is skipped.
    pub fn table<'a, C: Cells>(
        &self,
        columns: &[(&str, &'a C)],
        rows: usize,
        place: impl Fn(usize) -> String,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Encoded> {
        let mut encoder = self.row()?;
        let mut located = Vec::with_capacity(columns.len());
        for &(name, cells) in columns {
            if cells.rows() != rows {
                return Err(invalid!("column {name:?} does not have {rows} rows"));
            }
            match self.schema().map(|schema| schema.find(name)) {
                Some(None) => {}
                position => located.push((position.flatten(), name, cells)),
            }
        }
        if let Some(schema) = self.schema() {
            // In the order of their features, which spares each row most of its sorting.
            located.sort_by_key(|(position, ..)| position.map(|at| schema.place(at).value));
        }
        // Numbers that get no tiles need only their origin subtracted, which is done for a block of
        // rows at once. A value that is not finite, and any other cell, then takes the usual way.
        let plain = |&(position, _, cells): &(Option<usize>, _, &'a C)| {
            let schema = self
                .schema()
                .filter(|schema| schema.numbers() > MOST_TILED)?;
            match schema.columns()[position?].kind {
                ColumnKind::Number { origin, .. } => Some((cells.floats()?, origin)),
                _ => None,
            }
        };
        let plain: Vec<_> = located.iter().map(plain).collect();
        let index = |position: Option<usize>| Some(self.schema()?.place(position?).value);
        let indices: Vec<_> = (located.iter())
            .map(|&(position, ..)| index(position).unwrap_or(0))
            .collect();
        let absent = encoder.absent(located.iter().filter_map(|column| column.0))?;
        let mut block = vec![f32::NAN; BLOCK * located.len()];

        let (mut entries, mut starts) = (RowBuf::default(), Vec::with_capacity(rows + 1));
        starts.push(0);
        for row in 0..rows {
            if row % BLOCK == 0 {
                transpose(&plain, row..rows.min(row + BLOCK), &mut block);
            }
            if row == BLOCK {
                // Growing step by step would copy all that came before, so the size is estimated.
                // It errs on the high side, since room that is never written costs nothing.
                let more = (entries.indices.len() * 9 / 8).div_ceil(BLOCK) * (rows - BLOCK);
                reserve(&mut entries.indices, more, "the features").ok();
                reserve(&mut entries.values, more, "the features").ok();
            }
            let values = &block[row % BLOCK * located.len()..][..located.len()];
            let mut next = 0;
            while next < located.len() {
                next += encoder.add_values(&indices[next..], &values[next..]);
                let Some(&(position, name, cells)) = located.get(next) else {
                    break;
                };
                let set = |cell: Cell<'_>| match position {
                    Some(at) => encoder.add_column(at, cell),
                    None => encoder.set_untyped(name, cell),
                };
                (cells.with(row, set))
                    .map_err(|error: Error| invalid!("{}: {error}", place(row)))?;
                next += 1;
            }
            for &position in &absent {
                encoder.add_column(position, Cell::Missing)?;
            }
            encoder.append_to(&mut entries)?;
            starts.push(entries.indices.len() as i64);
            if row % 4096 == 0 {
                go_on()?;
            }
        }
        Ok(Encoded { entries, starts })
    }
}

/// Writes these `rows` of each column that has floats, less its origin, into `block`, row by row.
fn transpose(columns: &[Option<(&[f64], f64)>], rows: Range<usize>, block: &mut [f32]) {
    /// Each column's piece is too short for the processor to fetch it in time by itself.
    const AHEAD: usize = 4;
    for (at, column) in columns.iter().enumerate() {
        if let Some(Some((floats, _))) = columns.get(at + AHEAD) {
            prefetch(&floats[rows.clone()]);
        }
        if let Some((floats, origin)) = column {
            for (row, value) in floats[rows.clone()].iter().enumerate() {
                block[row * columns.len() + at] = (value - origin) as f32;
            }
        }
    }
}
