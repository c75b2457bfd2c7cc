//! An agent written in Python.

use std::io::{Read, Write};

use cbhf_core::agents::{Agent, Assessment, Query};
use cbhf_core::batches::Batches;
use cbhf_core::data::Row;
use cbhf_core::lesson::Lesson;
use cbhf_core::policy::Allowed;
use cbhf_core::scaling::{ScaledRow, Scaler};
use cbhf_core::{Result, invalid, state};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::batch::{LessonBatch, Lists, RowBatch};
use crate::error::{OrRaise, in_python};

/// Rows × actions.
pub type Table<'py> = PyReadonlyArray2<'py, f32>;

pub struct PythonAgent {
    pub adapter: Py<PyAny>,
    name: String,
    window: usize,
    passes: usize,
    explore: f64,
    /// `None` hands over the encoder's rows as they are.
    scaler: Option<Scaler>,
    scaled: ScaledRow,
    pub batches: Batches,
    /// The agent has yet to be told, which may fail and so waits for the flush that ends the call.
    unsettled: bool,
    /// Set in a stack, which then collects the batches too.
    pub mailbox: Option<Mailbox>,
}

/// What is saved of a [`PythonAgent`]. It borrows its fields to save them, and owns them when loaded.
#[derive(Serialize, Deserialize)]
struct Saved<Scaler, Batches, Bytes> {
    scaler: Scaler,
    batches: Batches,
    /// What the adapter's `save` gave.
    own: Bytes,
}

/// Answers that a stack has fetched ahead, row after row in the order in which they will be asked.
#[derive(Default)]
pub struct Mailbox {
    pub scores: Mail,
    pub beliefs: Mail,
}

#[derive(Default)]
pub struct Mail {
    values: Vec<f32>,
    read: usize,
}

impl Mail {
    pub fn post(&mut self, values: &[f32]) {
        values.clone_into(&mut self.values);
        self.read = 0;
    }

    fn take(&mut self, count: usize) -> Option<&[f32]> {
        let values = self.values.get(self.read..self.read + count)?;
        self.read += count;
        Some(values)
    }
}

impl PythonAgent {
    pub fn new(adapter: Bound<PyAny>) -> PyResult<Self> {
        let scaling: Option<String> = adapter.getattr("scaling")?.extract()?;
        let scaling = scaling.map(|name| state::settings(&format!("{name:?}")));
        Ok(Self {
            name: adapter.getattr("name")?.extract()?,
            window: adapter.getattr("window")?.extract()?,
            passes: adapter.getattr("passes")?.extract()?,
            explore: adapter.getattr("explore")?.extract()?,
            scaler: scaling.transpose().or_raise()?.map(Scaler::new),
            batches: Batches::new(adapter.getattr("batch")?.extract()?),
            adapter: adapter.unbind(),
            scaled: ScaledRow::default(),
            unsettled: false,
            mailbox: None,
        })
    }

    /// The rows as the agent sees them.
    pub fn gather<'a>(&mut self, rows: impl Iterator<Item = Row<'a>>) -> RowBatch {
        let mut batch = RowBatch::default();
        for row in rows {
            match &self.scaler {
                Some(scaler) => {
                    scaler.apply(row, &mut self.scaled);
                    batch.push(self.scaled.row());
                }
                None => batch.push(row),
            }
        }
        batch
    }

    /// Each query's row of `table`, as a distribution over the actions that it allows.
    fn normalised(&self, what: &str, table: &Table, queries: &[Query]) -> PyResult<Vec<f32>> {
        let table = table.as_slice()?;
        let (mut all, actions) = (vec![0.0; table.len()], table.len() / queries.len());
        for ((row, given), query) in all
            .chunks_mut(actions)
            .zip(table.chunks(actions))
            .zip(queries)
        {
            match query.allowed {
                Allowed::All(_) => row.copy_from_slice(given),
                Allowed::Only(only) => only
                    .iter()
                    .for_each(|&a| row[a as usize] = given[a as usize]),
            }
            if let Err(fault) = normalise(row) {
                return Err(invalid!("agent {}: its {what} {fault}", self.name)).or_raise();
            }
        }
        Ok(all)
    }
}

fn normalise(weights: &mut [f32]) -> std::result::Result<(), &'static str> {
    let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
    if !total.is_finite() {
        return Err("holds NaN or infinity");
    }
    if weights.iter().fold(total == 0.0, |any, &w| any | (w < 0.0)) {
        return Err("is negative, or 0 on all allowed");
    }
    let share = total.recip();
    weights
        .iter_mut()
        .for_each(|w| *w = (f64::from(*w) * share) as f32);
    Ok(())
}

