//! Learning outside any round: from labelled rows, and from logs.

use std::collections::HashSet;

use super::{Example, Label, Learning, Scope, Source};
use crate::agents::Recovery;
use crate::data::Rows;
use crate::lesson::Outcome;
use crate::logs::Prior;
use crate::pulse::Pulse;
use crate::random::{Draws, Stream};
use crate::{Result, invalid};

/// How many lessons an agent that gathers them is handed at a time.
const BATCH: usize = 256;
/// How many stored examples are replayed beside each row that is added to earlier ones.
const REPLAYS: usize = 3;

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
        source: Source,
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
        self.learn_rows(scope, features.len(), pulse, |row| {
            let mut right: Vec<u32> = labels
                .row(row)
                .indices
                .iter()
                .map(|&c| actions[c as usize])
                .collect();
            right.sort_unstable();
            right.dedup();
            let label = Label {
                source: source.clone(),
                actions: right,
                rejected: Vec::new(),
                credence: 1.0,
                complete,
            };
            Example {
                row: features.row(row).into(),
                label: Some(Box::new(label)),
                ..Example::default()
            }
        })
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
        // Labels say far more about the actions that a log left untried than imagined rounds can.
        let has_labels = self
            .examples
            .iter()
            .any(|example| example.label.is_some() && !example.is_name());
        let imagines = scope.agent.takes_prior() && !has_labels;
        let rounds = features.len() + if imagines { prior.rounds() } else { 0 };
        self.learn_rows(scope, rounds, pulse, |row| {
            let (row, outcome) = match row.checked_sub(features.len()) {
                Some(imagined) => prior.round(imagined),
                None => (
                    row,
                    Outcome {
                        action: log.actions[row],
                        reward: log.rewards[row],
                        probability: probability(row),
                        approved: None,
                    },
                ),
            };
            Example {
                row: features.row(row).into(),
                outcome: Some(outcome),
                ..Example::default()
            }
        })
    }

    /// Teaches and stores the `example` of each row.
    pub(super) fn learn_rows(
        &mut self,
        scope: &mut Scope,
        rows: usize,
        pulse: &mut Pulse,
        example: impl Fn(usize) -> Example,
    ) -> Result<()> {
        self.follow_scale(scope)?;
        // Passes over the new rows alone would make the agent lean towards them.
        let has_earlier = self.examples.iter().any(|example| !example.is_name());
        let replays = match scope.agent.recovery() {
            Recovery::Challenge if has_earlier => REPLAYS,
            _ => 0,
        };
        in_shuffled_passes(scope, rows, pulse, |scope, row, first| {
            let example = Example {
                decisions: scope.counts.decisions,
                ..example(row)
            };
            example.teach(scope, self.scale(), first)?;
            if first {
                self.fitted += u64::from(!example.is_name());
                self.store(scope, example);
            }
            self.replay_examples(scope, replays, usize::MAX)
        })
    }
}

/// Visits every row in each of the agent's passes, shuffled, since files are often sorted. `visit`
/// is told whether it is the first pass.
pub(super) fn in_shuffled_passes(
    scope: &mut Scope,
    rows: usize,
    pulse: &mut Pulse,
    mut visit: impl FnMut(&mut Scope, usize, bool) -> Result<()>,
) -> Result<()> {
    for pass in 0..scope.agent.passes() {
        let order = Draws::new(scope.seed, Stream::Fit, pass as u64).permutation(rows);
        for batch in order.chunks(BATCH) {
            batch
                .iter()
                .try_for_each(|&row| visit(scope, row, pass == 0))?;
            scope.agent.flush()?;
            pulse.beat(0)?;
        }
    }
    Ok(())
}
