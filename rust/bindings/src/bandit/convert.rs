//! A bandit's arguments and results, between Python's forms and the core's.

use std::ffi::CString;
use std::sync::Arc;

use cbhf_core::accuracy::top_action;
use cbhf_core::candidates::Candidates;
use cbhf_core::data::Rows;
use cbhf_core::live::{Choice, Name, Rewarded};
use cbhf_core::memory::reserve;
use cbhf_core::pulse::Pulse;
use cbhf_core::round::{self, Record, Request};
use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyRuntimeWarning, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyMapping, PyTuple};

use super::Bandit;
use crate::error::OrRaise;
use crate::names::{name, names, optional, to_python};
use crate::pulse::detached;
use crate::simulation::{Data, lend};

pub type Any<'py> = Bound<'py, PyAny>;
pub type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// The fields of `cbhf.Decision`.
pub type Fields = Py<PyTuple>;
/// The fields of a decision, and the action that an answer led to.
pub type FollowUp = (Fields, Option<Py<PyAny>>);
/// The fields of `cbhf.decision.Waiting`.
pub type Waiting = (Fields, Option<Vec<Py<PyAny>>>, Option<f64>);
/// Scores, beliefs and probabilities (flat, over every action or candidate), entropies, best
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
        let number = |reward: &Any| {
            let not_a_number = |_| PyTypeError::new_err("reward must be a finite number");
            reward.extract().map_err(not_a_number)
        };
        let is_plain = reward.is_instance_of::<PyFloat>() || reward.is_instance_of::<PyInt>();
        if !is_plain && let Ok(rewards) = reward.cast::<PyMapping>() {
            let items: Vec<(Any, Any)> = rewards.items()?.extract()?;
            let items = items
                .iter()
                .map(|(x, y)| Ok((name(x, "reward")?, number(y)?)));
            let rewarded = self.live.rewards_of(id, items.collect::<PyResult<_>>()?);
            return Ok(Rewarded {
                correct: optional(correct, "correct")?,
                ..rewarded.or_raise()?
            });
        }
        Ok(Rewarded {
            reward: number(reward)?,
            others: Vec::new(),
            correct: optional(correct, "correct")?,
            played: match optional(played, "played")? {
                Some(played) => played,
                None => self.live.presumably_played(&id).or_raise()?,
            },
            id,
        })
    }

    pub fn candidates(
        &mut self,
        given: Option<Bound<PyDict>>,
    ) -> PyResult<Option<Arc<Candidates>>> {
        let read = |given| self.reader.candidates(&given);
        Ok(given.map(read).transpose()?.map(Arc::new))
    }

    pub fn each_allowed(&self, allowed: &[Any]) -> PyResult<Vec<Option<Vec<u32>>>> {
        allowed.iter().map(|one| self.allowed(one)).collect()
    }

    pub fn allowed(&self, allowed: &Any) -> PyResult<Option<Vec<u32>>> {
        if allowed.is_none() {
            return Ok(None);
        }
        match names(allowed, "allowed")? {
            _ if self.live.bandit.takes_candidates() => Err(PyValueError::new_err(
                "allowed: this bandit has no actions; give only the allowed ones as candidates=",
            )),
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

    /// The fields of a waiting decision, with its context and its candidates.
    pub fn with_notes(&self, py: Python, id: &Name, record: &Record) -> PyResult<Fields> {
        let notes = [record.note.as_deref(), record.candidates_note.as_deref()];
        self.fields(py, id, &self.live.choice(record), notes)
    }

    /// `notes` are the context and the candidates as JSON, where they are kept.
    pub fn fields(
        &self,
        py: Python,
        id: &Name,
        Choice { decision, ranking }: &Choice,
        notes: [Option<&str>; 2],
    ) -> PyResult<Fields> {
        let action = to_python(py, &decision.action)?;
        let probability = decision.probability.into_py_any(py)?;
        let (names, probabilities) = match &ranking[..] {
            [] => (
                PyTuple::new(py, [&action])?,
                PyTuple::new(py, [&probability])?,
            ),
            places => {
                let names = places.iter().map(|place| to_python(py, &place.0));
                let names = PyTuple::new(py, names.collect::<PyResult<Vec<_>>>()?)?;
                (names, PyTuple::new(py, places.iter().map(|place| place.1))?)
            }
        };
        let addressee = decision
            .ask
            .then(|| self.live.bandit.addressee(decision.round));
        let fields = [
            to_python(py, id)?,
            action,
            probability,
            decision.entropy.into_py_any(py)?,
            decision.ask.into_py_any(py)?,
            false.into_py_any(py)?,
            decision.floor.into_py_any(py)?,
            decision.round.into_py_any(py)?,
            notes[0].into_py_any(py)?,
            decision.confidence.into_py_any(py)?,
            decision.audit.into_py_any(py)?,
            addressee.flatten().into_py_any(py)?,
            names.into_py_any(py)?,
            probabilities.into_py_any(py)?,
            notes[1].into_py_any(py)?,
        ];
        Ok(PyTuple::new(py, fields)?.unbind())
    }

    /// A decision after an answer or a refusal, and the action that the caller is handed, if any.
    pub fn followed_up(
        &self,
        py: Python,
        id: &Name,
        (mut choice, handed): (Choice, Option<Name>),
    ) -> PyResult<FollowUp> {
        if !self.live.bandit.panel().members().is_empty() {
            choice.decision.ask = self.live.bandit.addressee(choice.decision.round).is_some();
        }
        let handed = handed.map(|action| to_python(py, &action)).transpose()?;
        Ok((self.fields(py, id, &choice, [None; 2])?, handed))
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

    /// `places` says for each request which place of a ranking its probabilities are for. Without
    /// it, only the scores and the best actions are worked out.
    pub fn assess_requests<'py>(
        &mut self,
        py: Python<'py>,
        requests: &[Request],
        places: Option<&[usize]>,
    ) -> PyResult<Assessed<'py>> {
        let bandit = &mut self.live.bandit;
        let (mut scores, mut beliefs, mut probabilities) = (Vec::new(), Vec::new(), Vec::new());
        let (mut entropies, mut best, mut block) = (Vec::new(), Vec::new(), Vec::new());
        let (mut confidences, mut familiarities) = (Vec::new(), Vec::new());
        // Whether the fallback is best shows only in the belief.
        let fallback = bandit.fallback();
        let (look, size) = (
            places.is_some() || fallback.is_some(),
            requests.len() * bandit.actions(),
        );
        reserve(&mut scores, size, "the scores").or_raise()?;
        reserve(&mut beliefs, size * usize::from(look), "the beliefs").or_raise()?;
        reserve(
            &mut probabilities,
            size * usize::from(look),
            "the probabilities",
        )
        .or_raise()?;
        for requests in requests.chunks(256) {
            bandit.scores(requests, &mut block).or_raise()?;
            best.extend(bandit.best(requests, &block));
            scores.extend(&block);
            if look {
                for look in bandit.look(requests).or_raise()? {
                    let (row, start) = (entropies.len(), beliefs.len());
                    beliefs.extend(&look.assessment.belief);
                    probabilities.resize(beliefs.len(), 0.0);
                    let place = places.and_then(|places| places.get(row)).unwrap_or(&0);
                    look.probabilities(*place, &mut probabilities[start..]);
                    let (best, top) = (&mut best[row], top_action(&look.assessment.belief));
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
        let named = |(request, action): (&Request, u32)| {
            to_python(py, &self.live.naming(request.candidates).name(action))
        };
        Ok((
            scores.into_pyarray(py),
            beliefs.into_pyarray(py),
            probabilities.into_pyarray(py),
            entropies.into_pyarray(py),
            requests
                .iter()
                .zip(best)
                .map(named)
                .collect::<PyResult<_>>()?,
            confidences.into_pyarray(py),
            familiarities.into_pyarray(py),
        ))
    }
}

/// A request for each row. `candidates` is empty, or has each row's.
pub fn requests<'a>(
    rows: Rows<'a>,
    allowed: &'a [Option<Vec<u32>>],
    candidates: &'a [Arc<Candidates>],
) -> Vec<Request<'a>> {
    let each = rows.iter().zip(allowed).enumerate();
    let requests = each.map(|(at, (row, allowed))| Request {
        allowed: allowed.as_deref(),
        candidates: candidates.get(at),
        ..row.into()
    });
    requests.collect()
}
