//! Whole columns, as a table's parser holds them.

use std::hint::black_box;

use super::cell::is_missing;
use super::number::without_unit;
use super::{Cell, DateOrder, Decimal, Encoder, FLAGS, flag, trimmed};
use crate::data::RowBuf;
use crate::{Error, Result, invalid};

/// The numbers in a cache line.
const LINE: usize = 8;

/// One column.
pub trait Cells {
    fn rows(&self) -> usize;

    /// Calls `take` with the cell of `row`.
    fn with<T>(&self, row: usize, take: impl FnOnce(Cell<'_>) -> T) -> T;

    /// Each cell as a number: NaN where it is missing, and infinity where it is a *stray*, a cell
    /// that spells no number. It gives up once there are more strays than `most_strays`.
    fn numbers(&self, decimal: Decimal, unit: &str, most_strays: usize) -> Option<Vec<f64>> {
        parsed(self, most_strays, |text| {
            decimal.parse(without_unit(text, unit))
        })
    }

    /// Each cell as days since 1970; otherwise as [`Cells::numbers`].
    fn days(&self, order: DateOrder, most_strays: usize) -> Option<Vec<f64>> {
        parsed(self, most_strays, |text| Some(order.parse(text)?.days()))
    }

    /// Each cell as 1 for true and 0 for false; otherwise as [`Cells::numbers`].
    fn flags(&self, most_strays: usize) -> Option<Vec<f64>> {
        parsed(self, most_strays, |text| flag(text, &FLAGS).map(f64::from))
    }
}

fn parsed(
    cells: &(impl Cells + ?Sized),
    mut most_strays: usize,
    parse: impl Fn(&str) -> Option<f64>,
) -> Option<Vec<f64>> {
    let spelled = |text: &str| parse(text).or_else(|| is_missing(text).then_some(f64::NAN));
    let mut values = Vec::with_capacity(cells.rows());
    for row in 0..cells.rows() {
        let value = cells.with(
            row,
            #[inline(always)]
            |cell| match cell {
                Cell::Text(text) => spelled(trimmed(text)),
                _ => spelled(&cell.spelled()?),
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
    pub fn table(
        &self,
        columns: &[(&str, &impl Cells)],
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
        let (mut entries, mut starts) = (RowBuf::default(), Vec::with_capacity(rows + 1));
        starts.push(0);
        for row in 0..rows {
            if row % LINE == 0 && row + LINE < rows {
                // The processor cannot prefetch so many columns by itself. This loop touches the
                // next cache line of each, so that they all load at the same time.
                for (.., cells) in &located {
                    black_box(cells.with(row + LINE, |cell| cell.number()));
                }
            }
            let placed = |error: Error| invalid!("{}: {error}", place(row));
            for &(position, name, cells) in &located {
                match position {
                    Some(at) => cells.with(
                        row,
                        #[inline(always)]
                        |cell| encoder.set_column(at, cell),
                    ),
                    None => cells.with(row, |cell| encoder.set_untyped(name, cell)),
                }
                .map_err(placed)?;
            }
            encoder.finish(&mut entries)?;
            starts.push(entries.indices.len() as i64);
            if row % 4096 == 0 {
                go_on()?;
            }
        }
        Ok(Encoded { entries, starts })
    }
}
