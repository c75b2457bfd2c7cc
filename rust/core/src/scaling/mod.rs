//! The stage between the encoder and an agent: it numbers features and scales them as it goes.
//!
//! It learns from lessons alone, so deciding changes nothing here and no row still to come is seen.

mod length;
mod rule;
mod tally;
#[cfg(test)]
mod tests;
mod vocabulary;

use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::encoder::CELLS;
use crate::math;
use crate::random::{Draws, Stream};
use length::Part;
use rule::Rule;
use tally::Tally;
use vocabulary::Vocabulary;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scaling {
    /// Values stay as they are.
    None,
    /// Each row is brought to unit length.
    Unit,
    /// As `Running`, but tokens never share a unit. Bandits saved in version 1 learned under it.
    Separate,
    /// *Measures*, which vary and are present in most rows, are standardised. Any other feature is
    /// a *token*: √(value / its unit) × inverse document frequency. Rows get about unit length.
    Running,
}

/// The weight of a token that every row holds; each e-fold of rarity adds 1.
const IDF_FLOOR: f32 = 2.0;
/// With each of this many rows, a row stands in for one more, up to the most.
const SETTLED: u64 = 200;
const MOST_TIMES: u64 = 8;

/// Splits a stretch of a row, whose features' indices rise, where a table's cells begin and end.
fn parts(from: usize, features: &[u32], index: impl Fn(u32) -> u32) -> [Part; 3] {
    let place = |end| match features.last() {
        Some(&last) if index(last) >= end => from + features.partition_point(|&f| index(f) < end),
        _ => from + features.len(),
    };
    let (start, end) = (place(CELLS.start), place(CELLS.end));
    [
        (from..start, false),
        (start..end, true),
        (end..from + features.len(), false),
    ]
}

/// What a [`Scaler`] makes of a row. Its buffers are used again.
#[derive(Default)]
pub struct ScaledRow {
    out: RowBuf,
    rules: Vec<Rule>,
}

impl ScaledRow {
    pub fn row(&self) -> Row<'_> {
        self.out.row()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaler {
    scaling: Scaling,
    vocabulary: Vocabulary,
    rows: u64,
    /// The number of rows at which the measures' rules are next worked out.
    refresh: u64,
    tallies: Vec<Tally>,
    rules: Vec<Rule>,
    /// The numbers of the measures, in the order of their indices.
    measures: Vec<u32>,
}

impl Scaler {
    pub fn new(scaling: Scaling) -> Self {
        Self {
            scaling,
            vocabulary: Vocabulary::default(),
            rows: 0,
            refresh: 0,
            tallies: Vec::new(),
            rules: Vec::new(),
            measures: Vec::new(),
        }
    }

    pub fn scaling(&self) -> Scaling {
        self.scaling
    }

    /// How many features have been seen.
    pub fn features(&self) -> usize {
        self.vocabulary.indices.len()
    }

    /// Scales a row whose indices rise. A feature never seen gets the number that `observe` would
    /// give it.
    pub fn apply(&self, row: Row, ScaledRow { out, rules }: &mut ScaledRow) {
        let mut fresh = self.features() as u32..;
        out.clear();
        out.indices.extend(
            row.indices
                .iter()
                .map(|&index| match self.vocabulary.number(index) {
                    Vocabulary::UNSEEN => fresh.next().unwrap_or_default(),
                    number => number,
                }),
        );
        out.values.extend_from_slice(row.values);
        match self.scaling {
            Scaling::None => {}
            Scaling::Unit => {
                // A table's numbers come in any unit, and one amount would be all of the row's length.
                for (index, value) in row.indices.iter().zip(&mut out.values) {
                    if CELLS.contains(index) {
                        *value = value.abs().ln_1p().copysign(*value);
                    }
                }
                let squares: f64 = out.values.iter().map(|&v| f64::from(v).powi(2)).sum();
                let factor = squares.sqrt().max(f64::MIN_POSITIVE).recip();
                out.values
                    .iter_mut()
                    .for_each(|v| *v = (f64::from(*v) * factor) as f32);
            }
            Scaling::Separate | Scaling::Running => math::vectorized(
                #[inline(always)]
                || self.standardise(row, out, rules),
            ),
        }
    }

