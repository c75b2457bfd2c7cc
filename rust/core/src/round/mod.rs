//! The bandit, whose round is four transitions on a [`Record`]: decide, advise, reward and expire.
//!
//! After `decide`, the others come in any order or never. Actions and decisions go by number here.
//! [`crate::live`] adds names, ids and deadlines, and checks that each transition is permitted.

mod actions;
mod checks;
mod corrections;
mod decide;
mod name;
mod questions;
mod record;
mod transitions;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use crate::learning::{Logged, LoggedCandidates, Source};
pub use actions::ActionSet;
pub use corrections::Selection;
pub use decide::{Proposal, Request};
pub use name::{Ids, Name, is_among};
pub use questions::Accounts;
pub use record::{Answer, Decision, Features, Played, Record, Withheld};
pub use transitions::Timing;

use crate::accuracy::{AccuracyReport, Fallback, Monitor};
use crate::agents::{Agent, Assessment, Usage};
use crate::data::{MAX_ACTIONS, Row, Rows};
use crate::feedback::Feedback;
use crate::gate::{Gate, GateProgress};
use crate::learning::{Learning, LearningStats, Scope};
use crate::mean::Mean;
use crate::panel::{Panel, Spending, Terms};
use crate::pulse::Pulse;
use crate::{Result, invalid, state};

pub struct Parts {
    pub agent: Box<dyn Agent>,
    pub gate: Box<dyn Gate>,
    pub feedback: Box<dyn Feedback>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub decisions: u64,
    pub questions: u64,
    pub answers: u64,
    pub rewards: u64,
    /// Decisions whose reward never came.
    pub expired: u64,
    pub expired_questions: u64,
}

/// The rounds and questions counted since the present gate was installed.
#[derive(Default, Serialize, Deserialize)]
struct GatePeriod {
    /// The first round that this gate saw.
    start: u64,
    horizon: Option<u64>,
    /// Questions asked, less those refunded.
    spent: u64,
}

/// How many rows of data sets have been learned.
#[derive(Default, Serialize, Deserialize)]
struct Fitted {
    rows: u64,
    /// The round in which the latest of them were learned.
    round: u64,
}

/// All that is saved of the round, apart from the agent and the gate.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    seed: u64,
    /// The time of the latest change, in seconds.
    now: f64,
    actions: ActionSet,
    /// The open decisions by round, which is also their order in time.
    open: BTreeMap<u64, Box<Record>>,
    /// The open rounds that wait for an answer. This index is rebuilt on loading.
    #[serde(skip)]
    waiting: BTreeSet<u64>,
    gate_period: GatePeriod,
    counts: Counts,
    learning: Learning,
    /// Learning is switched off: answers and rewards are recorded, but never learned.
    frozen: bool,
    /// Σ (round + 1) × reward over the rewards learned, by which the bandit knows its own log.
    /// It is NaN for a bandit from a file that was saved without it.
    reward_checksum: f64,
    recent_reward: Mean,
    /// The share of recently settled decisions whose reward never came.
    recent_unrewarded: Mean,
    fitted: Fitted,
    monitor: Monitor,
    fallback: Option<Fallback>,
    panel: Panel,
}

impl State {
    fn gate_progress(&self, round: u64, now: f64) -> GateProgress {
        let GatePeriod {
            start,
            horizon,
            spent,
        } = self.gate_period;
        GateProgress {
            round: round - start,
            horizon,
            spent,
            promised: 0.0,
            now,
        }
    }

    fn terms(&self, gate: &dyn Gate, progress: &GateProgress) -> Terms {
        (gate.terms(progress)).unwrap_or_else(|| self.panel.default_terms())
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
    pub spending: Option<Spending<'a>>,
    pub recent_reward: Option<f64>,
    pub recent_unrewarded: Option<f64>,
    #[serde(flatten)]
    pub learning: LearningStats<'a>,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub accuracy: AccuracyReport,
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
        bandit.state.now = f64::MIN;
        bandit.state.gate_period.horizon = horizon;
        bandit.state.actions.per_round = bandit.parts.agent.takes_candidates();
        if !bandit.takes_candidates() {
            bandit.add_actions(actions)?;
        }
        Ok(bandit)
    }

