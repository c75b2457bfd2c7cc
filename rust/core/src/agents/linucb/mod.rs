//! Disjoint LinUCB (Li et al., 2010).
//!
//! Each action has a ridge regression of its reward r on z = \[1, x\]. Over its observations, which
//! have weights w,
//!
//! A = ridge · I + Σ wzzᵀ,  b = Σ wrz,  θ = A⁻¹b.
//!
//! An action's *mean* is θᵀz, its *variance* is zᵀA⁻¹z, and its *width* is √variance. The action
//! with the largest upper confidence bound, mean + α · width, is played.
//!
//! α = 1 and a prior mean of 0 suit rewards of about 0 and 1. By default, both adapt to rewards of
//! any other size: α becomes the gap between a failure and a success, and the prior mean becomes a
//! failure's reward ([`offset`]).
//!
//! [`coefficients`] keeps θ, and an implementation of [`Inverses`] keeps A⁻¹.

mod answered;
mod arm;
mod bound;
mod coefficients;
mod dense;
mod diagonal;
mod exact;
mod inverses;
mod low_rank;
mod observations;
mod offset;
mod regressors;
mod settings;
mod stray_zeros;
mod triangle;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::temperature::{Temperature, believe};
use super::{Assessment, Query, RowAgent, advice};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::math::{Table, Weights};
use crate::policy::{Allowed, Policy};
use coefficients::{Coefficients, RewardsSeen};
use inverses::Inverses;
use observations::Observation;
use offset::Offset;
use regressors::Regressors;
pub use settings::Settings;
use stray_zeros::StrayZeros;

pub type LinUcb = Ucb<exact::Exact>;
pub type DiagonalLinUcb = Ucb<diagonal::Diagonal>;

#[derive(Default)]
struct Scratch {
    z: Regressors,
    means: Vec<f64>,
    /// The means less the offset of the rewards, if there is one. Actions are chosen by these.
    centred: Vec<f64>,
    scores: Vec<f32>,
    bounds: Vec<f64>,
    candidates: Vec<u32>,
    observations: Vec<Observation>,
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
    gap: f64,
    /// Exists while the rewards may all lie on one side of 0.
    offset: Option<Offset>,
    #[serde(default)]
    stray_zeros: StrayZeros,
    /// Whether an expert has answered in any round.
    #[serde(default)]
    was_advised: bool,
    #[serde(skip)]
    scratch: Scratch,
}

/// Rewards and scores are clamped to this size, so that their differences fit an f32.
const LARGEST: f64 = 1e37;
/// The belief's sharpness before any lesson, for rewards of 0 and 1.
const FIRST_SHARPNESS: f64 = 8.0;
/// The belief's sharpness is at least this / the chosen action's width. A softmax of sharpness β is
/// the chance of being best after adding Gumbel noise of standard deviation 1.28 / β to each score.
/// This value makes that equal to the standard error of the mean, 0.5 · width, for 0/1 rewards.
const SHARPNESS_BY_WIDTH: f64 = 2.5;
/// α and the prior mean are left alone if a failure's and a success's rewards both lie within
/// `USUAL_SIZE` of 0, and are at least `USUAL_GAP` apart.
const USUAL_SIZE: f64 = 1.5;
const USUAL_GAP: f64 = 0.25;
/// Rewards are *far* from 0 if a failure's reward is more than this many gaps away from it.
const FAR: f64 = 4.0;

