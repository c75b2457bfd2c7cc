//! Notices when things go far worse than expected.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::mean::Mean;

/// Page's CUSUM test for a fall of a success rate to a share of what is expected.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cusum {
    /// The largest log-likelihood ratio, over all times at which the fall may have begun.
    pub evidence: f64,
    /// The round of that beginning.
    pub onset: u64,
}

impl Cusum {
    const FALL: f64 = 0.4;
    /// Chance reaches this much evidence once in more than e^this observations.
    pub const SUSPICIOUS: f64 = 8.0;
    /// Evidence stops here, so that it is soon gone when a fall ends.
    pub const CONCLUSIVE: f64 = 16.0;

    /// Takes a success from 0 to 1.
    pub fn observe(&mut self, round: u64, success: f64, expected: f64) {
        if self.evidence == 0.0 {
            self.onset = round;
        }
        let if_failed = ((1.0 - expected * Self::FALL) / (1.0 - expected)).ln();
        let ratio = success * Self::FALL.ln() + (1.0 - success) * if_failed;
        self.evidence = (self.evidence + ratio).clamp(0.0, Self::CONCLUSIVE);
    }
}

/// Watches the success of the agent's own plays, in the order of the decisions.
///
/// Successes and failures often arrive at different speeds, so the order of arrival would show runs
/// of failures that never were. A reward waits until every earlier round has settled: it has had its
/// reward, has given up on it, or is far older than any recent reward was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RewardWatch {
    success: Mean,
    pub cusum: Cusum,
    /// The first round that has not been judged.
    next: u64,
    /// Later rounds that have settled, with their success if the agent's own choice was played.
    waiting: BTreeMap<u64, Option<f64>>,
    /// The longest recent delay of a reward, in decisions.
    longest_delay: f64,
}

impl RewardWatch {
    /// About this many plays make up the usual success, and the test begins after the second number.
    const WINDOW: f64 = 500.0;
    const WARM_UP: f64 = 100.0;
    /// A round is waited for until it is twice the longest delay old, and at least this old.
    const LEAST_PATIENCE: f64 = 500.0;

    /// A round has settled, when `decisions` have been made.
    pub fn settle(&mut self, round: u64, success: Option<f64>, decisions: u64) {
        let delay = if success.is_some() {
            decisions.saturating_sub(round) as f64
        } else {
            0.0
        };
        self.longest_delay = (self.longest_delay * (1.0 - 1e-4)).max(delay);
        if round == self.next {
            self.judge(round, success);
        } else if round > self.next {
            self.waiting.insert(round, success);
        }
        let patience = (2.0 * self.longest_delay).max(Self::LEAST_PATIENCE) as u64;
        while let Some(entry) = self.waiting.first_entry()
            && (*entry.key() == self.next || entry.key() + patience < decisions)
        {
            let (round, success) = entry.remove_entry();
            self.judge(round, success);
        }
    }

    fn judge(&mut self, round: u64, success: Option<f64>) {
        self.next = round + 1;
        let Some(success) = success else {
            return;
        };
        if self.success.weight >= Self::WARM_UP {
            self.cusum
                .observe(round, success, self.success.value.clamp(1e-3, 0.95));
        }
        // A suspicious stretch must not become the usual.
        if self.cusum.evidence < Cusum::SUSPICIOUS {
            self.success.add(success, 1.0, Self::WINDOW);
        }
    }

    /// Takes whatever comes from now on as the usual success.
    pub fn start_again(&mut self) {
        (self.success, self.cusum) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Draws, Stream};

    fn paid(round: u64, rate: f64) -> bool {
        Draws::new(0, Stream::Reward, round).uniform() < rate
    }

    /// The first round in which the evidence is conclusive.
    fn first_alarm(rounds: u64, rate: impl Fn(u64) -> f64) -> Option<u64> {
        let mut watch = RewardWatch::default();
        (0..rounds).find(|&round| {
            watch.settle(round, Some(f64::from(paid(round, rate(round)))), round + 1);
            watch.cusum.evidence == Cusum::CONCLUSIVE
        })
    }

    #[test]
    fn a_steady_or_rising_success_is_no_change() {
        for rate in [0.02, 0.5, 0.99] {
            assert_eq!(first_alarm(100_000, |_| rate), None);
        }
        assert_eq!(first_alarm(10_000, |round| round as f64 / 1e4), None);
    }

    #[test]
    fn a_lasting_fall_is_seen_soon() {
        let seen = first_alarm(4000, |round| if round < 2000 { 0.8 } else { 0.2 });
        assert!(matches!(seen, Some(2000..2100)), "{seen:?}");
    }

    #[test]
    fn failures_that_arrive_together_are_no_change() {
        let mut watch = RewardWatch::default();
        for day in 0..10 {
            for wanted in [true, false] {
                for round in (day * 2000..(day + 1) * 2000).filter(|&r| paid(r, 0.8) == wanted) {
                    watch.settle(round, Some(f64::from(wanted)), (day + 1) * 2000);
                    assert!(watch.cusum.evidence < Cusum::CONCLUSIVE);
                }
            }
        }
        assert!((watch.success.value - 0.8).abs() < 0.05);
    }
}
