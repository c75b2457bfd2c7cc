//! The bandit as a program meets it: named actions, ids and a clock.
//!
//! Each call checks everything first, so one that is refused changes nothing.

mod expiry;
mod names;
mod tickets;

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

pub use expiry::{Expired, Limits};
pub use names::{Actions, Name};
pub use tickets::Ticket;
use tickets::Tickets;

use crate::round::{Answer, Bandit, Decision, Parts, Record, Request, Timing};
use crate::{Result, invalid, state};

/// How many closed decisions can still take advice.
const KEPT_CLOSED: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Book {
    limits: Limits,
    tickets: Tickets,
    now: f64,
    /// The first rounds whose question, and whose reward, is not yet overdue.
    cursors: [u64; 2],
}

impl Book {
    fn new(limits: Limits) -> Self {
        Self {
            limits,
            tickets: Tickets::default(),
            now: f64::MIN,
            cursors: [0; 2],
        }
    }
}

pub struct Live {
    pub bandit: Bandit,
    /// What has expired since the caller last emptied this.
    pub expired: Vec<Expired>,
    /// Starts every id made here. It is never saved, so no load, copy or fork repeats an id.
    pub prefix: String,
    actions: Actions,
    book: Book,
    /// The decisions that closed last, oldest first.
    closed: VecDeque<(Name, Box<Record>)>,
}

/// Advice that has been checked against its decision.
pub struct CheckedAdvice {
    pub decision: Decision,
    answer: Answer,
}

/// A reward that has been checked against its decision.
pub struct CheckedReward {
    pub round: u64,
    played: u32,
    reward: f64,
    correct: Option<u32>,
}

impl Live {
    /// `bandit` has one action for each name, and no open decision.
    pub fn new(bandit: Bandit, names: Vec<Name>, limits: Limits) -> Result<Self> {
        Self::assemble(bandit, names, Book::new(limits))
    }

    fn assemble(bandit: Bandit, names: Vec<Name>, book: Book) -> Result<Self> {
        let actions = Actions::new(names, |action| bandit.is_active(action))?;
        Ok(Self {
            bandit,
            expired: Vec::new(),
            prefix: String::new(),
            actions,
            book,
            closed: VecDeque::new(),
        })
    }

    /// Gives this layer's state, then the three of [`Bandit::save`].
    pub fn save(&mut self) -> Result<[Vec<u8>; 4]> {
        let [core, agent, gate] = self.bandit.save()?;
        let own = state::to_bytes(&(self.actions.names(), &self.book, &self.closed))?;
        Ok([own, core, agent, gate])
    }

    pub fn restore(parts: Parts, [own, core, agent, gate]: [&[u8]; 4]) -> Result<Self> {
        let ((names, mut book), rest): ((Vec<Name>, Book), _) = state::from_front(own)?;
        book.tickets = book.tickets.indexed();
        let mut live = Self::assemble(Bandit::restore(parts, [core, agent, gate])?, names, book)?;
        // Version 1 of the file ends before the closed decisions.
        if !rest.is_empty() {
            live.closed = state::from_bytes(rest)?;
        }
        Ok(live)
    }

    pub fn actions(&self) -> &Actions {
        &self.actions
    }

    pub fn limits(&mut self) -> &mut Limits {
        &mut self.book.limits
    }

    pub fn add_action(&mut self, name: Name) -> Result<()> {
        if self.actions.contains(&name) {
            return Err(invalid!("action: {name} is there already"));
        }
        self.bandit.add_actions(1)?;
        self.actions.add(name);
        Ok(())
    }

    pub fn remove_action(&mut self, name: &Name) -> Result<()> {
        self.bandit
            .remove_action(self.actions.number(name, "action")?)?;
        self.actions.remove(name);
        Ok(())
    }

