//! A text read a line at a time, so that memory never depends on the size of the file.

use std::io::{self, BufRead};

use super::cursor::{Cursor, PADDING};
use crate::{Error, Result, invalid};

/// The longest line that a reader accepts.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// A line ends with LF, CRLF or CR.
pub struct Lines<R> {
    text: R,
    line: Vec<u8>,
    number: usize,
    bytes: usize,
    is_after_cr: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(text: R) -> Self {
        Self {
            text,
            line: Vec::new(),
            number: 0,
            bytes: 0,
            is_after_cr: false,
        }
    }

    /// How much has been read.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives the next line, from its first non-blank, to `parse`, whose errors gain the line's
    /// number. `None` at the end of the text.
    pub fn next<T>(&mut self, parse: impl FnOnce(Cursor) -> Result<T>) -> Result<Option<T>> {
        if !self.fill().map_err(cause_of)? {
            return Ok(None);
        }
        self.number += 1;
        self.bytes += self.line.len() + 1;
        let parsed = if self.line.len() > MAX_LINE_BYTES {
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

    /// Copies the next line without its end, and says whether there was one.
    fn fill(&mut self) -> io::Result<bool> {
        self.line.clear();
        if self.is_after_cr && self.text.fill_buf()?.first() == Some(&b'\n') {
            self.text.consume(1);
        }
        while self.line.len() <= MAX_LINE_BYTES {
            let chunk = self.text.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            let length = end.unwrap_or(chunk.len());
            self.line.extend_from_slice(&chunk[..length]);
            self.is_after_cr = chunk.get(length) == Some(&b'\r');
            self.text.consume(length + usize::from(end.is_some()));
            if end.is_some() || length == 0 {
                return Ok(end.is_some() || !self.line.is_empty());
            }
        }
        Ok(true)
    }
}

fn cause_of(error: io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|error| Error::Foreign(Box::new(error)))
}
