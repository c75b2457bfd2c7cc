//! Recognises rewards of 0 that stand for a lost reward, among rewards that lie far above 0.
//!
//! Suppose that actions earn 100 or 101, and that one request in fifty times out and is logged as 0.
//! The zeros then add noise that is 14 times the difference between the actions, and least squares
//! would need thousands of rounds an action to see through it. So while zeros look *stray*, LinUCB
//! takes its scale from the other rewards, and learns a zero as an ordinary failure, here 100.
//!
//! If 0 is what a wrong action earns, zeros are common while the agent is still exploring. Once they
//! have been, they count in full for good.

use serde::{Deserialize, Serialize};

use super::FAR;
use crate::learning::Levels;
use crate::lesson::{Lesson, Scale};

/// Zeros are common when there are more than `ALLOWANCE` + `SHARE` × the plays so far.
const ALLOWANCE: f64 = 5.0;
const SHARE: f64 = 0.1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StrayZeros {
    ruled_out: bool,
    zeros: u64,
    /// Plays that no expert had recommended.
    plays: u64,
    /// The scale of the rewards other than 0.
    others: Levels,
}

impl StrayZeros {
    /// Whether the zeros so far, if there were any, could all be stray.
    pub fn are_possible(&self) -> bool {
        !self.ruled_out
    }

    pub fn observe(&mut self, lesson: &Lesson) {
        // An agent that starts from a data set or a log may never play wrong actions often.
        self.ruled_out |= lesson.round.is_none();
        let Some(outcome) = lesson.outcome.filter(|_| !self.ruled_out) else {
            return;
        };
        self.plays += u64::from(outcome.approved != Some(true));
        if outcome.reward == 0.0 {
            self.zeros += 1;
        } else {
            self.others.observe(outcome.reward);
        }
        let Scale { low, high, .. } = self.others.scale(1.0);
        self.ruled_out = outcome.reward < 0.0
            || self.zeros as f64 > ALLOWANCE + SHARE * self.plays as f64
            || (self.others.known() && low <= FAR * (high - low));
    }

    /// The scale to learn by: that of the other rewards if there are stray zeros, else `of_all`.
    pub fn scale(&self, of_all: Scale) -> Scale {
        if self.are_possible() && self.zeros > 0 && self.others.known() {
            self.others.scale(of_all.payoff)
        } else {
            of_all
        }
    }
}
