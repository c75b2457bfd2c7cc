//! A bandit's arguments and results, between Python's forms and the core's.

use std::ffi::CString;

use cbhf_core::accuracy::top_action;
use cbhf_core::data::{Row, Rows};
use cbhf_core::live::{Name, Rewarded};
use cbhf_core::memory::reserve;
use cbhf_core::pulse::Pulse;
use cbhf_core::round::{self, Decision, Request};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyRuntimeWarning, PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::Bandit;
use crate::error::OrRaise;
use crate::names::{name, names, optional, to_python};
use crate::pulse::detached;
use crate::simulation::{Data, lend};

pub type Any<'py> = Bound<'py, PyAny>;
pub type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// The fields of `cbhf.Decision`.
pub type Fields = (
    Py<PyAny>,
    Py<PyAny>,
    Option<f64>,
    f64,
    bool,
    bool,
    f64,
    u64,
    Option<String>,
    f64,
    bool,
    Option<String>,
);
/// The fields of a decision, and the action that an answer led to.
pub type FollowUp = (Fields, Option<Py<PyAny>>);
/// The fields of `cbhf.decision.Waiting`.
pub type Waiting = (Fields, Option<Vec<Py<PyAny>>>, Option<f64>);
/// Scores, beliefs and probabilities (flat, over every action there has been), entropies, best
/// actions, confidences and familiarities.
pub type Assessed<'py> = (
    Array<'py, f32>,
    Array<'py, f32>,
    Array<'py, f64>,
    Array<'py, f64>,
    Vec<Py<PyAny>>,
    Array<'py, f64>,
    Array<'py, f64>,
);

/// A reading of the clock, which must be a finite number.
pub fn seconds(now: &Any) -> PyResult<f64> {
    let seconds = now.extract().ok().filter(|now: &f64| now.is_finite());
    seconds.ok_or_else(|| {
        PyValueError::new_err(format!("clock must give a number of seconds, not {now:?}"))
    })
}

impl Bandit {
    /// The time of a request, given what the clock says.
    pub fn time(&mut self, reading: &Any) -> PyResult<f64> {
        let time = self.live.read_clock(seconds(reading)?);
        self.warn(reading.py()).map(|()| time)
    }

    /// Passes on the core's warnings.
    pub fn warn(&mut self, py: Python) -> PyResult<()> {
        self.live.warnings.drain(..).try_for_each(|warning| {
            PyErr::warn(
                py,
                &py.get_type::<PyRuntimeWarning>(),
                &CString::new(warning)?,
                2,
            )
        })
    }

    pub fn rewarded(&self, [id, played, reward, correct]: &[Any; 4]) -> PyResult<Rewarded> {
        let id = name(id, "id")?;
        let not_a_number = |_| PyTypeError::new_err("reward must be a finite number");
        Ok(Rewarded {
            reward: reward.extract().map_err(not_a_number)?,
            correct: optional(correct, "correct")?,
            played: match optional(played, "played")? {
                Some(played) => played,
                None => self.live.presumably_played(&id).or_raise()?,
            },
            id,
        })
    }

    pub fn each_allowed(&self, allowed: &[Any]) -> PyResult<Vec<Option<Vec<u32>>>> {
        allowed.iter().map(|one| self.allowed(one)).collect()
    }

    pub fn allowed(&self, allowed: &Any) -> PyResult<Option<Vec<u32>>> {
        if allowed.is_none() {
            return Ok(None);
        }
        match names(allowed, "allowed")? {
            none if none.is_empty() => Err(PyValueError::new_err("allowed: it holds no action")),
            some => self
                .live
                .actions()
                .numbers(&some, "allowed")
                .map(Some)
                .or_raise(),
        }
    }

    pub fn action(&self, py: Python, action: u32) -> PyResult<Py<PyAny>> {
        to_python(py, &self.live.actions().name(action))
    }

    pub fn fields(
        &self,
        py: Python,
        id: &Name,
        decision: &Decision,
        note: Option<String>,
    ) -> PyResult<Fields> {
        Ok((
            to_python(py, id)?,
            self.action(py, decision.action)?,
            Some(decision.probability),
            decision.entropy,
            decision.ask,
            false,
            decision.floor,
            decision.round,
            note,
            decision.confidence,
            decision.audit,
            (decision
                .ask
                .then(|| self.live.bandit.addressee(decision.round)))
            .flatten()
            .map(String::from),
        ))
    }

