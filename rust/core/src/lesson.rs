//! What an agent learns from.

use crate::data::Row;

/// A context with a played action and its reward, or weighted advice, or both.
///
/// A round gives up to two lessons, since its advice and its reward may arrive apart.
#[derive(Clone, Copy, Debug)]
pub struct Lesson<'a> {
    pub row: Row<'a>,
    /// The actions that could be played, rising; `None` means all.
    pub allowed: Option<&'a [u32]>,
    /// The round that this is about; `None` for a row of a data set or a log.
    pub round: Option<u64>,
    /// False where an earlier lesson has shown this context, so that it is counted once.
    pub first: bool,
    pub outcome: Option<Outcome>,
    pub advice: Option<Advice<'a>>,
    pub scale: Scale,
}

/// An action that was played, and what it earned.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub action: u32,
    /// In the caller's units, with any `rm` penalty added.
    pub reward: f64,
    /// The policy's probability of the action; `None` where an expert or the caller chose it.
    pub probability: Option<f64>,
    /// Whether the expert's answer held this action, where there has been an answer.
    pub approved: Option<bool>,
}

/// Actions that somebody recommended or ruled out.
#[derive(Clone, Copy, Debug)]
pub struct Advice<'a> {
    pub actions: &'a [u32],
    pub rejected: &'a [u32],
    /// How much to learn now, in [0, 1]. Over one round's lessons the weights add up to at most 1.
    pub weight: f32,
    /// The present probability that the advice is right. A later lesson of the same round revises
    /// it, with weight 0 where it fell; that matters to an agent that keeps advice to rehearse.
    pub credence: f32,
    /// True for a labelled row of a data set: every other action is known to be wrong.
    pub complete: bool,
}

/// What the rewards so far say of their scale, for agents that must not depend on the units.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// The reward of a failure.
    pub low: f64,
    /// The reward of a success; always above `low`.
    pub high: f64,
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
        payoff: 1.0,
    };

    /// The reward with `low` at 0 and `high` at 1. Noise or a penalty can take it past them,
    /// as far as ±[`REACH`](Self::REACH).
    pub fn success(&self, reward: f64) -> f64 {
        // Halved first, because the difference of two finite rewards can overflow.
        let success = (reward / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        success.clamp(-Self::REACH, Self::REACH)
    }

    /// The inverse of [`success`](Self::success).
    pub fn reward(&self, success: f64) -> f64 {
        self.low * (1.0 - success) + self.high * success
    }

    /// What a right action earns on average, in the caller's units: the worth of good advice.
    pub fn right(&self) -> f64 {
        self.reward(self.payoff)
    }
}
