//! The one place where a live bandit changes.

use std::collections::{BTreeMap, HashSet};

use super::names::ascending;
use super::{
    Advised, Change, Decided, Event, Expired, Live, Name, Naming, Profile, Rewarded, Source, clock,
};
use crate::Result;
use crate::candidates::Candidates;
use crate::panel::Member;
use crate::ranking::Ranked;
use crate::round::{Answer, Features, Played, Record, Request};

/// How many closed decisions are kept, so that they can still be answered.
const KEPT_CLOSED: usize = 1000;

impl Live {
    /// Checks and applies an event that the caller made or stored. It causes no other event.
    ///
    /// `features` are those of the event's context, or of the action that it adds. The result is the
    /// number of answers that were retracted, or 1 if anything was erased.
    pub fn apply(
        &mut self,
        mut event: Event,
        features: Option<Features>,
        source: Source,
    ) -> Result<usize> {
        self.check(&event.change, source)?;
        self.check_with(&event.change, features.as_ref(), source)?;
        if let (Change::Decided(decided), Some(features)) = (&mut event.change, &features) {
            self.show_to_parts(decided, features, event.time)?;
        }
        for (_, name) in event.change.actions() {
            if !self.bandit.takes_candidates() && self.actions().find_even_removed(name).is_none() {
                let action = self.add_action(name)?;
                self.remove_action(action)?;
            }
        }
        let taken_back = self.commit(&event, features)?;
        self.bandit.flush().map(|()| taken_back)
    }

    /// Lets the gate and the agent see a recorded decision's context, as they did when it was made.
    /// What they would choose now is ignored, except to supply a forecast that was not recorded.
    fn show_to_parts(
        &mut self,
        decided: &mut Decided,
        features: &Features,
        time: f64,
    ) -> Result<()> {
        let names = decided.allowed.iter().flatten();
        let allowed = ascending(names.filter_map(|name| self.actions().find(name)).collect());
        let request = Request {
            allowed: Some(&allowed[..]).filter(|allowed| !allowed.is_empty()),
            candidates: features.candidates.as_ref(),
            ..features.row.row().into()
        };
        let now = clock::advance(self.bandit.time(), time);
        let mut proposed = Vec::new();
        self.bandit.propose(&[request], now, &mut proposed)?;
        let recorded = &mut decided.decision;
        let action = self
            .naming(request.candidates)
            .number(&recorded.action, "decision");
        if action.ok() == Some(proposed[0].0.action) {
            recorded.forecast = recorded.forecast.or(proposed[0].0.forecast);
        }
        Ok(())
    }

    /// Applies and records an event that a request has led to.
    ///
    /// It is recorded even if a part fails while learning from it, since it has happened by then.
    pub(super) fn emit(&mut self, event: Event, features: Option<Features>) -> Result<()> {
        let result = self.commit(&event, features);
        if self.recording.wants(&event.change) {
            self.events.push(event);
        }
        result.map(drop)
    }