    /// A decision after an answer or a refusal, and the action that the caller is handed, if any.
    pub fn followed_up(
        &self,
        py: Python,
        id: &Name,
        (mut decision, handed): (Decision, Option<Name>),
    ) -> PyResult<FollowUp> {
        if !self.live.bandit.panel().members().is_empty() {
            decision.ask = self.live.bandit.addressee(decision.round).is_some();
        }
        let handed = handed.map(|action| to_python(py, &action)).transpose()?;
        Ok((self.fields(py, id, &decision, None)?, handed))
    }

    /// The rows and labels of a data set, with the number of each label column's action.
    pub fn with_labelled(
        &mut self,
        data: &Data,
        actions: &Any,
        learn: impl FnOnce(&mut round::Bandit, Rows, Rows, &[u32], &mut Pulse) -> cbhf_core::Result<()>
        + Send,
    ) -> PyResult<()> {
        let [features, labels] = &lend(data)?;
        let (features, labels) = (features.rows()?, labels.rows()?);
        let numbers = self.numbers(actions)?;
        detached(actions.py(), None, |pulse| {
            learn(&mut self.live.bandit, features, labels, &numbers, pulse)
        })
    }

    /// The number of each of these actions, in their order.
    pub fn numbers(&self, actions: &Any) -> PyResult<Vec<u32>> {
        let names = names(actions, "actions")?;
        self.live.actions().each(&names, "actions").or_raise()
    }

    pub fn assess_rows<'py>(
        &mut self,
        py: Python<'py>,
        rows: &[Row],
        allowed: &[Option<Vec<u32>>],
        look: bool,
    ) -> PyResult<Assessed<'py>> {
        let actions = self.live.bandit.actions();
        let (mut scores, mut beliefs, mut probabilities) = (Vec::new(), Vec::new(), Vec::new());
        let (mut entropies, mut best, mut block) = (Vec::new(), Vec::new(), Vec::new());
        let (mut confidences, mut familiarities) = (Vec::new(), Vec::new());
        // Whether the fallback is best shows only in the belief.
        let fallback = self.live.bandit.fallback();
        let (look, size) = (look || fallback.is_some(), rows.len() * actions);
        reserve(&mut scores, size, "the scores").or_raise()?;
        reserve(&mut beliefs, size * usize::from(look), "the beliefs").or_raise()?;
        reserve(
            &mut probabilities,
            size * usize::from(look),
            "the probabilities",
        )
        .or_raise()?;
        for (rows, allowed) in rows.chunks(256).zip(allowed.chunks(256)) {
            self.live.bandit.scores(rows, &mut block).or_raise()?;
            for (scores, allowed) in block.chunks(actions).zip(allowed) {
                best.push(self.live.bandit.best(scores, allowed.as_deref()));
            }
            scores.extend(&block);
            if look {
                for look in self
                    .live
                    .bandit
                    .look(&requests(rows, allowed, true))
                    .or_raise()?
                {
                    beliefs.extend(&look.assessment.belief);
                    probabilities.resize(beliefs.len(), 0.0);
                    look.probabilities(&mut probabilities[beliefs.len() - actions..]);
                    let (best, top) = (
                        &mut best[entropies.len()],
                        top_action(&look.assessment.belief),
                    );
                    if fallback == Some(top) || fallback == Some(*best) {
                        *best = top;
                    }
                    entropies.push(look.entropy());
                    confidences.push(look.confidence(*best));
                    familiarities.push(f64::from(look.familiarity()));
                }
            }
            py.check_signals()?;
        }
        Ok((
            scores.into_pyarray(py),
            beliefs.into_pyarray(py),
            probabilities.into_pyarray(py),
            entropies.into_pyarray(py),
            best.iter()
                .map(|&action| self.action(py, action))
                .collect::<PyResult<_>>()?,
            confidences.into_pyarray(py),
            familiarities.into_pyarray(py),
        ))
    }
}

pub fn requests<'a>(
    rows: &[Row<'a>],
    allowed: &'a [Option<Vec<u32>>],
    may_ask: bool,
) -> Vec<Request<'a>> {
    let request = |(&row, allowed): (&Row<'a>, &'a Option<Vec<u32>>)| Request {
        allowed: allowed.as_deref(),
        may_ask,
        ..row.into()
    };
    rows.iter().zip(allowed).map(request).collect()
}
