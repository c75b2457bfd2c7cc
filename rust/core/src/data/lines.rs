//! A text read a line at a time, so that memory never depends on the size of the file.

use std::io::{self, BufRead, Read};

use super::cursor::{Cursor, PADDING};
use crate::{Error, Result, invalid};

/// The longest line that a reader accepts.
pub const MAX_LINE_BYTES: usize = 64 << 20;

pub struct Lines<R> {
    text: R,
    line: Vec<u8>,
    number: usize,
    bytes: usize,
}

impl<R: BufRead> Lines<R> {
    pub fn new(text: R) -> Self {
        Self {
            text,
            line: Vec::new(),
            number: 0,
            bytes: 0,
        }
    }

    /// How much has been read.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives the next line, from its first non-blank, to `parse`, whose errors gain the line's
    /// number. `None` at the end of the text.
    pub fn next<T>(&mut self, parse: impl FnOnce(Cursor) -> Result<T>) -> Result<Option<T>> {
        self.line.clear();
        let length = (&mut self.text)
            .take(MAX_LINE_BYTES as u64 + 1)
            .read_until(b'\n', &mut self.line)
            .map_err(cause_of)?;
        if length == 0 {
            return Ok(None);
        }
        self.number += 1;
        self.bytes += length;
        let parsed = if length > MAX_LINE_BYTES {
            Err(invalid!("longer than {} MiB", MAX_LINE_BYTES >> 20))
        } else {
            self.line.extend_from_slice(&PADDING);
            parse(Cursor::new(&self.line))
        };
        parsed.map(Some).map_err(|error| match error {
            Error::Invalid(fault) => invalid!("line {}: {fault}", self.number),
            other => other,
        })
    }
}

fn cause_of(error: io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|error| Error::Foreign(Box::new(error)))
}
