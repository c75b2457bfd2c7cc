//! Taking evidence back, and merging actions.
//!
//! The learning goes first each time, because an agent may refuse. The records then follow. The
//! caller keeps the `closed` ones, and passes them in.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Answer, Bandit, Features, Ids, Name, Record};
use crate::Result;
use crate::panel::Heard;

/// Picks the answers that meet every condition that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// The answer is to one of these decisions.
    pub ids: Option<Ids>,
    pub expert: Option<String>,
    /// The answer came at this time or later.
    pub since: Option<f64>,
    /// The answer came before this time.
    pub until: Option<f64>,
}

impl Selection {
    fn matches(&self, id: Option<&Name>, expert: &str, answered_at: f64) -> bool {
        self.ids
            .as_ref()
            .is_none_or(|ids| id.is_some_and(|id| ids.contains(id)))
            && self.expert.as_ref().is_none_or(|name| name == expert)
            && self.since.is_none_or(|since| answered_at >= since)
            && self.until.is_none_or(|until| answered_at < until)
    }
}

impl Bandit {
    /// Unlearns the selected answers, and returns how many there were.
    /// Their decisions can then be answered again.
    pub fn retract(&mut self, selection: &Selection, closed: &mut [Box<Record>]) -> Result<usize> {
        let (learning, mut scope) = self.learning();
        let unlearned = learning.retract(&mut scope, |id, expert, time| {
            selection.matches(id, expert, time)
        })?;
        let mut rounds: HashSet<u64> = unlearned.into_iter().collect();
        let mut held = 0;
        for record in self.state.open.values_mut().chain(closed) {
            if let Some((answer, time)) = record.answer.as_ref().zip(record.answered_at)
                && selection.matches(record.id.as_ref(), &answer.expert, time)
            {
                rounds.insert(record.decision.round);
                record.forget_answer();
            }
            if let Some(question) = &mut record.question {
                let id = record.id.as_ref();
                let is_selected =
                    |one: &mut Heard| selection.matches(id, &one.answer.expert, one.time);
                let removed = question.heard.extract_if(.., is_selected).count();
                held += removed * usize::from(record.waiting);
            }
        }
        self.state.monitor.retract(&rounds);
        let answers = &mut self.state.counts.answers;
        *answers = answers.saturating_sub(rounds.len() as u64);
        Ok(rounds.len() + held)
    }

    /// Removes and unlearns the examples of these decisions, and returns whether there were any.
    pub fn erase_examples(&mut self, ids: &Ids) -> Result<bool> {
        let (learning, mut scope) = self.learning();
        learning.erase(&mut scope, ids)
    }

    /// Closes an open decision, and learns nothing more from it.
    pub fn abandon(&mut self, round: u64) -> Result<()> {
        if let Some(record) = self.state.open.get_mut(&round) {
            record.drop_features();
        }
        self.expire(round, true, true)
    }

    /// The features of a decision, if an example of it is still stored.
    pub fn stored_features(&self, id: &Name) -> Option<Features> {
        self.state.learning.features_of(id)
    }

    /// Takes an answer to a decision whose record is gone, or has lost its features.
    pub fn answer_without_record(
        &mut self,
        id: &Name,
        features: Features,
        answer: &Answer,
    ) -> Result<()> {
        self.state.counts.answers += 1;
        if self.state.frozen {
            return Ok(());
        }
        let (learning, mut scope) = self.learning();
        learning.advised_without_record(&mut scope, id, features, answer)
    }

    /// Gives the action `into` all that is known of the other actions `from`, and removes those.
    pub fn merge_actions(
        &mut self,
        from: &[u32],
        into: u32,
        closed: &mut [Box<Record>],
    ) -> Result<()> {
        let (learning, mut scope) = self.learning();
        learning.merge_actions(&mut scope, from, into)?;
        self.state.monitor.merge_actions(from, into);
        self.state.panel.merge_actions(from, into);
        for record in self.state.open.values_mut().chain(closed) {
            record.merge_actions(from, into);
        }
        if self
            .fallback()
            .is_some_and(|fallback| from.contains(&fallback))
        {
            self.set_fallback(into);
        }
        from.iter()
            .try_for_each(|&action| self.remove_action(action))
    }
}

impl Record {
    /// Leaves the record as if no answer had come. What the caller was handed stays true.
    fn forget_answer(&mut self) {
        (self.answer, self.answered_at, self.withheld.answer) = (None, None, false);
        (self.credence, self.learned.weight, self.learned.credence) = (0.0, 0.0, 0.0);
    }

    fn merge_actions(&mut self, from: &[u32], into: u32) {
        let merge = |action: &mut u32| {
            if from.contains(action) {
                *action = into;
            }
        };
        let merge_list = |actions: &mut Vec<u32>| {
            actions.iter_mut().for_each(merge);
            actions.sort_unstable();
            actions.dedup();
        };
        merge(&mut self.decision.action);
        self.handed.iter_mut().for_each(merge);
        (self.ranking.iter_mut()).for_each(|ranked| merge(&mut ranked.action));
        self.played
            .iter_mut()
            .for_each(|played| merge(&mut played.action));
        self.allowed.iter_mut().for_each(merge_list);
        let heard = self.question.iter_mut().flat_map(|one| &mut one.heard);
        for answer in (self.answer.iter_mut()).chain(heard.map(|one| &mut one.answer)) {
            merge_list(&mut answer.actions);
            // That one part of a merged action is wrong does not make the whole wrong.
            answer
                .rejected
                .retain(|action| *action != into && !from.contains(action));
        }
    }
}
