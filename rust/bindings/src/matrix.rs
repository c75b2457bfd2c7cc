//! A CSR matrix lent to the core without a copy.

use cbhf_core::data::Rows;
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// The three arrays of a CSR matrix, and its width.
#[pyclass(frozen, module = "cbhf._core")]
pub struct Matrix {
    starts: Py<PyArray1<i64>>,
    indices: Py<PyArray1<u32>>,
    values: Py<PyArray1<f32>>,
    width: usize,
}

#[pymethods]
impl Matrix {
    #[new]
    fn new(
        starts: Py<PyArray1<i64>>,
        indices: Py<PyArray1<u32>>,
        values: Py<PyArray1<f32>>,
        width: usize,
    ) -> Self {
        Self {
            starts,
            indices,
            values,
            width,
        }
    }
}

impl Matrix {
    pub fn lend<'py>(&self, py: Python<'py>) -> PyResult<Lent<'py>> {
        Ok(Lent {
            starts: self.starts.bind(py).try_readonly()?,
            indices: self.indices.bind(py).try_readonly()?,
            values: self.values.bind(py).try_readonly()?,
            width: self.width,
        })
    }
}

/// A [`Matrix`] while the core reads it.
pub struct Lent<'py> {
    starts: PyReadonlyArray1<'py, i64>,
    indices: PyReadonlyArray1<'py, u32>,
    values: PyReadonlyArray1<'py, f32>,
    width: usize,
}

impl Lent<'_> {
    pub fn rows(&self) -> PyResult<Rows<'_>> {
        Rows::new(
            self.starts.as_slice()?,
            self.indices.as_slice()?,
            self.values.as_slice()?,
            self.width,
        )
        .or_raise()
    }
}
