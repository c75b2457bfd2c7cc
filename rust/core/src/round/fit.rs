//! Learning outside any round: from labelled rows, and from logs.

use std::collections::HashSet;

use super::Bandit;
use crate::data::{Row, Rows};
use crate::lesson::{Advice, Lesson, Outcome};
use crate::logs::Prior;
use crate::pulse::Pulse;
use crate::random::{Draws, Stream};
use crate::{Result, invalid};

/// How many lessons an agent that gathers them is handed at a time.
const BATCH: usize = 256;

/// The columns of a log, beside its contexts.
pub struct Logged<'a> {
    pub actions: &'a [u32],
    pub rewards: &'a [f64],
    /// NaN where no policy chose the action.
    pub probabilities: &'a [f64],
}

impl Bandit {
    /// Learns that each row's `labels` are right and all else is wrong. Column c is action `actions[c]`.
    pub fn fit(
        &mut self,
        features: Rows,
        labels: Rows,
        actions: &[u32],
        pulse: &mut Pulse,
    ) -> Result<()> {
        if labels.len() != features.len() || labels.width() != actions.len() {
            return Err(invalid!(
                "labels: the shape does not fit the rows and actions"
            ));
        }
        // With a part of the actions, the rows say nothing of the others.
        let complete = actions.iter().collect::<HashSet<_>>().len() == self.active().count();
        let mut right = Vec::new();
        self.passes(features.len(), pulse, |bandit, row, first| {
            right.clear();
            right.extend(labels.row(row).indices.iter().map(|&c| actions[c as usize]));
            right.sort_unstable();
            right.dedup();
            bandit.learn_label(features.row(row), &right, complete, first)
        })
    }

    /// Learns from actions that were played in the past.
    pub fn fit_log(&mut self, features: Rows, log: &Logged, pulse: &mut Pulse) -> Result<()> {
        if [
            log.actions.len(),
            log.rewards.len(),
            log.probabilities.len(),
        ] != [features.len(); 3]
        {
            return Err(invalid!("log: its columns differ in length"));
        }
        if !log.rewards.iter().all(|reward| reward.is_finite()) {
            return Err(invalid!("log: a reward is NaN or infinite"));
        }
        let probability = |row: usize| Some(log.probabilities[row]).filter(|p| *p > 0.0);
        for (row, context) in features.iter().enumerate() {
            self.state.levels.observe(log.rewards[row]);
            let probability = probability(row).unwrap_or(1.0);
            self.state
                .seen
                .offer(row as u64, context, log.actions[row], probability);
        }
        let actions = self.active().collect();
        let prior = Prior::new(log, actions, self.state.seed);
        let rounds = features.len()
            + if self.parts.agent.takes_prior() {
                prior.rounds()
            } else {
                0
            };
        self.passes(rounds, pulse, |bandit, row, first| {
            if let Some(imagined) = row.checked_sub(features.len()) {
                let (row, outcome) = prior.round(imagined);
                return bandit.learn(features.row(row), Some(outcome), None, first);
            }
            let outcome = Outcome {
                action: log.actions[row],
                reward: log.rewards[row],
                probability: probability(row),
                approved: None,
            };
            bandit.learn(features.row(row), Some(outcome), None, first)
        })
    }

    pub(super) fn learn_label(
        &mut self,
        row: Row,
        actions: &[u32],
        complete: bool,
        first: bool,
    ) -> Result<()> {
        let advice = Advice {
            actions,
            rejected: &[],
            weight: 1.0,
            credence: 1.0,
            complete,
        };
        self.learn(row, None, Some(advice), first)
    }

    fn learn(
        &mut self,
        row: Row,
        outcome: Option<Outcome>,
        advice: Option<Advice>,
        first: bool,
    ) -> Result<()> {
        let (allowed, scale) = (self.state.active.as_deref(), self.state.scale());
        let lesson = Lesson {
            row,
            allowed,
            round: None,
            first,
            outcome,
            advice,
            scale,
        };
        self.parts.agent.learn(&lesson)
    }

    /// Visits every row in each of the agent's passes, shuffled, since files are often sorted.
    fn passes(
        &mut self,
        rows: usize,
        pulse: &mut Pulse,
        mut visit: impl FnMut(&mut Self, usize, bool) -> Result<()>,
    ) -> Result<()> {
        self.state.fitted += rows as u64;
        for pass in 0..self.parts.agent.passes() {
            let order = Draws::new(self.state.seed, Stream::Fit, pass as u64).permutation(rows);
            for batch in order.chunks(BATCH) {
                batch
                    .iter()
                    .try_for_each(|&row| visit(self, row, pass == 0))?;
                self.flush()?;
                pulse.beat(0)?;
            }
        }
        Ok(())
    }
}
