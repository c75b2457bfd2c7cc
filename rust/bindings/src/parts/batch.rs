//! Rows and lessons gathered into columns, for an agent written in Python.

use cbhf_core::data::Row;
use cbhf_core::lesson::Lesson;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Lists of numbers, end to end: the index arrays of a CSR matrix.
pub struct Lists {
    starts: Vec<i64>,
    indices: Vec<i64>,
}

impl Default for Lists {
    fn default() -> Self {
        Self {
            starts: vec![0],
            indices: Vec::new(),
        }
    }
}

impl Lists {
    pub fn push(&mut self, list: &[u32]) {
        self.indices
            .extend(list.iter().map(|&index| i64::from(index)));
        self.starts.push(self.indices.len() as i64);
    }

    pub fn into_arrays(self, py: Python<'_>) -> (Array<'_, i64>, Array<'_, i64>) {
        (self.starts.into_pyarray(py), self.indices.into_pyarray(py))
    }
}

#[derive(Default)]
pub struct RowBatch {
    lists: Lists,
    values: Vec<f32>,
}

impl RowBatch {
    pub fn push(&mut self, row: Row) {
        self.lists.push(row.indices);
        self.values.extend(row.values);
    }

    pub fn into_arrays(self, py: Python<'_>) -> (Array<'_, i64>, Array<'_, i64>, Array<'_, f32>) {
        let (starts, indices) = self.lists.into_arrays(py);
        (starts, indices, self.values.into_pyarray(py))
    }
}

/// The fields of `cbhf.agents.Lessons`.
#[derive(Default)]
pub struct LessonBatch {
    rows: RowBatch,
    /// An empty list allows all.
    allowed: Lists,
    advised: Lists,
    rejected: Lists,
    round: Vec<i64>,
    first: Vec<bool>,
    action: Vec<i64>,
    reward: Vec<f64>,
    success: Vec<f64>,
    probability: Vec<f64>,
    approved: Vec<i8>,
    weight: Vec<f32>,
    credence: Vec<f32>,
    complete: Vec<bool>,
    low: Vec<f64>,
    right: Vec<f64>,
}

impl LessonBatch {
    pub fn is_empty(&self) -> bool {
        self.round.is_empty()
    }

    pub fn push(&mut self, lesson: &Lesson) {
        let &Lesson {
            outcome,
            advice,
            scale,
            ..
        } = lesson;
        self.rows.push(lesson.row);
        self.allowed.push(lesson.allowed.unwrap_or_default());
        self.advised.push(advice.map_or(&[], |a| a.actions));
        self.rejected.push(advice.map_or(&[], |a| a.rejected));
        self.round.push(lesson.round.map_or(-1, |r| r as i64));
        self.first.push(lesson.first);
        self.action.push(outcome.map_or(-1, |o| o.action.into()));
        let reward = outcome.map_or(f64::NAN, |o| o.reward);
        self.reward.push(reward);
        self.success.push(scale.success(reward));
        self.probability
            .push(outcome.and_then(|o| o.probability).unwrap_or(f64::NAN));
        self.approved
            .push(outcome.and_then(|o| o.approved).map_or(-1, i8::from));
        self.weight.push(advice.map_or(0.0, |a| a.weight));
        self.credence.push(advice.map_or(f32::NAN, |a| a.credence));
        self.complete.push(advice.is_some_and(|a| a.complete));
        self.low.push(scale.low);
        self.right.push(scale.right());
    }

    pub fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
        let columns = PyDict::new(py);
        macro_rules! put {
            ($convert:ident: $($field:ident)*) => {
                $(columns.set_item(stringify!($field), self.$field.$convert(py))?;)*
            };
        }
        put!(into_arrays: rows allowed advised rejected);
        put!(into_pyarray: round first action reward success probability approved);
        put!(into_pyarray: weight credence complete low right);
        Ok(columns)
    }
}
