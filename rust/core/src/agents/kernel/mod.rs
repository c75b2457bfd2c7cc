//! Kernel ridge regression of each action's value on a bounded set of examples, the landmarks.
//!
//! It is non-linear, learns from one example, and gives low values far from every example. After
//! each lesson it moves towards the batch solution for all its landmarks (see [`regression`]).

mod index;
mod landmark;
mod metric;
mod regression;
mod relevance;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use landmark::{Finding, Observation};
pub use metric::{Metric, Point};

use crate::Result;
use crate::data::{Row, RowBuf};
use crate::lesson::{Lesson, Purpose};
use crate::math::{self, Weights};
use crate::policy::Allowed;
use crate::round::{Ids, is_among};
use index::Index;
use landmark::Landmark;
use regression::{Interval, Regression};

/// A coefficient that is this near its best is left as it is.
const TOLERANCE: f32 = 0.03;
/// Once there are more than a few landmarks, a context gets none if every value is this near to
/// what it should be.
const FEW_LANDMARKS: usize = 256;
const SLACK: f32 = 0.25;
/// The most coordinate steps that one lesson causes for one action.
const STEPS: usize = 6;
const STEPS_AFTER_EVICTION: usize = 2;
/// The most landmarks × (actions + half the features of a row), which bounds memory and time.
const MOST_ENTRIES: usize = 1 << 20;
/// A full set gives up the least important of this many landmarks, which are taken in turn.
/// Taking the least important of all would leave only the surprising rows, that is, the noise.
const EVICTION_CANDIDATES: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub landmarks: usize,
    /// λ for an observation of weight 1.
    pub noise: f32,
}

