//! The stored examples that are most like a context.

use rustc_hash::FxHashMap;

use super::{Example, Learning};
use crate::agents::{Metric, Point};
use crate::data::{Row, Rows};
use crate::logs::context_hash;

/// How many of the newest labelled examples are searched, and how many the metric is fitted to.
const SEARCHED: usize = 10_000;
const SAMPLED: usize = 500;

impl Learning {
    /// Gives each stored example that has no note the note of the row that it equals, if any.
    pub fn annotate(&mut self, rows: Rows, notes: &[String]) {
        let notes: FxHashMap<u64, &String> = rows.iter().map(context_hash).zip(notes).collect();
        self.revise_examples(|example| {
            if example.note.is_none() && example.round.is_none() {
                example.note = notes
                    .get(&context_hash(example.row.row()))
                    .map(|note| note.as_str().into());
            }
        });
    }

    /// The `count` nearest examples that show a right action, nearest first. Each comes with its
    /// similarity, which is 1 for the same context and about 0 for two drawn at random.
    pub fn similar(&self, row: Row, count: usize) -> Vec<(f32, &Example)> {
        let scale = self.scale();
        let is_informative = |example: &&Example| match (&example.label, example.outcome) {
            (Some(label), _) => {
                label.credence >= 0.5 && !label.actions.is_empty() && !example.is_name()
            }
            (None, outcome) => outcome.is_some_and(|outcome| scale.is_success(outcome.reward)),
        };
        let mut cases: Vec<&Example> = self.examples.iter().rev().filter(is_informative).collect();
        cases.sort_by_key(|example| example.label.is_none());
        cases.truncate(SEARCHED);
        let sample = cases.iter().step_by(cases.len().div_ceil(SAMPLED).max(1));
        let metric = Metric::fit(&sample.map(|example| example.row.row()).collect::<Vec<_>>());
        let (mut own, mut other) = (Point::default(), Point::default());
        metric.place(row, &mut own);
        let mut found: Vec<_> = cases
            .into_iter()
            .map(|example| {
                metric.place(example.row.row(), &mut other);
                (1.0 - own.squared_distance(&other) / 2.0, example)
            })
            .collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(count);
        found
            .iter_mut()
            .for_each(|case| case.0 = case.0.clamp(0.0, 1.0));
        found
    }
}
