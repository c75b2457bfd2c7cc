//! The bandit, whose round is four transitions on a [`Record`]: decide, advise, reward and expire.
//!
//! After `decide` they come in any order or never. Actions and decisions go by number here;
//! names, ids and deadlines are the business of [`crate::live`].

mod actions;
mod decide;
mod record;
mod transitions;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use crate::learning::Logged;
pub use actions::ActionSet;
pub use decide::Request;
pub use record::{Answer, Decision, Played, Record};
pub use transitions::Timing;

use crate::agents::{Agent, Assessment};
use crate::data::{MAX_ACTIONS, Rows};
use crate::feedback::Feedback;
use crate::gate::{Gate, Term};
use crate::learning::{Learning, LearningStats, Scope};
use crate::logs::Seen;
use crate::mean::Mean;
use crate::pulse::Pulse;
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
    actions: ActionSet,
    open: BTreeMap<u64, Box<Record>>,
    /// The open rounds whose question is out: an index, which is not saved.
    #[serde(skip)]
    waiting: BTreeSet<u64>,
    tenure: Tenure,
    /// Where the file keeps `learning.last_change`.
    saved_last_change: u64,
    counts: Counts,
    /// Where the file keeps `learning.changes`.
    saved_changes: u64,
    learning: Learning,
    seen: Seen,
    recent_reward: Mean,
    /// Of recent decisions that have a reward or never will, the share that never will.
    recent_unrewarded: Mean,
}

impl State {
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
    #[serde(flatten)]
    pub learning: LearningStats<'a>,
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
    pub fn save(&mut self) -> Result<[Vec<u8>; 3]> {
        self.state.saved_last_change = self.state.learning.last_change;
        self.state.saved_changes = self.state.learning.changes;
        let core = state::to_bytes(&self.state)?;
        Ok([core, self.parts.agent.save()?, self.parts.gate.save()?])
    }

    /// Puts what `save` gave into fresh parts.
    pub fn restore(mut parts: Parts, [core, agent, gate]: [&[u8]; 3]) -> Result<Self> {
        let mut state: State = state::from_bytes(core)?;
        state.learning.last_change = state.saved_last_change;
        state.learning.changes = state.saved_changes;
        let waiting = state.open.iter().filter(|(_, record)| record.waiting);
        state.waiting = waiting.map(|(&round, _)| round).collect();
        parts.agent.restore(agent)?;
        parts.agent.set_actions(state.actions.total())?;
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
        self.state.actions.total()
    }

    pub fn is_active(&self, action: u32) -> bool {
        self.state.actions.is_active(action)
    }

    /// The actions in use, rising.
    pub fn active(&self) -> impl Iterator<Item = u32> {
        self.state.actions.allowed(None).iter()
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

    /// The learning, and the parts that it works on.
    fn learning(&mut self) -> (&mut Learning, Scope<'_>) {
        let scope = Scope {
            agent: &mut *self.parts.agent,
            feedback: &*self.parts.feedback,
            actions: &self.state.actions,
            counts: &self.state.counts,
            seed: self.state.seed,
        };
        (&mut self.state.learning, scope)
    }

    pub fn add_actions(&mut self, more: usize) -> Result<()> {
        let total = self.actions().saturating_add(more);
        if !(1..=MAX_ACTIONS).contains(&total) {
            return Err(invalid!("actions: there must be 1 to {MAX_ACTIONS}"));
        }
        let (learning, mut scope) = self.learning();
        learning.adding_actions(&mut scope, total)?;
        self.state.actions.grow_to(total);
        Ok(())
    }

    /// The action is never chosen or learned again, and its number is never reused.
    pub fn remove_action(&mut self, action: u32) -> Result<()> {
        if self.state.actions.allowed(None).count() == 1 {
            return Err(invalid!("action: the last one cannot be removed"));
        }
        self.state.actions.remove(action);
        let (learning, mut scope) = self.learning();
        learning.action_removed(&mut scope, action)
    }

    /// See [`Learning::fit`].
    pub fn fit(
        &mut self,
        features: Rows,
        labels: Rows,
        actions: &[u32],
        pulse: &mut Pulse,
    ) -> Result<()> {
        let (learning, mut scope) = self.learning();
        learning.fit(&mut scope, features, labels, actions, pulse)
    }

    /// See [`Learning::fit_log`].
    pub fn fit_log(&mut self, features: Rows, log: &Logged, pulse: &mut Pulse) -> Result<()> {
        let (learning, mut scope) = self.learning();
        learning.fit_log(&mut scope, features, log, pulse)?;
        for (row, context) in features.iter().enumerate() {
            let probability = Some(log.probabilities[row]).filter(|p| *p > 0.0);
            self.state.seen.offer(
                row as u64,
                context,
                log.actions[row],
                probability.unwrap_or(1.0),
            );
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
            learning: state.learning.stats(),
        }
    }
}
