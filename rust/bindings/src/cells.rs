//! A table's columns, handed to the core without an object for each cell.

use cbhf_core::encoder::{self as core, DateOrder, Decimal};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::error::OrRaise;

#[pyclass(frozen, module = "cbhf._core")]
pub struct Cells(pub core::Cells);

#[pymethods]
impl Cells {
    /// `values` are numbers, or strings that hold the cells end to end, `lengths` bytes each.
    /// With `counts`, each row is a list of so many values.
    #[new]
    #[pyo3(signature = (values, *, lengths=None, counts=None, flags=false))]
    fn new(
        values: &Bound<'_, PyAny>,
        lengths: Option<PyReadonlyArray1<'_, u32>>,
        counts: Option<PyReadonlyArray1<'_, u32>>,
        flags: bool,
    ) -> PyResult<Self> {
        let cells = if let Some(lengths) = lengths {
            let mut text = String::new();
            for piece in values.try_iter()? {
                text.push_str(&piece?.extract::<PyBackedStr>()?);
            }
            core::Cells::texts(text, lengths.as_slice()?).or_raise()?
        } else {
            let numbers = values
                .extract::<PyReadonlyArray1<'_, f64>>()?
                .as_array()
                .to_vec();
            if flags {
                core::Cells::Flags(numbers)
            } else {
                core::Cells::Numbers(numbers)
            }
        };
        match counts {
            Some(counts) => core::Cells::lists(cells, counts.as_slice()?)
                .map(Self)
                .or_raise(),
            None => Ok(Self(cells)),
        }
    }

    #[pyo3(signature = (*, comma, unit=""))]
    fn numbers<'py>(&self, py: Python<'py>, comma: bool, unit: &str) -> Bound<'py, PyArray1<f64>> {
        let decimal = if comma {
            Decimal::Comma
        } else {
            Decimal::Point
        };
        py.detach(|| self.0.numbers(decimal, unit)).into_pyarray(py)
    }

    #[pyo3(signature = (*, month_first))]
    fn days<'py>(&self, py: Python<'py>, month_first: bool) -> Bound<'py, PyArray1<f64>> {
        let order = if month_first {
            DateOrder::Mdy
        } else {
            DateOrder::Dmy
        };
        py.detach(|| self.0.days(order)).into_pyarray(py)
    }
}
