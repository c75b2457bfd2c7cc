//! A table's columns, handed to the core.

use cbhf_core::encoder::{self as core, DateOrder, Decimal};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::error::OrRaise;

type Parsed<'py> = Option<Bound<'py, PyArray1<f64>>>;

#[pyclass(frozen, module = "cbhf._core")]
pub struct Cells(pub core::Cells);

#[pymethods]
impl Cells {
    /// `values` are an array of numbers, or lists of strings and None, to be read end to end.
    /// With `counts`, each row is a list of so many values.
    #[new]
    #[pyo3(signature = (values, *, counts=None, flags=false))]
    fn new(
        values: &Bound<'_, PyAny>,
        counts: Option<PyReadonlyArray1<'_, u32>>,
        flags: bool,
    ) -> PyResult<Self> {
        let cells = match values.extract::<PyReadonlyArray1<'_, f64>>() {
            Ok(numbers) if flags => core::Cells::Flags(numbers.as_array().to_vec()),
            Ok(numbers) => core::Cells::Numbers(numbers.as_array().to_vec()),
            Err(_) => texts(values)?,
        };
        match counts {
            Some(counts) => core::Cells::lists(cells, counts.as_slice()?)
                .map(Self)
                .or_raise(),
            None => Ok(Self(cells)),
        }
    }

    fn numbers<'py>(
        &self,
        py: Python<'py>,
        unit: &str,
        comma: bool,
        most_strays: usize,
    ) -> Parsed<'py> {
        let decimal = if comma {
            Decimal::Comma
        } else {
            Decimal::Point
        };
        let values = py.detach(|| self.0.numbers(decimal, unit, most_strays))?;
        Some(values.into_pyarray(py))
    }

    fn days<'py>(&self, py: Python<'py>, month_first: bool, most_strays: usize) -> Parsed<'py> {
        let order = if month_first {
            DateOrder::Mdy
        } else {
            DateOrder::Dmy
        };
        let values = py.detach(|| self.0.days(order, most_strays))?;
        Some(values.into_pyarray(py))
    }
}

fn texts(pieces: &Bound<'_, PyAny>) -> PyResult<core::Cells> {
    let (mut text, mut starts) = (String::new(), vec![0]);
    for piece in pieces.try_iter()? {
        for cell in piece?.cast::<PyList>()? {
            if !cell.is_none() {
                text.push_str(cell.cast::<PyString>()?.to_str()?);
            }
            starts.push(text.len());
        }
    }
    Ok(core::Cells::Texts { text, starts })
}
