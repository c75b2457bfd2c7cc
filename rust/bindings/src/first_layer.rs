//! The sparse step of a neural agent's first layer, in place on PyTorch's memory.

use cbhf_core::first_layer::{Real, SparseRows, ascend};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArray3, PyReadwriteArray2, PyReadwriteArray3};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// The weights, their sums of squares, the gradient and the sizes.
type Step<'py, T> = (
    PyReadwriteArray3<'py, T>,
    PyReadwriteArray2<'py, T>,
    PyReadonlyArray3<'py, T>,
    PyReadonlyArray3<'py, T>,
);

fn take<T: Real + Element>(rows: &SparseRows, mut step: Step<T>) -> PyResult<()> {
    let (weights, squares) = (step.0.as_slice_mut()?, step.1.as_slice_mut()?);
    ascend(
        rows,
        weights,
        squares,
        step.2.as_slice()?,
        step.3.as_slice()?,
    )
    .or_raise()
}

#[pyfunction]
pub fn ascend_sparse(
    starts: PyReadonlyArray1<i32>,
    indices: PyReadonlyArray1<i32>,
    values: PyReadonlyArray1<f32>,
    step: &Bound<PyAny>,
) -> PyResult<()> {
    let rows = SparseRows {
        starts: starts.as_slice()?,
        indices: indices.as_slice()?,
        values: values.as_slice()?,
    };
    match step.extract() {
        Ok(step) => take::<f32>(&rows, step),
        Err(_) => take::<f64>(&rows, step.extract()?),
    }
}
