//! The part of `apply` that takes things back. It runs only for events that have been checked.

use super::apply::answer;
use super::{Advised, Live, Name, clock};
use crate::Result;
use crate::round::{Features, Ids, Selection, is_among};

impl Live {
    pub(super) fn retract(&mut self, selection: &Selection) -> Result<usize> {
        self.bandit
            .retract(selection, self.saved.closed.make_contiguous())
    }

    /// Returns whether any example or record was removed. The ids stay in use, so that a request
    /// that is sent again cannot bring a context back.
    pub(super) fn erase(&mut self, ids: &Ids) -> Result<bool> {
        let had_examples = self.bandit.erase_examples(ids)?;
        // In the order of their rounds, since that of a set differs from one process to the next.
        let mut open: Vec<u64> = ids
            .iter()
            .filter_map(|id| self.rounds.get(id).copied())
            .collect();
        open.sort_unstable();
        for round in open {
            self.bandit.abandon(round)?;
            self.file_closed();
        }
        let closed = &mut self.saved.closed;
        let before = closed.len();
        closed.retain(|record| !is_among(&record.id, ids));
        Ok(had_examples || closed.len() < before)
    }

    /// `given` holds the features of the decision's context, if the caller gave it.
    pub(super) fn change_answer(
        &mut self,
        advised: &Advised,
        given: Option<Features>,
        time: f64,
    ) -> Result<()> {
        let id = &advised.id;
        let record = self.find(id).ok().filter(|record| !record.features_dropped);
        let may_have_answer = record.is_none_or(|record| record.answer.is_some());
        // The features are fetched first, because the retraction may remove their example.
        let features_without_record = match record {
            Some(_) => None,
            None => Some(self.features_without_record(id, given.as_ref())?),
        };
        if may_have_answer {
            let ids = Some([id.clone()].into());
            self.retract(&Selection {
                ids,
                ..Selection::default()
            })?;
        }
        self.bandit
            .set_time(clock::advance(self.bandit.time(), time));
        match features_without_record {
            Some(features) => {
                let answer = answer(self.naming(features.candidates.as_ref()), advised)?;
                self.bandit.answer_without_record(id, features, &answer)
            }
            None => self.take_answer(advised),
        }
    }

    /// If no action has the name `into`, the oldest of `actions` takes it.
    pub(super) fn merge_actions(&mut self, actions: &[Name], into: &Name) -> Result<()> {
        let mut others = self.actions().numbers(actions, "actions")?;
        let existing = self.actions().find_by_present_name(into);
        let target = existing.unwrap_or(others[0]);
        others.retain(|&action| action != target);
        if !others.is_empty() {
            self.bandit
                .merge_actions(&others, target, self.saved.closed.make_contiguous())?;
            self.saved.names.merge(&others, target);
        }
        if existing.is_none() {
            self.saved.names.set(target, into.clone());
        }
        Ok(())
    }
}
