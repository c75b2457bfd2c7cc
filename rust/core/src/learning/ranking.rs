//! Learning from rankings, and from logged rounds of candidates.

use std::sync::Arc;

use super::{Example, Label, Learning, Scope, Source};
use crate::agents::Recovery;
use crate::candidates::Candidates;
use crate::data::Row;
use crate::lesson::{Advice, Outcome};
use crate::pulse::Pulse;
use crate::round::Record;
use crate::{Result, invalid};

/// Rounds of candidates. Each of the columns has an entry for every candidate, round after round.
pub struct LoggedCandidates<'a> {
    pub rounds: &'a [(Row<'a>, Arc<Candidates>)],
    /// NaN where the candidate was not shown.
    pub rewards: &'a [f64],
    pub places: &'a [u32],
    /// NaN where no policy chose the candidate.
    pub probabilities: &'a [f64],
    /// An expert marked the candidate as good.
    pub advised: &'a [bool],
}

impl Example {
    /// Without advice, keeps only the candidate that has the reward, so that many examples fit.
    pub(super) fn narrowed(mut self) -> Self {
        if let (Some(candidates), Some(outcome), None) =
            (&mut self.candidates, &mut self.outcome, &self.label)
        {
            *candidates = Arc::new(candidates.select(&[std::mem::take(&mut outcome.action)]));
        }
        self
    }

    /// Takes all of its record's candidates back, for advice that has come after the reward.
    pub(super) fn widen(&mut self, record: &Record) {
        if record.candidates.is_some() {
            self.candidates.clone_from(&record.candidates);
            self.outcome
                .iter_mut()
                .for_each(|outcome| outcome.action = record.action());
        }
    }
}

impl Learning {
    /// Learns the rewards of further actions of a record that has just had its own.
    pub fn rewarded_too(
        &mut self,
        scope: &mut Scope,
        record: &Record,
        rewards: &[(u32, f64)],
    ) -> Result<()> {
        let round = record.decision.round;
        for &(action, reward) in rewards.iter().filter(|x| scope.actions.is_active(x.0)) {
            self.levels.observe(reward);
            self.follow_scale(scope)?;
            if round < self.world_began {
                continue;
            }
            let outcome = Outcome {
                action,
                reward,
                probability: record.probability_of(action),
                approved: (record.answer.as_ref()).and_then(|answer| answer.approves(action)),
            };
            let example = Example {
                outcome: Some(outcome),
                place: record.place_of(action),
                is_extra: true,
                ..Example::of_round(record)
            };
            let example = example.narrowed();
            example.teach(scope, self.scale(), true)?;
            if scope.agent.recovery() != Recovery::Unsettle {
                self.store(scope, example);
            }
            self.replay(scope)?;
        }
        Ok(())
    }

    /// Learns every reward that is known, and each round's advice.
    pub fn fit_candidates(
        &mut self,
        scope: &mut Scope,
        log: &LoggedCandidates,
        pulse: &mut Pulse,
    ) -> Result<()> {
        let total: usize = log.rounds.iter().map(|round| round.1.len()).sum();
        let lengths = [log.rewards.len(), log.places.len(), log.probabilities.len()];
        if lengths != [total; 3] || log.advised.len() != total {
            return Err(invalid!("data: it needs an entry for each candidate"));
        }
        // Each lesson's round, where that starts in the columns, and any candidate that was shown.
        let (mut lessons, mut start) = (Vec::new(), 0);
        for (round, (_, candidates)) in log.rounds.iter().enumerate() {
            let span = start..start + candidates.len();
            for at in span.clone().filter(|&at| log.rewards[at].is_finite()) {
                self.levels.observe(log.rewards[at]);
                lessons.push((round, start, Some(at)));
            }
            if log.advised[span.clone()].contains(&true) {
                lessons.push((round, start, None));
            }
            start = span.end;
        }
        self.learn_rows(scope, lessons.len(), pulse, |lesson| {
            let (round, start, shown) = lessons[lesson];
            let (row, candidates) = &log.rounds[round];
            let mut example = Example {
                row: (*row).into(),
                candidates: Some(candidates.clone()),
                ..Example::default()
            };
            let Some(at) = shown else {
                let is_good = |&position: &u32| log.advised[start + position as usize];
                let good: Vec<u32> = (0..candidates.len() as u32).filter(is_good).collect();
                example.label = Some(Box::new(Label::of(Advice::sure(&good), Source::Fit)));
                return example;
            };
            example.place = log.places[at];
            example.outcome = Some(Outcome {
                action: (at - start) as u32,
                reward: log.rewards[at],
                probability: Some(log.probabilities[at]).filter(|p| *p > 0.0),
                approved: None,
            });
            example.narrowed()
        })
    }
}
