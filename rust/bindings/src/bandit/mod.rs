//! The live bandit. `cbhf.Bandit` holds a lock around every call.

mod convert;

use cbhf_core::data::{Row, RowBuf};
use cbhf_core::encoder::Encoder;
use cbhf_core::live::Live;
use cbhf_core::round::{self, Decision, Logged, Request, Timing};
use cbhf_core::state;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::OrRaise;
use crate::matrix::Matrix;
use crate::names::{name, names, optional, to_python};
use crate::parts::{self, Part};
use crate::pulse::detached;
use crate::simulation::{Data, lend};
use convert::{Any, Array, Assessed, Fields, each_once, requests, time};

#[pyclass(module = "cbhf._core")]
pub struct Bandit {
    pub live: Live,
    encoder: Encoder,
    row: RowBuf,
}

impl Bandit {
    fn around(live: Live) -> Self {
        Self {
            live,
            encoder: Encoder::default(),
            row: RowBuf::default(),
        }
    }

    /// Ends a transition: what it made due is learned, and what is overdue by now expires.
    fn settle(&mut self, now: f64) -> PyResult<()> {
        self.live
            .tick(now)
            .and_then(|()| self.live.bandit.flush())
            .or_raise()
    }
}

#[pymethods]
impl Bandit {
    #[new]
    fn new(
        actions: Any,
        parts: (Part, Part, Part),
        limits: &str,
        horizon: Option<u64>,
        seed: u64,
    ) -> PyResult<Self> {
        let (names, parts) = (
            names(&actions, "actions")?,
            parts::build(actions.py(), parts, seed)?,
        );
        let bandit = round::Bandit::new(parts, names.len(), horizon, seed).or_raise()?;
        let limits = state::settings(limits).or_raise()?;
        Live::new(bandit, names, limits)
            .map(Self::around)
            .or_raise()
    }

    #[staticmethod]
    fn restore(
        py: Python,
        parts: (Part, Part, Part),
        seed: u64,
        states: [Bound<PyBytes>; 4],
    ) -> PyResult<Self> {
        let states = states.each_ref().map(|state| state.as_bytes());
        Live::restore(parts::build(py, parts, seed)?, states)
            .map(Self::around)
            .or_raise()
    }

