//! Lessons kept back for an agent that learns from a batch of rounds at a time.
//!
//! Batches are cut by the rounds and the lessons alone, never by how the calls were grouped. So a
//! live bandit, a simulation and a stack of simulations all learn on one schedule.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::data::RowBuf;
use crate::lesson::Lesson;

/// A lesson that owns its parts, with the fields of `cbhf.agents.Lessons`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    pub row: RowBuf,
    /// Empty where all actions were allowed.
    pub allowed: Vec<u32>,
    pub round: Option<u64>,
    pub first: bool,
    pub outcome: Option<KeptOutcome>,
    pub advice: Option<KeptAdvice>,
    pub low: f64,
    pub right: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeptOutcome {
    pub action: u32,
    pub reward: f64,
    pub success: f64,
    pub probability: Option<f64>,
    pub approved: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptAdvice {
    pub actions: Vec<u32>,
    pub rejected: Vec<u32>,
    pub weight: f32,
    pub credence: f32,
    pub complete: bool,
}

impl From<&Lesson<'_>> for Kept {
    fn from(lesson: &Lesson) -> Self {
        Self {
            row: lesson.row.into(),
            allowed: lesson.allowed.unwrap_or_default().to_vec(),
            round: lesson.round,
            first: lesson.first,
            outcome: lesson.outcome.map(|outcome| KeptOutcome {
                action: outcome.action,
                reward: outcome.reward,
                success: lesson.scale.success(outcome.reward),
                probability: outcome.probability,
                approved: outcome.approved,
            }),
            advice: lesson.advice.map(|advice| KeptAdvice {
                actions: advice.actions.to_vec(),
                rejected: advice.rejected.to_vec(),
                weight: advice.weight,
                credence: advice.credence,
                complete: advice.complete,
            }),
            low: lesson.scale.low,
            right: lesson.scale.right(),
        }
    }
}

impl Kept {
    /// Takes in a later lesson of the same round. Nothing has been learned of this one yet, so
    /// advice that the reward has cast doubt on can still be taken back.
    fn join(&mut self, later: Self) {
        if let Some(mut advice) = later.advice {
            let earlier = self.advice.as_ref().map_or(0.0, |advice| advice.weight);
            advice.weight = (earlier + advice.weight).min(advice.credence);
            self.advice = Some(advice);
        }
        self.outcome = self.outcome.or(later.outcome);
        (self.allowed, self.low, self.right) = (later.allowed, later.low, later.right);
    }

    fn fills_a_place(&self) -> bool {
        self.outcome.is_some() || self.round.is_none()
    }
}

/// Cuts the stream of lessons into batches.
///
/// A batch is cut once it holds `size` outcomes or labelled rows, or when a lesson comes in a later
/// window of `size` rounds. So deciding alone leaves a rewarded agent as it is. A batch of nothing
/// but advice, which no lesson may follow for long, ends with its window.
/// Without a size, each flush cuts one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batches {
    size: Option<usize>,
    gathering: Vec<Kept>,
    filled: usize,
    /// The last round decided, over `size`.
    window: u64,
    /// The gathering began in an earlier window.
    stale: bool,
    ready: VecDeque<Vec<Kept>>,
}

impl Batches {
    pub fn new(size: Option<usize>) -> Self {
        Self {
            size,
            ..Self::default()
        }
    }

    pub fn push(&mut self, lesson: Kept) {
        let Some(size) = self.size else {
            return self.gathering.push(lesson);
        };
        if std::mem::take(&mut self.stale) {
            self.cut();
        }
        self.filled += usize::from(lesson.fills_a_place());
        let round = lesson.round.filter(|_| !lesson.first);
        let mut earlier = self.gathering.iter_mut().rev();
        match round.and_then(|round| earlier.find(|kept| kept.round == Some(round))) {
            Some(kept) => kept.join(lesson),
            None => self.gathering.push(lesson),
        }
        // The second limit is for a heap of answers that come with no rewards.
        if self.filled >= size || self.gathering.len() > 2 * size {
            self.cut();
        }
    }

    /// Ends a call. Rows of a data set or a log wait for no round, so they are not kept past it.
    pub fn flush(&mut self) {
        if self.size.is_none() || self.gathering.iter().any(|kept| kept.round.is_none()) {
            self.cut();
        }
    }

    /// Notes that rounds up to this one are about to be decided.
    pub fn reach(&mut self, round: u64) {
        let window = round / self.size.unwrap_or(1) as u64;
        self.stale |= std::mem::replace(&mut self.window, window) != window;
        if self.stale && self.filled == 0 {
            self.cut();
        }
    }

    /// The oldest batch that is due to be learned.
    pub fn pop(&mut self) -> Option<Vec<Kept>> {
        self.ready.pop_front()
    }

    fn cut(&mut self) {
        if !self.gathering.is_empty() {
            self.ready.push_back(std::mem::take(&mut self.gathering));
            self.filled = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(round: u64, first: bool, weight: f32, credence: f32) -> Kept {
        Kept {
            round: Some(round),
            first,
            advice: Some(KeptAdvice {
                actions: vec![1],
                rejected: Vec::new(),
                weight,
                credence,
                complete: false,
            }),
            ..Kept::default()
        }
    }

    fn rewarded(kept: Kept) -> Kept {
        let outcome = Some(KeptOutcome {
            action: 1,
            reward: 0.0,
            success: 0.0,
            probability: None,
            approved: Some(true),
        });
        Kept { outcome, ..kept }
    }

    #[test]
    fn a_round_is_one_lesson_whose_advice_has_its_last_credence() {
        let mut batches = Batches::new(Some(2));
        batches.push(advice(0, true, 0.75, 0.75));
        batches.push(advice(1, true, 0.75, 0.75));
        batches.push(rewarded(advice(0, false, 0.0, 0.125)));
        batches.flush();
        assert!(batches.pop().is_none());
        batches.push(rewarded(advice(1, false, 0.25, 1.0)));
        let batch = batches.pop().unwrap();
        let weights: Vec<f32> = batch
            .iter()
            .flat_map(|k| &k.advice)
            .map(|a| a.weight)
            .collect();
        assert_eq!(weights, [0.125, 1.0]);
        assert!(batch.iter().all(|kept| kept.outcome.is_some()));
    }

    #[test]
    fn advice_without_a_reward_is_due_when_the_next_window_begins() {
        let mut batches = Batches::new(Some(4));
        batches.push(advice(0, true, 1.0, 1.0));
        batches.reach(3);
        assert!(batches.pop().is_none());
        batches.reach(4);
        assert_eq!(batches.pop().unwrap().len(), 1);
    }

    #[test]
    fn a_part_of_a_batch_of_outcomes_waits_for_the_next_lesson() {
        let mut batches = Batches::new(Some(4));
        batches.push(rewarded(advice(0, true, 1.0, 1.0)));
        batches.reach(9);
        assert!(batches.pop().is_none());
        batches.push(advice(9, true, 1.0, 1.0));
        assert_eq!(batches.pop().unwrap().len(), 1);
    }

    #[test]
    fn labelled_rows_are_all_due_by_the_end_of_the_call() {
        let mut batches = Batches::new(Some(4));
        (0..10).for_each(|_| batches.push(Kept::default()));
        batches.flush();
        let sizes: Vec<usize> = std::iter::from_fn(|| batches.pop())
            .map(|b| b.len())
            .collect();
        assert_eq!(sizes, [4, 4, 2]);
    }
}
