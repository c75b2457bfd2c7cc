//! The measure by which questions are ranked, for Python's queues.

use cbhf_core::gate::Uncertainty;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

/// The uncertainty of each row of `beliefs`, by the measure that the budget gate uses by default.
#[pyfunction]
pub fn uncertainty<'py>(beliefs: PyReadonlyArray2<'py, f32>) -> Bound<'py, PyArray1<f32>> {
    let rows = beliefs.as_array();
    let measured = rows.outer_iter();
    let measured = measured.map(|belief| Uncertainty::default().of(&belief.to_vec()));
    PyArray1::from_iter(beliefs.py(), measured)
}
