//! What a bandit knows about how good it is. docs/accuracy.md gives the method as equations.
//!
//! A *check* says whether the bandit's own action was right: it is an expert's answer to a
//! question, or a reward of 0 or 1. All checks calibrate the confidence. Accuracy is measured only
//! by checks whose chance is known: audits, and rewards that come for nearly every decision.

mod agreement;
mod calibration;
mod estimate;
mod fallback;
mod history;
pub mod logistic;
mod report;

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

pub use calibration::{Calibrator, Sampling, Signals};
pub use fallback::Fallback;
pub use report::AccuracyReport;

use crate::agents::Assessment;
use crate::math;
use crate::mean::Mean;
use crate::round::Decision;
use agreement::Agreement;
use history::{Entry, History, RewardCheck, rewarded_share};

/// How many answered audits are kept.
const AUDITS_KEPT: usize = 500;
/// Taking back this many answers at once starts the calibration again.
const MANY_RETRACTED: usize = 10;
/// Rewards make audits needless once this share of the decisions gets one.
const REWARDED_ENOUGH: f64 = 0.9;
/// That share is measured every this many rounds, on the last `REWARDED_SAMPLE` settled decisions.
const REWARDED_PERIOD: u64 = 32;
const REWARDED_SAMPLE: usize = 128;
/// Rewards are plentiful, so after the first rounds only one in this many calibrates, to save time.
const REWARD_STRIDE: u64 = 4;

/// What a later check of a decision needs to know about how it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub signals: Signals,
    /// The probability of an audit. It is 0 where the gate asked for its own reasons.
    pub audit_probability: f32,
}

/// An audit that has been answered.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Audit {
    round: u64,
    action: u32,
    probability: f32,
    right: bool,
}

/// Watches the decisions, answers and rewards of one bandit.
#[derive(Default, Serialize, Deserialize)]
pub struct Monitor {
    pub calibrator: Calibrator,
    history: History,
    /// In the order of their rounds.
    audits: VecDeque<Audit>,
    audits_asked: u64,
    agreement: Agreement,
    /// The mean reward of actions that both the bandit and an expert chose.
    agreed_reward: Mean,
    rewards_tell: bool,
}

impl Monitor {
    /// Whether rewards already show the accuracy, so that audits would add nothing.
    pub fn rewards_tell(&self) -> bool {
        self.rewards_tell
    }

    pub fn decided(&mut self, decision: &Decision) {
        let (round, forecast) = (decision.round, decision.forecast);
        self.audits_asked += u64::from(decision.audit);
        let entry = Entry {
            action: decision.action,
            signals: forecast.map(|forecast| forecast.signals),
            confidence: decision.confidence as f32,
            alone: !decision.ask,
            auditable: forecast.is_some_and(|forecast| forecast.audit_probability > 0.0),
            reward: RewardCheck::Missing,
        };
        self.history.push(round, entry);
        if round.is_multiple_of(REWARDED_PERIOD) {
            let share = rewarded_share(self.history.settled().rev().take(REWARDED_SAMPLE));
            self.rewards_tell = self.right_actions_pay() && share >= Some(REWARDED_ENOUGH);
        }
        self.settle();
    }

    /// Takes an expert's verdict on the bandit's own action, in a round where the bandit asked.
    pub fn checked(&mut self, decision: &Decision, right: bool) {
        let Some(Forecast {
            signals,
            audit_probability: probability,
        }) = decision.forecast
        else {
            return;
        };
        let sampling = if decision.audit {
            Sampling::Fair
        } else {
            Sampling::Chosen
        };
        self.calibrator.learn(&signals, right, sampling);
        if decision.audit && probability > 0.0 {
            let (round, action) = (decision.round, decision.action);
            // An answer that is changed replaces the earlier one.
            self.audits.retain(|audit| audit.round != round);
            let place = self.audits.partition_point(|audit| audit.round < round);
            self.audits.insert(
                place,
                Audit {
                    round,
                    action,
                    probability,
                    right,
                },
            );
            if self.audits.len() > AUDITS_KEPT {
                self.audits.pop_front();
            }
        }
    }

    /// Takes any answer that names actions, to compare the experts. `context` is the row's hash.
    pub fn answered(&mut self, context: u64, expert: &str, actions: &[u32]) {
        self.agreement.answered(context, expert, actions);
    }

    /// Takes a reward that was reported for the bandit's own action. A default reward is none.
    pub fn rewarded(&mut self, round: u64, reward: f64) {
        let check = match reward {
            0.0 | 1.0 => RewardCheck::Binary(reward == 1.0),
            _ => RewardCheck::Graded,
        };
        self.history.rewarded(round, check);
        self.settle();
    }

    /// Takes the reward of an action that the bandit chose and an expert confirmed.
    pub fn agreed_action_rewarded(&mut self, reward: f64) {
        let window = history::RECENT as f64;
        self.agreed_reward
            .add(f64::from(reward == 1.0), 1.0, window);
    }

    /// Forgets the audits of these rounds, whose answers have been taken back.
    pub fn retract(&mut self, rounds: &HashSet<u64>) {
        self.audits.retain(|audit| !rounds.contains(&audit.round));
        // The calibrator cannot unlearn them. One answer hardly matters to it, but many do.
        if rounds.len() >= MANY_RETRACTED {
            self.calibrator = Calibrator::default();
        }
    }

    /// Counts all that was recorded for the actions `from` as that of `into`.
    pub fn merge_actions(&mut self, from: &[u32], into: u32) {
        let audited = self.audits.iter_mut().map(|audit| &mut audit.action);
        let recorded = audited
            .chain(self.history.actions_mut())
            .chain(self.agreement.actions_mut());
        recorded
            .filter(|action| from.contains(action))
            .for_each(|action| *action = into);
    }

    /// False where even an action that everyone agrees on mostly earns 0, as with clicks.
    pub fn right_actions_pay(&self) -> bool {
        self.agreed_reward.with_prior(1.0, 4.0) > 0.5
    }

    fn settle(&mut self) {
        while let Some((round, entry)) = self.history.settle_next() {
            if let RewardCheck::Binary(right) = entry.reward
                && let Some(signals) = &entry.signals
                && entry.alone
                && self.rewards_tell
                && (round < history::RECENT as u64 || round.is_multiple_of(REWARD_STRIDE))
            {
                self.calibrator.learn(signals, right, Sampling::Fair);
            }
        }
    }
}

/// The action with the largest belief; of several, the first.
pub fn top_action(belief: &[f32]) -> u32 {
    let top = math::max(belief);
    belief.iter().position(|&p| p == top).unwrap_or(0) as u32
}

/// The context's familiarity or, from an agent that cannot tell, its largest belief.
pub fn familiarity(assessment: &Assessment) -> f32 {
    assessment
        .familiarity
        .unwrap_or_else(|| math::max(&assessment.belief))
}

/// Appends an item, and drops the oldest if there are then more than `most`.
pub(crate) fn push_bounded<T>(items: &mut VecDeque<T>, item: T, most: usize) {
    if items.len() >= most {
        items.pop_front();
    }
    items.push_back(item);
}