fn fill(explore: f64, out: &mut [Assessment], beliefs: &[f32], policies: &[f32]) {
    let actions = beliefs.len() / out.len();
    let assessed = beliefs.chunks(actions).zip(policies.chunks(actions));
    for (out, (belief, policy)) in out.iter_mut().zip(assessed) {
        out.belief.copy_from_slice(belief);
        out.policy.reset(explore);
        let choices = policy.iter().enumerate().map(|(at, &p)| (at as u32, p));
        out.policy.choices.extend(choices);
        if policy.iter().fold(false, |any, &p| any | (p == 0.0)) {
            out.policy.choices.retain(|choice| choice.1 > 0.0);
        }
    }
}

impl Agent for PythonAgent {
    fn window(&self) -> usize {
        self.window
    }

    fn passes(&self) -> usize {
        self.passes
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.flush()?;
        in_python(|py| {
            self.adapter
                .call_method1(py, "set_actions", (count,))
                .map(drop)
        })
    }

    fn scores(&mut self, rows: &[Row], out: &mut [f32]) -> Result<()> {
        if let Some(scores) = self.mailbox.as_mut().and_then(|m| m.scores.take(out.len())) {
            out.copy_from_slice(scores);
            return Ok(());
        }
        let rows = self.gather(rows.iter().copied());
        in_python(|py| {
            let scores = self
                .adapter
                .bind(py)
                .call_method1("scores", (rows.into_arrays(py),))?;
            out.copy_from_slice(scores.extract::<Table>()?.as_slice()?);
            Ok(())
        })
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        let Some(last) = queries.last() else {
            return Ok(());
        };
        let count = out.len() * out[0].belief.len();
        if let Some(beliefs) = self.mailbox.as_mut().and_then(|m| m.beliefs.take(count)) {
            fill(self.explore, out, beliefs, beliefs);
            return Ok(());
        }
        if let Some(round) = last.round {
            self.batches.reach(round);
        }
        self.flush()?;
        let rows = self.gather(queries.iter().map(|query| query.row));
        let mut allowed = Lists::default();
        for query in queries {
            allowed.push(match query.allowed {
                Allowed::All(_) => &[],
                Allowed::Only(actions) => actions,
            });
        }
        let round = queries.first().and_then(|query| query.round);
        in_python(|py| {
            let arguments = (rows.into_arrays(py), allowed.into_arrays(py), round);
            let assessed = self.adapter.bind(py).call_method1("assess", arguments)?;
            // No policy is given where it is the belief.
            let (beliefs, policies): (Table, Option<Table>) = assessed.extract()?;
            let beliefs = self.normalised("belief", &beliefs, queries)?;
            let policies = policies.map(|table| self.normalised("policy", &table, queries));
            let policies = policies.transpose()?;
            fill(
                self.explore,
                out,
                &beliefs,
                policies.as_ref().unwrap_or(&beliefs),
            );
            Ok(())
        })
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let mut row = lesson.row;
        if let Some(scaler) = &mut self.scaler {
            scaler.apply(row, &mut self.scaled);
            row = self.scaled.row();
            scaler.observe(lesson.row, row, lesson.first);
        }
        self.batches.push((&Lesson { row, ..*lesson }).into());
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.unsettled) {
            in_python(|py| self.adapter.call_method0(py, "unsettle").map(drop))?;
        }
        self.batches.flush();
        while let Some(lessons) = self.mailbox.is_none().then(|| self.batches.pop()).flatten() {
            in_python(|py| {
                let columns = LessonBatch::from(lessons).into_dict(py)?;
                self.adapter.call_method1(py, "learn", (columns,)).map(drop)
            })?;
        }
        Ok(())
    }

    fn unsettle(&mut self) {
        self.unsettled = true;
    }

    fn as_any(&mut self) -> Option<&mut dyn std::any::Any> {
        Some(self)
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        let own: PyBackedBytes =
            in_python(|py| Ok(self.adapter.bind(py).call_method0("save")?.extract()?))?;
        let saved = Saved {
            scaler: &self.scaler,
            batches: &self.batches,
            own: Bytes::new(&own),
        };
        state::write(out, &saved)
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        let saved: Saved<_, _, ByteBuf> = state::read(input)?;
        (self.scaler, self.batches) = (saved.scaler, saved.batches);
        in_python(|py| {
            self.adapter
                .call_method1(py, "restore", (&saved.own[..],))
                .map(drop)
        })
    }
}
