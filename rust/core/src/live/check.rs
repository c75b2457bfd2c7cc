//! The rules that an event must keep. Nothing here changes any state.

use super::{Advised, Change, Decided, Live, Name, Rewarded};
use crate::round::Record;
use crate::{Error, Result, invalid, refused};

/// Where an event comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A caller asks for it now, so it may name only the actions in use.
    Request,
    /// It has happened already, perhaps to another bandit. An unknown action counts as removed.
    Journal,
}

pub(super) fn unknown_decision(id: &Name) -> Error {
    refused!(
        UnknownDecision,
        "id: no decision {id} is open; it is unknown, complete or expired"
    )
}

fn already_answered(id: &Name) -> Error {
    refused!(
        AlreadyAnswered,
        "id: decision {id} has had its advice already"
    )
}

impl Live {
    pub(super) fn check(&self, change: &Change, source: Source) -> Result<()> {
        let names = self.actions();
        match change {
            Change::Decided(decided) => self.check_decision(decided)?,
            Change::Advised(advised) => self.check_answer(advised, source)?,
            Change::Rewarded(rewarded) => return self.check_reward(rewarded, source),
            Change::Expired(expired) => {
                let record = self.find_open(&expired.id)?;
                if expired.default.is_some() {
                    check_awaits_reward(record, &expired.id)?;
                }
            }
            Change::Charged { id, amount } => {
                self.find_question(id)?;
                if !(amount.is_finite() && *amount >= 0.0) {
                    return Err(invalid!("amount must be 0 or more, not {amount}"));
                }
            }
            Change::Declined { id, .. } => _ = self.find_question(id)?,
            Change::ExpertsSet { experts } => {
                for actions in experts.values().flat_map(|profile| &profile.actions) {
                    names.each(actions, "experts")?;
                }
            }
            Change::ActionAdded { action } => names.check_free(action, "action")?,
            Change::ActionRemoved { action } => _ = names.number(action, "action")?,
            Change::ActionRenamed { action, to } => {
                names.number(action, "action")?;
                names.check_free(to, "to")?;
            }
            Change::ActionsMerged { actions, .. } => {
                if names.each(actions, "actions")?.is_empty() {
                    return Err(invalid!("actions: there are none to merge"));
                }
            }
            Change::AnswerChanged(advised) => {
                self.check_no_contradiction(&advised.actions, &advised.rejected)?
            }
            Change::Retracted(_)
            | Change::Erased { .. }
            | Change::FeaturesDropped { .. }
            | Change::AccountsSet { .. }
            | Change::OpenForgotten
            | Change::LimitsSet(_)
            | Change::LearningSet { .. } => {}
        }
        if source == Source::Request {
            for (argument, actions) in change.actions() {
                names.each(actions, argument)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_id_is_new(&self, id: &Name) -> Result<()> {
        match self.rounds.contains_key(id) || self.used_ids.contains(id) {
            true => Err(refused!(DuplicateId, "id: {id} has been used already")),
            false => Ok(()),
        }
    }

    fn check_decision(&self, decided: &Decided) -> Result<()> {
        let action = &decided.decision.action;
        if decided
            .allowed
            .as_ref()
            .is_some_and(|allowed| !allowed.contains(action))
        {
            return Err(invalid!("allowed: it lacks {action}, which was decided"));
        }
        self.check_id_is_new(&decided.id)
    }

    fn check_answer(&self, advised: &Advised, source: Source) -> Result<()> {
        let (id, record) = (&advised.id, self.find(&advised.id)?);
        if record.answer.is_some() {
            return Err(already_answered(id));
        }
        if advised.passed_to.is_some() {
            self.find_question(id)?;
        }
        if record.features_dropped && source == Source::Request {
            return Err(refused!(
                DecisionExpired,
                "id: decision {id} is too old to take advice"
            ));
        }
        self.check_no_contradiction(&advised.actions, &advised.rejected)
    }

    fn check_no_contradiction(&self, actions: &[Name], rejected: &[Name]) -> Result<()> {
        let number = |name: &Name| self.actions().find(name);
        let advised = super::names::ascending(actions.iter().filter_map(number).collect());
        let is_advised =
            |name: &&Name| number(name).is_some_and(|a| advised.binary_search(&a).is_ok());
        match rejected.iter().find(is_advised) {
            Some(both) => Err(invalid!("rejected: {both} is advised too")),
            None => Ok(()),
        }
    }

    pub(super) fn check_reward(&self, rewarded: &Rewarded, source: Source) -> Result<()> {
        let Rewarded {
            id,
            reward,
            played,
            correct,
        } = rewarded;
        let record = self.find(id)?;
        check_awaits_reward(record, id)?;
        if !reward.is_finite() {
            return Err(invalid!("reward must be a finite number, not {reward}"));
        }
        if source == Source::Request {
            if self.handed_action(record, played).is_none() {
                self.actions().number(played, "played")?;
            }
            self.actions().each(correct.as_slice(), "correct")?;
        }
        Ok(())
    }

    /// The action of this name that the caller was handed. It may have been removed since.
    pub(super) fn handed_action(&self, record: &Record, name: &Name) -> Option<u32> {
        let handed = [record.decision.action, record.action()];
        handed
            .into_iter()
            .find(|&action| self.actions().name(action) == *name)
    }

    pub(super) fn find_open(&self, id: &Name) -> Result<&Record> {
        let round = self.rounds.get(id).ok_or_else(|| unknown_decision(id))?;
        Ok(&self.bandit.open()[round])
    }

    /// A decision that waits for an answer.
    pub(super) fn find_question(&self, id: &Name) -> Result<&Record> {
        match self.find(id)? {
            record if record.waiting => Ok(record),
            Record {
                answer: Some(_), ..
            } => Err(already_answered(id)),
            _ => Err(refused!(
                DecisionExpired,
                "id: decision {id} waits for no answer"
            )),
        }
    }

    /// The place of a decision among the closed ones that are kept.
    pub(super) fn find_closed(&self, id: &Name) -> Result<usize> {
        let place = self
            .saved
            .closed
            .iter()
            .rposition(|record| record.id.as_ref() == Some(id));
        place.ok_or_else(|| unknown_decision(id))
    }

    /// A decision that is open, or closed and still kept.
    pub(super) fn find(&self, id: &Name) -> Result<&Record> {
        match self.rounds.get(id) {
            Some(round) => Ok(&self.bandit.open()[round]),
            None => Ok(&self.saved.closed[self.find_closed(id)?]),
        }
    }
}

fn check_awaits_reward(record: &Record, id: &Name) -> Result<()> {
    match record.played {
        _ if record.awaits_reward() => Ok(()),
        Some(played) if !played.is_default => Err(refused!(
            AlreadyRewarded,
            "id: decision {id} has had its reward"
        )),
        _ => Err(refused!(
            DecisionExpired,
            "id: decision {id} has expired, and takes no reward"
        )),
    }
}
