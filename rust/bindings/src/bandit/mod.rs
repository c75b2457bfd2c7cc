//! The live bandit. `cbhf.Bandit` holds a lock around every call.

mod convert;
mod stream;

use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;

use cbhf_core::data::RowBuf;
use cbhf_core::encoder::Encoder;
use cbhf_core::invalid;
use cbhf_core::live::{Advised, Change, Event, Live, Recording, Source};
use cbhf_core::round::{self, Features, Logged, LoggedCandidates, Request, Timing};
use cbhf_core::state::{self, migration};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::candidates::{Offers, Reader, each_round};
use crate::error::OrRaise;
use crate::matrix::Matrix;
use crate::names::{name, names, optional, to_python};
use crate::parts::{self, GivenParts, Part};
use crate::pulse::detached;
use crate::simulation::Data;
use convert::{Any, Assessed, Fields, FollowUp, Waiting, requests, seconds};

#[pyclass(module = "cbhf._core")]
pub struct Bandit {
    /// `Drop` frees this with the GIL released.
    pub live: ManuallyDrop<Live>,
    encoder: Encoder,
    reader: Reader,
    /// A buffer for the features of the context in hand.
    row: RowBuf,
}

impl Bandit {
    fn around(live: Live) -> Self {
        Self {
            live: ManuallyDrop::new(live),
            encoder: Encoder::default(),
            reader: Reader::default(),
            row: RowBuf::default(),
        }
    }
}

/// Freeing 100,000 open decisions takes a tenth of a second, which other threads should not wait for.
impl Drop for Bandit {
    fn drop(&mut self) {
        // SAFETY: the field is never used again, since its owner is being dropped.
        let live = unsafe { ManuallyDrop::take(&mut self.live) };
        Python::attach(|py| py.detach(|| drop(live)));
    }
}

