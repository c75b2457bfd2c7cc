//! The encoder, and batches of contexts as the arrays of a CSR matrix.

use cbhf_core::data::RowBuf;
use cbhf_core::encoder::{self as core, Column, Input, Schema};
use cbhf_core::state;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::cells::Cells;
use crate::context;
use crate::error::{OrRaise, in_python};

/// The values, indices and row starts of a CSR matrix, in SciPy's order.
pub type CsrArrays<'py> = (
    Bound<'py, PyArray1<f32>>,
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<i64>>,
);

/// Turns contexts into sparse rows. Without arguments it takes any context.
#[pyclass(frozen, eq, module = "cbhf._core")]
#[derive(PartialEq)]
pub struct Encoder(pub core::Encoder);

#[pymethods]
impl Encoder {
    /// Hashed features lie below this index, and embeddings from it on.
    #[classattr]
    const WIDTH: usize = core::WIDTH;

    #[new]
    fn new() -> Self {
        Self(core::Encoder::default())
    }

    #[staticmethod]
    fn of_width(width: usize) -> Self {
        Self(core::Encoder::new(Input::Vectors(width)))
    }

    /// `columns` is a JSON list of names and kinds.
    #[staticmethod]
    fn of_columns(columns: &str) -> PyResult<Self> {
        let columns: Vec<Column> = state::settings(columns).or_raise()?;
        let schema = Schema::try_from(columns).or_raise()?;
        Ok(Self(core::Encoder::new(Input::Table(schema))))
    }

    #[staticmethod]
    fn from_bytes(state: &[u8]) -> PyResult<Self> {
        core::Encoder::from_bytes(state).map(Self).or_raise()
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(
            py,
            state::json(&self.0).or_raise()?.as_bytes(),
        ))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let restore = py.get_type::<Self>().getattr("from_bytes")?;
        Ok((restore, (self.to_bytes(py)?,)))
    }

    #[getter]
    fn has_columns(&self) -> bool {
        self.0.schema().is_some()
    }

    #[getter]
    fn may_have_text(&self) -> bool {
        self.0.may_have_text()
    }

    #[getter]
    fn accepts_all(&self) -> bool {
        self.0.input == Input::Any
    }

    /// Whether both take the same contexts and read their cells alike, whatever their versions.
    fn reads_like(&self, other: &Self) -> bool {
        self.0.input == other.0.input
    }

    /// The width of the vectors that it takes, if it takes nothing else.
    #[getter]
    fn width(&self) -> Option<usize> {
        match self.0.input {
            Input::Vectors(width) => Some(width),
            _ => None,
        }
    }

    /// The contexts that it takes, in words.
    #[getter]
    fn expects(&self) -> String {
        self.0.expects()
    }

    fn mismatch(&self, context: &Bound<'_, PyAny>) -> PyResult<(Vec<String>, Vec<String>)> {
        context::mismatch(&self.0, context)
    }

    fn passage(&self, context: &Bound<'_, PyAny>) -> PyResult<String> {
        context::passage(&self.0, context)
    }

    /// Encodes each of `contexts`.
    fn encode<'py>(&self, contexts: &Bound<'py, PyAny>) -> PyResult<CsrArrays<'py>> {
        let py = contexts.py();
        let (mut all, mut row, mut starts) = (RowBuf::default(), RowBuf::default(), vec![0]);
        for (number, context) in contexts.try_iter()?.enumerate() {
            context::encode(&self.0, &context?, &mut row).map_err(|error| {
                PyErr::from_type(
                    error.get_type(py),
                    format!("row {number}: {}", error.value(py)),
                )
            })?;
            all.indices.extend(&row.indices);
            all.values.extend(&row.values);
            starts.push(all.indices.len() as i64);
            py.check_signals()?;
        }
        Ok(arrays(py, all, starts))
    }

    /// Encodes `rows` rows of named columns. `place` names a row for a message.
    fn encode_columns<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<(String, Py<Cells>)>,
        rows: usize,
        place: Py<PyAny>,
    ) -> PyResult<CsrArrays<'py>> {
        let columns: Vec<_> = columns
            .iter()
            .map(|(name, cells)| (&**name, cells.get()))
            .collect();
        let place = |row| {
            in_python(|py| place.call1(py, (row,))?.extract(py)).unwrap_or(format!("row {row}"))
        };
        let go_on = || in_python(|py| py.check_signals());
        let encoded = py
            .detach(|| self.0.table(&columns, rows, place, go_on))
            .or_raise()?;
        Ok(arrays(py, encoded.entries, encoded.starts))
    }

    /// Whether rows this wide are the table's own features already.
    fn is_encoded(&self, width: usize) -> bool {
        self.0.is_encoded(Some(width))
    }

    /// Whether the column of this name gives no feature.
    fn ignores(&self, column: &str) -> bool {
        let is_used = |schema: &Schema| schema.find(column).is_some_and(|at| schema.uses(at));
        self.0.schema().is_some_and(|schema| !is_used(schema)) && !self.has_object(column)
    }

    /// Whether the table has columns within an object of this name.
    fn has_object(&self, name: &str) -> bool {
        (self.0.schema()).is_some_and(|schema| !schema.fields_of(name).is_empty())
    }
}

pub fn arrays(py: Python<'_>, mut rows: RowBuf, starts: Vec<i64>) -> CsrArrays<'_> {
    rows.values.shrink_to_fit();
    rows.indices.shrink_to_fit();
    let (values, indices) = (rows.values.into_pyarray(py), rows.indices.into_pyarray(py));
    (values, indices, starts.into_pyarray(py))
}
