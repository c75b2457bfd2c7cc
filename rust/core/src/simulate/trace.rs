//! What happened in each round of a simulation.

use crate::Result;
use crate::memory::reserve;
use crate::round::Decision;

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: u32,
    /// The action that the agent chose, and whether the gate asked.
    pub decision: Decision,
    pub played: u32,
    pub by_expert: bool,
    pub reward: f64,
    pub regret: f64,
    pub pseudo_regret: f64,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub entries: Vec<Entry>,
    /// The round of each answer, and where its actions end in `advised`.
    pub answers: Vec<(u64, usize)>,
    pub advised: Vec<u32>,
}

impl Trace {
    pub fn for_rounds(rounds: u64) -> Result<Self> {
        let mut trace = Self::default();
        reserve(&mut trace.entries, rounds as usize, "rounds: the trace")?;
        Ok(trace)
    }

    pub fn answer(&mut self, round: u64, actions: &[u32]) {
        self.advised.extend(actions);
        self.answers.push((round, self.advised.len()));
    }
}