    /// Changes the state by an event that has been checked. The result is that of `apply`.
    fn commit(&mut self, event: &Event, features: Option<Features>) -> Result<usize> {
        if event.change.is_step_of_round() {
            self.bandit
                .set_time(clock::advance(self.bandit.time(), event.time));
        }
        let mut taken_back = 0;
        let result = match &event.change {
            Change::Decided(decided) => self.open_decision(decided, features.unwrap_or_default()),
            Change::Advised(advised) => self.take_answer(advised),
            Change::Rewarded(rewarded) => self.take_reward(rewarded),
            Change::Expired(expired) => self.stop_waiting(expired),
            Change::Charged { id, amount } => self.bandit.charge(self.rounds[id], *amount),
            Change::Declined { id, passed_to } => match passed_to {
                Some(next) => self.bandit.pass_on(self.rounds[id], None, None, next),
                None => self.bandit.expire(self.rounds[id], true, false),
            },
            Change::AccountsSet { accounts } => self.bandit.set_accounts(accounts),
            Change::ExpertsSet { experts } => self.set_experts(experts),
            Change::FeaturesDropped { keep } => {
                self.bandit.drop_features(*keep);
                let kept = self.bandit.open().values().rev().take(*keep);
                self.saved.unrewarded_bytes = kept.map(|record| feature_bytes(record)).sum();
                Ok(())
            }
            Change::OpenForgotten => self.forget_open(),
            Change::ActionAdded { action } => self.add_action(action).map(|number| {
                (self.bandit).describe_action(number, features.unwrap_or_default().row.row());
            }),
            Change::ActionRemoved { action } => {
                self.remove_action(self.number(action)?)?;
                self.forget_unused_names();
                Ok(())
            }
            Change::ActionRenamed { action, to } => {
                self.saved.names.set(self.number(action)?, to.clone());
                Ok(())
            }
            Change::ActionsMerged { actions, into } => self.merge_actions(actions, into),
            Change::Retracted(selection) => self.retract(selection).map(|count| taken_back = count),
            Change::AnswerChanged(advised) => self.change_answer(advised, features, event.time),
            Change::Erased { ids } => self.erase(ids).map(|any| taken_back = any.into()),
            Change::LimitsSet(limits) => {
                self.saved.limits = *limits;
                Ok(())
            }
            Change::LearningSet { enabled } => {
                self.bandit.set_learning(*enabled);
                Ok(())
            }
        };
        self.file_closed();
        // A batch of answers is checked first, so the decisions that it is about must stay.
        if !matches!(event.change, Change::Advised(_)) {
            // A record is kept no longer than its id, or the id might come to mean another decision.
            let most = KEPT_CLOSED.min(self.saved.limits.max_open);
            let closed = &mut self.saved.closed;
            closed.drain(..closed.len().saturating_sub(most));
        }
        result.map(|()| taken_back)
    }

    fn number(&self, name: &Name) -> Result<u32> {
        self.naming(None).recorded(name)
    }

    fn open_decision(&mut self, decided: &Decided, features: Features) -> Result<()> {
        let Decided {
            id,
            given_id,
            allowed,
            expert,
            ranking,
            probabilities,
            decision,
        } = decided;
        let naming = self.naming(features.candidates.as_ref());
        let places = ranking.iter().flatten().zip(probabilities.iter().flatten());
        let ranking = places.map(|(name, &probability)| {
            naming.recorded(name).map(|action| Ranked {
                action,
                probability,
            })
        });
        let record = Box::new(Record {
            id: Some(id.clone()),
            given_id: *given_id,
            decision: decision.with_action(naming.recorded(&decision.action)?),
            allowed: allowed
                .as_deref()
                .map(|names| naming.all_recorded(names))
                .transpose()?,
            ranking: ranking.collect::<Result<_>>()?,
            row: features.row,
            candidates: features.candidates,
            ..Record::default()
        });
        self.saved.unrewarded_bytes += feature_bytes(&record);
        self.rounds.insert(id.clone(), self.bandit.round());
        self.bandit.open_record(record, expert.as_deref());
        Ok(())
    }

    fn set_experts(&mut self, experts: &BTreeMap<String, Profile>) -> Result<()> {
        let members = experts.iter().map(|(name, profile)| {
            let actions = profile
                .actions
                .as_deref()
                .map(|names| self.naming(None).all_recorded(names));
            Ok(Member::new(
                name.clone(),
                profile.price,
                actions.transpose()?,
            ))
        });
        let members = members.collect::<Result<_>>()?;
        self.bandit.set_experts(members);
        Ok(())
    }

    pub(super) fn take_answer(&mut self, advised: &Advised) -> Result<()> {
        let naming = self.naming_in(self.find(&advised.id)?);
        let answer = answer(naming, advised)?;
        if let Some(&round) = self.rounds.get(&advised.id) {
            let handed = advised.led_to.as_ref().map(|name| naming.recorded(name));
            let handed = handed.transpose()?;
            return match &advised.passed_to {
                Some(next) => self.bandit.pass_on(round, Some(&answer), handed, next),
                None => self.bandit.take_answer(round, answer, handed),
            };
        }
        let place = self.find_closed(&advised.id)?;
        self.bandit
            .answer_record(&mut self.saved.closed[place], answer)
    }

