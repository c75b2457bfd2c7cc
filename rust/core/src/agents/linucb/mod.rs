//! Disjoint LinUCB (Li et al., 2010).
//!
//! With z = \[1, x\], each action has A = ridge · I + Σ wzzᵀ and b = Σ wrz over its observations,
//! and the action with the largest zᵀA⁻¹b + α √(zᵀA⁻¹z) is played. By default, rewards of an
//! unusual size or offset are played as if they were 0 and 1.

mod answered;
mod arm;
mod bound;
mod coefficients;
mod context;
mod dense;
mod diagonal;
mod exact;
mod examples;
mod inverses;
mod low_rank;
mod offset;
mod settings;
mod triangle;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::temperature::{Temperature, believe};
use super::{Assessment, Query, RowAgent, advice};
use crate::Result;
use crate::data::Row;
use crate::lesson::{Lesson, Scale};
use crate::policy::{Allowed, Policy};
use coefficients::{Coefficients, Shown};
use context::Context;
use examples::Example;
use inverses::Inverses;
use offset::Offset;
pub use settings::Settings;

pub type LinUcb = Ucb<exact::Exact>;
pub type DiagonalLinUcb = Ucb<diagonal::Diagonal>;

#[derive(Default)]
struct Scratch {
    z: Context,
    means: Vec<f64>,
    /// The means by which it plays: less any offset of the rewards.
    leads: Vec<f64>,
    scores: Vec<f32>,
    bounds: Vec<f64>,
    candidates: Vec<u32>,
    examples: Vec<Example>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Ucb<R: Inverses> {
    settings: Settings,
    actions: usize,
    coefficients: Coefficients,
    inverses: R,
    temperature: Temperature,
    /// The gap between a failure's reward and a success's, as of the last lesson.
    unit: f64,
    /// Kept from a first reward other than 0, until 0 is found among the rewards.
    offset: Option<Offset>,
    #[serde(skip)]
    scratch: Scratch,
}

/// Rewards and scores are held within this size, so that their differences fit an f32.
const LARGEST: f64 = 1e37;
/// The belief's sharpness before any lesson, for rewards of 0 and 1.
const FIRST_SHARPNESS: f64 = 8.0;
/// The belief is at least this sharp, over the width. Softmax adds Gumbel noise to each score, and
/// here that noise equals the standard error of a mean of rewards that deviate by a half.
const SHARPNESS_BY_WIDTH: f64 = 2.5;
/// The formula's α of 1 and prior mean of 0 suit rewards within this of 0, and this far apart.
const USUAL_SIZE: f64 = 1.5;
const USUAL_GAP: f64 = 0.25;
/// Scores are the formula's, unless the rewards lie so many gaps from 0 that its prior drowns them.
const FAR: f64 = 4.0;

fn held(reward: f64) -> f64 {
    reward.clamp(-LARGEST, LARGEST)
}

impl<R: Inverses> Ucb<R> {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            actions: 0,
            coefficients: Coefficients::default(),
            inverses: R::default(),
            temperature: Temperature::new(FIRST_SHARPNESS),
            unit: 1.0,
            offset: None,
            scratch: Scratch::default(),
        }
    }

    /// The bytes of all that has a value for each feature and action.
    fn tables(&self, features: usize, actions: usize, advised: bool) -> f64 {
        let beside = size_of::<f32>() + self.offset.as_ref().map_or(0, |_| size_of::<f64>());
        let cells = features as f64 * actions as f64;
        cells * (self.coefficients.cell_bytes(advised) + beside) as f64
    }

    fn grow(&mut self, features: usize, actions: usize, advised: bool) -> Result<()> {
        let features = features.max(self.coefficients.features());
        self.settings
            .check_memory(self.tables(features, actions, advised), 0.0)?;
        self.inverses.grow(features, actions)?;
        if let Some(offset) = &mut self.offset {
            offset.grow(features, actions)?;
        }
        self.coefficients.grow(features, actions, advised)
    }

    /// Whether α and the prior mean are now taken from the rewards, as if those were 0 and 1.
    fn follows_rewards(&self) -> bool {
        let low = self.coefficients.low();
        let large = low < -USUAL_SIZE || low + self.unit > USUAL_SIZE;
        self.settings.may_follow_rewards()
            && match self.coefficients.shown() {
                Shown::NoReward | Shown::Little => false,
                Shown::OneValue => large,
                Shown::Enough => large || self.unit < USUAL_GAP,
            }
    }

    /// Fills the scratch space's z, means, leads and scores, and returns the offset of the leads.
    fn estimate(&mut self, row: Row) -> f64 {
        let offset = self.offset.as_ref().filter(|_| self.follows_rewards());
        let Scratch {
            z,
            means,
            leads,
            scores,
            ..
        } = &mut self.scratch;
        z.set(row, self.coefficients.features());
        means.resize(self.actions, 0.0);
        self.coefficients.means(z, means);
        leads.clone_from(means);
        let low = offset.map_or(0.0, |offset| {
            offset.subtract(self.coefficients.low(), z, leads);
            self.coefficients.low()
        });
        scores.clear();
        scores.extend(leads.iter().map(|&lead| held(lead) as f32));
        low
    }

    /// Gives the policy the actions with the highest upper bound, and returns their width.
    ///
    /// Actions are visited by a cheap bound on that bound, until none is left that could win.
    fn choose(&mut self, allowed: Allowed, policy: &mut Policy) -> f64 {
        let Settings { alpha, ridge, .. } = self.settings;
        let alpha = if self.follows_rewards() {
            self.unit
        } else {
            alpha
        };
        let Scratch {
            z,
            leads: means,
            bounds,
            candidates,
            ..
        } = &mut self.scratch;
        self.inverses.bounds(z, ridge, bounds);
        for (bound, mean) in bounds.iter_mut().zip(&*means) {
            *bound = mean + alpha * bound.sqrt();
        }
        let (mut best, mut best_width) = (f64::NEG_INFINITY, 0.0);
        let mut visit = |action: u32, best: &mut f64| {
            let mean = means[action as usize];
            // Shaved, so that rounding never drops a tie.
            let gap = (*best - mean - 1e-12 * best.abs()).max(0.0);
            let needed = if gap > 0.0 {
                (gap / alpha).powi(2) * (1.0 - 1e-9)
            } else {
                f64::NEG_INFINITY
            };
            let Some(variance) = self.inverses.variance(action as usize, z, ridge, needed) else {
                return;
            };
            let upper = mean + alpha * variance.sqrt();
            if upper > *best {
                (*best, best_width) = (upper, variance.sqrt());
                policy.reset(0.0);
            }
            if upper == *best {
                policy.choices.push((action, 1.0));
            }
        };
        let bound = |action: u32| bounds[action as usize];
        let higher = |a: u32, b: u32| if bound(b) > bound(a) { b } else { a };
        let leader = allowed.iter().fold(allowed.nth(0), higher);
        visit(leader, &mut best);
        candidates.clear();
        candidates.extend(allowed.iter().filter(|&a| a != leader && bound(a) >= best));
        candidates.sort_by(|&a, &b| bound(b).total_cmp(&bound(a)));
        for &action in candidates.iter() {
            if bound(action) < best {
                break;
            }
            visit(action, &mut best);
        }
        best_width
    }
}

