//! Turns a caller's requests into events. A batch is checked whole before any of it is applied.

use std::collections::HashSet;

use super::{Advised, Change, Decided, Event, Live, Name, Rewarded, Source};
use crate::round::{Decision, Request, Timing};
use crate::{Result, invalid, refused};

impl Live {
    /// Decides each request, under the caller's id for it or a new one.
    pub fn decide(
        &mut self,
        requests: &[Request],
        ids: &[Option<Name>],
        time: f64,
    ) -> Result<Vec<(Name, Decision)>> {
        ids.iter()
            .flatten()
            .try_for_each(|id| self.check_id_is_new(id))?;
        if let Some(id) = repeated(ids.iter().flatten()) {
            return Err(refused!(DuplicateId, "id: {id} is given twice"));
        }
        // First, so that the gate can spend the refunds of overdue questions.
        self.expire_overdue(time)?;
        let mut decisions = Vec::with_capacity(requests.len());
        self.bandit.propose(requests, time, &mut decisions)?;
        let mut made = Vec::with_capacity(requests.len());
        for ((request, given), decision) in requests.iter().zip(ids).zip(decisions) {
            let new_id = || Name::Text(format!("{}-{}", self.prefix, decision.round).into());
            let id = given.clone().unwrap_or_else(new_id);
            let change = Change::Decided(Decided {
                id: id.clone(),
                given_id: given.is_some(),
                allowed: request.allowed.map(|allowed| self.actions().names(allowed)),
                expert: (decision.addressee).map(|place| {
                    self.bandit.panel().members()[usize::from(place)]
                        .name
                        .clone()
                }),
                decision: decision.with_action(self.actions().name(decision.action)),
            });
            self.emit(Event { time, change }, Some(request.row.into()))?;
            made.push((id, decision));
        }
        self.make_room(requests.len(), time)?;
        Ok(made)
    }

    /// Takes answers whose `led_to` is still open. Gives each one's decision, and what it led to.
    pub fn advise(
        &mut self,
        answers: Vec<(Advised, Timing)>,
        time: f64,
    ) -> Result<Vec<(Decision, Option<Name>)>> {
        for (advised, _) in &answers {
            self.check(&Change::Advised(advised.clone()), Source::Request)?;
        }
        check_each_once(answers.iter().map(|(advised, _)| &advised.id))?;
        let mut results = Vec::with_capacity(answers.len());
        for (mut advised, timing) in answers {
            let decision = self.find(&advised.id)?.decision;
            let answer = self.answer(&advised)?;
            let mut handed = None;
            if timing == Timing::InTime {
                let action = self.bandit.led_to(decision.round, &answer)?;
                advised.led_to = action.map(|action| self.actions().name(action));
                handed = advised.led_to.clone().or(self.handed(&advised.id)?);
            }
            advised.passed_to =
                (self.bandit).next_addressee(decision.round, Some(&answer), time)?;
            results.push((decision, handed));
            let change = Change::Advised(advised);
            self.emit(Event { time, change }, None)?;
        }
        self.expire_overdue(time)?;
        Ok(results)
    }

    /// The action that an earlier answer to this decision led to.
    fn handed(&self, id: &Name) -> Result<Option<Name>> {
        let record = self.find(id)?;
        let handed = record.handed.filter(|_| record.waiting);
        Ok(handed.map(|action| self.actions().name(action)))
    }

    /// Sets what a waiting question costs.
    pub fn charge(&mut self, id: Name, amount: f64, time: f64) -> Result<()> {
        let record = self.find_question(&id)?;
        let change = Change::Charged { id, amount };
        self.check(&change, Source::Request)?;
        self.bandit.check_affordable(record, amount, time)?;
        self.emit(Event { time, change }, None)
    }

    /// The addressee gives no answer. The result is that of [`advise`](Self::advise).
    pub fn decline(&mut self, id: Name, time: f64) -> Result<(Decision, Option<Name>)> {
        let result = (self.find_question(&id)?.decision, self.handed(&id)?);
        let passed_to = self.bandit.next_addressee(result.0.round, None, time)?;
        let change = Change::Declined { id, passed_to };
        self.emit(Event { time, change }, None)?;
        self.expire_overdue(time).map(|()| result)
    }

    /// The action that a reward is for if the caller does not say: the only one that was handed over.
    pub fn presumably_played(&self, id: &Name) -> Result<Name> {
        let record = self.find(id)?;
        let own = self.actions().name(record.decision.action);
        if record.has_two_actions() && record.awaits_reward() {
            let advised = self.actions().name(record.action());
            return Err(invalid!(
                "played: decision {id} gave {own} and then {advised}; say which was played"
            ));
        }
        Ok(own)
    }

    pub fn reward<Rewards>(&mut self, rewards: Rewards, time: f64) -> Result<()>
    where
        Rewards: AsRef<[Rewarded]> + IntoIterator<Item = Rewarded>,
    {
        for rewarded in rewards.as_ref() {
            self.check_reward(rewarded, Source::Request)?;
        }
        check_each_once(rewards.as_ref().iter().map(|rewarded| &rewarded.id))?;
        for rewarded in rewards {
            let change = Change::Rewarded(rewarded);
            self.emit(Event { time, change }, None)?;
        }
        self.expire_overdue(time)
    }
}

fn check_each_once<'a>(ids: impl Iterator<Item = &'a Name>) -> Result<()> {
    repeated(ids).map_or(Ok(()), |id| Err(invalid!("decisions: {id} is given twice")))
}

/// The first id that occurs a second time.
fn repeated<'a>(mut ids: impl Iterator<Item = &'a Name>) -> Option<&'a Name> {
    // The first is kept out of the set, so that the usual call with one id allocates nothing.
    let (first, mut others) = (ids.next()?, HashSet::new());
    ids.find(|&id| id == first || !others.insert(id))
}