    fn take_reward(&mut self, rewarded: &Rewarded) -> Result<()> {
        let record = self.find_open(&rewarded.id)?;
        let (round, too_late) = (record.decision.round, record.features_dropped);
        let naming = self.naming_in(record);
        let number =
            |name| (self.handed_action(record, name)).map_or_else(|| naming.recorded(name), Ok);
        let played = Played {
            action: number(&rewarded.played)?,
            reward: rewarded.reward,
            is_default: false,
        };
        let others = rewarded.others.iter();
        let others = others.map(|(name, reward)| Ok((number(name)?, *reward)));
        let others: Vec<_> = others.collect::<Result<_>>()?;
        let correct = rewarded.correct.as_ref();
        let correct = correct.and_then(|name| naming.number(name, "correct").ok());
        if too_late && self.warnings.is_empty() {
            self.warnings.push(
                "a reward is counted but not learned, since none had come for so long that its \
                 decision's features were dropped. Set reward_after to keep them for that long"
                    .into(),
            );
        }
        (self.saved.last_reward, self.saved.unrewarded_bytes) = (Some(self.bandit.round()), 0);
        self.bandit.take_reward(round, played, &others, correct)
    }

    fn stop_waiting(&mut self, expired: &Expired) -> Result<()> {
        let record = self.find_open(&expired.id)?;
        let (round, action) = (record.decision.round, record.action());
        let Some(reward) = expired.default else {
            return self.bandit.expire(round, expired.question, expired.reward);
        };
        let others: Vec<_> = record
            .shown()
            .skip(1)
            .map(|other| (other, reward))
            .collect();
        if expired.question {
            self.bandit.expire(round, true, false)?;
        }
        self.bandit.take_reward(
            round,
            Played {
                action,
                reward,
                is_default: true,
            },
            &others,
            None,
        )
    }

    /// Moves the decision that the round has just closed, if there is one, among the closed ones.
    pub(super) fn file_closed(&mut self) {
        let Some(mut record) = self.bandit.take_closed() else {
            return;
        };
        let Some(id) = &record.id else {
            return;
        };
        self.rounds.remove(id);
        let saved = &mut self.saved;
        if record.given_id {
            self.used_ids.insert(id.clone());
            saved.used_ids.push_back(id.clone());
            let excess = saved.used_ids.len().saturating_sub(saved.limits.max_open);
            for oldest in saved.used_ids.drain(..excess) {
                self.used_ids.remove(&oldest);
            }
        }
        (record.note, record.candidates_note) = (None, None);
        saved.closed.push_back(record);
    }

    fn forget_open(&mut self) -> Result<()> {
        while let Some(&round) = self.bandit.open().keys().next() {
            self.bandit.expire(round, true, true)?;
            self.file_closed();
        }
        self.saved.closed.clear();
        self.saved.used_ids.clear();
        self.saved.unrewarded_bytes = 0;
        self.used_ids.clear();
        self.forget_unused_names();
        self.bandit.set_time(f64::MIN);
        self.trust_clock();
        Ok(())
    }

    fn add_action(&mut self, name: &Name) -> Result<u32> {
        let action = self.bandit.actions() as u32;
        self.bandit.add_actions(1)?;
        self.saved.names.set(action, name.clone());
        Ok(action)
    }

    fn remove_action(&mut self, action: u32) -> Result<()> {
        let result = self.bandit.remove_action(action);
        if !self.bandit.is_active(action) {
            self.saved.names.release(action);
        }
        result
    }

    /// Forgets the names of the removed actions that no kept decision mentions.
    fn forget_unused_names(&mut self) {
        let records = self.bandit.open().values().chain(&self.saved.closed);
        let mentioned = records.flat_map(|record| record.mentioned_actions());
        let removed: HashSet<u32> = mentioned.filter(|&a| !self.bandit.is_active(a)).collect();
        self.saved.names.prune(&removed);
    }
}

pub(super) fn answer(naming: Naming, advised: &Advised) -> Result<Answer> {
    Ok(Answer {
        expert: advised.expert.clone(),
        actions: naming.all_recorded(&advised.actions)?,
        rejected: naming.all_recorded(&advised.rejected)?,
    })
}

pub(super) fn feature_bytes(record: &Record) -> usize {
    let candidates = record.candidates.as_deref().map_or(0, Candidates::bytes);
    candidates + size_of_val(&record.row.indices[..]) + size_of_val(&record.row.values[..])
}