    #[inline(always)]
    fn standardise(&self, row: Row, out: &mut RowBuf, rules: &mut Vec<Rule>) {
        rules.clear();
        rules.extend(out.row().iter().map(|(number, value)| {
            let rule = self.rules.get(number as usize).copied();
            rule.unwrap_or_else(|| Rule::token(value, 0.0))
        }));
        let held = rules.len();
        let present = rules.iter().filter(|rule| rule.is_measure()).count();
        let log_rows = (self.rows as f32 + 1.0).ln() + IDF_FLOOR;
        let held_parts = parts(0, row.indices, |index| index);
        for (part, cells) in held_parts.iter().filter(|part| !part.0.is_empty()) {
            let (rules, values) = (&rules[part.clone()], &mut out.values[part.clone()]);
            let shared = match self.scaling == Scaling::Running && !cells && present < held {
                true => rule::shared_factor(rules, values),
                false => None,
            };
            rule::apply(rules, values, shared, log_rows);
        }
        if present < self.measures.len() {
            self.add_absent_measures(out, rules);
        }
        if held_parts[1].0.is_empty() && [0, rules.len()].contains(&self.measures.len()) {
            return length::normalise(&mut out.values, !self.measures.is_empty());
        }
        let index = |number| self.vocabulary.indices[number as usize];
        let absent_parts = parts(held, &out.indices[held..], index);
        length::balance(
            rules,
            &mut out.values,
            [held_parts, absent_parts].as_flattened(),
        );
    }

    /// A sparse row leaves out its zeros, but a measure of 0 is not at its mean.
    fn add_absent_measures(&self, out: &mut RowBuf, rules: &mut Vec<Rule>) {
        // The row's measures come in the order of `self.measures`.
        let (held, mut place) = (rules.len(), 0);
        for &number in &self.measures {
            while place < held && !rules[place].is_measure() {
                place += 1;
            }
            if place < held && out.indices[place] == number {
                place += 1;
            } else {
                let rule = self.rules[number as usize];
                out.push(number, rule.deviation(0.0));
                rules.push(rule);
            }
        }
    }

    /// Takes in a row, given what `apply` has just made of it. Only the `first` sight of it counts.
    pub fn observe(&mut self, row: Row, scaled: Row, first: bool) {
        let known = self.features() as u32;
        let running = matches!(self.scaling, Scaling::Separate | Scaling::Running);
        let numbered = || row.iter().zip(scaled.indices.iter().copied());
        if scaled.width() > self.features() {
            for ((index, value), _) in numbered().filter(|entry| entry.1 >= known) {
                self.vocabulary.add(index);
                if running {
                    self.tallies.push(Tally::new(value));
                    self.rules.push(Rule::token(value, std::f32::consts::LN_2));
                }
            }
        }
        self.rows += u64::from(first);
        // Once the statistics have settled, a random row stands in for several.
        let times = (self.rows / SETTLED).clamp(1, MOST_TIMES);
        if !(running && first) || Draws::new(0, Stream::Agent, self.rows).below(times as usize) > 0
        {
            return;
        }
        let before = self.measures.len();
        for ((_, value), number) in numbered().filter(|entry| entry.1 < known) {
            let (tally, rule) = (
                &mut self.tallies[number as usize],
                &mut self.rules[number as usize],
            );
            if tally.add(value, times) && !rule.is_measure() {
                *rule = tally.rule(self.rows, false);
                self.measures.extend(rule.is_measure().then_some(number));
            }
        }
        if self.measures.len() > before {
            self.measures
                .sort_unstable_by_key(|&n| self.vocabulary.indices[n as usize]);
        }
        // Measures go by the number of rows, so that one that stops coming is noticed too.
        if self.rows >= self.refresh {
            self.refresh = self.rows + (self.rows / 8).min(1000);
            self.measures.retain(|&number| {
                let rule = self.tallies[number as usize].rule(self.rows, true);
                self.rules[number as usize] = rule;
                rule.is_measure()
            });
        }
    }
}
