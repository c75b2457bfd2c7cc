//! Finds the decisions that have waited too long or are too many, and makes events of them.

use serde::{Deserialize, Serialize};

use super::apply::feature_bytes;
use super::{Change, Event, Expired, Live, Name};
use crate::Result;

/// While no rewards are coming, open decisions keep their features up to this many bytes.
const KEPT_FEATURE_BYTES: usize = 64 << 20;
/// The excess is dropped once it has grown to this many bytes, so that it is a rare event.
const DROPPED_AT_ONCE: usize = 16 << 20;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    /// The most decisions that may be open at once.
    pub max_open: usize,
    /// Seconds after which a decision stops waiting for its reward.
    pub reward_after: Option<f64>,
    /// The reward that it is then given.
    pub default_reward: Option<f64>,
    /// Seconds after which a question is withdrawn.
    pub answer_within: Option<f64>,
}

impl Limits {
    pub(super) fn longest_deadline(&self) -> f64 {
        self.reward_after
            .unwrap_or(0.0)
            .max(self.answer_within.unwrap_or(0.0))
    }
}

impl Live {
    /// Withdraws the overdue questions, and then gives up on the overdue rewards.
    pub fn expire_overdue(&mut self, time: f64) -> Result<()> {
        let Limits {
            reward_after,
            default_reward,
            answer_within,
            ..
        } = self.saved.limits;
        // Decisions are in order of time, so each search ends at the first that is not overdue.
        while let Some(limit) = answer_within
            && let Some(&round) = self.bandit.waiting().first()
            && time - self.bandit.open()[&round].time >= limit
        {
            self.expire_round(round, true, false, None, time)?;
        }
        while let Some(limit) = reward_after
            && let Some((&round, record)) = self
                .bandit
                .open()
                .range(self.first_awaiting_reward..)
                .next()
            && time - record.time >= limit
        {
            self.first_awaiting_reward = round + 1;
            self.expire_round(round, false, true, default_reward, time)?;
        }
        self.bandit.flush()
    }

    /// Withdraws a decision's question and, with `reward`, closes it altogether.
    pub fn expire(&mut self, id: &Name, reward: bool, time: f64) -> Result<()> {
        let round = self.find_open(id)?.decision.round;
        self.expire_round(round, true, reward, None, time)
    }

    /// Keeps the open decisions within their limits. The `newest` so many are left alone, since
    /// their caller has yet to see them.
    pub fn make_room(&mut self, newest: usize, time: f64) -> Result<()> {
        // Their time has not run out, so their silence says nothing and earns no default reward.
        while self.rounds.len() > self.saved.limits.max_open.max(newest)
            && let Some(&oldest) = self.bandit.open().keys().next()
        {
            self.expire_round(oldest, true, true, None, time)?;
        }
        if self.saved.unrewarded_bytes > KEPT_FEATURE_BYTES + DROPPED_AT_ONCE
            && !self.expects_rewards()
        {
            let mut bytes = 0;
            let fitting = self.bandit.open().values().rev().take_while(|record| {
                bytes += feature_bytes(record);
                bytes <= KEPT_FEATURE_BYTES
            });
            let change = Change::FeaturesDropped {
                keep: fitting.count().max(newest),
            };
            self.emit(Event { time, change }, None)?;
        }
        self.bandit.flush()
    }

    /// Whether rewards have a deadline, or one has come within the last `max_open` decisions.
    fn expects_rewards(&self) -> bool {
        let Limits {
            reward_after,
            max_open,
            ..
        } = self.saved.limits;
        let is_recent = |round| self.bandit.round() - round <= max_open as u64;
        reward_after.is_some() || self.saved.last_reward.is_some_and(is_recent)
    }

    /// Stops waiting for the answer to the `question` and for the `reward`, where they are awaited.
    fn expire_round(
        &mut self,
        round: u64,
        question: bool,
        reward: bool,
        default: Option<f64>,
        time: f64,
    ) -> Result<()> {
        let record = &self.bandit.open()[&round];
        let (question, reward) = (question && record.waiting, reward && record.awaits_reward());
        // If the caller was handed two actions, nobody knows which of them the silence is about.
        let default = default.filter(|_| reward && !record.has_two_actions());
        let id = record.id.clone().unwrap_or(Name::Number(round as i64));
        if !(question || reward) {
            return Ok(());
        }
        let change = Change::Expired(Expired {
            id,
            question,
            reward,
            default,
        });
        self.emit(Event { time, change }, None)
    }
}
