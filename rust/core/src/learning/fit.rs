//! Learning outside any round: from labelled rows, and from logs.

use std::collections::HashSet;

use super::{Learning, Scope};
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

impl Learning {
    /// Learns that each row's `labels` are right and all else is wrong. Column c is action `actions[c]`.
    pub fn fit(
        &mut self,
        scope: &mut Scope,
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
        let complete = actions.iter().collect::<HashSet<_>>().len()
            == scope.actions.allowed(None).iter().count();
        let mut right = Vec::new();
        self.passes(
            scope,
            features.len(),
            pulse,
            |learning, scope, row, first| {
                right.clear();
                right.extend(labels.row(row).indices.iter().map(|&c| actions[c as usize]));
                right.sort_unstable();
                right.dedup();
                learning.learn_label(scope, features.row(row), &right, complete, first)
            },
        )
    }

    /// Learns from actions that were played in the past.
    pub fn fit_log(
        &mut self,
        scope: &mut Scope,
        features: Rows,
        log: &Logged,
        pulse: &mut Pulse,
    ) -> Result<()> {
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
        log.rewards
            .iter()
            .for_each(|&reward| self.levels.observe(reward));
        let actions = scope.actions.allowed(None).iter().collect();
        let prior = Prior::new(log, actions, scope.seed);
        let rounds = features.len()
            + if scope.agent.takes_prior() {
                prior.rounds()
            } else {
                0
            };
        self.passes(scope, rounds, pulse, |learning, scope, row, first| {
            if let Some(imagined) = row.checked_sub(features.len()) {
                let (row, outcome) = prior.round(imagined);
                return learning.learn(scope, features.row(row), Some(outcome), None, first);
            }
            let outcome = Outcome {
                action: log.actions[row],
                reward: log.rewards[row],
                probability: probability(row),
                approved: None,
            };
            learning.learn(scope, features.row(row), Some(outcome), None, first)
        })
    }

    pub(super) fn learn_label(
        &mut self,
        scope: &mut Scope,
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
        self.learn(scope, row, None, Some(advice), first)
    }

    fn learn(
        &mut self,
        scope: &mut Scope,
        row: Row,
        outcome: Option<Outcome>,
        advice: Option<Advice>,
        first: bool,
    ) -> Result<()> {
        let (allowed, scale) = (scope.actions.active(), self.scale());
        let lesson = Lesson {
            row,
            allowed,
            round: None,
            first,
            outcome,
            advice,
            scale,
        };
        scope.agent.learn(&lesson)
    }

    /// Visits every row in each of the agent's passes, shuffled, since files are often sorted.
    fn passes(
        &mut self,
        scope: &mut Scope,
        rows: usize,
        pulse: &mut Pulse,
        mut visit: impl FnMut(&mut Self, &mut Scope, usize, bool) -> Result<()>,
    ) -> Result<()> {
        self.fitted += rows as u64;
        for pass in 0..scope.agent.passes() {
            let order = Draws::new(scope.seed, Stream::Fit, pass as u64).permutation(rows);
            for batch in order.chunks(BATCH) {
                batch
                    .iter()
                    .try_for_each(|&row| visit(self, scope, row, pass == 0))?;
                scope.agent.flush()?;
                pulse.beat(0)?;
            }
        }
        Ok(())
    }
}