/// What follows from the landmarks and the metric. It is not saved, but worked out again.
#[derive(Clone, Default)]
struct Cache {
    index: Index,
    /// The kernel between every two landmarks.
    gram: Weights,
    /// The context that was last given to `look_at`, its point, and its kernel with each landmark.
    row: RowBuf,
    point: Point,
    similarities: Vec<f32>,
    /// Each action's value in that context; empty until it is asked for.
    values: Vec<f32>,
    intervals: Vec<Interval>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Kernel {
    settings: Settings,
    metric: Metric,
    landmarks: Vec<Landmark>,
    /// 1 / (1 + λ) for each landmark.
    #[serde(with = "crate::state::packed")]
    gains: Vec<f32>,
    regressions: Vec<Regression>,
    /// How many landmarks there have ever been, and the count at which the metric is next fitted.
    inserted: usize,
    next_refit: usize,
    /// The first candidate for the next eviction.
    hand: usize,
    #[serde(skip)]
    cache: Option<Box<Cache>>,
}

impl Kernel {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            metric: Metric::default(),
            landmarks: Vec::new(),
            gains: Vec::new(),
            regressions: Vec::new(),
            inserted: 0,
            next_refit: 0,
            hand: 0,
            cache: None,
        }
    }

    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    pub fn noise(&self) -> f32 {
        self.settings.noise
    }

    /// How many landmarks it has.
    pub fn len(&self) -> usize {
        self.landmarks.len()
    }

    /// About how many multiplications a context takes.
    pub fn cost(&self) -> usize {
        self.landmarks.len() * (self.metric.row_length() + self.regressions.len())
    }

    pub fn set_actions(&mut self, count: usize) {
        for action in self.regressions.len()..count {
            self.regressions.push(Regression::default());
            self.clear_action(action as u32);
        }
    }

    /// Forgets an action. Wherever another action is known to be right, it starts as wrong.
    pub fn clear_action(&mut self, action: u32) {
        let mut regression = Regression::default();
        for (slot, landmark) in self.landmarks.iter().enumerate() {
            regression.occupy(slot, 0.0);
            regression.require(
                slot,
                if landmark.is_labelled {
                    Interval::WRONG
                } else {
                    Interval::ANY
                },
            );
        }
        self.regressions[action as usize] = regression;
        self.cache.iter_mut().for_each(|cache| cache.values.clear());
    }

    /// Whether a landmark is from one of these decisions.
    pub fn keeps(&self, ids: &Ids) -> bool {
        self.landmarks.iter().any(|one| is_among(&one.id, ids))
    }

    /// Drops the landmarks of these decisions.
    pub fn forget(&mut self, ids: &Ids) -> Result<()> {
        let kept: Vec<bool> = self
            .landmarks
            .iter()
            .map(|landmark| !is_among(&landmark.id, ids))
            .collect();
        regression::retain(&mut self.landmarks, &kept);
        regression::retain(&mut self.gains, &kept);
        self.regressions
            .iter_mut()
            .for_each(|regression| regression.retain(&kept));
        self.refit()
    }

    /// Makes this the context that `values` and `learn` are about.
    pub fn look_at(&mut self, row: Row) -> Result<()> {
        let mut cache = self.cache.take().map_or_else(|| self.build_cache(), Ok)?;
        cache.row.clear();
        cache.row.indices.extend_from_slice(row.indices);
        cache.row.values.extend_from_slice(row.values);
        cache.values.clear();
        self.cache = Some(cache);
        Ok(())
    }

    /// Each action's estimated value in the present context.
    pub fn values(&mut self) -> &[f32] {
        let Some(cache) = self.cache.as_deref_mut() else {
            return &[];
        };
        if cache.values.is_empty() {
            self.metric.place(cache.row.row(), &mut cache.point);
            cache
                .index
                .similarities(&cache.point, &mut cache.similarities);
            let value =
                |regression: &Regression| math::dot(&regression.coefficients, &cache.similarities);
            cache.values.extend(self.regressions.iter().map(value));
        }
        &cache.values
    }

    /// The geometric mean of the highest value in the present context, and of its similarity to the
    /// nearest landmark. Both are low for a context unlike any example.
    pub fn familiarity(&mut self) -> f32 {
        let top = math::max(self.values()).clamp(0.0, 1.0);
        let nearest = self
            .cache
            .as_ref()
            .map_or(0.0, |cache| math::max(&cache.similarities));
        (top * nearest.max(0.0)).sqrt()
    }

    /// Learns what a lesson about the present context has shown.
    ///
    /// A landmark follows its round's advice while that is more likely right than wrong, and
    /// otherwise its reward.
    pub fn learn(
        &mut self,
        lesson: &Lesson,
        advice: Option<Observation>,
        outcome: Option<Observation>,
    ) -> Result<()> {
        self.values();
        let Some(mut cache) = self.cache.take() else {
            return Ok(());
        };
        let revised = lesson.round.filter(|_| !lesson.first);
        let earlier = revised.and_then(|_| {
            self.landmarks
                .iter()
                .rposition(|landmark| landmark.round == revised)
        });
        let known = earlier.map(|slot| &self.landmarks[slot]);
        let outcome = outcome.or_else(|| known?.outcome.clone());
        let credence = advice
            .as_ref()
            .map_or(known.map_or(0.0, |known| known.credence), |advice| {
                advice.weight
            });
        let follows_advice = credence >= 0.5 || outcome.is_none();
        let mut slot = earlier;
        if let Some(observation) = if follows_advice { &advice } else { &outcome } {
            let allowed = Allowed::new(lesson.allowed, self.regressions.len());
            cache
                .intervals
                .resize(self.regressions.len(), Interval::ANY);
            observation.finding.intervals(allowed, &mut cache.intervals);
            if slot.is_none() && !self.is_known(&observation.finding, &cache) {
                slot = Some(self.insert(lesson, &mut cache)?);
            }
            if let Some(slot) = slot {
                self.impose(slot, observation, &cache);
                self.landmarks[slot].credence = if follows_advice { credence } else { 0.0 };
            }
        }
        if let Some(slot) = slot {
            self.landmarks[slot].outcome = outcome;
        }
        cache.values.clear();
        self.cache = Some(cache);
        Ok(())
    }

    /// Now and then, weighs the numbers anew, changes λ to `noise`, and fits the metric again.
    pub fn refit_if_due(&mut self, noise: f32) -> Result<()> {
        let is_due = self.inserted >= self.next_refit;
        let Some(cache) = self.cache.as_deref().filter(|_| is_due) else {
            return Ok(());
        };
        let (numbers, regressions) = (self.metric.numbers(), &self.regressions);
        let slopes = relevance::slopes(numbers, regressions, &cache.index, &cache.gram);
        self.metric.weigh_numbers(&slopes);
        // A gain is w / (w + λ) for an observation of weight w.
        let ratio = noise / std::mem::replace(&mut self.settings.noise, noise);
        for gain in &mut self.gains {
            *gain /= *gain + (1.0 - *gain) * ratio;
        }
        self.refit()
    }

    /// Whether the regressions already say, with a wide margin, what a right or wrong action shows.
    /// Such a context would hardly move them, and leaving it out keeps the set small.
    fn is_known(&self, finding: &Finding, cache: &Cache) -> bool {
        let mut pairs = cache.intervals.iter().zip(&cache.values);
        self.landmarks.len() >= FEW_LANDMARKS
            && !matches!(finding, Finding::Earned { .. })
            && pairs.all(|(interval, &value)| interval.shortfall(value).abs() <= SLACK)
    }

    /// Makes the present context a landmark, and returns its slot.
    fn insert(&mut self, lesson: &Lesson, cache: &mut Cache) -> Result<usize> {
        let capacity = self
            .settings
            .landmarks
            .min(MOST_ENTRIES / (self.regressions.len() + cache.row.indices.len() / 2))
            .max(1);
        let landmark = || Landmark {
            row: cache.row.clone(),
            round: lesson.round,
            id: lesson.id.cloned(),
            is_name: lesson.purpose == Purpose::Name,
            is_labelled: false,
            credence: 0.0,
            outcome: None,
        };
        let mut slot = self.landmarks.len();
        if slot < capacity {
            cache.gram.grow(slot + 1, slot + 1)?;
            self.landmarks.push(landmark());
            self.gains.push(0.0);
            cache.similarities.push(1.0);
        } else {
            slot = self.least_important();
            let evicted = std::mem::replace(&mut self.landmarks[slot], landmark());
            self.evict(slot, evicted.row.row(), cache);
            cache.similarities[slot] = 1.0;
        }
        cache.index.insert(slot, &cache.point)?;
        cache
            .gram
            .row_mut(slot)
            .copy_from_slice(&cache.similarities);
        for (other, &similarity) in cache.similarities.iter().enumerate() {
            cache.gram.row_mut(other)[slot] = similarity;
        }
        for (regression, &value) in self.regressions.iter_mut().zip(&cache.values) {
            regression.occupy(slot, value);
        }
        self.inserted += 1;
        Ok(slot)
    }

    fn least_important(&mut self) -> usize {
        let importance = |slot: usize| -> f32 {
            self.regressions
                .iter()
                .map(|regression| regression.coefficients[slot].powi(2))
                .sum()
        };
        let slots =
            (self.hand..self.hand + EVICTION_CANDIDATES).map(|slot| slot % self.landmarks.len());
        let least = slots
            .map(|slot| (importance(slot), slot))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        self.hand = (self.hand + EVICTION_CANDIDATES) % self.landmarks.len();
        least.map_or(0, |least| least.1)
    }

    /// Takes a landmark out of every regression, and out of the present context's values.
    fn evict(&mut self, slot: usize, row: Row, cache: &mut Cache) {
        let mut point = Point::default();
        self.metric.place(row, &mut point);
        cache.index.remove(slot, &point);
        for (regression, value) in self.regressions.iter_mut().zip(&mut cache.values) {
            let coefficient = regression.coefficients[slot];
            if coefficient != 0.0 {
                regression.change(slot, -coefficient, cache.gram.row(slot));
                regression.is_upset = true;
                *value -= coefficient * cache.similarities[slot];
            }
        }
    }

    /// Gives a landmark the cache's intervals, and solves again each regression that this upsets.
    fn impose(&mut self, slot: usize, observation: &Observation, cache: &Cache) {
        self.landmarks[slot].is_labelled = matches!(observation.finding, Finding::Right(_));
        self.gains[slot] = observation.weight / (observation.weight + self.settings.noise);
        for (regression, &interval) in self.regressions.iter_mut().zip(&cache.intervals) {
            regression.require(slot, interval);
            if !solve(regression, slot, STEPS, &self.gains, &cache.gram) && regression.is_upset {
                solve(
                    regression,
                    regression.worst(&self.gains),
                    STEPS_AFTER_EVICTION,
                    &self.gains,
                    &cache.gram,
                );
            }
            regression.is_upset = false;
        }
    }

    /// Fits the metric to the landmarks again. That costs as much as inserting them all, so it is
    /// done when their number has doubled, or as many have been replaced.
    fn refit(&mut self) -> Result<()> {
        let names = self
            .landmarks
            .iter()
            .filter(|landmark| landmark.is_name)
            .count();
        let contexts = self.landmarks.len() - names;
        // While there are only names, it is fitted once more when each action has its own.
        self.next_refit = self.inserted
            + if contexts > 0 {
                contexts
            } else {
                self.regressions.len().saturating_sub(names).max(1)
            };
        let samples = self
            .landmarks
            .iter()
            .filter(|landmark| !landmark.is_name || contexts < 2);
        self.metric = self.metric.refitted(
            &samples
                .map(|landmark| landmark.row.row())
                .collect::<Vec<_>>(),
        );
        let row = self.cache.take().map(|cache| cache.row).unwrap_or_default();
        let mut cache = self.build_cache()?;
        for regression in &mut self.regressions {
            regression.refit(|slot| cache.gram.row(slot));
            let support = regression
                .coefficients
                .iter()
                .filter(|&&alpha| alpha != 0.0)
                .count();
            solve(
                regression,
                regression.worst(&self.gains),
                (2 * support + 4).min(4 * self.gains.len()),
                &self.gains,
                &cache.gram,
            );
        }
        cache.row = row;
        self.cache = Some(cache);
        Ok(())
    }

    fn build_cache(&self) -> Result<Box<Cache>> {
        let count = self.landmarks.len();
        let mut cache = Box::new(Cache {
            index: Index::new(self.metric.columns(), count)?,
            ..Cache::default()
        });
        let mut points = vec![Point::default(); count];
        for (slot, (landmark, point)) in self.landmarks.iter().zip(&mut points).enumerate() {
            self.metric.place(landmark.row.row(), point);
            cache.index.insert(slot, point)?;
        }
        cache.gram.grow(count, count)?;
        for (slot, point) in points.iter().enumerate() {
            cache.index.similarities(point, &mut cache.similarities);
            cache.similarities[slot] = 1.0;
            cache
                .gram
                .row_mut(slot)
                .copy_from_slice(&cache.similarities);
        }
        Ok(cache)
    }
}

/// Takes up to `steps` coordinate steps, first at `slot` and then always where the fit is worst.
/// Returns whether it took any.
fn solve(
    regression: &mut Regression,
    mut slot: usize,
    steps: usize,
    gains: &[f32],
    gram: &Weights,
) -> bool {
    for left in (0..steps).rev() {
        let step = regression.step(slot, gains[slot]);
        if step.abs() <= TOLERANCE {
            return left + 1 < steps;
        }
        regression.change(slot, step, gram.row(slot));
        if left > 0 {
            slot = regression.worst(gains);
        }
    }
    true
}
