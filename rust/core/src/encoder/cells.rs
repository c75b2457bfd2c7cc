//! Whole columns, as a table's parser hands them over.

use super::number::{is_missing, without_unit};
use super::{Cell, DateOrder, Decimal, Encoder};
use crate::data::RowBuf;
use crate::{Error, Result, invalid};

/// One column. NaN and the empty string are missing cells.
#[derive(Debug)]
pub enum Cells {
    Numbers(Vec<f64>),
    /// 0, 1 or NaN.
    Flags(Vec<f64>),
    /// Cell i is `text[starts[i]..starts[i + 1]]`.
    Texts {
        text: String,
        starts: Vec<usize>,
    },
    /// Cell i holds the items `starts[i]..starts[i + 1]`.
    Lists {
        items: Box<Cells>,
        starts: Vec<usize>,
    },
}

impl Cells {
    /// Rows of lists: each takes the next `counts[row]` of `items`.
    pub fn lists(items: Self, counts: &[u32]) -> Result<Self> {
        let mut starts = vec![0];
        for (row, &count) in counts.iter().enumerate() {
            starts.push(starts[row] + count as usize);
        }
        if starts[counts.len()] != items.len() {
            return Err(invalid!("the lists' lengths do not add up to their items"));
        }
        let items = Box::new(items);
        Ok(Self::Lists { items, starts })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Flags(values) => values.len(),
            Self::Texts { starts, .. } | Self::Lists { starts, .. } => starts.len() - 1,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each cell as a number: NaN where it is missing, and infinity where it is a stray. It gives
    /// up once there are more strays than `most_strays`.
    pub fn numbers(&self, decimal: Decimal, unit: &str, most_strays: usize) -> Option<Vec<f64>> {
        match self {
            Self::Numbers(values) | Self::Flags(values) => Some(values.clone()),
            _ => self.parsed(most_strays, |text| decimal.parse(without_unit(text, unit))),
        }
    }

    /// Each cell as days since 1970; otherwise as [`Cells::numbers`].
    pub fn days(&self, order: DateOrder, most_strays: usize) -> Option<Vec<f64>> {
        self.parsed(most_strays, |text| Some(order.parse(text)?.days()))
    }

    fn parsed(
        &self,
        mut most_strays: usize,
        parse: impl Fn(&str) -> Option<f64>,
    ) -> Option<Vec<f64>> {
        let parsed = |cell: Cell<'_>| {
            let text = cell.spelled()?;
            parse(&text).or_else(|| is_missing(&text).then_some(f64::NAN))
        };
        let mut values = Vec::with_capacity(self.len());
        for row in 0..self.len() {
            let value = self.with(row, parsed);
            most_strays = most_strays.checked_sub(usize::from(value.is_none()))?;
            values.push(value.unwrap_or(f64::INFINITY));
        }
        Some(values)
    }

    fn scalar(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(values) if !values[row].is_nan() => Cell::Number(values[row]),
            Self::Flags(values) if !values[row].is_nan() => Cell::Flag(values[row] != 0.0),
            Self::Texts { text, starts } => Cell::Text(&text[starts[row]..starts[row + 1]]),
            _ => Cell::Missing,
        }
    }

    fn with<T>(&self, row: usize, take: impl FnOnce(Cell<'_>) -> T) -> T {
        let Self::Lists { items, starts } = self else {
            return take(self.scalar(row));
        };
        let items: Vec<_> = (starts[row]..starts[row + 1])
            .map(|at| items.scalar(at))
            .collect();
        take(Cell::List(&items))
    }
}

/// The rows of a CSR matrix, end to end.
pub struct Encoded {
    pub entries: RowBuf,
    pub starts: Vec<i64>,
}

impl Encoder {
    /// Encodes `rows` rows of named columns, cell by cell as live contexts are. `place` names a
    /// row for a message, and `go_on` is called now and then, so that the caller can interrupt.
    pub fn table(
        &self,
        columns: &[(&str, &Cells)],
        rows: usize,
        place: impl Fn(usize) -> String,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Encoded> {
        let mut record = self.record()?;
        let mut positions = Vec::with_capacity(columns.len());
        for (name, cells) in columns {
            if cells.len() != rows {
                return Err(invalid!("column {name:?} does not have {rows} rows"));
            }
            positions.push(record.locate(name)?);
        }
        let (mut entries, mut starts) = (RowBuf::default(), Vec::with_capacity(rows + 1));
        starts.push(0);
        for row in 0..rows {
            let placed = |error: Error| invalid!("{}: {error}", place(row));
            for ((name, cells), position) in columns.iter().zip(&positions) {
                cells
                    .with(row, |cell| match *position {
                        Some(position) => record.set_column(position, cell),
                        None => record.set(name, cell),
                    })
                    .map_err(placed)?;
            }
            record.finish(&mut entries)?;
            starts.push(entries.indices.len() as i64);
            if row % 4096 == 0 {
                go_on()?;
            }
        }
        Ok(Encoded { entries, starts })
    }
}
