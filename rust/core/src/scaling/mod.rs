//! The stage between the encoder and an agent: it numbers features and scales them as it goes.
//!
//! Each feature is scaled in one of two ways, by what has been seen of it:
//! - A *measure*, such as an amount, varies and is present in most rows. It is standardised:
//!   (value − mean) / standard deviation.
//! - Any other feature is a *token*, such as a word or a category. It is weighted as in TF-IDF:
//!   √(value / its usual size) × (2 + ln(rows / rows that hold it)).
//!
//! The statistics come from lessons alone, so deciding changes nothing here, and no row that is
//! still to come is ever seen.

mod admission;
mod length;
mod rule;
mod statistics;
#[cfg(test)]
mod tests;
mod vocabulary;

use serde::{Deserialize, Serialize};

use crate::data::{Row, RowBuf};
use crate::encoder::FeatureKind;
use crate::math;
use crate::memory::prefetch_each;
use crate::random::{Draws, Stream};
pub use admission::FeatureLimits;
use admission::Sightings;
use length::Section;
use rule::Rule;
use statistics::FeatureStatistics;
use vocabulary::Vocabulary;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scaling {
    /// Values stay as they are.
    None,
    /// Each row is brought to unit length.
    Unit,
    /// As `Running`, but each token has its own usual size. Bandit files of version 1 use this.
    Separate,
    /// Measures and tokens are scaled as above, and each row is brought to about unit length.
    Running,
}

/// The weight of a token that every row holds. A token that is e times as rare weighs 1 more.
const IDF_FLOOR: f32 = 2.0;
/// To save time, the statistics are updated from a random one in k rows, which counts k times.
/// k grows by 1 with every `ROWS_PER_STRIDE` rows seen, up to `MAX_STRIDE`.
const ROWS_PER_STRIDE: u64 = 200;
const MAX_STRIDE: u64 = 8;

/// Splits `features`, which start at the place `from` of a row and are in the order of their
/// kinds, into words, the features of other cells, and an embedding.
fn sections(from: usize, features: &[u32], kind: impl Fn(u32) -> FeatureKind) -> [Section; 3] {
    let start_of = |first| match features.last() {
        Some(&last) if kind(last) >= first => from + features.partition_point(|&f| kind(f) < first),
        _ => from + features.len(),
    };
    let (start, end) = (
        start_of(FeatureKind::Category),
        start_of(FeatureKind::Embedding),
    );
    let section = |places, is_text| Section { places, is_text };
    [
        section(from..start, true),
        section(start..end, false),
        section(end..from + features.len(), true),
    ]
}

/// What a [`Scaler`] makes of a row. Keep one, so that its buffers serve many rows.
#[derive(Clone, Default)]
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
    statistics: Vec<FeatureStatistics>,
    rules: Vec<Rule>,
    /// The numbers of the measures, in the order of their indices.
    measures: Vec<u32>,
    #[serde(default)]
    sightings: Sightings,
}

impl Scaler {
    pub fn new(scaling: Scaling) -> Self {
        Self {
            scaling,
            vocabulary: Vocabulary::default(),
            rows: 0,
            refresh: 0,
            statistics: Vec::new(),
            rules: Vec::new(),
            measures: Vec::new(),
            sightings: Sightings::default(),
        }
    }

    pub fn scaling(&self) -> Scaling {
        self.scaling
    }

    /// How many features have been given a number.
    pub fn features(&self) -> usize {
        self.vocabulary.indices.len()
    }