#[pymethods]
impl Bandit {
    #[new]
    fn new(
        actions: Any,
        parts: GivenParts,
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
    fn restore(py: Python, parts: GivenParts, seed: u64, read_chunk: Py<PyAny>) -> PyResult<Self> {
        let parts = parts::build(py, parts, seed)?;
        stream::read(py, read_chunk, |input| Live::restore(parts, input)).map(Self::around)
    }

    /// Like `restore`, for the blocks `live`, `round`, `agent` and `gate` of a file of version 1 or 2.
    #[staticmethod]
    fn migrate(
        py: Python,
        parts: GivenParts,
        seed: u64,
        blocks: [Bound<PyBytes>; 4],
    ) -> PyResult<Self> {
        let [live, round, agent, gate] = blocks.each_ref().map(|block| block.as_bytes());
        let (agent_name, gate_name) = (parts.0.built_in_name(), parts.1.built_in_name());
        let old = migration::OldFile {
            live,
            round,
            agent,
            gate,
            agent_name,
            gate_name,
        };
        let upgraded = py.detach(|| migration::upgrade(&old)).or_raise()?;
        let parts = parts::build(py, parts, seed)?;
        py.detach(|| Live::restore(parts, &mut &upgraded[..]))
            .map(Self::around)
            .or_raise()
    }

    fn save(&mut self, py: Python, write_chunk: Py<PyAny>) -> PyResult<()> {
        self.live.bandit.flush().or_raise()?;
        stream::write(py, write_chunk, |out| self.live.save(out))
    }

    /// `value` as a plain string or integer.
    #[staticmethod]
    fn name(value: Any, argument: &str) -> PyResult<Py<PyAny>> {
        to_python(value.py(), &name(&value, argument)?)
    }

    /// One name, several or `None`, as a list of plain strings and integers.
    #[staticmethod]
    fn names(values: Any, argument: &str) -> PyResult<Vec<Py<PyAny>>> {
        names(&values, argument)?
            .iter()
            .map(|name| to_python(values.py(), name))
            .collect()
    }

    fn set_encoder(&mut self, encoder: PyRef<crate::encoder::Encoder>) {
        self.encoder = encoder.0.clone();
    }

    fn set_candidate_encoder(&mut self, encoder: PyRef<crate::encoder::Encoder>) {
        self.reader = Reader::new(encoder.0.clone());
    }

    /// Gives each of a new bandit's actions its features.
    fn describe_actions(&mut self, features: Vec<Any>) -> PyResult<()> {
        let actions: Vec<u32> = self.live.bandit.active().collect();
        for (action, features) in actions.into_iter().zip(&features) {
            let whose = || format!("action {}", self.live.actions().name(action));
            let row = self.reader.features(features, whose)?;
            self.live.bandit.describe_action(action, row);
        }
        Ok(())
    }

    fn set_prefix(&mut self, prefix: String) {
        self.live.prefix = prefix;
    }

    /// Says which events `take_events` is to give.
    fn record(&mut self, expiries: bool, everything: bool) {
        self.live.recording = match (expiries, everything) {
            (_, true) => Recording::Everything,
            (true, _) => Recording::Expiries,
            _ => Recording::Nothing,
        };
    }

    /// The recorded events since the last call, as a JSON list; `None` if there are none.
    fn take_events(&mut self) -> PyResult<Option<String>> {
        let events = std::mem::take(&mut self.live.events);
        (!events.is_empty())
            .then(|| state::json(&events))
            .transpose()
            .or_raise()
    }

    /// Applies an event, given as JSON, with any context and candidates, or a new action's features.
    /// Gives the next round's number, and the count of retracted answers, or 1 if it erased anything.
    fn apply(
        &mut self,
        event: &str,
        context: Any,
        candidates: Option<Bound<PyDict>>,
        from_journal: bool,
    ) -> PyResult<(u64, usize)> {
        let event: Event = serde_json::from_str(event)
            .map_err(|error| invalid!("event: {error}"))
            .or_raise()?;
        let (mut features, candidates) = (None, self.candidates(candidates)?);
        if !context.is_none() {
            match &event.change {
                Change::ActionAdded { action } => {
                    let whose = || format!("action {action}");
                    self.row = self.reader.features(&context, whose)?.into();
                }
                _ => crate::context::encode(&self.encoder, &context, &mut self.row)?,
            }
            let row = self.row.row().into();
            features = Some(Features { row, candidates });
        }
        let source = if from_journal {
            Source::Journal
        } else {
            Source::Request
        };
        let applied = match event.change.may_take_long() {
            true => context
                .py()
                .detach(|| self.live.apply(event, features, source)),
            false => self.live.apply(event, features, source),
        };
        // Whoever made the request has been warned already.
        self.live.warnings.clear();
        Ok((self.live.bandit.round(), applied.or_raise()?))
    }

    fn read_clock(&mut self, reading: Any) -> PyResult<f64> {
        self.time(&reading)
    }

    fn trust_clock(&mut self) {
        self.live.trust_clock();
    }

    fn is_learning(&self) -> bool {
        self.live.bandit.is_learning()
    }

    fn set_gate(&mut self, gate: Part, horizon: Option<u64>) -> PyResult<()> {
        self.live
            .bandit
            .set_gate(gate.into_gate()?, horizon)
            .or_raise()
    }

    fn fallback(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        let action = self.live.bandit.fallback();
        action.map(|action| self.action(py, action)).transpose()
    }

    fn set_fallback(&mut self, action: Any) -> PyResult<()> {
        let action = self
            .live
            .actions()
            .number(&name(&action, "fallback")?, "fallback");
        action
            .map(|action| self.live.bandit.set_fallback(action))
            .or_raise()
    }

    /// The number and the name of each action in use.
    fn actions(&self, py: Python) -> PyResult<Vec<(u32, Py<PyAny>)>> {
        let active = self.live.bandit.active();
        active
            .map(|action| Ok((action, self.action(py, action)?)))
            .collect()
    }

    /// `terms` are whether a question can be taken, and how many places to fill.
    fn decide(
        &mut self,
        context: Any,
        allowed: Any,
        candidates: Option<Bound<PyDict>>,
        id: Any,
        terms: (bool, NonZeroUsize),
        now: Any,
    ) -> PyResult<Fields> {
        let (time, candidates) = (self.time(&now)?, self.candidates(candidates)?);
        crate::context::encode(&self.encoder, &context, &mut self.row)?;
        let (allowed, id) = (self.allowed(&allowed)?, optional(&id, "id")?);
        let request = Request {
            row: self.row.row(),
            allowed: allowed.as_deref(),
            candidates: candidates.as_ref(),
            top: terms.1.get(),
            may_ask: terms.0,
        };
        let (id, choice) = &self.live.decide(&[request], &[id], time).or_raise()?[0];
        self.fields(context.py(), id, choice, [None; 2])
    }

    /// `allowed`, any `offers` and `ids` have an entry for each row.
    fn decide_batch(
        &mut self,
        contexts: Bound<Matrix>,
        allowed: Vec<Any>,
        offers: Option<Bound<Offers>>,
        ids: Vec<Any>,
        terms: (bool, NonZeroUsize),
        now: Any,
    ) -> PyResult<Vec<Fields>> {
        let (py, time) = (contexts.py(), self.time(&now)?);
        let lent = contexts.get().lend(py)?;
        let rows = lent.rows()?;
        let allowed = self.each_allowed(&allowed)?;
        let ids: Vec<_> = ids
            .iter()
            .map(|id| optional(id, "ids"))
            .collect::<PyResult<_>>()?;
        let mut requests = requests(rows, &allowed, each_round(&offers, rows.len())?);
        for request in &mut requests {
            (request.may_ask, request.top) = (terms.0, terms.1.get());
        }
        let decided = self.live.decide(&requests, &ids, time).or_raise()?;
        decided
            .iter()
            .map(|(id, choice)| self.fields(py, id, choice, [None; 2]))
            .collect()
    }

    fn annotate(&mut self, round: u64, note: Option<String>, candidates: Option<String>) {
        self.live.bandit.annotate(round, note, candidates);
    }

    /// Takes (id, actions, rejected, whether it is in time) for each answer.
    /// Gives each decision's fields, and the action that the answer led to, if any.
    fn advise(
        &mut self,
        answers: Vec<(Any, Any, Any, bool)>,
        expert: &str,
        now: Any,
    ) -> PyResult<Vec<FollowUp>> {
        let (py, time) = (now.py(), self.time(&now)?);
        let (mut ids, mut requests) = (Vec::new(), Vec::new());
        for (id, actions, rejected, in_time) in &answers {
            let advised = Advised {
                id: name(id, "id")?,
                expert: expert.into(),
                actions: names(actions, "actions")?,
                rejected: names(rejected, "rejected")?,
                led_to: None,
                passed_to: None,
            };
            ids.push(advised.id.clone());
            requests.push((
                advised,
                if *in_time {
                    Timing::InTime
                } else {
                    Timing::Late
                },
            ));
        }
        let results = self.live.advise(requests, time).or_raise()?;
        let each = ids.iter().zip(results);
        each.map(|(id, result)| self.followed_up(py, id, result))
            .collect()
    }

    fn charge(&mut self, id: Any, amount: f64, now: Any) -> PyResult<()> {
        let time = self.time(&now)?;
        self.live.charge(name(&id, "id")?, amount, time).or_raise()
    }

    fn decline(&mut self, id: Any, now: Any) -> PyResult<FollowUp> {
        let (id, time) = (name(&id, "id")?, self.time(&now)?);
        let result = self.live.decline(id.clone(), time).or_raise()?;
        self.followed_up(now.py(), &id, result)
    }

    fn accounts(&self) -> PyResult<String> {
        state::json(&self.live.bandit.accounts().or_raise()?).or_raise()
    }

    /// The experts who have prices, as JSON.
    fn experts(&self) -> PyResult<String> {
        state::json(&self.live.experts()).or_raise()
    }

    fn reward<'py>(
        &mut self,
        id: Any<'py>,
        played: Any<'py>,
        reward: Any<'py>,
        correct: Any<'py>,
        now: Any,
    ) -> PyResult<()> {
        let time = self.time(&now)?;
        let rewarded = self.rewarded(&[id, played, reward, correct])?;
        self.live.reward([rewarded], time).or_raise()?;
        self.warn(now.py())
    }