    /// The decisions whose question is out, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = (&Ticket, &Record)> {
        let (tickets, records) = (self.book.tickets.open(), self.bandit.open());
        let waiting = self.bandit.waiting().iter();
        waiting.map(|round| (&tickets[round], &*records[round]))
    }

    fn find(&self, id: &Name) -> Result<&Record> {
        Ok(&self.bandit.open()[&self.book.tickets.round(id)?])
    }

    /// Keeps something to show the expert with an open decision.
    pub fn annotate(&mut self, round: u64, note: String) {
        self.book.tickets.annotate(round, note);
    }

    /// Decides each request, under the caller's id for it or a new one.
    pub fn decide(
        &mut self,
        requests: &[Request],
        ids: Vec<Option<Name>>,
        now: f64,
    ) -> Result<Vec<(Name, Decision)>> {
        let mut seen = HashSet::new();
        for id in ids.iter().flatten() {
            if self.book.tickets.is_used(id) || (ids.len() > 1 && !seen.insert(id)) {
                return Err(invalid!("id: {id} has been used already"));
            }
        }
        self.tick(now)?;
        let (time, mut decisions) = (self.book.now, Vec::with_capacity(requests.len()));
        self.bandit.decide(requests, time, &mut decisions)?;
        let issued = ids.into_iter().zip(decisions).map(|(id, decision)| {
            let given = id.is_some();
            let made = || Name::Text(format!("{}-{}", self.prefix, decision.round).into());
            let id = id.unwrap_or_else(made);
            let ticket = Ticket {
                id: id.clone(),
                given,
                time,
                note: None,
            };
            self.book.tickets.insert(decision.round, ticket);
            (id, decision)
        });
        let issued = issued.collect();
        // No decision expires before its caller has seen it.
        self.make_room(self.book.limits.max_open.max(requests.len()))?;
        Ok(issued)
    }

    pub fn check_advice(
        &self,
        id: &Name,
        actions: &[Name],
        rejected: &[Name],
        expert: &str,
    ) -> Result<CheckedAdvice> {
        let record = self.find(id).or_else(|unknown| {
            let closed = self.closed.iter().rfind(|closed| closed.0 == *id);
            closed.map(|closed| &*closed.1).ok_or(unknown)
        })?;
        if record.answer.is_some() {
            return Err(invalid!("id: decision {id} has had its advice already"));
        }
        let answer = Answer {
            expert: expert.into(),
            actions: self.actions.numbers(actions, "actions")?,
            rejected: self.actions.numbers(rejected, "rejected")?,
        };
        let is_advised = |action: &&u32| answer.actions.binary_search(action).is_ok();
        if let Some(&both) = answer.rejected.iter().find(is_advised) {
            return Err(invalid!(
                "rejected: {} is advised too",
                self.actions.name(both)
            ));
        }
        Ok(CheckedAdvice {
            decision: record.decision,
            answer,
        })
    }

    /// Gives the action that the advice leads to, if the expert's word is followed.
    pub fn advise(
        &mut self,
        CheckedAdvice { decision, answer }: CheckedAdvice,
        timing: Timing,
    ) -> Result<Option<u32>> {
        let round = decision.round;
        if self.bandit.open().contains_key(&round) {
            return self.transition(|bandit| bandit.advise(round, answer, timing));
        }
        let mut records = self.closed.iter_mut().map(|closed| &mut closed.1);
        let kept = records.rfind(|record| record.decision.round == round);
        let kept = kept.ok_or_else(|| invalid!("decision: round {round} is not open"))?;
        self.bandit.advise_closed(kept, answer).map(|()| None)
    }

    pub fn check_reward(
        &self,
        id: &Name,
        reward: f64,
        played: Option<&Name>,
        correct: Option<&Name>,
    ) -> Result<CheckedReward> {
        let record = self.find(id)?;
        if !record.awaits_reward() {
            return Err(invalid!(
                "id: decision {id} has had its reward, or has expired"
            ));
        }
        if !reward.is_finite() {
            return Err(invalid!("reward must be a finite number, not {reward}"));
        }
        let handed = [record.decision.action, record.action()];
        let [own, advised] = handed.map(|action| self.actions.name(action));
        let played = match played {
            // Looked for among these first, because they may have been removed since.
            Some(name) if name == own => handed[0],
            Some(name) if name == advised => handed[1],
            Some(name) => self.actions.number(name, "played")?,
            None if record.has_two_actions() => {
                return Err(invalid!(
                    "played: decision {id} gave {own} and then {advised}; say which was played"
                ));
            }
            None => handed[0],
        };
        let correct = correct
            .map(|name| self.actions.number(name, "correct"))
            .transpose()?;
        Ok(CheckedReward {
            round: record.decision.round,
            played,
            reward,
            correct,
        })
    }

    pub fn reward(
        &mut self,
        CheckedReward {
            round,
            played,
            reward,
            correct,
        }: CheckedReward,
    ) -> Result<()> {
        self.transition(|bandit| bandit.reward(round, played, reward, correct))
    }

    /// Keeps the tickets in step with the records, also where a part fails.
    fn transition<T>(&mut self, change: impl FnOnce(&mut Bandit) -> Result<T>) -> Result<T> {
        let result = change(&mut self.bandit);
        if let Some(record) = self.bandit.take_closed() {
            let remember = self.book.limits.max_open;
            let id = self.book.tickets.close(record.decision.round, remember);
            self.closed.extend(id.map(|id| (id, record)));
        }
        result
    }

    /// Waits for the end of a batch, whose advice may be for the oldest of the closed decisions.
    fn forget_old(&mut self) {
        // No longer than its id is remembered, or the id might come to mean another decision.
        let most = KEPT_CLOSED.min(self.book.limits.max_open);
        self.closed.drain(..self.closed.len().saturating_sub(most));
    }
}
