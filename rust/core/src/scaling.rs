//! The stage between the encoder and an agent: it numbers features and scales them as it goes.
//!
//! It learns from lessons alone, so deciding changes nothing here and no row still to come is seen.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::lesson::Lesson;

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

/// Indices below this are looked up in a table, and the rest in a hash map.
const DIRECT: usize = 1 << 20;
/// Standard deviations at which a measure is clipped.
const CLIP: f32 = 4.0;

/// Numbers features from 0 in the order in which they are first seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
struct Vocabulary {
    indices: Vec<u32>,
    direct: Vec<u32>,
    hashed: FxHashMap<u32, u32>,
}

impl Vocabulary {
    const UNSEEN: u32 = u32::MAX;

    #[inline]
    fn number(&self, index: u32) -> u32 {
        match self.direct.get(index as usize) {
            Some(&number) => number,
            None => self.hashed.get(&index).copied().unwrap_or(Self::UNSEEN),
        }
    }

    fn add(&mut self, index: u32) {
        let (number, place) = (self.indices.len() as u32, index as usize);
        self.indices.push(index);
        if place < DIRECT {
            let length = self.direct.len().max(place + 1);
            self.direct.resize(length, Self::UNSEEN);
            self.direct[place] = number;
        } else {
            self.hashed.insert(index, number);
        }
    }
}

impl From<Vec<u32>> for Vocabulary {
    fn from(indices: Vec<u32>) -> Self {
        let mut vocabulary = Self::default();
        indices.into_iter().for_each(|index| vocabulary.add(index));
        vocabulary
    }
}

impl From<Vocabulary> for Vec<u32> {
    fn from(vocabulary: Vocabulary) -> Self {
        vocabulary.indices
    }
}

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
        let log_rows = (self.rows as f32 + 1.0).ln() + 1.0;
        let deviation =
            |rule: &Rule, value: f32| ((value - rule.centre) * rule.factor).clamp(-CLIP, CLIP);
        let (mut present, mut token_squares) = (0, 0.0);
        for (&number, value) in out.indices.iter().zip(&mut out.values) {
            match self.rules.get(number as usize) {
                Some(rule) if rule.measure => {
                    *value = deviation(rule, *value);
                    present += 1;
                    continue;
                }
                Some(rule) => {
                    let size = (value.abs() * rule.factor).min(1e4).sqrt();
                    *value = (size * (log_rows - rule.log_count)).copysign(*value);
                }
                None => *value = log_rows.copysign(*value),
            }
            token_squares += *value * *value;
        }
        if present < self.measures.len() {
            let mut held = row.indices.iter().peekable();
            for &number in &self.measures {
                let index = self.vocabulary.indices[number as usize];
                while held.next_if(|&&other| other < index).is_some() {}
                if held.peek() != Some(&&index) {
                    out.push(number, deviation(&self.rules[number as usize], 0.0));
                }
            }
        }
        // The two kinds share the row's length by their numbers. Measures are divided by their
        // usual length and not by this row's, which for a few measures is most of what they say.
        let (measures, tokens) = (
            self.measures.len() as f32,
            (row.values.len() - present) as f32,
        );
        let total = (measures + tokens).max(1.0);
        let for_tokens = (tokens / total / token_squares.max(1e-30)).sqrt();
        if self.measures.is_empty() {
            return out.values.iter_mut().for_each(|value| *value *= for_tokens);
        }
        let for_measures = total.sqrt().recip();
        for (&number, value) in out.indices.iter().zip(&mut out.values) {
            let measure = self
                .rules
                .get(number as usize)
                .is_some_and(|rule| rule.measure);
            *value *= if measure { for_measures } else { for_tokens };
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