    /// Writes three values: the round's own state, the gate's and the agent's.
    pub fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, &self.state)?;
        state::write(out, &ByteBuf::from(self.parts.gate.save()?))?;
        self.parts.agent.save(out)
    }

    /// Puts what `save` wrote into fresh parts.
    pub fn restore(mut parts: Parts, input: &mut dyn Read) -> Result<Self> {
        let mut state: State = state::read(input)?;
        let waiting = state.open.iter().filter(|(_, record)| record.waiting);
        state.waiting = waiting.map(|(&round, _)| round).collect();
        parts.gate.restore(&state::read::<ByteBuf>(input)?)?;
        parts.agent.restore(input)?;
        parts.agent.set_actions(state.actions.total())?;
        // In a file of version 1 or 2, the agent has not been told of the removed actions.
        for action in (0..state.actions.total() as u32).filter(|&a| !state.actions.is_active(a)) {
            parts.agent.remove_action(action);
        }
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

    /// The time of the latest change; `f64::MIN` before the first.
    pub fn time(&self) -> f64 {
        self.state.now
    }

    /// Moves the time. If it moves back, no open decision is left with a time in the future.
    pub fn set_time(&mut self, now: f64) {
        if now < self.state.now {
            let newest_first = self.state.open.values_mut().rev();
            for record in newest_first.take_while(|record| record.time > now) {
                record.time = now;
            }
        }
        self.state.now = now;
    }

    pub fn is_learning(&self) -> bool {
        !self.state.frozen
    }

    pub fn set_learning(&mut self, enabled: bool) {
        self.state.frozen = !enabled;
    }

    pub fn agent(&mut self) -> &mut dyn Agent {
        &mut *self.parts.agent
    }

    pub fn window(&self) -> usize {
        self.parts.agent.window()
    }

    /// Whether it has no actions, since each round brings its candidates.
    pub fn takes_candidates(&self) -> bool {
        self.state.actions.per_round
    }

    /// See [`Agent::describe_action`].
    pub fn describe_action(&mut self, action: u32, features: Row) {
        self.parts.agent.describe_action(action, features);
    }

    /// How many actions there have ever been.
    pub fn actions(&self) -> usize {
        self.state.actions.total()
    }

    pub fn is_active(&self, action: u32) -> bool {
        self.state.actions.is_active(action)
    }

    /// The actions in use, in ascending order.
    pub fn active(&self) -> impl Iterator<Item = u32> {
        self.state.actions.allowed(None).iter()
    }

    /// The rounds that wait for an answer, oldest first.
    pub fn waiting(&self) -> &BTreeSet<u64> {
        &self.state.waiting
    }

    pub fn open(&self) -> &BTreeMap<u64, Box<Record>> {
        &self.state.open
    }

    /// Keeps the context and any candidates of an open decision, as JSON, to show to the expert.
    pub fn annotate(&mut self, round: u64, note: Option<String>, candidates: Option<String>) {
        if let Some(record) = self.state.open.get_mut(&round) {
            (record.note, record.candidates_note) = (note, candidates);
        }
    }

    /// Frees the features of all but the `keep` newest open decisions. Open questions keep theirs.
    pub fn drop_features(&mut self, keep: usize) {
        let older = self.state.open.values_mut().rev().skip(keep);
        for record in older.filter(|record| !record.waiting) {
            record.drop_features();
        }
    }

    pub fn reward_checksum(&self) -> f64 {
        self.state.reward_checksum
    }

    /// The learning, and the parts that it works on.
    fn learning(&mut self) -> (&mut Learning, Scope<'_>) {
        let scope = Scope {
            agent: &mut *self.parts.agent,
            feedback: &*self.parts.feedback,
            actions: &self.state.actions,
            counts: &self.state.counts,
            seed: self.state.seed,
            now: self.state.now,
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
        source: Source,
        pulse: &mut Pulse,
    ) -> Result<()> {
        let state = &mut self.state;
        state.fitted.rows += features.len() as u64;
        // A new action's name must not make the rows from before that action count as recent.
        if source != Source::Name {
            state.fitted.round = state.counts.decisions;
        }
        state.monitor.calibrator.age(features.len());
        let (learning, mut scope) = self.learning();
        learning.fit(&mut scope, features, labels, actions, source, pulse)
    }

    /// See [`Learning::fit_log`].
    pub fn fit_log(&mut self, features: Rows, log: &Logged, pulse: &mut Pulse) -> Result<()> {
        let (learning, mut scope) = self.learning();
        learning.fit_log(&mut scope, features, log, pulse)
    }

    /// See [`Learning::fit_candidates`].
    pub fn fit_candidates(&mut self, log: &LoggedCandidates, pulse: &mut Pulse) -> Result<()> {
        self.state.monitor.calibrator.age(log.rounds.len());
        let (learning, mut scope) = self.learning();
        learning.fit_candidates(&mut scope, log, pulse)
    }

    /// Puts a fresh gate in place, which counts its rounds and its questions from now.
    pub fn set_gate(&mut self, mut gate: Box<dyn Gate>, horizon: Option<u64>) -> Result<()> {
        if self.gate_counts_money() {
            gate.inherit(&self.parts.gate.save()?)?;
        }
        self.parts.gate = gate;
        self.state.gate_period = GatePeriod {
            start: self.round(),
            horizon,
            spent: 0,
        };
        Ok(())
    }

    /// Lets an agent that gathers lessons into batches learn them. Call it after transitions.
    pub fn flush(&mut self) -> Result<()> {
        self.parts.agent.flush()
    }

    /// How many questions a budget could ask now.
    pub fn credit(&self, now: f64) -> Option<f64> {
        (self.parts.gate).credit(&self.state.gate_progress(self.round(), now))
    }

    pub fn stats(&self, now: f64) -> Stats<'_> {
        let state = &self.state;
        let progress = state.gate_progress(self.round(), now);
        let money_left = self.parts.gate.terms(&progress).map(|terms| terms.left);
        Stats {
            counts: state.counts,
            open: state.open.len(),
            waiting: state.waiting.len(),
            spent: state.gate_period.spent,
            credit: self.credit(now),
            spending: state.panel.spending(self.round(), money_left),
            recent_reward: state.recent_reward.get(),
            recent_unrewarded: state.recent_unrewarded.get(),
            learning: state.learning.stats(&*self.parts.agent),
            usage: self.parts.agent.usage(),
            accuracy: state.monitor.report(self.parts.gate.target()),
        }
    }
}