    /// Takes the first four arguments of `reward` for each decision.
    fn reward_batch(&mut self, rewards: Vec<[Any; 4]>, now: Any) -> PyResult<()> {
        let time = self.time(&now)?;
        let rewards: Vec<_> = rewards
            .iter()
            .map(|one| self.rewarded(one))
            .collect::<PyResult<_>>()?;
        self.live.reward(rewards, time).or_raise()?;
        self.warn(now.py())
    }

    /// Expires what is overdue and, given an id, that decision's question and perhaps its reward.
    fn expire(&mut self, id: Any, reward: bool, now: Any) -> PyResult<()> {
        let time = self.time(&now)?;
        if let Some(id) = optional(&id, "id")? {
            self.live.expire(&id, reward, time).or_raise()?;
        }
        self.live.expire_overdue(time).or_raise()
    }

    /// Keeps the open decisions within their limits, as `decide` does.
    fn make_room(&mut self, time: f64) -> PyResult<()> {
        self.live.make_room(1, time).or_raise()
    }

    fn questions(&self, py: Python) -> PyResult<Vec<Fields>> {
        let questions = self.live.questions();
        let questions =
            questions.filter_map(|record| Some(self.with_notes(py, record.id.as_ref()?, record)));
        questions.collect()
    }

    /// A waiting decision, the actions that it allowed, and what has been charged for its question.
    fn question(&self, id: Any) -> PyResult<Option<Waiting>> {
        let (py, id) = (id.py(), name(&id, "id")?);
        let waiting = self.live.question(&id).map(|record| {
            let allowed = record.allowed.as_ref().map(|actions| {
                let each = actions.iter().map(|&action| self.action(py, action));
                each.collect::<PyResult<_>>()
            });
            let charged = record.question.as_ref().filter(|one| one.is_charged);
            let fields = self.with_notes(py, &id, record)?;
            Ok((fields, allowed.transpose()?, charged.map(|one| one.cost)))
        });
        waiting.transpose()
    }

