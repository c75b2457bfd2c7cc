//! How many stored examples a model that learns by gradient steps should learn again.
//!
//! Such a model leans towards whatever it saw last. Replays from the whole store pull it back
//! towards a batch fit. Shuffled rewards need few of them, so they are spent where they matter: on
//! advice, which is scarce, and on runs of one right action, or of failures, that are too long to be chance.

use serde::{Deserialize, Serialize};

use crate::lesson::Lesson;
use crate::mean::Mean;

/// The replays for an answer, and for each lesson of a burst.
const ANSWER_REPLAYS: f32 = 3.0;
const BURST_REPLAYS: f32 = 20.0;
/// A run is a burst once its probability in a shuffled stream is below e to the minus this.
const BURST_NATS: f32 = 4.0;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplaySchedule {
    due: f32,
    /// How many runs each action has begun, and all of them together.
    runs: Vec<u32>,
    total_runs: u64,
    /// The action of the present run, and minus the logarithm of that run's probability.
    action: Option<u32>,
    surprise: f32,
    /// The share of outcomes that are failures, and the surprise of the present run of them.
    failures: Mean,
    failure_surprise: f64,
}

impl ReplaySchedule {
    /// Notes a lesson of a round.
    pub fn note(&mut self, lesson: &Lesson, actions: usize) {
        self.due += ANSWER_REPLAYS * lesson.advice.map_or(0.0, |advice| advice.weight);
        let advised = lesson
            .advice
            .and_then(|advice| advice.actions.first().copied());
        let paid = lesson
            .outcome
            .filter(|outcome| lesson.scale.is_success(outcome.reward));
        if lesson.outcome.is_some() && lesson.scale.varies {
            self.note_outcome(paid.is_none());
        }
        let Some(action) = advised
            .or(paid.map(|outcome| outcome.action))
            .filter(|_| lesson.first)
        else {
            return;
        };
        self.runs.resize(actions, 0);
        let runs = &mut self.runs[action as usize];
        if self.action.replace(action) == Some(action) {
            self.surprise -= (*runs as f32 / (self.total_runs + 2) as f32).ln();
        } else {
            (*runs, self.total_runs, self.surprise) =
                (runs.saturating_add(1), self.total_runs + 1, 0.0);
        }
        if self.surprise > BURST_NATS {
            self.due += BURST_REPLAYS;
        }
    }

    /// A batch of rewards may hold all its failures together. The threshold is twice that for an
    /// action, because a young agent's failure rate is far from steady.
    fn note_outcome(&mut self, failed: bool) {
        let surprise = self.failure_surprise - self.failures.with_prior(1.0, 1.0).ln();
        self.failure_surprise = if failed { surprise } else { 0.0 };
        self.failures.add(f64::from(failed), 1.0, 2000.0);
        if self.failure_surprise > 2.0 * f64::from(BURST_NATS) {
            self.due += BURST_REPLAYS;
        }
    }

    pub fn add(&mut self, replays: f32) {
        self.due += replays;
    }

    /// How many replays have come due since it was last asked.
    pub fn take(&mut self) -> usize {
        let whole = self.due as usize;
        self.due -= whole as f32;
        whole
    }
}
