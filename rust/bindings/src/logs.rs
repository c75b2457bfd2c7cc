//! What reading and judging logs needs of the core.

use cbhf_core::data::vw;
use cbhf_core::logs::{self, LoggedRounds};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::matrix::Matrix;
use crate::pulse::detached;
use crate::readers::Stream;

/// The fields of [`vw::Lines`], by name.
#[pyfunction]
fn read_vw(py: Python<'_>, text: Py<PyAny>) -> PyResult<Bound<'_, PyDict>> {
    let lines = py.detach(|| vw::read(Stream::new(text))).or_raise()?;
    let (listed_lines, listed_actions): (Vec<u32>, Vec<u32>) = lines.listed.into_iter().unzip();
    let fields = PyDict::new(py);
    fields.set_item("starts", lines.features.starts.into_pyarray(py))?;
    fields.set_item("indices", lines.features.indices.into_pyarray(py))?;
    fields.set_item("values", lines.features.values.into_pyarray(py))?;
    fields.set_item("names", lines.names)?;
    fields.set_item("structured", lines.structured)?;
    fields.set_item("numbers", lines.numbers.into_pyarray(py))?;
    fields.set_item("blocks", lines.blocks.into_pyarray(py))?;
    fields.set_item("shared", lines.shared.into_pyarray(py))?;
    fields.set_item("actions", lines.actions.into_pyarray(py))?;
    fields.set_item("costs", lines.costs.into_pyarray(py))?;
    fields.set_item("probabilities", lines.probabilities.into_pyarray(py))?;
    fields.set_item("listed_lines", listed_lines.into_pyarray(py))?;
    fields.set_item("listed_actions", listed_actions.into_pyarray(py))?;
    Ok(fields)
}

/// A hash of each row.
#[pyfunction]
fn context_hashes<'py>(py: Python<'py>, contexts: &Matrix) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let lent = contexts.lend(py)?;
    let rows = lent.rows()?;
    Ok(PyArray1::from_iter(py, rows.iter().map(logs::context_hash)))
}

/// See [`logs::moments`].
#[pyfunction]
fn moments(parts: Vec<(f64, PyReadonlyArray1<f64>)>, count: usize) -> PyResult<(f64, f64, f64)> {
    let lent = parts
        .iter()
        .map(|(factor, column)| Ok((*factor, column.as_slice()?)));
    let lent = lent.collect::<PyResult<Vec<_>>>()?;
    Ok(logs::moments(&lent, count).or_raise()?.into())
}

#[pyclass(frozen, module = "cbhf._core")]
struct RewardModel(logs::RewardModel);

#[pymethods]
impl RewardModel {
    #[new]
    fn new(
        contexts: Bound<Matrix>,
        played: PyReadonlyArray1<u32>,
        rewards: PyReadonlyArray1<f32>,
        weights: PyReadonlyArray1<f32>,
        rounds: PyReadonlyArray1<u32>,
        actions: usize,
    ) -> PyResult<Self> {
        let lent = contexts.get().lend(contexts.py())?;
        let log = LoggedRounds {
            contexts: lent.rows()?,
            actions: played.as_slice()?,
            rewards: rewards.as_slice()?,
            weights: weights.as_slice()?,
        };
        let rounds = rounds.as_slice()?;
        detached(contexts.py(), None, |pulse| {
            logs::RewardModel::fit(log, rounds, actions, pulse).map(Self)
        })
    }

    /// Each action's logit, a row after another.
    fn logits<'py>(&self, contexts: Bound<'py, Matrix>) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (lent, mut logits) = (contexts.get().lend(contexts.py())?, Vec::new());
        self.0.logits(lent.rows()?, &mut logits);
        Ok(logits.into_pyarray(contexts.py()))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<RewardModel>()?;
    module.add_function(wrap_pyfunction!(context_hashes, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(read_vw, module)?)
}
