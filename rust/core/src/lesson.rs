//! What an agent learns from.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::candidates::Candidates;
use crate::data::Row;
use crate::round::Name;

/// A context with a played action and its reward, or weighted advice, or both.
///
/// A round gives up to two lessons, since its advice and its reward may arrive apart.
#[derive(Clone, Copy, Debug)]
pub struct Lesson<'a> {
    pub row: Row<'a>,
    /// The actions that could be played, rising; `None` means all.
    pub allowed: Option<&'a [u32]>,
    /// If the round brought candidates, actions are positions among them.
    pub candidates: Option<&'a Arc<Candidates>>,
    /// The round that this is about; `None` for a row of a data set or a log.
    pub round: Option<u64>,
    /// The id of its decision. An agent that keeps the context keeps this too, so it can be erased.
    pub id: Option<&'a Name>,
    /// False where an earlier lesson has shown this context, so that it is counted once.
    pub first: bool,
    pub outcome: Option<Outcome>,
    /// Where the outcome's action stood in a ranking, from 0.
    pub place: u32,
    pub advice: Option<Advice<'a>>,
    pub scale: Scale,
    pub purpose: Purpose,
}

/// Why an agent is given a lesson.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// It holds something that the agent has not had.
    New,
    /// Its row is an action's name or description, and not a context that really came.
    Name,
    /// The agent has had all of it before: it is a replay, or a later pass over a data set.
    Repeat,
    /// The agent has had its reward on another scale, and has asked for it again.
    Rescale,
}

/// An action that was played, and what it earned.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub action: u32,
    /// In the caller's units, with any `rm` penalty added.
    pub reward: f64,
    /// The policy's probability of the action; `None` where an expert or the caller chose it.
    pub probability: Option<f64>,
    /// Whether the expert's answer held this action, where there has been an answer.
    pub approved: Option<bool>,
}

impl Outcome {
    /// Whether the action was played because an expert advised it.
    pub fn is_experts_pick(&self) -> bool {
        self.probability.is_none() && self.approved == Some(true)
    }
}

/// Actions that somebody recommended or ruled out.
#[derive(Clone, Copy, Debug)]
pub struct Advice<'a> {
    pub actions: &'a [u32],
    pub rejected: &'a [u32],
    /// How much to learn now, in [0, 1]. Over one round's lessons the weights add up to at most 1.
    pub weight: f32,
    /// The present probability that the advice is right. A later lesson of the same round revises
    /// it, with weight 0 where it fell; that matters to an agent that keeps its examples.
    pub credence: f32,
    /// True for a labelled row of a data set: every other action is known to be wrong.
    pub complete: bool,
}

impl<'a> Advice<'a> {
    /// Advice that is known to be right.
    pub fn sure(actions: &'a [u32]) -> Self {
        Self {
            actions,
            rejected: &[],
            weight: 1.0,
            credence: 1.0,
            complete: false,
        }
    }
}

/// What the rewards so far say of their scale, for agents that must not depend on the units.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    /// The reward of a failure.
    pub low: f64,
    /// The reward of a success; always above `low`.
    pub high: f64,
    /// A reward outside these is an outlier: far from the others, and the only one so far.
    pub least: f64,
    pub most: f64,
    /// Two different rewards have been seen.
    pub varies: bool,
    /// Nearly every reward is `low` or `high`, as clicks and right answers are.
    pub two_valued: bool,
    /// The mean [`success`](Self::success) of a right action: 1 where it always pays.
    pub payoff: f64,
}

impl Scale {
    /// The most that one reward counts for, in successes.
    pub const REACH: f64 = 10.0;

    /// Rewards of 0 and 1, where a right action always pays.
    pub const UNIT: Self = Self {
        low: 0.0,
        high: 1.0,
        least: -Self::REACH,
        most: Self::REACH,
        varies: true,
        two_valued: true,
        payoff: 1.0,
    };

    /// The reward on the scale that has `low` at 0 and `high` at 1.
    pub fn position(&self, reward: f64) -> f64 {
        // Halved first, because the difference of two finite rewards can overflow.
        (reward / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
    }

    /// The [`position`](Self::position), held within ±[`REACH`](Self::REACH).
    pub fn success(&self, reward: f64) -> f64 {
        self.position(reward).clamp(-Self::REACH, Self::REACH)
    }

    /// Whether a reward is nearer to a success than to a failure.
    pub fn is_success(&self, reward: f64) -> bool {
        self.position(reward) > 0.5
    }

    /// The inverse of [`success`](Self::success).
    pub fn reward(&self, success: f64) -> f64 {
        self.low * (1.0 - success) + self.high * success
    }

    /// Turns successes into rewards, unless an f32 would blur those, as it does 10⁹ and 10⁹ + 1.
    pub fn to_rewards(self, scores: &mut [f32]) {
        let span = self.high - self.low;
        if (1e-20..1e20).contains(&span) && self.low.abs() < 1e3 * span {
            let (low, span) = (self.low as f32, span as f32);
            scores.iter_mut().for_each(|x| *x = low + span * *x);
        }
    }

    /// What a right action earns on average, in the caller's units: the worth of good advice.
    pub fn right(&self) -> f64 {
        self.reward(self.payoff)
    }
}