    fn reward_checksum(&self) -> f64 {
        self.live.bandit.reward_checksum()
    }

    fn credit(&self, #[pyo3(from_py_with = seconds)] now: f64) -> Option<f64> {
        self.live.bandit.credit(now)
    }

    fn stats(&self, #[pyo3(from_py_with = seconds)] now: f64) -> PyResult<String> {
        state::json(&self.live.bandit.stats(now)).or_raise()
    }

    /// Assesses a context once for each of the first `top` places. With none, it gives only the
    /// scores and the best action.
    fn assess<'py>(
        &mut self,
        context: Any<'py>,
        allowed: Any,
        candidates: Option<Bound<PyDict>>,
        top: usize,
    ) -> PyResult<Assessed<'py>> {
        let (mut row, candidates) = (RowBuf::default(), self.candidates(candidates)?);
        crate::context::encode(&self.encoder, &context, &mut row)?;
        let (allowed, places) = (self.allowed(&allowed)?, Vec::from_iter(0..top));
        let request = Request {
            allowed: allowed.as_deref(),
            candidates: candidates.as_ref(),
            ..row.row().into()
        };
        let places = (top > 0).then_some(&places[..]);
        self.assess_requests(context.py(), &vec![request; top.max(1)], places)
    }

    /// `places` has the place that each row's probabilities are for, or is empty for the first.
    fn assess_batch<'py>(
        &mut self,
        contexts: Bound<'py, Matrix>,
        allowed: Vec<Any>,
        offers: Option<Bound<Offers>>,
        places: Vec<usize>,
    ) -> PyResult<Assessed<'py>> {
        let lent = contexts.get().lend(contexts.py())?;
        let (rows, allowed) = (lent.rows()?, self.each_allowed(&allowed)?);
        let requests = requests(rows, &allowed, each_round(&offers, rows.len())?);
        self.assess_requests(contexts.py(), &requests, Some(&places))
    }

    /// Each of the four arrays has an entry for every candidate.
    fn fit_candidates(
        &mut self,
        contexts: Bound<Matrix>,
        offers: Option<Bound<Offers>>,
        rewards: PyReadonlyArray1<f64>,
        places: PyReadonlyArray1<u32>,
        probabilities: PyReadonlyArray1<f64>,
        advised: PyReadonlyArray1<bool>,
    ) -> PyResult<()> {
        let lent = contexts.get().lend(contexts.py())?;
        let rows = lent.rows()?;
        let candidates = each_round(&offers, rows.len())?.iter().cloned();
        let log = LoggedCandidates {
            rounds: &Vec::from_iter(rows.iter().zip(candidates)),
            rewards: rewards.as_slice()?,
            places: places.as_slice()?,
            probabilities: probabilities.as_slice()?,
            advised: advised.as_slice()?,
        };
        detached(contexts.py(), None, |pulse| {
            self.live.bandit.fit_candidates(&log, pulse)
        })
    }

    /// `actions` names the columns of the labels. `as_names` says that the rows are those names.
    #[pyo3(signature = (data, actions, as_names=false))]
    fn fit(&mut self, data: Data, actions: Any, as_names: bool) -> PyResult<()> {
        let source = match as_names {
            true => round::Source::Name,
            false => round::Source::Fit,
        };
        self.with_labelled(&data, &actions, |bandit, rows, labels, actions, pulse| {
            bandit.fit(rows, labels, actions, source, pulse)
        })
    }

    /// Calibrates the confidence on rows that `fit` has not been given yet.
    fn calibrate(&mut self, data: Data, actions: Any) -> PyResult<()> {
        self.with_labelled(&data, &actions, |bandit, rows, labels, actions, _| {
            bandit.calibrate(rows, labels, actions)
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
        let actions = &self.numbers(&actions)?;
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
