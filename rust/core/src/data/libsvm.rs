//! LIBSVM text: `label,label index:value index:value # comment`, a row to a line.

use std::io::{BufRead, Write};

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, is_blank};
use super::lines::Lines;
use super::{Csr, Labelled, MAX_ACTIONS, MAX_FEATURES, Row};
use crate::memory::reserve;
use crate::{Result, invalid};

/// What a LIBSVM text holds.
pub struct Libsvm {
    /// Indices are left as written. Actions are the distinct labels, from the lowest.
    pub data: Labelled,
    /// Whether index 0 occurs, even with the value 0.
    pub has_zero: bool,
    /// Each row's query, numbered from 1 in the order of the file, or 0 if it has no `qid:`.
    pub queries: Vec<u32>,
}

pub fn read(text: impl BufRead) -> Result<Libsvm> {
    let mut lines = Lines::new(text);
    let (mut data, mut has_zero, mut queries) = (Labelled::default(), false, Vec::new());
    let mut numbers = FxHashMap::<Vec<u8>, u32>::default();
    let mut row = |mut line: Cursor| {
        if line.is_done(b'#') {
            return Ok(());
        }
        labels(&mut line, |label| match i32::try_from(label) {
            Ok(label) => data.labels.push(label.abs_diff(i32::MIN), 1.0),
            Err(_) => Err(invalid!("label {label} does not fit in 32 bits")),
        })?;
        reserve(&mut queries, 1, "the data set")?;
        queries.push(query(&mut line).map_or(0, |id| {
            let next = numbers.len() as u32 + 1;
            let known = numbers.get(id).copied();
            known.unwrap_or_else(|| *numbers.entry(id.to_vec()).or_insert(next))
        }));
        let (lowest, width) = features(line, &mut data.features)?;
        if width > MAX_FEATURES as u64 {
            let (index, limit) = (width - 1, MAX_FEATURES - 1);
            return Err(invalid!("feature {index} is beyond the limit of {limit}"));
        }
        has_zero |= lowest == 0;
        data.features.width = data.features.width.max(width as usize);
        data.end_row()
    };
    while lines.next(&mut row)?.is_some() {}
    number_actions(&mut data)?;
    Ok(Libsvm {
        data: data.finished()?,
        has_zero,
        queries,
    })
}

/// Turns each label, kept as its distance from `i32::MIN`, into its rank. Rows stay sorted.
fn number_actions(data: &mut Labelled) -> Result<()> {
    let mut ranks = FxHashMap::default();
    for &label in &data.labels.indices {
        ranks.entry(label).or_insert(0);
        if ranks.len() > MAX_ACTIONS {
            break;
        }
    }
    let mut distinct: Vec<_> = ranks.iter_mut().collect();
    distinct.sort_unstable();
    for (&label, rank) in distinct {
        *rank = data.add_action(i32::MIN.wrapping_add_unsigned(label).to_string())?;
    }
    for label in &mut data.labels.indices {
        *label = ranks[label];
    }
    Ok(())
}

/// Calls `each` for every label at the start of a row, and stops at the row's first feature.
pub(super) fn labels(line: &mut Cursor, mut each: impl FnMut(i64) -> Result<()>) -> Result<()> {
    while !line.is_done(b'#') {
        let start = *line;
        let sign = if !line.eat(b'+') && line.eat(b'-') {
            -1
        } else {
            1
        };
        let whole = line.whole().and_then(|whole| i64::try_from(whole).ok());
        let stops = |byte| is_blank(byte) || matches!(byte, b',' | b':' | b'#');
        let is_plain = line.until(stops).is_empty();
        if line.peek() == b':' {
            *line = start;
            break;
        }
        let label = match whole {
            Some(whole) if is_plain => Some(sign * whole),
            _ => whole_float({ start }.until(stops)),
        };
        each(label.ok_or_else(|| start.expected("a whole number as a label"))?)?;
        line.skip_blanks();
        if !line.eat(b',') {
            break;
        }
        line.skip_blanks();
    }
    Ok(())
}

/// A whole number spelled as `2.0` or `2e0`.
pub(super) fn whole_float(word: &[u8]) -> Option<i64> {
    let value: f64 = str::from_utf8(word).ok()?.parse().ok()?;
    (value.fract() == 0.0 && value.abs() < 2_f64.powi(53)).then_some(value as i64)
}

/// Steps over `qid:id`, if it is next, and gives the id.
pub(super) fn query<'a>(line: &mut Cursor<'a>) -> Option<&'a [u8]> {
    if line.peek() != b'q' {
        return None;
    }
    let mut rest = *line;
    let id = rest.until(is_blank).strip_prefix(b"qid:")?;
    rest.skip_blanks();
    *line = rest;
    Some(id)
}

/// Adds the rest of the line to `matrix`. Gives the lowest index, and one more than the highest.
pub(super) fn features(mut line: Cursor, matrix: &mut Csr) -> Result<(u64, u64)> {
    let (mut lowest, mut width) = (u64::MAX, 0);
    while !line.is_done(b'#') {
        let start = line;
        let (Some(index), true) = (line.whole(), line.eat(b':')) else {
            return Err(start.expected("index:value"));
        };
        matrix.push(index as u32, line.number()?)?;
        lowest = lowest.min(index);
        width = width.max(index + 1);
        line.skip_blanks();
    }
    Ok((lowest, width))
}

/// Appends a row, which is also a row of XC text, counting its features from `base`.
///
/// Each value has the fewest digits that read back as the same number.
pub fn write_row(text: &mut Vec<u8>, labels: impl Iterator<Item = i64>, row: Row, base: u32) {
    const IN_MEMORY: &str = "writing to memory succeeds";
    for (count, label) in labels.enumerate() {
        let comma = if count > 0 { "," } else { "" };
        write!(text, "{comma}{label}").expect(IN_MEMORY);
    }
    for (index, value) in row.iter() {
        let index = index + base;
        if value == 0.0 || (1e-5..1e16).contains(&value.abs()) {
            write!(text, " {index}:{value}").expect(IN_MEMORY);
        } else {
            write!(text, " {index}:{value:e}").expect(IN_MEMORY);
        }
    }
    text.push(b'\n');
}
