//! Weka's ARFF, dense and sparse.

mod columns;
mod header;
mod words;

use std::io::BufRead;

pub use columns::{Arff, Role};
pub use header::{Attribute, AttributeKind, Header};

use self::columns::Columns;
use super::cursor::Cursor;
use super::lines::Lines;
use crate::{Result, invalid};

/// A sparse row that omits a nominal attribute has its first value, so a short text can imply a
/// vast matrix. Beyond this many values, a text may imply `MAX_VALUES_A_BYTE` for each byte.
const FREE_VALUES: usize = 1 << 25;
const MAX_VALUES_A_BYTE: usize = 16;

/// Reads no further than `@data`.
pub fn read_header(text: impl BufRead) -> Result<Header> {
    Header::read(&mut Lines::new(text))
}

/// Reads the rows, given a role for each attribute of the header.
pub fn read(text: impl BufRead, roles: &[Role]) -> Result<Arff> {
    let mut lines = Lines::new(text);
    let header = Header::read(&mut lines)?;
    let mut columns = Columns::new(&header.attributes, roles)?;
    let mut last_given_in = vec![0; roles.len()];
    let mut number = 0;
    loop {
        number += 1;
        let allowed = FREE_VALUES.max(MAX_VALUES_A_BYTE * lines.bytes());
        let row = |mut line: Cursor| {
            if line.is_done(b'%') {
                return Ok(());
            }
            if line.eat(b'{') {
                sparse_row(&mut line, &mut columns, &mut last_given_in, number)?;
            } else {
                dense_row(&mut line, &mut columns)?;
            }
            if columns.stored() > allowed {
                return Err(invalid!(
                    "the nominal values that sparse rows omit come to more than \
                     {MAX_VALUES_A_BYTE} for each byte of the file"
                ));
            }
            end_row(line, &mut columns)
        };
        if lines.next(row)?.is_none() {
            return columns.finished();
        }
    }
}

/// Steps over a comma and the blanks around it; blanks alone separate values too.
#[inline(always)]
fn separator(line: &mut Cursor) {
    if !line.eat(b',') {
        line.skip_blanks();
        line.eat(b',');
    }
    line.skip_blanks();
}

fn dense_row(line: &mut Cursor, columns: &mut Columns) -> Result<()> {
    let count = columns.count();
    for attribute in 0..count {
        if line.is_done(b'%') {
            return Err(invalid!(
                "{attribute} values, but the header has {count} attributes"
            ));
        }
        columns.read(attribute, line)?;
        separator(line);
    }
    Ok(())
}

fn sparse_row(
    line: &mut Cursor,
    columns: &mut Columns,
    last_given_in: &mut [usize],
    row: usize,
) -> Result<()> {
    let count = columns.count();
    line.skip_blanks();
    while !line.eat(b'}') {
        let start = *line;
        let (Some(index), true) = (line.whole(), line.eat(b' ') || line.eat(b'\t')) else {
            return Err(start.expected("an index and its value, or \"}\""));
        };
        if index >= count as u64 {
            return Err(invalid!(
                "index {index} is out of range: the header has {count} attributes, counted from 0"
            ));
        }
        if std::mem::replace(&mut last_given_in[index as usize], row) == row {
            return Err(invalid!("index {index} appears twice"));
        }
        line.skip_blanks();
        if matches!(line.peek(), b',' | b'}') {
            return Err(line.expected(&format!("a value for index {index}")));
        }
        columns.read(index as usize, line)?;
        separator(line);
    }
    separator(line);
    columns.fill_omitted(|attribute| last_given_in[attribute] != row)
}

fn end_row(mut line: Cursor, columns: &mut Columns) -> Result<()> {
    if line.eat(b'{') {
        line.skip_blanks();
        columns.arff.weighted += usize::from(line.number()? != 1.0);
        line.skip_blanks();
        if !line.eat(b'}') {
            return Err(line.expected("\"}\" after the row's weight"));
        }
        line.skip_blanks();
    }
    if !line.is_done(b'%') {
        let count = columns.count();
        return Err(line.expected(&format!("no more values than the {count} attributes")));
    }
    columns.arff.data.end_row()
}
