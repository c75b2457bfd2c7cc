//! The experts' recent answers, kept to be learned again.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::data::RowBuf;
use crate::lesson::{Advice, Lesson};
use crate::random::{Draws, Stream};

/// An answer less likely than this to be right is not kept.
const LEAST_CREDENCE: f32 = 0.3;
/// Each answer earns this many rehearsals: one at once, and the rest spread over later lessons.
const REHEARSALS: f32 = 3.0;
const SPREAD: f32 = 1000.0;

#[derive(Serialize, Deserialize)]
pub struct Example {
    round: Option<u64>,
    pub row: RowBuf,
    pub allowed: Option<Vec<u32>>,
    pub actions: Vec<u32>,
    pub credence: f32,
}

#[derive(Serialize, Deserialize)]
pub struct Memory {
    capacity: usize,
    seed: u64,
    examples: VecDeque<Example>,
    /// Rehearsals earned and not yet spread, and those that are due.
    earned: f32,
    due: f32,
    done: u64,
}

impl Memory {
    pub fn new(capacity: usize, seed: u64) -> Self {
        Self {
            capacity,
            seed,
            examples: VecDeque::new(),
            earned: 0.0,
            due: 0.0,
            done: 0,
        }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Takes an action out of every answer, and drops the answers that named no other.
    pub fn forget_action(&mut self, action: u32) {
        self.examples.retain_mut(|example| {
            example.actions.retain(|&advised| advised != action);
            if let Some(allowed) = &mut example.allowed {
                allowed.retain(|&open| open != action);
            }
            !example.actions.is_empty()
        });
    }

    pub fn clear(&mut self) {
        self.examples.clear();
    }

    /// Keeps a lesson's advice, or revises what an earlier lesson of its round left.
    pub fn take_in(&mut self, lesson: &Lesson) {
        if let Some(advice) = lesson.advice.filter(|a| !a.actions.is_empty()) {
            let earlier = lesson.round.filter(|_| !lesson.first).and_then(|round| {
                self.examples
                    .iter()
                    .rposition(|example| example.round == Some(round))
            });
            match earlier {
                Some(place) if advice.credence < LEAST_CREDENCE => {
                    drop(self.examples.remove(place))
                }
                Some(place) => self.examples[place].credence = advice.credence,
                None if advice.credence >= LEAST_CREDENCE => self.keep(lesson, advice),
                None => {}
            }
        }
        // Below one rehearsal the remainder is left, rather than halved into denormals.
        if self.earned > 1.0 {
            self.due += self.earned / SPREAD;
            self.earned -= self.earned / SPREAD;
        }
    }

    fn keep(&mut self, lesson: &Lesson, advice: Advice) {
        self.examples.push_back(Example {
            round: lesson.round,
            row: lesson.row.into(),
            allowed: lesson.allowed.map(<[u32]>::to_vec),
            actions: advice.actions.to_vec(),
            credence: advice.credence,
        });
        if self.examples.len() > self.capacity {
            self.examples.pop_front();
        }
        self.due += 1.0;
        self.earned += REHEARSALS - 1.0;
    }

    /// An example to rehearse, while any is due.
    pub fn next(&mut self) -> Option<&Example> {
        if self.due < 1.0 {
            return None;
        }
        self.due -= 1.0;
        self.done += 1;
        let mut draws = Draws::new(self.seed, Stream::Agent, self.done);
        self.examples.get(draws.below(self.examples.len()))
    }
}
