//! The bandit, whose round is four transitions on a [`Record`]: decide, advise, reward and expire.
//!
//! After `decide` they come in any order or never. Actions and decisions go by number here;
//! names, ids and deadlines are the business of [`crate::live`].

mod decide;
mod fit;
mod record;
mod transitions;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use decide::Request;
pub use fit::Logged;
pub use record::{Answer, Decision, Record};
pub use transitions::Timing;

use crate::agents::{Agent, Assessment};
use crate::data::MAX_ACTIONS;
use crate::feedback::Feedback;
use crate::gate::{Gate, Term};
use crate::lesson::Scale;
use crate::logs::Seen;
use crate::mean::Mean;
use crate::rewards::{Levels, Watch};
use crate::trust::{Report, Trust};
use crate::{Result, invalid, state};

pub struct Parts {
    pub agent: Box<dyn Agent>,
    pub gate: Box<dyn Gate>,
    pub feedback: Box<dyn Feedback>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub decisions: u64,
    pub questions: u64,
    pub answers: u64,
    pub rewards: u64,
    /// Decisions whose reward never came.
    pub expired: u64,
    pub expired_questions: u64,
    /// Lasting falls in reward.
    pub changes: u64,
}

/// The present gate's time in office.
#[derive(Default, Serialize, Deserialize)]
struct Tenure {
    start: u64,
    horizon: Option<u64>,
    spent: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    seed: u64,
    /// Every action ever added, removed ones too.
    actions: usize,
    /// The actions in use, rising, once any has been removed.
    active: Option<Vec<u32>>,
    open: BTreeMap<u64, Box<Record>>,
    /// The open rounds whose question is out: an index, which is not saved.
    #[serde(skip)]
    waiting: BTreeSet<u64>,
    tenure: Tenure,
    /// The round in which the world last changed.
    changed: u64,
    counts: Counts,
    levels: Levels,
    watch: Watch,
    trust: Trust,
    /// Rows learned from data sets and logs.
    fitted: u64,
    seen: Seen,
    recent_reward: Mean,
    /// Of recent decisions that have a reward or never will, the share that never will.
    recent_unrewarded: Mean,
}

impl State {
    fn is_active(&self, action: u32) -> bool {
        match &self.active {
            Some(active) => active.binary_search(&action).is_ok(),
            None => (action as usize) < self.actions,
        }
    }

    fn term(&self, round: u64, now: f64) -> Term {
        let Tenure {
            start,
            horizon,
            spent,
        } = self.tenure;
        Term {
            round: round - start,
            horizon,
            spent,
            now,
        }
    }

    fn scale(&self) -> Scale {
        self.levels.scale(self.trust.payoff())
    }
}

#[derive(Serialize)]
pub struct Stats<'a> {
    #[serde(flatten)]
    pub counts: Counts,
    pub open: usize,
    pub waiting: usize,
    pub spent: u64,
    pub credit: Option<f64>,
    pub recent_reward: Option<f64>,
    pub recent_unrewarded: Option<f64>,
    pub experts: BTreeMap<&'a str, Report>,
}

pub struct Bandit {
    parts: Parts,
    state: State,
    assessments: Vec<Assessment>,
    /// The record that closed last, for a caller that keeps such records for late advice.
    closed: Option<Box<Record>>,
}

impl Bandit {
    pub fn new(parts: Parts, actions: usize, horizon: Option<u64>, seed: u64) -> Result<Self> {
        let mut bandit = Self {
            parts,
            state: State::default(),
            assessments: Vec::new(),
            closed: None,
        };
        bandit.state.seed = seed;
        bandit.state.tenure.horizon = horizon;
        bandit.add_actions(actions)?;
        Ok(bandit)
    }

    /// Gives the core's state, the agent's and the gate's.
    pub fn save(&self) -> Result<[Vec<u8>; 3]> {
        let core = state::to_bytes(&self.state)?;
        Ok([core, self.parts.agent.save()?, self.parts.gate.save()?])
    }

    /// Puts what `save` gave into fresh parts.
    pub fn restore(mut parts: Parts, [core, agent, gate]: [&[u8]; 3]) -> Result<Self> {
        let mut state: State = state::from_bytes(core)?;
        let waiting = state.open.iter().filter(|(_, record)| record.waiting);
        state.waiting = waiting.map(|(&round, _)| round).collect();
        parts.agent.restore(agent)?;
        parts.agent.set_actions(state.actions)?;
        parts.gate.restore(gate)?;
        Ok(Self {
            parts,
            state,
            assessments: Vec::new(),
            closed: None,
        })
    }

    pub fn seed(&self) -> u64 {
        self.state.seed
    }

    /// The number of the next round.
    pub fn round(&self) -> u64 {
        self.state.counts.decisions
    }

    pub fn agent(&mut self) -> &mut dyn Agent {
        &mut *self.parts.agent
    }

    pub fn window(&self) -> usize {
        self.parts.agent.window()
    }

    /// How many actions there have ever been.
    pub fn actions(&self) -> usize {
        self.state.actions
    }

    pub fn is_active(&self, action: u32) -> bool {
        self.state.is_active(action)
    }

    /// The actions in use, rising.
    pub fn active(&self) -> impl Iterator<Item = u32> {
        self.state.allowed(None).iter()
    }

    /// The rounds whose question is out, oldest first.
    pub fn waiting(&self) -> &BTreeSet<u64> {
        &self.state.waiting
    }

    pub fn open(&self) -> &BTreeMap<u64, Box<Record>> {
        &self.state.open
    }

    pub fn seen(&self) -> &Seen {
        &self.state.seen
    }

    pub fn add_actions(&mut self, more: usize) -> Result<()> {
        let state = &mut self.state;
        let count = state.actions.saturating_add(more);
        if !(1..=MAX_ACTIONS).contains(&count) {
            return Err(invalid!("actions: there must be 1 to {MAX_ACTIONS}"));
        }
        self.parts.agent.set_actions(count)?;
        if let Some(active) = &mut state.active {
            active.extend(state.actions as u32..count as u32);
        }
        state.actions = count;
        state.changed = state.counts.decisions;
        Ok(())
    }

    /// The action is never chosen or learned again, and its number is never reused.
    pub fn remove_action(&mut self, action: u32) -> Result<()> {
        if self.state.allowed(None).count() == 1 {
            return Err(invalid!("action: the last one cannot be removed"));
        }
        let all = 0..self.state.actions as u32;
        let active = self.state.active.get_or_insert_with(|| all.collect());
        if let Ok(place) = active.binary_search(&action) {
            active.remove(place);
        }
        Ok(())
    }

    /// Puts a fresh gate in place, which counts its rounds and its spending from now.
    pub fn set_gate(&mut self, gate: Box<dyn Gate>, horizon: Option<u64>) {
        self.parts.gate = gate;
        self.state.tenure = Tenure {
            start: self.round(),
            horizon,
            spent: 0,
        };
    }

    /// Hands the agent any lessons that it gathers into batches. Call it after transitions.
    pub fn flush(&mut self) -> Result<()> {
        self.parts.agent.flush()
    }

    pub fn stats(&self, now: f64) -> Stats<'_> {
        let state = &self.state;
        Stats {
            counts: state.counts,
            open: state.open.len(),
            waiting: state.waiting.len(),
            spent: state.tenure.spent,
            credit: self.parts.gate.credit(&state.term(self.round(), now)),
            recent_reward: state.recent_reward.get(),
            recent_unrewarded: state.recent_unrewarded.get(),
            experts: state.trust.report(state.scale()),
        }
    }
}
