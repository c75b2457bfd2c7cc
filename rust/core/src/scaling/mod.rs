//! The stage between the encoder and an agent: it numbers features and scales them as it goes.
//!
//! It learns from lessons alone, so deciding changes nothing here and no row still to come is seen.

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
/// The most cells of a table that a text counts as.
const TEXT_CELLS: f32 = 12.0;

/// The factor that brings `count` values with this sum of squares to about unit length.
///
/// With few measures, their length is much of what they say, so it is only drawn towards 1.
fn unit(count: f32, squares: f32, measures: bool) -> f32 {
    const USUAL: f32 = 8.0;
    match measures {
        true => ((count + USUAL) / (squares + USUAL) / count.max(1.0)).sqrt(),
        false => squares.max(1e-30).sqrt().recip(),
    }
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
            Scaling::Separate | Scaling::Running => self.standardise(row, out, rules),
        }
    }

    fn standardise(&self, row: Row, out: &mut RowBuf, rules: &mut Vec<Rule>) {
        let cells = [CELLS.start, CELLS.end].map(|end| row.indices.partition_point(|&i| i < end));
        let log_rows = (self.rows as f32 + 1.0).ln() + IDF_FLOOR;
        rules.clear();
        rules.extend(out.row().iter().map(|(number, value)| {
            let rule = self.rules.get(number as usize).copied();
            rule.unwrap_or_else(|| Rule::token(value, 0.0))
        }));
        let present = math::vectorized(
            #[inline(always)]
            || {
                let words = [0..cells[0], cells[1]..rules.len()];
                for part in words.into_iter().filter(|part| !part.is_empty()) {
                    let shared = rule::shared_factor(&rules[part.clone()])
                        .filter(|_| self.scaling == Scaling::Running);
                    rule::apply(
                        &rules[part.clone()],
                        &mut out.values[part],
                        shared,
                        log_rows,
                    );
                }
                let part = cells[0]..cells[1];
                rule::apply(&rules[part.clone()], &mut out.values[part], None, log_rows);
                rules.iter().filter(|rule| rule.is_measure()).count()
            },
        );
        if present < self.measures.len() {
            self.add_absent_measures(row, out);
        }
        if cells[0] == cells[1] && [0, out.values.len()].contains(&self.measures.len()) {
            let (count, squares) = (out.values.len() as f32, math::dot(&out.values, &out.values));
            return math::scale(
                unit(count, squares, !self.measures.is_empty()),
                &mut out.values,
            );
        }
        self.balance(out, |place, number| match row.indices.get(place) {
            Some(index) => CELLS.contains(index),
            None => CELLS.contains(&self.vocabulary.indices[number as usize]),
        });
    }

    /// A sparse row leaves out its zeros, but a measure of 0 is not at its mean.
    fn add_absent_measures(&self, row: Row, out: &mut RowBuf) {
        let mut held = row.indices.iter().peekable();
        for &number in &self.measures {
            let index = self.vocabulary.indices[number as usize];
            while held.next_if(|&&other| other < index).is_some() {}
            if held.peek() != Some(&&index) {
                out.push(number, self.rules[number as usize].deviation(0.0));
            }
        }
    }

    /// Shares a unit length among the measures and tokens of a table's cells, and of all else.
    ///
    /// Each kind gets a share by its number, but a text counts as a few cells at most, or the
    /// cells would drown among its words.
    fn balance(&self, out: &mut RowBuf, is_cell: impl Fn(usize, u32) -> bool) {
        let kind = |place: usize, number: u32| {
            let measure = self
                .rules
                .get(number as usize)
                .is_some_and(|rule| rule.is_measure());
            2 * usize::from(is_cell(place, number)) + usize::from(measure)
        };
        let (mut counts, mut squares) = ([0f32; 4], [0f32; 4]);
        for (place, (number, value)) in out.row().iter().enumerate() {
            counts[kind(place, number)] += 1.0;
            squares[kind(place, number)] += value * value;
        }
        let [words, measures, cell_tokens, cell_measures] = counts;
        let crowding = ((words + measures) / TEXT_CELLS).max(1.0);
        let cell_tokens = (cell_tokens / 2.0).min(TEXT_CELLS.max(cell_measures));
        let shares = [
            words / crowding,
            measures / crowding,
            cell_tokens,
            cell_measures,
        ];
        let total: f32 = shares.iter().sum();
        let factors: [f32; 4] = std::array::from_fn(|kind| {
            (shares[kind] / total).sqrt() * unit(counts[kind], squares[kind], kind % 2 == 1)
        });
        for (place, (&number, value)) in out.indices.iter().zip(&mut out.values).enumerate() {
            *value *= factors[kind(place, number)];
        }
    }

    /// Takes in a row, given what `apply` has just made of it. Only the `first` sight of it counts.
    pub fn observe(&mut self, row: Row, scaled: Row, first: bool) {
        let (known, running) = (
            self.features() as u32,
            matches!(self.scaling, Scaling::Separate | Scaling::Running),
        );
        let numbered = || row.iter().zip(scaled.indices.iter().copied());
        if scaled
            .indices
            .iter()
            .fold(false, |any, &n| any | (n >= known))
        {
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
