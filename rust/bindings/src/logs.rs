//! Vowpal Wabbit's text, the keys by which a log is recognised, moments, and the reward model.

use cbhf_core::data::vw;
use cbhf_core::logs::{self, Played};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::matrix::Matrix;
use crate::pulse::detached;
use crate::readers::Stream;

/// The fields of [`vw::Rounds`], by name.
#[pyfunction]
fn read_vw(py: Python<'_>, text: Py<PyAny>) -> PyResult<Bound<'_, PyDict>> {
    let rounds = py.detach(|| vw::read(Stream::new(text))).or_raise()?;
    let (listing, listed): (Vec<u32>, Vec<u32>) = rounds.allowed.into_iter().unzip();
    let fields = PyDict::new(py);
    fields.set_item("starts", rounds.features.starts.into_pyarray(py))?;
    fields.set_item("indices", rounds.features.indices.into_pyarray(py))?;
    fields.set_item("values", rounds.features.values.into_pyarray(py))?;
    fields.set_item("names", rounds.names)?;
    fields.set_item("actions", rounds.actions.into_pyarray(py))?;
    fields.set_item("costs", rounds.costs.into_pyarray(py))?;
    fields.set_item("probabilities", rounds.probabilities.into_pyarray(py))?;
    fields.set_item("lines", rounds.lines.into_pyarray(py))?;
    let allowed = (listing.into_pyarray(py), listed.into_pyarray(py));
    fields.set_item("allowed", allowed)?;
    fields.set_item("unlabelled", rounds.unlabelled)?;
    fields.set_item("structured", rounds.structured)?;
    Ok(fields)
}

#[pyfunction]
fn context_keys<'py>(py: Python<'py>, contexts: &Matrix) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let lent = contexts.lend(py)?;
    Ok(PyArray1::from_iter(py, lent.rows()?.iter().map(logs::key)))
}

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
        let log = Played {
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
    module.add_function(wrap_pyfunction!(context_keys, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(read_vw, module)?)
}
