//! The Extreme Classification Repository's text: the line `rows features actions`, then LIBSVM
//! rows whose labels and indices count from 0.

use std::io::BufRead;

use super::cursor::Cursor;
use super::lines::Lines;
use super::{Labelled, MAX_ACTIONS, MAX_FEATURES, libsvm};
use crate::memory::reserve;
use crate::{Result, invalid};

/// Each blank line takes memory, since it may prove to be a row.
const MAX_SPARE_BLANKS: usize = 1_000_000;

/// Reads the text. The header's counts are checked, but never trusted to size an allocation.
pub fn read(text: impl BufRead) -> Result<Labelled> {
    let mut lines = Lines::new(text);
    let [height, width, actions] = loop {
        match lines.next(header)? {
            Some(Some(shape)) => break shape,
            Some(None) => {}
            None => return Err(invalid!("holds no rows")),
        }
    };
    let mut data = Labelled::default();
    data.features.width = width as usize;
    data.labels.width = actions as usize;
    let mut blanks = Vec::new();
    let mut row = |mut line: Cursor| {
        let count = data.features.height();
        match line.peek() {
            b'#' => return Ok(()),
            b'\n' if blanks.len() > MAX_SPARE_BLANKS + 2 * (count - blanks.len()) => {
                return Err(invalid!("more than a million blank lines, and few rows"));
            }
            b'\n' => {
                reserve(&mut blanks, 1, "the data set")?;
                blanks.push(count);
            }
            _ if (count - blanks.len()) as u64 == height => {
                return Err(invalid!("more rows than the header's {height}"));
            }
            _ => {}
        }
        libsvm::labels(&mut line, |label| match u64::try_from(label) {
            Ok(label) if label < actions => data.labels.push(label as u32, 1.0),
            _ => Err(invalid!(
                "label {label} is out of range: the header says {actions} labels, counted from 0"
            )),
        })?;
        libsvm::query(&mut line);
        let (_, needed) = libsvm::features(line, &mut data.features)?;
        if needed > width {
            return Err(invalid!(
                "feature {} is out of range: the header says {width} features, counted from 0",
                needed - 1
            ));
        }
        data.end_row()
    };
    while lines.next(&mut row)?.is_some() {}
    settle_blank_lines(&mut data, &blanks, height)?;
    data.finished()
}

fn header(mut line: Cursor) -> Result<Option<[u64; 3]>> {
    const WANTED: &str = "the header \"rows features labels\"";
    if line.is_done(b'#') {
        return Ok(None);
    }
    let mut shape = [0; 3];
    for count in &mut shape {
        let start = line;
        *count = line.whole().ok_or_else(|| start.expected(WANTED))?;
        line.skip_blanks();
    }
    if !line.is_done(b'#') {
        return Err(line.expected(&format!("nothing after {WANTED}")));
    }
    for (count, limit, what) in [
        (shape[1], MAX_FEATURES, "features"),
        (shape[2], MAX_ACTIONS, "labels"),
    ] {
        if count > limit as u64 {
            return Err(invalid!("{count} {what} are beyond the limit of {limit}"));
        }
    }
    Ok(Some(shape))
}

/// A blank line is either spacing or a row with no label and no feature: the header tells which.
/// `blanks` are the rows that were read from blank lines.
fn settle_blank_lines(data: &mut Labelled, blanks: &[usize], height: u64) -> Result<()> {
    let all = data.features.height();
    let filled = all - blanks.len();
    let trailing = std::iter::zip(blanks.iter().rev(), (0..all).rev())
        .take_while(|&(&blank, row)| blank == row)
        .count();
    let spacing = match usize::try_from(height) {
        Ok(height) if height == filled => blanks,
        Ok(height) if (all - trailing..=all).contains(&height) => &blanks[height - filled..],
        _ => {
            return Err(invalid!(
                "line 1: the header says {height} rows, but the file holds {filled}"
            ));
        }
    };
    for matrix in [&mut data.features, &mut data.labels] {
        let (mut row, mut spacing) = (0, spacing.iter().peekable());
        matrix.starts.retain(|_| {
            row += 1;
            spacing.next_if_eq(&&(row - 1)).is_none()
        });
    }
    Ok(())
}
