//! The stage between the encoder and an agent: it numbers features and scales them as it goes.
//!
//! It learns from lessons alone, so deciding changes nothing here and no row still to come is seen.

mod vocabulary;

use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::encoder::CELLS;
use crate::lesson::Lesson;
use crate::math;
use vocabulary::Vocabulary;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scaling {
    /// Values stay as they are.
    None,
    /// Each row is brought to unit length.
    Unit,
    /// *Measures*, which vary and are present in most rows, are standardised. Any other feature is
    /// a *token*: √(value / its mean) × inverse document frequency. Rows get about unit length.
    Running,
}

/// Standard deviations at which a measure is clipped.
const CLIP: f32 = 4.0;
/// The weight of a token that every row holds; each e-fold of rarity adds 1.
const IDF_FLOOR: f32 = 2.0;
/// The most cells of a table that a text counts as.
const TEXT_CELLS: f32 = 12.0;

/// Sums over the rows that hold a feature, taken around its first value to keep their precision.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Tally {
    count: u64,
    first: f32,
    sum: f64,
    squares: f64,
    /// Some value was not a whole positive number, so this is no word count.
    real: bool,
}

/// How one feature is scaled at present.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Rule {
    measure: bool,
    centre: f32,
    factor: f32,
    log_count: f32,
}

impl Rule {
    fn deviation(&self, value: f32) -> f32 {
        ((value - self.centre) * self.factor).clamp(-CLIP, CLIP)
    }
}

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

impl Tally {
    fn rule(&self, rows: u64, was_measure: bool) -> Rule {
        let count = self.count as f64;
        let (shift, presence) = (self.sum / count, count / rows as f64);
        let mean = f64::from(self.first) + shift;
        let variance = (self.squares / count - shift * shift).max(0.0);
        // Common words vary too, but are small whole numbers and missing from many rows.
        let needed = if self.real || mean > 5.0 { 0.5 } else { 0.9 };
        // The gap keeps a feature from changing kind back and forth.
        let measure = variance > 0.0 && presence > needed - if was_measure { 0.15 } else { 0.0 };
        let size = if measure {
            variance
        } else {
            variance + mean * mean
        };
        Rule {
            measure,
            centre: mean as f32,
            factor: size.sqrt().recip().min(1e37) as f32,
            log_count: count.ln_1p() as f32,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaler {
    scaling: Scaling,
    vocabulary: Vocabulary,
    rows: u64,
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
            tallies: Vec::new(),
            rules: Vec::new(),
            measures: Vec::new(),
        }
    }

    /// How many features have been seen.
    pub fn features(&self) -> usize {
        self.vocabulary.indices.len()
    }

    /// The index that each numbered feature has in the encoder's rows.
    pub fn indices(&self) -> &[u32] {
        &self.vocabulary.indices
    }

    /// Scales a row whose indices rise. A feature never seen gets the number that `observe` would
    /// give it.
    pub fn apply(&self, row: Row, out: &mut RowBuf) {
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
                let squares: f64 = row.values.iter().map(|&v| f64::from(v).powi(2)).sum();
                let factor = squares.sqrt().max(f64::MIN_POSITIVE).recip();
                out.values
                    .iter_mut()
                    .for_each(|v| *v = (f64::from(*v) * factor) as f32);
            }
            Scaling::Running => self.standardise(row, out),
        }
    }

    fn standardise(&self, row: Row, out: &mut RowBuf) {
        let log_rows = (self.rows as f32 + 1.0).ln() + IDF_FLOOR;
        let mut present = 0;
        for (&number, value) in out.indices.iter().zip(&mut out.values) {
            *value = match self.rules.get(number as usize) {
                Some(rule) if rule.measure => {
                    present += 1;
                    rule.deviation(*value)
                }
                Some(rule) => {
                    let size = (value.abs() * rule.factor).min(1e4).sqrt();
                    (size * (log_rows - rule.log_count)).copysign(*value)
                }
                None => log_rows.copysign(*value),
            };
        }
        if present < self.measures.len() {
            self.add_absent_measures(row, out);
        }
        let cells = [CELLS.start, CELLS.end].map(|end| row.indices.partition_point(|&i| i < end));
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
                .is_some_and(|rule| rule.measure);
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

    /// Takes in a lesson's row, once, given what `apply` has just made of it.
    pub fn observe(&mut self, lesson: &Lesson, scaled: Row) {
        if !lesson.first && !scaled.indices.contains(&(self.features() as u32)) {
            return;
        }
        let running = self.scaling == Scaling::Running;
        let mut kinds_changed = false;
        self.rows += 1;
        for ((index, value), &number) in lesson.row.iter().zip(scaled.indices) {
            let number = number as usize;
            if number == self.features() {
                self.vocabulary.add(index);
                if running {
                    let tally = Tally {
                        first: value,
                        ..Tally::default()
                    };
                    self.tallies.push(tally);
                    self.rules
                        .push(Tally { count: 1, ..tally }.rule(self.rows, false));
                }
            }
            let Some(tally) = self.tallies.get_mut(number) else {
                continue;
            };
            let shifted = f64::from(value) - f64::from(tally.first);
            tally.count += 1;
            tally.sum += shifted;
            tally.squares += shifted * shifted;
            tally.real |= value != value as u32 as f32;
            // A rule is worked out again some eight times for each doubling of the count.
            if tally.count.trailing_zeros() + 3 >= tally.count.ilog2() {
                let was_measure = self.rules[number].measure;
                self.rules[number] = tally.rule(self.rows, was_measure);
                if self.rules[number].measure && !was_measure {
                    self.measures.push(number as u32);
                }
                kinds_changed |= self.rules[number].measure != was_measure;
            }
        }
        // A measure that has stopped coming is not refreshed above.
        if running && (self.rows < 64 || self.rows.is_multiple_of(64)) {
            for &number in &self.measures {
                self.rules[number as usize] = self.tallies[number as usize].rule(self.rows, true);
            }
            kinds_changed = true;
        }
        if kinds_changed {
            self.measures.retain(|&n| self.rules[n as usize].measure);
            self.measures
                .sort_unstable_by_key(|&n| self.vocabulary.indices[n as usize]);
            self.measures.dedup();
        }
    }
}
