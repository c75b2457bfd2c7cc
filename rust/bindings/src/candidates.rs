//! Candidates as users hold them, and as data sets do, in the core's form.

use std::collections::HashMap;
use std::sync::Arc;

use cbhf_core::candidates::Candidates;
use cbhf_core::data::{Row, RowBuf};
use cbhf_core::encoder::Encoder;
use cbhf_core::{invalid, simulate};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::context::encode;
use crate::error::OrRaise;
use crate::matrix::Matrix;
use crate::names::{name, names};

/// Candidates recur, so the features of this many texts of up to so many bytes are kept.
const KEPT_TEXTS: usize = 4096;
const LONGEST_KEPT_TEXT: usize = 256;

/// Reads candidates, and the features of actions.
#[derive(Default)]
pub struct Reader {
    encoder: Encoder,
    texts: HashMap<Box<str>, RowBuf>,
    row: RowBuf,
}

impl Reader {
    pub fn new(encoder: Encoder) -> Self {
        Self {
            encoder,
            ..Self::default()
        }
    }

    /// Reads a dict from ids to features.
    pub fn candidates(&mut self, given: &Bound<PyDict>) -> PyResult<Candidates> {
        Candidates::check_count(given.len()).or_raise()?;
        let mut candidates = Candidates::default();
        // A copy, since converting a value may run code, and another thread may change the dict then.
        for (id, features) in given.copy()?.iter() {
            let id = name(&id, "candidates")?;
            let text = features
                .cast::<PyString>()
                .ok()
                .and_then(|text| text.to_str().ok());
            let text = text.filter(|text| text.len() <= LONGEST_KEPT_TEXT);
            if let Some(row) = text.and_then(|text| self.texts.get(text)) {
                candidates.push_among(given.len(), id, row.row());
                continue;
            }
            let row = self.features(&features, || format!("candidate {id}"))?;
            candidates.push_among(given.len(), id, row);
            if let Some(text) = text {
                if self.texts.len() == KEPT_TEXTS {
                    self.texts.clear();
                }
                self.texts.insert(text.into(), self.row.clone());
            }
        }
        Ok(candidates)
    }

    /// Reads the features of a candidate or an action, or `None`. An error starts with `whose`.
    pub fn features(
        &mut self,
        features: &Bound<PyAny>,
        whose: impl FnOnce() -> String,
    ) -> PyResult<Row<'_>> {
        match features.is_none() {
            true => self.row.clear(),
            false => encode(&self.encoder, features, &mut self.row)
                .map_err(|error| about(&whose(), error, features.py()))?,
        }
        Ok(self.row.row())
    }
}

/// The encoder's error, which speaks of a context, as one about a candidate or an action.
fn about(whose: &str, error: PyErr, py: Python) -> PyErr {
    let cause = error.value(py).to_string();
    let message = match cause.strip_prefix("context") {
        Some(rest) => format!("{whose}{rest}"),
        None => format!("{whose}: {cause}"),
    };
    match error {
        _ if error.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
        _ if error.is_instance_of::<PyValueError>(py) => PyValueError::new_err(message),
        other => other,
    }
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
        let (mut offers, mut reader) =
            (simulate::Offers::default(), Reader::new(encoder.0.clone()));
        for given in &rounds {
            offers.push(reader.candidates(given)?);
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
