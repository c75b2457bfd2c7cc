//! The rules that an event must keep. Nothing here changes any state.

use super::{Advised, Change, Decided, Live, Name, Naming, Rewarded};
use crate::agents::shared;
use crate::round::{Features, Record};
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
    /// Checks a change, apart from what depends on the features that come with it.
    pub(super) fn check(&self, change: &Change, source: Source) -> Result<()> {
        let names = self.actions();
        match change {
            Change::Advised(advised) => {
                self.check_answer(advised, source)?;
                return self.check_names(change, self.naming_in(self.find(&advised.id)?), source);
            }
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
            Change::ActionAdded { .. } if self.bandit.takes_candidates() => {
                return Err(invalid!(
                    "action: this bandit has none, since each decision brings candidates"
                ));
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
            Change::Decided(_)
            | Change::AnswerChanged(_)
            | Change::Retracted(_)
            | Change::Erased { .. }
            | Change::FeaturesDropped { .. }
            | Change::AccountsSet { .. }
            | Change::OpenForgotten
            | Change::LimitsSet(_)
            | Change::LearningSet { .. } => {}
        }
        Ok(())
    }

    /// A round's candidates are all that it can name, wherever its events come from.
    fn check_names(&self, change: &Change, naming: Naming, source: Source) -> Result<()> {
        let is_strict = source == Source::Request || naming.candidates.is_some();
        let mut names = change.actions().filter(|_| is_strict);
        names.try_for_each(|(argument, name)| naming.number(name, argument).map(drop))
    }

    /// Checks a change against the features that come with it.
    pub(super) fn check_with(
        &self,
        change: &Change,
        features: Option<&Features>,
        source: Source,
    ) -> Result<()> {
        let mut candidates = features.and_then(|features| features.candidates.clone());
        match change {
            Change::Decided(_) if features.is_none() => {
                return Err(invalid!("context: a decision needs one"));
            }
            Change::Decided(decided) => self.check_decision(decided, candidates.is_some())?,
            Change::AnswerChanged(advised) => {
                candidates = match self.find(&advised.id) {
                    Ok(record) if !record.features_dropped => record.candidates.clone(),
                    _ => {
                        self.features_without_record(&advised.id, features)?
                            .candidates
                    }
                };
                check_no_contradiction(self.naming(candidates.as_ref()), advised)?;
            }
            _ => return Ok(()),
        }
        self.check_names(change, self.naming(candidates.as_ref()), source)
    }

    /// The features of a decision whose record is gone: the `given` ones, or those of its example.
    pub(super) fn features_without_record(
        &self,
        id: &Name,
        given: Option<&Features>,
    ) -> Result<Features> {
        let given = given.filter(|x| x.candidates.is_some() == self.bandit.takes_candidates());
        let features = given.cloned().or_else(|| self.bandit.stored_features(id));
        features.ok_or_else(|| unknown_decision(id))
    }

    pub(super) fn check_id_is_new(&self, id: &Name) -> Result<()> {
        match self.rounds.contains_key(id) || self.used_ids.contains(id) {
            true => Err(refused!(DuplicateId, "id: {id} has been used already")),
            false => Ok(()),
        }
    }

    fn check_decision(&self, decided: &Decided, has_candidates: bool) -> Result<()> {
        match (self.bandit.takes_candidates(), has_candidates) {
            (true, false) => return Err(shared::no_candidates()),
            (false, true) => return Err(shared::has_actions()),
            _ => {}
        }
        let action = &decided.decision.action;
        if let Some(ranking) = &decided.ranking
            && (ranking.first() != Some(action)
                || decided.probabilities.as_ref().map(Vec::len) != Some(ranking.len()))
        {
            return Err(invalid!(
                "ranking: it must start with {action}, and have a probability for each place"
            ));
        }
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
        check_no_contradiction(self.naming_in(record), advised)
    }

    pub(super) fn check_reward(&self, rewarded: &Rewarded, source: Source) -> Result<()> {
        let Rewarded {
            id,
            reward,
            played,
            others,
            correct,
        } = rewarded;
        let record = self.find(id)?;
        check_awaits_reward(record, id)?;
        let naming = self.naming_in(record);
        let is_strict = source == Source::Request || naming.candidates.is_some();
        let others = others
            .iter()
            .map(|(action, reward)| ("reward", action, reward));
        for (argument, action, reward) in [("played", played, reward)].into_iter().chain(others) {
            if !reward.is_finite() {
                return Err(invalid!("reward must be a finite number, not {reward}"));
            }
            if is_strict && self.handed_action(record, action).is_none() {
                naming.number(action, argument)?;
            }
        }
        if let Some(correct) = correct.as_ref().filter(|_| is_strict) {
            naming.number(correct, "correct")?;
        }
        Ok(())
    }

    /// The action of this name that the caller was handed. It may have been removed since.
    pub(super) fn handed_action(&self, record: &Record, name: &Name) -> Option<u32> {
        let handed = [record.decision.action, record.action()];
        handed
            .into_iter()
            .chain(record.shown())
            .find(|&action| self.naming_in(record).name(action) == *name)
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

fn check_no_contradiction(naming: Naming, advised: &Advised) -> Result<()> {
    let number = |name: &Name| naming.number(name, "").ok();
    let actions = super::names::ascending(advised.actions.iter().filter_map(number).collect());
    let is_advised = |name: &&Name| number(name).is_some_and(|a| actions.binary_search(&a).is_ok());
    match advised.rejected.iter().find(is_advised) {
        Some(both) => Err(invalid!("rejected: {both} is advised too")),
        None => Ok(()),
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
