//! A saved state as a stream of chunks, which Python frames and checksums.
//!
//! The GIL is released throughout, except while Python handles a chunk.

use std::io::{self, BufWriter, Cursor, Read, Write};

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::OrRaise;

const CHUNK_BYTES: usize = 1 << 20;

/// A Python function that takes or gives chunks, and what it raised if it failed.
struct Chunks {
    function: Py<PyAny>,
    raised: Option<PyErr>,
    unread: Cursor<Vec<u8>>,
}

impl Chunks {
    fn new(function: Py<PyAny>) -> Self {
        Self {
            function,
            raised: None,
            unread: Cursor::default(),
        }
    }

    /// The encoder would reduce an exception to text, so it is kept here to be raised again.
    fn call<T>(&mut self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> io::Result<T> {
        if self.raised.is_none() {
            match Python::attach(|py| call(self.function.bind(py))) {
                Ok(value) => return Ok(value),
                Err(raised) => self.raised = Some(raised),
            }
        }
        Err(io::Error::other("Python raised an exception"))
    }

    fn finish<T>(self, result: cbhf_core::Result<T>) -> PyResult<T> {
        self.raised.map_or_else(|| result.or_raise(), Err)
    }
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = bytes.len().min(CHUNK_BYTES);
        self.call(|write| {
            // Unlike `PyBytes::new`, this raises MemoryError where there is no room.
            let chunk = PyBytes::new_with(write.py(), size, |chunk| {
                chunk.copy_from_slice(&bytes[..size]);
                Ok(())
            })?;
            write.call1((chunk,)).map(|_| size)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Chunks {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            let chunk =
                self.call(|read| Ok(read.call0()?.cast::<PyBytes>()?.as_bytes().to_vec()))?;
            self.unread = Cursor::new(chunk);
        }
        self.unread.read(out)
    }
}

/// Calls `write_chunk(bytes)` with all that `save` writes.
pub fn write(
    py: Python,
    write_chunk: Py<PyAny>,
    save: impl FnOnce(&mut dyn Write) -> cbhf_core::Result<()> + Send,
) -> PyResult<()> {
    let mut chunks = Chunks::new(write_chunk);
    let result = py.detach(|| {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, &mut chunks);
        save(&mut out)?;
        out.flush()
            .map_err(|error| cbhf_core::Error::Foreign(error.into()))
    });
    chunks.finish(result)
}

/// Gives `restore` the bytes of successive calls of `read_chunk()`, which ends with an empty one.
pub fn read<T: Send>(
    py: Python,
    read_chunk: Py<PyAny>,
    restore: impl FnOnce(&mut dyn Read) -> cbhf_core::Result<T> + Send,
) -> PyResult<T> {
    let mut chunks = Chunks::new(read_chunk);
    let result = py.detach(|| restore(&mut chunks));
    chunks.finish(result)
}
