//! The record of one decision, on which the four transitions work.

use serde::{Deserialize, Serialize};

use crate::data::RowBuf;

/// What `decide` chose.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub round: u64,
    pub action: u32,
    /// The policy's probability of the action.
    pub probability: f64,
    /// No allowed action had a smaller probability than this.
    pub floor: f64,
    /// Of the belief, in nats.
    pub entropy: f64,
    pub ask: bool,
}

/// An expert's answer. With no action on either list it is an abstention. Both are rising.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub expert: String,
    pub actions: Vec<u32>,
    pub rejected: Vec<u32>,
}

impl Answer {
    pub fn abstains(&self) -> bool {
        self.actions.is_empty() && self.rejected.is_empty()
    }

    /// What the answer says of one action, if anything.
    pub fn approves(&self, action: u32) -> Option<bool> {
        let says = !self.actions.is_empty() || self.rejected.contains(&action);
        says.then(|| self.actions.contains(&action))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Played {
    pub action: u32,
    pub reward: f64,
    /// No reward came in time, and the bandit's `default_reward` stands in for it.
    #[serde(skip)]
    pub is_default: bool,
}

/// How much of a round the agent has had.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Learned {
    pub context: bool,
    pub outcome: bool,
    pub weight: f32,
    pub credence: f32,
}

/// A decision that is still open: its reward, or the answer to its question, may yet come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub decision: Decision,
    /// When it was decided, in seconds on the bandit's clock.
    #[serde(skip)]
    pub time: f64,
    pub row: RowBuf,
    /// The caller's own restriction, rising, with whatever else was advised or played.
    pub allowed: Option<Vec<u32>>,
    /// The question is out.
    pub waiting: bool,
    pub answer: Option<Answer>,
    /// The action that the answer led to, where the caller was handed one.
    pub handed: Option<u32>,
    pub played: Option<Played>,
    /// No reward will be taken any more.
    pub given_up: bool,
    /// The probability that the answer is right.
    pub credence: f64,
    pub learned: Learned,
}

impl Record {
    pub fn awaits_reward(&self) -> bool {
        self.played.is_none() && !self.given_up
    }

    /// An action outside `allowed` can still be learned, but only as one of the choices.
    pub(super) fn admit(&mut self, actions: &[u32]) {
        if let Some(allowed) = &mut self.allowed {
            allowed.extend(actions);
            allowed.sort();
            allowed.dedup();
        }
    }

    pub fn is_open(&self) -> bool {
        self.waiting || self.awaits_reward()
    }

    /// The action that was played, or failing a reward, the last that the caller was handed.
    pub fn action(&self) -> u32 {
        let played = self.played.map(|played| played.action);
        played.or(self.handed).unwrap_or(self.decision.action)
    }

    pub fn by_expert(&self) -> bool {
        self.handed == Some(self.action())
    }

    /// Whether the reward is for the agent's own draw, with no expert behind it.
    pub fn played_own_choice(&self) -> bool {
        self.action() == self.decision.action && !self.by_expert()
    }

    pub fn has_two_actions(&self) -> bool {
        self.handed.is_some_and(|a| a != self.decision.action)
    }
}
