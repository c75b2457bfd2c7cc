//! The recent decisions, each with its reward, in the order in which they were made.
//!
//! Successes and failures are often reported at different speeds. So rewards are only read from
//! *settled* decisions: the oldest ones, up to the first whose reward may still be on its way.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Signals;

/// How many settled decisions are kept. The statistics call these recent.
pub const RECENT: usize = 1000;
/// The most decisions that wait for a missing reward to settle.
const MOST_UNSETTLED: u64 = 50_000;

/// What a reward says about whether the bandit's own action was right.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RewardCheck {
    Missing,
    /// A reward of 1 (true) or 0 (false).
    Binary(bool),
    /// Any other number, which shows that rewards here are no verdicts.
    Graded,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Entry {
    pub action: u32,
    pub signals: Option<Signals>,
    pub confidence: f32,
    /// No expert was asked.
    pub alone: bool,
    /// It had a chance of being audited.
    pub auditable: bool,
    pub reward: RewardCheck,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    entries: VecDeque<Entry>,
    /// The number of the round after the last entry.
    end: u64,
    /// How many of the last entries have not settled.
    unsettled: usize,
    /// For how many rounds a reward is waited for: twice the longest delay so far.
    patience: u64,
}

impl History {
    pub fn push(&mut self, round: u64, entry: Entry) {
        self.entries.push_back(entry);
        (self.end, self.unsettled) = (round + 1, self.unsettled + 1);
    }

    pub fn rewarded(&mut self, round: u64, reward: RewardCheck) {
        let age = self.end.saturating_sub(round);
        self.patience = self.patience.max(2 * age).min(MOST_UNSETTLED);
        let place = self.entries.len().checked_sub(age as usize);
        if let Some(entry) = place.and_then(|place| self.entries.get_mut(place)) {
            entry.reward = reward;
        }
    }

    /// Settles the oldest unsettled decision, unless its reward may still come.
    /// Returns its round and its entry.
    pub fn settle_next(&mut self) -> Option<(u64, Entry)> {
        let entry = *self.entries.get(self.entries.len() - self.unsettled)?;
        let overdue = self.unsettled as u64 > self.patience.max(1);
        if entry.alone && entry.reward == RewardCheck::Missing && !overdue {
            return None;
        }
        let round = self.end - self.unsettled as u64;
        self.unsettled -= 1;
        if self.entries.len() - self.unsettled > RECENT {
            self.entries.pop_front();
        }
        Some((round, entry))
    }

    pub fn actions_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.entries.iter_mut().map(|entry| &mut entry.action)
    }

    /// The last [`RECENT`] decisions, settled or not, each with its round.
    pub fn recent(&self) -> impl Iterator<Item = (u64, &Entry)> {
        self.numbered()
            .skip(self.entries.len().saturating_sub(RECENT))
    }

    /// The settled decisions that were made alone, each with its round, oldest first.
    pub fn settled(&self) -> impl DoubleEndedIterator<Item = (u64, &Entry)> + Clone {
        let settled = self.numbered().take(self.entries.len() - self.unsettled);
        settled.filter(|(_, entry)| entry.alone)
    }

    fn numbered(
        &self,
    ) -> impl DoubleEndedIterator<Item = (u64, &Entry)> + ExactSizeIterator + Clone {
        let first = self.end - self.entries.len() as u64;
        let entries = self.entries.iter().enumerate();
        entries.map(move |(place, entry)| (first + place as u64, entry))
    }
}

/// The share of these decisions that have a reward, if their rewards can be read as verdicts.
///
/// They cannot if any is neither 0 nor 1. Nor can they if some are missing and the others are all
/// alike, for then silence probably stands for the other outcome.
pub fn rewarded_share<'a>(entries: impl Iterator<Item = (u64, &'a Entry)>) -> Option<f64> {
    let (mut missing, mut outcomes) = (0, [0, 0]);
    for (_, entry) in entries {
        match entry.reward {
            RewardCheck::Missing => missing += 1,
            RewardCheck::Binary(paid) => outcomes[usize::from(paid)] += 1,
            RewardCheck::Graded => return None,
        }
    }
    let rewarded = outcomes[0] + outcomes[1];
    let is_fair = rewarded > 0 && (missing == 0 || !outcomes.contains(&0));
    is_fair.then(|| f64::from(rewarded) / f64::from(rewarded + missing))
}