impl<R: Inverses> RowAgent for Ucb<R> {
    fn untrained(&self) -> Self {
        Self::new(self.settings.clone())
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.grow(1, count, false)?;
        self.actions = count;
        Ok(())
    }

    fn clear_action(&mut self, column: u32) {
        let action = column as usize;
        self.coefficients.clear_action(action);
        self.inverses.clear_action(action);
        if let Some(offset) = &mut self.offset {
            offset.clear_action(action);
        }
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        let offset = self.estimate(row);
        let Scratch { means, leads, .. } = &self.scratch;
        let far = offset.abs() > FAR * self.unit;
        for (out, (&mean, lead)) in out.iter_mut().zip(means.iter().zip(leads)) {
            *out = held(if far { offset + lead } else { mean }) as f32;
        }
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        self.estimate(query.row);
        out.policy.reset(0.0);
        let width = self.choose(query.allowed, &mut out.policy);
        let sharpness = self.temperature.sharpness().max(SHARPNESS_BY_WIDTH / width) / self.unit;
        query.allowed.mask(&mut self.scratch.scores);
        believe(&self.scratch.scores, sharpness, &mut out.belief);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let (advised, ridge) = (advice::of(lesson).is_some(), self.settings.ridge);
        if self.settings.may_follow_rewards()
            && self.coefficients.shown() == Shown::NoReward
            && let Some(outcome) = lesson.outcome
        {
            let offset = (outcome.reward != 0.0).then(|| Offset::new(&self.coefficients));
            self.offset = offset.transpose()?;
        }
        self.grow(1 + lesson.row.width(), self.actions, advised)?;
        self.estimate(lesson.row);
        let tables = self.tables(self.coefficients.features(), self.actions, false);
        let Scratch {
            z,
            means,
            leads,
            scores,
            examples,
            ..
        } = &mut self.scratch;
        examples::gather(lesson, &self.inverses, leads, examples);
        self.settings
            .check_memory(tables, self.inverses.bytes(z, ridge, examples))?;

        self.coefficients.prepare(lesson, z, examples, means);
        if let Some(offset) = &mut self.offset {
            offset.prepare(z, examples);
        }
        let step = |place: usize, feature, gain| {
            let action = examples[place].action;
            self.coefficients.step(place, feature, action, gain);
            if let Some(offset) = &mut self.offset {
                offset.step(place, feature, action, gain);
            }
        };
        self.inverses.learn(lesson, z, ridge, examples, step)?;
        self.coefficients.revalue(lesson);
        self.temperature.learn(scores, self.unit, lesson);
        let Scale { low, high, .. } = lesson.scale;
        self.unit = (held(high) - held(low)).max(LARGEST.recip());
        if self.coefficients.shown() != Shown::OneValue && (low..=high).contains(&0.0) {
            self.offset = None;
        }
        Ok(())
    }
}