    /// Scales a row whose indices rise. A feature never seen gets the number that `observe` would
    /// give it.
    pub fn apply(&self, row: Row, ScaledRow { out, rules }: &mut ScaledRow) {
        let has_unseen = math::vectorized(
            #[inline(always)]
            || self.vocabulary.look_up(row.indices, &mut out.indices),
        );
        row.values.clone_into(&mut out.values);
        match self.scaling {
            Scaling::None => {}
            Scaling::Unit => {
                // A table's numbers come in any unit. Without a logarithm, one large amount would
                // make up all of the row's length.
                for (index, value) in row.indices.iter().zip(&mut out.values) {
                    if !FeatureKind::of(*index).is_text() {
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
                || {
                    self.gather_rules(out.row(), has_unseen, rules);
                    self.standardise(row, out, rules);
                },
            ),
        }
    }

    /// The kind of each entry of `scaled`, which [`Self::apply`] has just made of `row`.
    ///
    /// A plain vector states no kinds, so its entries are numbers where they are scaled as
    /// measures, and otherwise count as words.
    pub fn kinds(&self, row: Row, scaled: &ScaledRow) -> impl Iterator<Item = FeatureKind> {
        (0..).zip(&scaled.out.indices).map(move |(place, &number)| {
            let index = row.indices.get(place);
            let index = index.unwrap_or_else(|| &self.vocabulary.indices[number as usize]);
            let is_measure = self
                .rules
                .get(number as usize)
                .is_some_and(|rule| rule.is_measure());
            match FeatureKind::of(*index) {
                FeatureKind::Word if is_measure => FeatureKind::Number,
                kind => kind,
            }
        })
    }

    #[inline(always)]
    fn gather_rules(&self, numbered: Row, has_unseen: bool, rules: &mut Vec<Rule>) {
        rules.resize(numbered.indices.len(), Rule::token(1.0, 0.0));
        // An unseen feature takes the last rule at first, which spares this loop a branch.
        if let known @ [.., _] = &self.rules[..] {
            for (rule, &number) in rules.iter_mut().zip(numbered.indices) {
                *rule = known[(number as usize).min(known.len() - 1)];
            }
        }
        if has_unseen {
            let known = self.rules.len() as u32;
            for (rule, (number, value)) in rules.iter_mut().zip(numbered.iter()) {
                *rule = if number < known {
                    *rule
                } else {
                    Rule::token(value, 0.0)
                };
            }
        }
    }

    #[inline(always)]
    fn standardise(&self, row: Row, out: &mut RowBuf, rules: &mut Vec<Rule>) {
        let held = rules.len();
        let present = rules.iter().filter(|rule| rule.is_measure()).count();
        let log_rows = (self.rows as f32 + 1.0).ln() + IDF_FLOOR;
        let held_sections = sections(0, row.indices, FeatureKind::of);
        for Section { places, is_text } in held_sections.iter().filter(|s| !s.places.is_empty()) {
            let (rules, values) = (&rules[places.clone()], &mut out.values[places.clone()]);
            let shared = match self.scaling == Scaling::Running && *is_text && present < held {
                true => rule::shared_factor(rules, values),
                false => None,
            };
            rule::apply(rules, values, shared, log_rows);
        }
        if present < self.measures.len() {
            self.add_absent_measures(out, rules);
        }
        if held_sections[1].places.is_empty() && [0, rules.len()].contains(&self.measures.len()) {
            return length::normalise(&mut out.values, !self.measures.is_empty());
        }
        let kind = |number| FeatureKind::of(self.vocabulary.indices[number as usize]);
        let absent_sections = sections(held, &out.indices[held..], kind);
        length::balance(
            rules,
            &mut out.values,
            [held_sections, absent_sections].as_flattened(),
        );
    }

    /// Appends the measures that the row left out for being 0, since a standardised 0 is not 0.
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

    /// Learns from a row, given what `apply` has just made of it, and numbers all of its new
    /// features. The statistics change only the `first` time that a row is shown, so that repeated
    /// lessons do not count twice.
    pub fn observe(&mut self, row: Row, scaled: Row, first: bool) {
        self.update_statistics(row, scaled.indices, first);
        let known = self.features();
        if scaled.width() > known {
            for ((index, value), &number) in row.iter().zip(scaled.indices) {
                if number as usize >= known {
                    self.add_feature(index, value);
                }
            }
        }
    }

    /// As [`observe`](Self::observe), but numbers only the new features that `limits` admit, and
    /// drops the others from `scaled`. The values that remain are not changed.
    pub fn observe_within(
        &mut self,
        limits: FeatureLimits,
        row: Row,
        scaled: &mut ScaledRow,
        first: bool,
    ) {
        let (known, width) = (self.features(), scaled.row().width());
        if width <= known || (known < limits.small && width <= limits.most) {
            return self.observe(row, scaled.row(), first);
        }
        self.sightings.prefetch(row.indices);
        self.update_statistics(row, &scaled.out.indices, first);
        let needed = limits.sightings_needed(known);
        let RowBuf { indices, values } = &mut scaled.out;
        let mut kept = 0;
        for place in 0..indices.len() {
            let mut number = indices[place];
            if number as usize >= known {
                let index = row.indices[place];
                let is_due = known < limits.small || self.sightings.count(index, first) >= needed;
                if !is_due || self.features() >= limits.most {
                    continue;
                }
                number = self.features() as u32;
                self.add_feature(index, row.values[place]);
            }
            (indices[kept], values[kept]) = (number, values[place]);
            kept += 1;
        }
        indices.truncate(kept);
        values.truncate(kept);
    }

    fn keeps_statistics(&self) -> bool {
        matches!(self.scaling, Scaling::Separate | Scaling::Running)
    }

    fn add_feature(&mut self, index: u32, value: f32) {
        self.vocabulary.add(index);
        if self.keeps_statistics() {
            self.statistics.push(FeatureStatistics::new(value));
            self.rules.push(Rule::token(value, std::f32::consts::LN_2));
        }
    }

    /// Counts the values of the row's known features. `numbers` are those that `apply` gave them.
    fn update_statistics(&mut self, row: Row, numbers: &[u32], first: bool) {
        self.rows += u64::from(first);
        let times = (self.rows / ROWS_PER_STRIDE).clamp(1, MAX_STRIDE);
        if !(first && self.keeps_statistics())
            || Draws::new(0, Stream::Agent, self.rows).below(times as usize) > 0
        {
            return;
        }
        prefetch_each(&self.statistics, numbers.iter().map(|&n| n as usize));
        let before = self.measures.len();
        for (&number, &value) in numbers.iter().zip(row.values) {
            let Some(rule) = self.rules.get_mut(number as usize) else {
                continue;
            };
            let statistics = &mut self.statistics[number as usize];
            if statistics.add(value, times, *rule) && !rule.is_measure() {
                *rule = statistics.rule(self.rows, false);
                self.measures.extend(rule.is_measure().then_some(number));
            }
        }
        if self.measures.len() > before {
            self.measures
                .sort_unstable_by_key(|&n| self.vocabulary.indices[n as usize]);
        }
        // Measures are refreshed on a schedule of rows, not when they occur, so that one that has
        // stopped occurring becomes a token again.
        if self.rows >= self.refresh {
            self.refresh = self.rows + (self.rows / 8).min(1000);
            self.measures.retain(|&number| {
                let rule = self.statistics[number as usize].rule(self.rows, true);
                self.rules[number as usize] = rule;
                rule.is_measure()
            });
        }
    }
}
