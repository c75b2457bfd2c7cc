//! The readers and the writer of sparse text, on Python's text streams.

use std::io::{self, BufRead, Read};

use cbhf_core::data::arff::{self, AttributeKind, Role};
use cbhf_core::data::{Csr, Labelled, libsvm, xc};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

use crate::error::{OrRaise, in_python};
use crate::matrix::Matrix;

/// Few enough characters to stay in the processor's cache between decoding and parsing.
const CHUNK: usize = 1 << 16;

/// A Python text stream. It takes the GIL, and looks for Ctrl-C, once for each chunk.
pub struct Stream {
    stream: Py<PyAny>,
    chunk: Option<PyBackedStr>,
    used: usize,
}

impl Stream {
    pub fn new(stream: Py<PyAny>) -> Self {
        Self {
            stream,
            chunk: None,
            used: 0,
        }
    }

    fn unread(&self) -> &[u8] {
        &self.chunk.as_deref().unwrap_or_default().as_bytes()[self.used..]
    }
}

impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread().is_empty() {
            in_python(|py| {
                py.check_signals()?;
                let chunk = self.stream.call_method1(py, "read", (CHUNK,))?;
                (self.chunk, self.used) = (Some(chunk.extract(py)?), 0);
                Ok(())
            })
            .map_err(io::Error::other)?;
        }
        Ok(self.unread())
    }

    fn consume(&mut self, amount: usize) {
        self.used += amount;
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// Starts, indices, values and width. NumPy takes over the vectors without a copy.
type Arrays<'py> = (Array<'py, i64>, Array<'py, u32>, Array<'py, f32>, usize);
/// Features, labels and actions.
type Parsed<'py> = (Arrays<'py>, Arrays<'py>, Vec<String>);

fn parsed(py: Python<'_>, data: Labelled) -> Parsed<'_> {
    let arrays = |matrix: Csr| {
        (
            matrix.starts.into_pyarray(py),
            matrix.indices.into_pyarray(py),
            matrix.values.into_pyarray(py),
            matrix.width,
        )
    };
    (arrays(data.features), arrays(data.labels), data.actions)
}

#[pyfunction]
fn read_xc(py: Python<'_>, text: Py<PyAny>) -> PyResult<Parsed<'_>> {
    let data = py.detach(|| xc::read(Stream::new(text))).or_raise()?;
    Ok(parsed(py, data))
}

/// The fields of [`libsvm::Libsvm`], in order.
#[pyfunction]
fn read_libsvm(py: Python<'_>, text: Py<PyAny>) -> PyResult<(Parsed<'_>, bool, Array<'_, u32>)> {
    let file = py.detach(|| libsvm::read(Stream::new(text))).or_raise()?;
    let queries = file.queries.into_pyarray(py);
    Ok((parsed(py, file.data), file.has_zero, queries))
}

/// An attribute's name, its kind and, for a date, its declared format.
type Declaration = (String, &'static str, String);

/// The relation and the attributes.
#[pyfunction]
fn read_arff_header(text: Py<PyAny>) -> PyResult<(String, Vec<Declaration>)> {
    let header = arff::read_header(Stream::new(text)).or_raise()?;
    let attributes = header.attributes.into_iter().map(|attribute| {
        let kind = match attribute.kind {
            AttributeKind::Numeric => "numeric",
            AttributeKind::Nominal(_) if attribute.is_bit() => "bit",
            AttributeKind::Nominal(_) if attribute.flag().is_some() => "flag",
            AttributeKind::Nominal(_) => "nominal",
            AttributeKind::String => "string",
            AttributeKind::Date(ref format) => return (attribute.name, "date", format.clone()),
        };
        (attribute.name, kind, String::new())
    });
    Ok((header.relation, attributes.collect()))
}

/// The fields of [`arff::Arff`], in order.
type ParsedArff<'py> = (
    Parsed<'py>,
    Vec<String>,
    Vec<Vec<Option<String>>>,
    usize,
    usize,
);

#[pyfunction]
fn read_arff(py: Python<'_>, text: Py<PyAny>, roles: Vec<PyBackedStr>) -> PyResult<ParsedArff<'_>> {
    let roles = roles.iter().map(|role| match &role[..] {
        "feature" => Ok(Role::Feature),
        "label" => Ok(Role::Label),
        "class" => Ok(Role::Class),
        "cells" => Ok(Role::Cells),
        "ignored" => Ok(Role::Ignored),
        other => Err(PyValueError::new_err(format!("roles holds {other:?}"))),
    });
    let roles = roles.collect::<PyResult<Vec<_>>>()?;
    let arff = py
        .detach(|| arff::read(Stream::new(text), &roles))
        .or_raise()?;
    Ok((
        parsed(py, arff.data),
        arff.feature_names,
        arff.cells,
        arff.missing,
        arff.weighted,
    ))
}

/// Lines of XC or LIBSVM text. Action `a` is written as `numbers[a]`.
#[pyfunction]
fn write_rows<'py>(
    py: Python<'py>,
    features: &Matrix,
    labels: &Matrix,
    numbers: numpy::PyReadonlyArray1<i64>,
    one_based: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let (features, labels) = (features.lend(py)?, labels.lend(py)?);
    let (features, labels, numbers) = (features.rows()?, labels.rows()?, numbers.as_slice()?);
    if numbers.len() != labels.width() {
        return Err(PyValueError::new_err("numbers must cover every action"));
    }
    let mut text = Vec::new();
    for (row, labels) in std::iter::zip(features.iter(), labels.iter()) {
        let labels = labels.iter().filter(|&(_, value)| value != 0.0);
        let labels = labels.map(|(action, _)| numbers[action as usize]);
        libsvm::write_row(&mut text, labels, row, one_based.into());
    }
    Ok(PyBytes::new(py, &text))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_xc, module)?)?;
    module.add_function(wrap_pyfunction!(read_libsvm, module)?)?;
    module.add_function(wrap_pyfunction!(read_arff_header, module)?)?;
    module.add_function(wrap_pyfunction!(read_arff, module)?)?;
    module.add_function(wrap_pyfunction!(write_rows, module)?)
}
