//! The part of a bandit's statistics that says how much it decides alone, and how well.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Monitor;
use super::estimate::{Estimate, Sample, latest_change};
use super::history::{RewardCheck, rewarded_share};
use crate::mean::Mean;

#[derive(Serialize)]
pub struct AccuracyReport {
    /// The share of recent decisions that were made alone.
    automated: Option<f64>,
    accuracy: Option<Estimate>,
    accuracy_source: Option<&'static str>,
    /// `accuracy` is that of the decisions made alone from this round on.
    accuracy_since: Option<u64>,
    audits: u64,
    by_action: BTreeMap<u32, ActionReport>,
    alarm: Option<Alarm>,
    agreement: Option<Estimate>,
    target: Option<TargetReport>,
}

#[derive(Serialize)]
struct ActionReport {
    decisions: u64,
    automated: Option<f64>,
    accuracy: Option<Estimate>,
}

/// The last significant change in accuracy was a fall.
#[derive(Clone, Copy, Serialize)]
struct Alarm {
    since: u64,
    before: f64,
    now: f64,
}

#[derive(Serialize)]
struct TargetReport {
    accuracy: f64,
    /// The mean confidence of the recent decisions made alone.
    expected: Option<f64>,
    missed: bool,
}

#[derive(Clone, Copy)]
struct Check {
    round: u64,
    action: u32,
    /// How many decisions it stands for.
    weight: f64,
    right: bool,
}

/// A decision that was made alone, and whether one source of checks could have reached it.
struct Coverage {
    round: u64,
    action: u32,
    confidence: f32,
    covered: bool,
}

/// The sums for one action, or for all.
#[derive(Default)]
struct Sums {
    sample: Sample,
    uncovered: Mean,
    uncovered_confidence: Mean,
}

impl Sums {
    fn estimate(&self) -> Option<Estimate> {
        let (share, guess) = (self.uncovered.value, self.uncovered_confidence.value);
        let estimate = self.sample.estimate().filter(|_| share < 1.0)?;
        Some(estimate.with_unchecked(share, guess))
    }
}

/// What one source of checks says of the time since the accuracy last changed.
struct Measurement {
    source: &'static str,
    since: u64,
    accuracy: Estimate,
    by_action: BTreeMap<u32, Sums>,
    alarm: Option<Alarm>,
}

impl Measurement {
    fn new(
        source: &'static str,
        checks: &[Check],
        decisions: impl Iterator<Item = Coverage>,
    ) -> Option<Self> {
        let outcomes: Vec<bool> = checks.iter().map(|check| check.right).collect();
        let (previous, start) = latest_change(&outcomes);
        let since = checks.get(start)?.round;
        let (mut all, mut by_action) = (Sums::default(), BTreeMap::<u32, Sums>::new());
        for check in &checks[start..] {
            for sums in [&mut all, by_action.entry(check.action).or_default()] {
                sums.sample.add(check.right, check.weight);
            }
        }
        for decision in decisions.filter(|decision| decision.round >= since) {
            let (uncovered, confidence) =
                (f64::from(!decision.covered), decision.confidence.into());
            for sums in [&mut all, by_action.entry(decision.action).or_default()] {
                sums.uncovered.add(uncovered, 1.0, f64::INFINITY);
                sums.uncovered_confidence
                    .add(confidence, uncovered, f64::INFINITY);
            }
        }
        let mut earlier = Sample::default();
        for check in &checks[previous..start] {
            earlier.add(check.right, check.weight);
        }
        let now = all.sample.estimate()?.value;
        let before = earlier.estimate().map(|earlier| earlier.value);
        let alarm = before.filter(|&before| before > now);
        Some(Self {
            source,
            since,
            accuracy: all.estimate()?,
            by_action,
            alarm: alarm.map(|before| Alarm { since, before, now }),
        })
    }

    fn width(&self) -> f64 {
        self.accuracy.high - self.accuracy.low
    }
}

impl Monitor {
    /// `target` is the accuracy that the gate aims for, if it has one.
    pub fn report(&self, target: Option<f64>) -> AccuracyReport {
        let (mut automated, mut expected) = (Mean::default(), Mean::default());
        let mut shares = BTreeMap::<u32, Mean>::new();
        for (_, entry) in self.history.recent() {
            let alone = f64::from(entry.alone);
            for share in [&mut automated, shares.entry(entry.action).or_default()] {
                share.add(alone, 1.0, f64::INFINITY);
            }
            expected.add(entry.confidence.into(), alone, f64::INFINITY);
        }
        let sources = [self.by_audits(), self.by_rewards()].into_iter().flatten();
        let best = sources.min_by(|a, b| a.width().total_cmp(&b.width()));
        let (best, expected) = (best.as_ref(), expected.get());
        let accuracy = best.map(|best| best.accuracy);
        let action_report = |(action, share): (u32, Mean)| {
            let report = ActionReport {
                decisions: share.weight as u64,
                automated: share.get(),
                accuracy: best.and_then(|best| best.by_action.get(&action)?.estimate()),
            };
            (action, report)
        };
        AccuracyReport {
            automated: automated.get(),
            accuracy,
            accuracy_source: best.map(|best| best.source),
            accuracy_since: best.map(|best| best.since),
            audits: self.audits_asked,
            by_action: shares.into_iter().map(action_report).collect(),
            alarm: best.and_then(|best| best.alarm),
            agreement: self.agreement.estimate(),
            target: target.map(|target| TargetReport {
                accuracy: target,
                expected,
                // A fifth more mistakes than allowed is beyond the noise in the mean confidence.
                missed: expected.is_some_and(|expected| 1.0 - expected > 1.2 * (1.0 - target))
                    || accuracy.is_some_and(|accuracy| accuracy.high < target),
            }),
        }
    }

    fn by_audits(&self) -> Option<Measurement> {
        let checks = self.audits.iter().map(|audit| Check {
            round: audit.round,
            action: audit.action,
            // An audit drawn with probability π stands for (1 − π) / π decisions that were not.
            weight: 1.0 / f64::from(audit.probability) - 1.0,
            right: audit.right,
        });
        let alone = self.history.recent().filter(|(_, entry)| entry.alone);
        let decisions = alone.map(|(round, entry)| entry.coverage(round, entry.auditable));
        Measurement::new("audits", &checks.collect::<Vec<_>>(), decisions)
    }

    fn by_rewards(&self) -> Option<Measurement> {
        let settled = self.history.settled();
        rewarded_share(settled.clone()).filter(|_| self.right_actions_pay())?;
        let checks = settled
            .clone()
            .filter_map(|(round, entry)| match entry.reward {
                RewardCheck::Binary(right) => Some(Check {
                    round,
                    action: entry.action,
                    weight: 1.0,
                    right,
                }),
                _ => None,
            });
        let decisions = settled
            .map(|(round, entry)| entry.coverage(round, entry.reward != RewardCheck::Missing));
        Measurement::new("rewards", &checks.collect::<Vec<_>>(), decisions)
    }
}

impl super::history::Entry {
    fn coverage(&self, round: u64, covered: bool) -> Coverage {
        Coverage {
            round,
            action: self.action,
            confidence: self.confidence,
            covered,
        }
    }
}
