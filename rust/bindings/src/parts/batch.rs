//! Rows and lessons gathered into columns, for an agent written in Python.

use cbhf_core::batches::Kept;
use cbhf_core::data::Row;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Lists of numbers, end to end: the index arrays of a CSR matrix.
pub struct Lists {
    starts: Vec<i64>,
    indices: Vec<u32>,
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
        self.indices.extend_from_slice(list);
        self.starts.push(self.indices.len() as i64);
    }

    pub fn into_arrays(self, py: Python<'_>) -> (Array<'_, i64>, Array<'_, u32>) {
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
        self.values.extend_from_slice(row.values);
    }

    /// Where each row starts, their indices, their values, and the width that they need.
    pub fn into_arrays(
        self,
        py: Python<'_>,
    ) -> (Array<'_, i64>, Array<'_, u32>, Array<'_, f32>, usize) {
        let (indices, values) = (&self.lists.indices[..], &self.values[..]);
        let width = Row { indices, values }.width().max(1);
        let (starts, indices) = self.lists.into_arrays(py);
        (starts, indices, self.values.into_pyarray(py), width)
    }
}

/// What can be laid end to end.
pub trait Joined: Default {
    fn joined(parts: Vec<Self>) -> Self;
}

/// Takes one field out of each part, and joins those.
fn join<P, T: Joined>(parts: &mut [P], field: impl Fn(&mut P) -> &mut T) -> T {
    T::joined(parts.iter_mut().map(field).map(std::mem::take).collect())
}

impl<T: Copy> Joined for Vec<T> {
    fn joined(parts: Vec<Self>) -> Self {
        parts.concat()
    }
}

impl Joined for Lists {
    fn joined(mut parts: Vec<Self>) -> Self {
        let mut starts = vec![0];
        for part in &parts {
            let shift = starts[starts.len() - 1];
            starts.extend(part.starts[1..].iter().map(|start| start + shift));
        }
        let indices = join(&mut parts, |part| &mut part.indices);
        Self { starts, indices }
    }
}

impl Joined for RowBatch {
    fn joined(mut parts: Vec<Self>) -> Self {
        Self {
            lists: join(&mut parts, |part| &mut part.lists),
            values: join(&mut parts, |part| &mut part.values),
        }
    }
}

/// Declares the columns once, for the struct and for all that goes through every one of them.
macro_rules! lesson_batch {
    ($($ragged:ident: $kind:ty),*; $($flat:ident: $item:ty),*) => {
        /// The fields of `cbhf.agents.Lessons`.
        #[derive(Default)]
        pub struct LessonBatch {
            $($ragged: $kind,)*
            $($flat: Vec<$item>,)*
        }

        impl Joined for LessonBatch {
            fn joined(mut parts: Vec<Self>) -> Self {
                Self {
                    $($ragged: join(&mut parts, |part| &mut part.$ragged),)*
                    $($flat: join(&mut parts, |part| &mut part.$flat),)*
                }
            }
        }

        impl LessonBatch {
            pub fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
                let columns = PyDict::new(py);
                $(columns.set_item(stringify!($ragged), self.$ragged.into_arrays(py))?;)*
                $(columns.set_item(stringify!($flat), self.$flat.into_pyarray(py))?;)*
                Ok(columns)
            }
        }
    };
}

lesson_batch!(
    rows: RowBatch, allowed: Lists, advised: Lists, rejected: Lists;
    round: i64, first: bool, action: i64, reward: f64, success: f64, probability: f64,
    approved: i8, weight: f32, credence: f32, complete: bool, low: f64, right: f64
);

impl From<Vec<Kept>> for LessonBatch {
    fn from(lessons: Vec<Kept>) -> Self {
        let mut batch = Self::default();
        lessons.iter().for_each(|lesson| batch.push(lesson));
        batch
    }
}

impl LessonBatch {
    pub fn len(&self) -> usize {
        self.round.len()
    }

    pub fn push(&mut self, lesson: &Kept) {
        let (outcome, advice) = (lesson.outcome, lesson.advice.as_ref());
        self.rows.push(lesson.row.row());
        self.allowed.push(&lesson.allowed);
        self.advised.push(advice.map_or(&[], |a| &a.actions));
        self.rejected.push(advice.map_or(&[], |a| &a.rejected));
        self.round.push(lesson.round.map_or(-1, |r| r as i64));
        self.first.push(lesson.first);
        self.action.push(outcome.map_or(-1, |o| o.action.into()));
        self.reward.push(outcome.map_or(f64::NAN, |o| o.reward));
        self.success.push(outcome.map_or(f64::NAN, |o| o.success));
        self.probability
            .push(outcome.and_then(|o| o.probability).unwrap_or(f64::NAN));
        self.approved
            .push(outcome.and_then(|o| o.approved).map_or(-1, i8::from));
        self.weight.push(advice.map_or(0.0, |a| a.weight));
        self.credence.push(advice.map_or(f32::NAN, |a| a.credence));
        self.complete.push(advice.is_some_and(|a| a.complete));
        self.low.push(lesson.low);
        self.right.push(lesson.right);
    }
}