fn clamp_reward(reward: f64) -> f64 {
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
            gap: 1.0,
            offset: None,
            stray_zeros: StrayZeros::default(),
            was_advised: false,
            scratch: Scratch::default(),
        }
    }

    fn grow(&mut self, features: usize, actions: usize, advised: bool) -> Result<()> {
        let features = features.max(self.coefficients.features());
        self.inverses.grow(features, actions)?;
        if let Some(offset) = &mut self.offset {
            offset.grow(features, actions)?;
        }
        self.coefficients.grow(features, actions, advised)
    }

    /// Creates the offset if this lesson has the first reward other than 0, and if any zeros before
    /// it may have been stray.
    fn start_offset(&mut self, lesson: &Lesson) -> Result<()> {
        let is_first = match self.coefficients.rewards_seen() {
            RewardsSeen::NoReward => true,
            RewardsSeen::OneValue => self.offset.is_none() && self.stray_zeros.are_possible(),
            RewardsSeen::Little | RewardsSeen::Enough => false,
        };
        if is_first && lesson.outcome.is_some_and(|outcome| outcome.reward != 0.0) {
            self.offset = Some(Offset::new(&self.coefficients)?);
        }
        Ok(())
    }

    /// Whether α and the prior mean are at present adapted to the rewards.
    fn follows_rewards(&self) -> bool {
        let low = self.coefficients.low();
        let large = low < -USUAL_SIZE || low + self.gap > USUAL_SIZE;
        self.settings.may_follow_rewards()
            && match self.coefficients.rewards_seen() {
                RewardsSeen::NoReward | RewardsSeen::Little => false,
                RewardsSeen::OneValue => large,
                RewardsSeen::Enough => large || self.gap < USUAL_GAP,
            }
    }

    /// Computes `z`, `means`, `centred` and `scores` in the scratch space, and returns the offset.
    fn estimate(&mut self, row: Row) -> f64 {
        let offset = self.offset.as_ref().filter(|_| self.follows_rewards());
        let Scratch {
            z,
            means,
            centred,
            scores,
            ..
        } = &mut self.scratch;
        z.set(row, self.coefficients.features());
        means.resize(self.actions, 0.0);
        self.coefficients.means(z, means);
        centred.clone_from(means);
        let low = offset.map_or(0.0, |offset| {
            offset.subtract(self.coefficients.low(), z, centred);
            self.coefficients.low()
        });
        scores.clear();
        scores.extend(centred.iter().map(|&mean| clamp_reward(mean) as f32));
        low
    }

    /// An action's predicted reward for the context last assessed, as a share of the gap between
    /// a failure's reward and a success's.
    pub fn scaled_mean(&self, action: u32) -> f64 {
        clamp_reward(self.scratch.centred[action as usize]) / self.gap
    }

    /// An action's √(zᵀA⁻¹z) for the context last assessed.
    pub fn width(&mut self, action: u32) -> f64 {
        let (z, ridge) = (&self.scratch.z, self.settings.ridge);
        let variance = (self.inverses).variance(action as usize, z, ridge, f64::NEG_INFINITY);
        variance.unwrap_or_default().sqrt()
    }

    /// Puts the actions with the highest upper confidence bound in `policy`, and returns their width.
    ///
    /// An exact variance is costly. So actions are visited in the order of a cheap overestimate of
    /// their confidence bound, until no action is left that could beat the best so far.
    fn choose(&mut self, allowed: Allowed, policy: &mut Policy) -> f64 {
        let Settings { alpha, ridge, .. } = self.settings;
        let alpha = if self.follows_rewards() {
            self.gap
        } else {
            alpha
        };
        let Scratch {
            z,
            centred: means,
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
            // The variance that this action needs in order to win. It is lowered a little, so that
            // rounding never drops a tie.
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

    fn feature_bytes(&self, actions: usize) -> usize {
        let may_start_offset = self.settings.may_follow_rewards()
            && self.coefficients.rewards_seen() == RewardsSeen::NoReward;
        let tables =
            self.coefficients.tables() + usize::from(self.offset.is_some() || may_start_offset);
        tables * Table::<f64>::row_bytes(actions) + Weights::row_bytes(actions)
    }

    fn is_full(&self) -> bool {
        self.inverses.is_full()
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        let offset = self.estimate(row);
        let Scratch { means, centred, .. } = &self.scratch;
        // Far from 0, the formula's scores would show mostly how often each action was tried.
        let far = offset.abs() > FAR * self.gap;
        for (out, (&mean, centred)) in out.iter_mut().zip(means.iter().zip(centred)) {
            *out = clamp_reward(if far { offset + centred } else { mean }) as f32;
        }
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        self.estimate(query.row);
        out.policy.reset(0.0);
        let width = self.choose(query.allowed, &mut out.policy);
        let sharpness = self.temperature.sharpness().max(SHARPNESS_BY_WIDTH / width) / self.gap;
        query.allowed.mask(&mut self.scratch.scores);
        believe(&self.scratch.scores, sharpness, &mut out.belief);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        self.grow(
            1 + lesson.row.width(),
            self.actions,
            advice::of(lesson).is_some(),
        )?;
        if self.settings.may_follow_rewards() {
            self.start_offset(lesson)?;
            self.stray_zeros.observe(lesson);
        }
        let mut scale = self.stray_zeros.scale(lesson.scale);
        // Only an expert's answers show how often a right action pays. Without any, a label counts
        // as a success, so that `fit` is the textbook regression on 0 and 1.
        self.was_advised |= lesson.round.is_some() && lesson.advice.is_some();
        if !self.was_advised {
            scale.payoff = 1.0;
        }
        let lesson = &Lesson { scale, ..*lesson };
        self.estimate(lesson.row);
        let table_bytes = self.coefficients.features() * self.feature_bytes(self.actions);
        let matrix_bytes = self.settings.memory_mb * 1e6 - table_bytes as f64;

        let Scratch {
            z,
            means,
            centred,
            scores,
            observations,
            ..
        } = &mut self.scratch;
        observations::gather(lesson, &self.inverses, centred, observations);
        self.coefficients.prepare(lesson, z, observations, means);
        if let Some(offset) = &mut self.offset {
            let zero = lesson.outcome.filter(|outcome| outcome.reward == 0.0);
            let stray = zero.filter(|_| self.stray_zeros.are_possible());
            offset.prepare(z, observations, stray.map(|zero| zero.action as usize));
        }
        let step = |place: usize, feature, gain| {
            let action = observations[place].action;
            self.coefficients.step(place, feature, action, gain);
            if let Some(offset) = &mut self.offset {
                offset.step(place, feature, action, gain);
            }
        };
        let ridge = self.settings.ridge;
        self.inverses
            .learn(lesson, z, ridge, matrix_bytes, observations, step)?;
        self.coefficients.revalue(lesson);
        self.temperature.learn(scores, self.gap, lesson);

        self.gap = (clamp_reward(scale.high) - clamp_reward(scale.low)).max(LARGEST.recip());
        let rewards_differ = self.coefficients.rewards_seen() != RewardsSeen::OneValue;
        let spans_zero = (scale.low..=scale.high).contains(&0.0);
        if rewards_differ && spans_zero && !self.stray_zeros.are_possible() {
            self.offset = None;
        }
        Ok(())
    }
}
