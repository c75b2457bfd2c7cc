//! What the stream of rewards says: their scale, and whether the world has changed.

use serde::{Deserialize, Serialize};

use crate::lesson::Scale;
use crate::mean::Mean;

/// The mean reward on each side of the overall mean.
///
/// For rewards of two values these are those values. Unlike the extremes, they are not thrown by
/// noise or by one huge reward.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Levels {
    all: Mean,
    low: Mean,
    high: Mean,
}

impl Levels {
    const WINDOW: f64 = 10_000.0;

    pub fn observe(&mut self, reward: f64) {
        if !self.known() && self.all.get().is_some_and(|only| only != reward) {
            // The first reward that differs shows on which side all the earlier ones lay.
            let earlier = self.all;
            *self.side(earlier.value > reward) = earlier;
            self.side(reward > earlier.value).add(reward, 1.0, 0.0);
        } else if self.known() {
            let high = reward > self.all.value || reward >= self.high.value;
            self.side(high).add(reward, 1.0, Self::WINDOW);
        }
        self.all.add(reward, 1.0, f64::INFINITY);
    }

    fn side(&mut self, high: bool) -> &mut Mean {
        if high { &mut self.high } else { &mut self.low }
    }

    /// Whether two different rewards have been seen.
    pub fn known(&self) -> bool {
        self.high.weight > 0.0
    }

    /// Until rewards differ, a positive one is taken for a success and any other for a failure.
    pub fn scale(&self, payoff: f64) -> Scale {
        let (low, high) = match self.all.value {
            _ if self.high.value / 2.0 > self.low.value / 2.0 => (self.low.value, self.high.value),
            only if only / 2.0 > 0.0 => (0.0, only),
            only if only / 2.0 < 0.0 => (only, 0.0),
            _ => (0.0, 1.0),
        };
        Scale { low, high, payoff }
    }
}

/// Notices a lasting fall in the success of the agent's own plays (Page's CUSUM test).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    pub success: Mean,
    evidence: f64,
}

impl Watch {
    const WINDOW: f64 = 500.0;
    /// The fall that is looked for, as a share of the usual success.
    const FALL: f64 = 0.4;
    /// The log-likelihood ratio that counts as proof; chance reaches it once in over e^this rounds.
    const PROOF: f64 = 16.0;

    /// Takes one success in [0, 1], and says whether the world has changed.
    pub fn observe(&mut self, success: f64) -> bool {
        let usual = self.success.value.clamp(1e-3, 0.95);
        if self.success.weight >= 100.0 {
            let if_failed = ((1.0 - usual * Self::FALL) / (1.0 - usual)).ln();
            let ratio = success * Self::FALL.ln() + (1.0 - success) * if_failed;
            self.evidence = (self.evidence + ratio).max(0.0);
        }
        self.success.add(success, 1.0, Self::WINDOW);
        let changed = self.evidence > Self::PROOF;
        if changed {
            *self = Self::default();
        }
        changed
    }
}
