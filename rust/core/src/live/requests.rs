//! Turns a caller's requests into events. A batch is checked whole before any of it is applied.

use std::collections::{HashMap, HashSet};

use super::apply::answer;
use super::{Advised, Change, Choice, Decided, Event, Live, Name, Rewarded, Source};
use crate::round::{Features, Request, Timing};
use crate::{Result, invalid, refused};

impl Live {
    /// Decides each request, under the caller's id for it or a new one.
    pub fn decide(
        &mut self,
        requests: &[Request],
        ids: &[Option<Name>],
        time: f64,
    ) -> Result<Vec<(Name, Choice)>> {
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
        for ((request, given), (decision, ranking)) in requests.iter().zip(ids).zip(decisions) {
            let new_id = || Name::Text(format!("{}-{}", self.prefix, decision.round).into());
            let id = given.clone().unwrap_or_else(new_id);
            let naming = self.naming(request.candidates);
            let places = Some(&ranking).filter(|ranking| !ranking.is_empty());
            let change = Change::Decided(Decided {
                id: id.clone(),
                given_id: given.is_some(),
                allowed: request.allowed.map(|allowed| self.actions().names(allowed)),
                expert: (decision.addressee).map(|place| {
                    self.bandit.panel().members()[usize::from(place)]
                        .name
                        .clone()
                }),
                ranking: places.map(|all| all.iter().map(|x| naming.name(x.action)).collect()),
                probabilities: places.map(|all| all.iter().map(|x| x.probability).collect()),
                decision: decision.with_action(naming.name(decision.action)),
            });
            let features = Features {
                row: request.row.into(),
                candidates: request.candidates.cloned(),
            };
            self.emit(Event { time, change }, Some(features))?;
            made.push((id, self.choice(&self.bandit.open()[&decision.round])));
        }
        self.make_room(requests.len(), time)?;
        Ok(made)
    }

    /// Takes answers whose `led_to` is still open. Gives each one's decision, and what it led to.
    pub fn advise(
        &mut self,
        answers: Vec<(Advised, Timing)>,
        time: f64,
    ) -> Result<Vec<(Choice, Option<Name>)>> {
        for (advised, _) in &answers {
            self.check(&Change::Advised(advised.clone()), Source::Request)?;
        }
        check_each_once(answers.iter().map(|(advised, _)| &advised.id))?;
        let mut results = Vec::with_capacity(answers.len());
        for (mut advised, timing) in answers {
            let record = self.find(&advised.id)?;
            let (choice, answer) = (
                self.choice(record),
                answer(self.naming_in(record), &advised)?,
            );
            let (round, candidates) = (choice.decision.round, record.candidates.clone());
            let mut handed = None;
            if timing == Timing::InTime {
                let action = self.bandit.led_to(round, &answer)?;
                advised.led_to = action.map(|action| self.naming(candidates.as_ref()).name(action));
                handed = advised.led_to.clone().or(self.handed(&advised.id)?);
            }
            advised.passed_to = (self.bandit).next_addressee(round, Some(&answer), time)?;
            results.push((choice, handed));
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
        Ok(handed.map(|action| self.naming_in(record).name(action)))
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
    pub fn decline(&mut self, id: Name, time: f64) -> Result<(Choice, Option<Name>)> {
        let result = (self.choice(self.find_question(&id)?), self.handed(&id)?);
        let passed_to = self
            .bandit
            .next_addressee(result.0.decision.round, None, time)?;
        let change = Change::Declined { id, passed_to };
        self.emit(Event { time, change }, None)?;
        self.expire_overdue(time).map(|()| result)
    }

    /// The action that a reward is for if the caller does not say: the only one that was handed over.
    pub fn presumably_played(&self, id: &Name) -> Result<Name> {
        let record = self.find(id)?;
        let own = self.naming_in(record).name(record.decision.action);
        if record.has_two_actions() && record.awaits_reward() {
            let advised = self.naming_in(record).name(record.action());
            return Err(invalid!(
                "played: decision {id} gave {own} and then {advised}; say which was played"
            ));
        }
        Ok(own)
    }

    /// The event for the rewards of several actions. The one that was shown highest is `played`.
    pub fn rewards_of(&self, id: Name, mut others: Vec<(Name, f64)>) -> Result<Rewarded> {
        let record = self.find(&id)?;
        let shown = record
            .shown()
            .map(|action| self.naming_in(record).name(action));
        let places: HashMap<Name, usize> = shown.zip(0..).collect();
        others.sort_by_key(|(name, _)| places.get(name).copied().unwrap_or(usize::MAX));
        if others.is_empty() {
            return Err(invalid!(
                "reward: it names no action; give 0 to those that earned nothing"
            ));
        }
        let (played, reward) = others.remove(0);
        if !places.contains_key(&played) {
            self.naming_in(record).number(&played, "reward")?;
        }
        Ok(Rewarded {
            id,
            reward,
            played,
            others,
            correct: None,
        })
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
