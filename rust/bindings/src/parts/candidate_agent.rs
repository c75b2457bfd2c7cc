//! An agent for candidates that is written in Python.

use std::io::{Read, Write};
use std::sync::Arc;

use cbhf_core::agents::{Agent, Assessment, Query, shared};
use cbhf_core::candidates::Candidates;
use cbhf_core::data::Row;
use cbhf_core::lesson::Lesson;
use cbhf_core::{Result, state};
use numpy::PyReadonlyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_bytes::{ByteBuf, Bytes};

use super::batch::RowBatch;
use crate::error::in_python;
use crate::names::to_python;

/// Calls a `cbhf._parts.candidate_adapter.CandidateAdapter`, which checks what the agent gives.
pub struct PythonCandidateAgent {
    adapter: Py<PyAny>,
    /// The agent has yet to be told, which may fail and so waits for the flush that ends the call.
    unsettled: bool,
}

impl PythonCandidateAgent {
    pub fn new(adapter: Py<PyAny>) -> Self {
        Self {
            adapter,
            unsettled: false,
        }
    }
}

/// The rows of the context and then of each candidate, and the candidates' ids.
fn offer(py: Python, context: Row, candidates: &Candidates) -> PyResult<Py<PyAny>> {
    let mut rows = RowBatch::default();
    rows.push(context);
    candidates.rows().for_each(|row| rows.push(row));
    let ids = candidates.ids().iter().map(|id| to_python(py, id));
    (rows.into_arrays(py), ids.collect::<PyResult<Vec<_>>>()?).into_py_any(py)
}

impl Agent for PythonCandidateAgent {
    fn takes_candidates(&self) -> bool {
        true
    }

    fn set_actions(&mut self, _count: usize) -> Result<()> {
        Ok(())
    }

    fn scores(&mut self, _rows: &[Row], _out: &mut [f32]) -> Result<()> {
        Err(shared::no_candidates())
    }

    fn score_candidates(
        &mut self,
        row: Row,
        candidates: &Arc<Candidates>,
        out: &mut [f32],
    ) -> Result<()> {
        in_python(|py| {
            let arguments = (offer(py, row, candidates)?,);
            let scores = self.adapter.bind(py).call_method1("scores", arguments)?;
            out.copy_from_slice(scores.extract::<PyReadonlyArray1<f32>>()?.as_slice()?);
            Ok(())
        })
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        for (query, out) in queries.iter().zip(out) {
            let candidates = shared::required(query.candidates)?;
            in_python(|py| {
                let arguments = (offer(py, query.row, candidates)?, query.round);
                let assessed = self.adapter.bind(py).call_method1("assess", arguments)?;
                let ([belief, policy, priority], explore): ([PyReadonlyArray1<f32>; 3], f64) =
                    assessed.extract()?;
                out.belief.copy_from_slice(belief.as_slice()?);
                out.policy.reset(explore);
                let choices = (0..).zip(policy.as_slice()?.iter().copied());
                (out.policy.choices).extend(choices.filter(|choice| choice.1 > 0.0));
                out.policy.priority.extend(priority.as_slice()?);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let candidates = shared::required(lesson.candidates)?;
        let (outcome, advice) = (lesson.outcome, lesson.advice);
        // The fields of `cbhf.agents.CandidateLesson`.
        let fields = (
            lesson.round,
            outcome.map(|outcome| outcome.action),
            lesson.place,
            outcome.map(|outcome| outcome.reward),
            outcome.map(|outcome| lesson.scale.success(outcome.reward)),
            outcome.and_then(|outcome| outcome.probability),
            advice.map_or(&[][..], |advice| advice.actions),
            advice.map_or(&[][..], |advice| advice.rejected),
            advice.map_or(0.0, |advice| advice.weight),
        );
        in_python(|py| {
            let arguments = (offer(py, lesson.row, candidates)?, fields);
            self.adapter.call_method1(py, "learn", arguments).map(drop)
        })
    }

    fn flush(&mut self) -> Result<()> {
        match std::mem::take(&mut self.unsettled) {
            true => in_python(|py| self.adapter.call_method0(py, "unsettle").map(drop)),
            false => Ok(()),
        }
    }

    fn unsettle(&mut self) {
        self.unsettled = true;
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        let own: PyBackedBytes =
            in_python(|py| Ok(self.adapter.bind(py).call_method0("save")?.extract()?))?;
        state::write(out, Bytes::new(&own))
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        let own: ByteBuf = state::read(input)?;
        in_python(|py| (self.adapter.call_method1(py, "restore", (&own[..],))).map(drop))
    }
}
