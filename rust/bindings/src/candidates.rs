//! Candidates as users hold them, and as data sets do, in the core's form.

use std::sync::Arc;

use cbhf_core::candidates::Candidates;
use cbhf_core::data::RowBuf;
use cbhf_core::encoder::Encoder;
use cbhf_core::{invalid, simulate};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::context::encode;
use crate::error::OrRaise;
use crate::matrix::Matrix;
use crate::names::{name, names};

/// Reads a dict from ids to features. `row` is a buffer.
pub fn read(encoder: &Encoder, given: &Bound<PyDict>, row: &mut RowBuf) -> PyResult<Candidates> {
    Candidates::check_count(given.len()).or_raise()?;
    let mut candidates = Candidates::default();
    // A copy, since converting a value may run code, and another thread may change the dict then.
    for (id, features) in given.copy()?.iter() {
        let id = name(&id, "candidates")?;
        read_features(encoder, &features, row, || format!("candidate {id}"))?;
        if candidates.is_empty() {
            candidates.reserve(given.len(), row.indices.len());
        }
        candidates.push(Some(id), row.row());
    }
    Ok(candidates)
}

/// Reads the features of a candidate or an action, or `None`. An error starts with `whose`.
pub fn read_features(
    encoder: &Encoder,
    features: &Bound<PyAny>,
    row: &mut RowBuf,
    whose: impl FnOnce() -> String,
) -> PyResult<()> {
    row.clear();
    if features.is_none() {
        return Ok(());
    }
    let py = features.py();
    encode(encoder, features, row).map_err(|error| {
        let cause = error.value(py).to_string();
        let message = match cause.strip_prefix("context") {
            Some(rest) => format!("{}{rest}", whose()),
            None => format!("{}: {cause}", whose()),
        };
        match error {
            _ if error.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
            _ if error.is_instance_of::<PyValueError>(py) => PyValueError::new_err(message),
            other => other,
        }
    })
}

/// The candidates of many rounds.
#[pyclass(frozen, module = "cbhf._core")]
pub struct Offers(pub simulate::Offers);

#[pymethods]
impl Offers {
    /// `features` and any `ids` have a row for each candidate, and `sizes` counts each round's.
    #[new]
    fn new(
        features: Bound<Matrix>,
        sizes: PyReadonlyArray1<i64>,
        ids: Option<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let lent = features.get().lend(features.py())?;
        let (mut rows, mut offers) = (lent.rows()?.iter(), simulate::Offers::default());
        let ids = ids.map(|ids| names(&ids, "ids")).transpose()?;
        let sizes = sizes.as_slice()?;
        if sizes.iter().sum::<i64>() != rows.len() as i64
            || ids.as_ref().is_some_and(|ids| ids.len() != rows.len())
        {
            return Err(invalid!("data: its sizes and ids must fit its candidates")).or_raise();
        }
        let mut ids = ids.into_iter().flatten();
        for &size in sizes {
            Candidates::check_count(size as usize).or_raise()?;
            let mut candidates = Candidates::default();
            for row in rows.by_ref().take(size as usize) {
                candidates.push(ids.next(), row);
            }
            offers.push(candidates);
        }
        Ok(Self(offers))
    }

    /// Reads each round's dict from ids to features.
    #[staticmethod]
    fn read(encoder: PyRef<crate::encoder::Encoder>, rounds: Vec<Bound<PyDict>>) -> PyResult<Self> {
        let (mut offers, mut row) = (simulate::Offers::default(), RowBuf::default());
        for given in &rounds {
            offers.push(read(&encoder.0, given, &mut row)?);
        }
        Ok(Self(offers))
    }
}

/// The candidates of each of `count` rounds, or none at all.
pub fn each_round<'a>(
    offers: &'a Option<Bound<Offers>>,
    count: usize,
) -> PyResult<&'a [Arc<Candidates>]> {
    match offers.as_ref().map(|offers| offers.get().0.rounds()) {
        Some(rounds) if rounds.len() != count => Err(PyValueError::new_err(format!(
            "candidates has {} entries for {count} rows",
            rounds.len()
        ))),
        rounds => Ok(rounds.unwrap_or_default()),
    }
}
