//! What is assumed of an action in the contexts where a log never tried it.
//!
//! A log shows an action mostly where its policy expected it to pay. Learning from that alone, an
//! agent credits the action in contexts quite unlike those, and among many actions one such guess
//! nearly always comes out on top. So each action also gets some imagined rounds, in contexts from
//! all over the log, that earn what a random action does. Their number does not grow with the log.

use crate::lesson::Outcome;
use crate::random::{Draws, Stream};
use crate::round::Logged;

/// The most imagined rounds for an action. With fewer actions than this, each gets that many.
const EACH: usize = 128;
/// The most for each real round.
const PER_ROUND: usize = 4;

pub struct Prior {
    actions: Vec<u32>,
    rows: usize,
    reward: f64,
    seed: u64,
}

impl Prior {
    pub fn new(log: &Logged, actions: Vec<u32>, seed: u64) -> Self {
        let least = log.rewards.iter().copied().fold(f64::INFINITY, f64::min);
        let (mut gained, mut weights, mut rounds) = (0.0, 0.0, 0.0_f64);
        for (reward, probability) in std::iter::zip(log.rewards, log.probabilities) {
            if *probability > 0.0 {
                let weight = 1.0 / (probability * actions.len() as f64);
                gained += weight * (reward - least);
                weights += weight;
                rounds += 1.0;
            }
        }
        Self {
            actions,
            rows: log.rewards.len(),
            // The lower of IPS and its self-normalised form, as the log may lack some actions.
            reward: least + gained / rounds.max(weights).max(1.0),
            seed,
        }
    }

    pub fn rounds(&self) -> usize {
        let actions = self.actions.len();
        (actions * actions.min(EACH)).min(PER_ROUND * self.rows)
    }

    /// An imagined round: the row of its context, and its outcome.
    pub fn round(&self, number: usize) -> (usize, Outcome) {
        let row = Draws::new(!self.seed, Stream::Fit, number as u64).below(self.rows);
        let outcome = Outcome {
            action: self.actions[number % self.actions.len()],
            reward: self.reward,
            probability: Some(1.0 / self.actions.len() as f64),
            approved: None,
        };
        (row, outcome)
    }
}