    fn save<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Array<'py, u8>>> {
        self.live.bandit.flush().or_raise()?;
        Ok(self
            .live
            .save()
            .or_raise()?
            .map(|state| state.into_pyarray(py))
            .into())
    }

    fn set_encoder(&mut self, encoder: PyRef<crate::encoder::Encoder>) {
        self.encoder = encoder.0.clone();
    }

    fn set_prefix(&mut self, prefix: String) {
        self.live.prefix = prefix;
    }

    fn set_limits(&mut self, limits: &str) -> PyResult<()> {
        *self.live.limits() = state::settings(limits).or_raise()?;
        Ok(())
    }

    fn set_gate(&mut self, gate: Part, horizon: Option<u64>) -> PyResult<()> {
        self.live.bandit.set_gate(gate.into_gate()?, horizon);
        Ok(())
    }

    /// The number and the name of each action in use.
    fn actions(&self, py: Python) -> PyResult<Vec<(u32, Py<PyAny>)>> {
        let active = self.live.bandit.active();
        active
            .map(|action| Ok((action, self.action(py, action)?)))
            .collect()
    }

    fn add_action(&mut self, action: Any) -> PyResult<()> {
        self.live.add_action(name(&action, "action")?).or_raise()
    }

    fn remove_action(&mut self, action: Any) -> PyResult<()> {
        self.live
            .remove_action(&name(&action, "action")?)
            .or_raise()
    }

    /// `recorded` is an earlier (action, probability, floor, entropy), to apply with `ask` as it is.
    fn decide(
        &mut self,
        context: Any,
        allowed: Any,
        id: Any,
        ask: bool,
        #[pyo3(from_py_with = time)] now: f64,
        recorded: Option<(Any, f64, f64, f64)>,
    ) -> PyResult<Fields> {
        crate::context::encode(&self.encoder, &context, &mut self.row)?;
        let (allowed, id) = (self.allowed(&allowed)?, optional(&id, "id")?);
        let recorded = recorded.map(|(action, probability, floor, entropy)| {
            let action = self
                .live
                .actions()
                .number(&name(&action, "decision")?, "decision")
                .or_raise()?;
            PyResult::Ok(Decision {
                round: 0,
                action,
                probability,
                floor,
                entropy,
                ask,
            })
        });
        let request = Request {
            row: self.row.row(),
            allowed: allowed.as_deref(),
            may_ask: ask,
            recorded: recorded.transpose()?,
        };
        let (id, decision) = &self.live.decide(&[request], vec![id], now).or_raise()?[0];
        self.settle(now)?;
        self.fields(context.py(), id, decision, None)
    }

    /// `allowed` and `ids` have an entry for each row.
    fn decide_batch(
        &mut self,
        contexts: Bound<Matrix>,
        allowed: Vec<Any>,
        ids: Vec<Any>,
        ask: bool,
        #[pyo3(from_py_with = time)] now: f64,
    ) -> PyResult<Vec<Fields>> {
        let py = contexts.py();
        let lent = contexts.get().lend(py)?;
        let rows: Vec<Row> = lent.rows()?.iter().collect();
        let allowed = self.each_allowed(&allowed)?;
        let ids = ids
            .iter()
            .map(|id| optional(id, "ids"))
            .collect::<PyResult<_>>()?;
        let decided = self
            .live
            .decide(&requests(&rows, &allowed, ask), ids, now)
            .or_raise()?;
        self.settle(now)?;
        decided
            .iter()
            .map(|(id, decision)| self.fields(py, id, decision, None))
            .collect()
    }

    fn annotate(&mut self, round: u64, note: String) {
        self.live.annotate(round, note);
    }

    /// Takes (id, actions, rejected, in time, the action that it led to before) for each answer.
    /// Gives each decision's fields, and the action handed over if there is one.
    fn advise(
        &mut self,
        py: Python,
        answers: Vec<(Any, Any, Any, bool, Any)>,
        expert: &str,
        #[pyo3(from_py_with = time)] now: f64,
    ) -> PyResult<Vec<(Fields, Option<Py<PyAny>>)>> {
        let mut checked = Vec::new();
        for (id, actions, rejected, in_time, recorded) in &answers {
            let (id, actions, rejected) = (
                name(id, "id")?,
                names(actions, "actions")?,
                names(rejected, "rejected")?,
            );
            let advice = self
                .live
                .check_advice(&id, &actions, &rejected, expert)
                .or_raise()?;
            let timing = match optional(recorded, "led_to")? {
                Some(action) => {
                    Timing::Recorded(self.live.actions().number(&action, "led_to").or_raise()?)
                }
                None if *in_time => Timing::InTime,
                None => Timing::Late,
            };
            let fields = self.fields(py, &id, &advice.decision, None)?;
            checked.push((advice, timing, fields));
        }
        each_once(checked.iter().map(|one| one.0.decision.round).collect())?;
        let mut advised = Vec::new();
        for (advice, timing, fields) in checked {
            let handed = self.live.advise(advice, timing).or_raise()?;
            advised.push((
                fields,
                handed.map(|action| self.action(py, action)).transpose()?,
            ));
        }
        self.settle(now)?;
        Ok(advised)
    }

    fn reward<'py>(
        &mut self,
        id: Any<'py>,
        played: Any<'py>,
        reward: Any<'py>,
        correct: Any<'py>,
        #[pyo3(from_py_with = time)] now: f64,
    ) -> PyResult<()> {
        let checked = self.checked_reward(&[id, played, reward, correct])?;
        self.live.reward(checked).or_raise()?;
        self.settle(now)
    }

    /// Takes the first four arguments of `reward` for each decision.
    fn reward_batch(
        &mut self,
        rewards: Vec<[Any; 4]>,
        #[pyo3(from_py_with = time)] now: f64,
    ) -> PyResult<()> {
        let checked = rewards.iter().map(|one| self.checked_reward(one));
        let checked = checked.collect::<PyResult<Vec<_>>>()?;
        each_once(checked.iter().map(|one| one.round).collect())?;
        checked
            .into_iter()
            .try_for_each(|one| self.live.reward(one))
            .or_raise()?;
        self.settle(now)
    }

    /// Expires what is overdue and, given an id, that decision's question and perhaps its reward.
    fn expire(
        &mut self,
        id: Any,
        reward: bool,
        #[pyo3(from_py_with = time)] now: f64,
    ) -> PyResult<()> {
        if let Some(id) = optional(&id, "id")? {
            self.live.expire(&id, reward).or_raise()?;
        }
        self.settle(now)
    }

    fn forget_open(&mut self) -> PyResult<()> {
        self.live.forget_open().or_raise()
    }

    /// (id, question, reward, default reward) of what has expired since the last call.
    #[expect(clippy::type_complexity)]
    fn take_expired(&mut self, py: Python) -> PyResult<Vec<(Py<PyAny>, bool, bool, Option<f64>)>> {
        let expired = self.live.expired.drain(..);
        expired
            .map(|e| Ok((to_python(py, &e.id)?, e.question, e.reward, e.default)))
            .collect()
    }

    fn questions(&self, py: Python) -> PyResult<Vec<Fields>> {
        let waiting = self.live.questions();
        waiting
            .map(|(ticket, record)| {
                self.fields(py, &ticket.id, &record.decision, ticket.note.clone())
            })
            .collect()
    }

    /// (round, key of the context, action number, probability) of a sample of the rounds learned.
    fn seen(&self) -> Vec<(u64, u64, u32, f64)> {
        let sightings = self.live.bandit.seen().sightings().iter();
        sightings
            .map(|s| (s.round, s.key, s.action, s.probability))
            .collect()
    }

    fn stats(&self, #[pyo3(from_py_with = time)] now: f64) -> PyResult<String> {
        state::json(&self.live.bandit.stats(now)).or_raise()
    }

    /// Without `look`, only the scores and the best action.
    fn assess<'py>(
        &mut self,
        context: Any<'py>,
        allowed: Any,
        look: bool,
    ) -> PyResult<Assessed<'py>> {
        let mut row = RowBuf::default();
        crate::context::encode(&self.encoder, &context, &mut row)?;
        self.assess_rows(context.py(), &[row.row()], &[self.allowed(&allowed)?], look)
    }

    fn assess_batch<'py>(
        &mut self,
        contexts: Bound<'py, Matrix>,
        allowed: Vec<Any>,
    ) -> PyResult<Assessed<'py>> {
        let lent = contexts.get().lend(contexts.py())?;
        let allowed = self.each_allowed(&allowed)?;
        self.assess_rows(
            contexts.py(),
            &lent.rows()?.iter().collect::<Vec<_>>(),
            &allowed,
            true,
        )
    }

    /// `actions` names the columns of the labels.
    fn fit(&mut self, data: Data, actions: Any) -> PyResult<()> {
        let [features, labels] = &lend(&data)?;
        let (features, labels) = (features.rows()?, labels.rows()?);
        let numbers = self
            .live
            .actions()
            .each(&names(&actions, "actions")?, "actions")
            .or_raise()?;
        detached(actions.py(), None, |pulse| {
            self.live.bandit.fit(features, labels, &numbers, pulse)
        })
    }

    fn fit_log(
        &mut self,
        contexts: Bound<Matrix>,
        actions: Any,
        rewards: PyReadonlyArray1<f64>,
        probabilities: PyReadonlyArray1<f64>,
    ) -> PyResult<()> {
        let lent = contexts.get().lend(contexts.py())?;
        let rows = lent.rows()?;
        let actions = &self
            .live
            .actions()
            .each(&names(&actions, "actions")?, "actions")
            .or_raise()?;
        let log = Logged {
            actions,
            rewards: rewards.as_slice()?,
            probabilities: probabilities.as_slice()?,
        };
        detached(contexts.py(), None, |pulse| {
            self.live.bandit.fit_log(rows, &log, pulse)
        })
    }
}
