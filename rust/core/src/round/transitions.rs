//! The transitions that follow a decision.

use super::{Answer, Bandit, Played, Record};
use crate::feedback::{Offer, Play};
use crate::random::{Draws, Stream};
use crate::{Result, invalid};

/// How many decisions the recent means of `stats` reach back.
const RECENT: f64 = 1000.0;

/// Whether advice can still change the action.
#[derive(Clone, Copy, Debug)]
pub enum Timing {
    InTime,
    Late,
    /// It was in time, and led to this action: apply that again.
    Recorded(u32),
}

impl Bandit {
    /// Takes an answer, and gives the action that it leads to, if the expert's word is followed.
    pub fn advise(&mut self, round: u64, answer: Answer, timing: Timing) -> Result<Option<u32>> {
        self.transition(round, |bandit, record| {
            if record.answer.is_some() {
                return Err(invalid!("decision: it has had its advice already"));
            }
            record.handed = match timing {
                Timing::InTime if record.awaits_reward() => bandit.choose(record, &answer)?,
                Timing::Recorded(action) => Some(action),
                _ => None,
            };
            bandit.enter(record, answer, false)?;
            Ok(record.handed)
        })
    }

    /// Learns from an answer to a record that closed without one.
    pub fn advise_closed(&mut self, record: &mut Record, answer: Answer) -> Result<()> {
        self.enter(record, answer, true)
    }

    fn enter(&mut self, record: &mut Record, answer: Answer, belated: bool) -> Result<()> {
        record.admit(&answer.actions);
        record.answer = Some(answer);
        record.waiting = false;
        self.state.counts.answers += 1;
        let (learning, mut scope) = self.learning();
        learning.advised(&mut scope, record, belated)
    }

    /// Takes the reward of the action that was `played`, and perhaps a label that came free with it.
    pub fn reward(
        &mut self,
        round: u64,
        action: u32,
        reward: f64,
        correct: Option<u32>,
    ) -> Result<()> {
        let played = Played {
            action,
            reward,
            is_default: false,
        };
        self.take_reward(round, played, correct)
    }

    /// Like [`reward`](Self::reward), for a reward that may be the default one.
    pub fn take_reward(&mut self, round: u64, played: Played, correct: Option<u32>) -> Result<()> {
        self.transition(round, |bandit, record| {
            if !record.awaits_reward() {
                return Err(invalid!("decision: it has had its reward, or has expired"));
            }
            record.played = Some(played);
            if played.action != record.decision.action {
                record.admit(&[played.action]);
            }
            let state = &mut bandit.state;
            state.counts.rewards += 1;
            state.recent_reward.add(played.reward, 1.0, RECENT);
            state.recent_unrewarded.add(0.0, 1.0, RECENT);
            if record.played_own_choice() {
                let probability = record.decision.probability;
                state
                    .seen
                    .offer(round, record.row.row(), played.action, probability);
            }
            let (learning, mut scope) = bandit.learning();
            learning.rewarded(&mut scope, record, correct)
        })
    }

    /// Stops waiting for the `question`'s answer, which is refunded, or for the `reward`, or both.
    pub fn expire(&mut self, round: u64, question: bool, reward: bool) -> Result<()> {
        self.transition(round, |bandit, record| {
            let state = &mut bandit.state;
            if question && record.waiting {
                record.waiting = false;
                state.counts.expired_questions += 1;
                state.tenure.spent -= u64::from(round >= state.tenure.start);
            }
            if reward && record.awaits_reward() {
                record.given_up = true;
                state.counts.expired += 1;
                state.recent_unrewarded.add(1.0, 1.0, RECENT);
            }
            let (learning, mut scope) = bandit.learning();
            learning.expired(&mut scope, record)
        })
    }

    pub fn expire_all(&mut self) -> Result<()> {
        while let Some(&round) = self.state.open.keys().next() {
            self.expire(round, true, true)?;
        }
        Ok(())
    }

    /// Changes an open record, and sets it aside if that closes it.
    pub(super) fn transition<T>(
        &mut self,
        round: u64,
        change: impl FnOnce(&mut Self, &mut Record) -> Result<T>,
    ) -> Result<T> {
        let closed = || invalid!("decision: round {round} is not open");
        let mut record = self.state.open.remove(&round).ok_or_else(closed)?;
        let result = change(self, &mut record);
        if record.decision.ask && !record.waiting {
            self.state.waiting.remove(&round);
        }
        if record.is_open() {
            self.state.open.insert(round, record);
        } else {
            self.closed = Some(record);
        }
        result
    }

    /// The record that the last transition closed, if it did.
    pub fn take_closed(&mut self) -> Option<Box<Record>> {
        self.closed.take()
    }

    fn choose(&mut self, record: &Record, answer: &Answer) -> Result<Option<u32>> {
        let state = &self.state;
        let open = |action: &u32| {
            state.actions.is_active(*action)
                && record
                    .allowed
                    .as_ref()
                    .is_none_or(|only| only.binary_search(action).is_ok())
        };
        let offer = Offer {
            own: record.decision.action,
            actions: &answer
                .actions
                .iter()
                .copied()
                .filter(open)
                .collect::<Vec<_>>(),
            rejected: &answer.rejected,
            proved_worse: state.learning.proved_worse(&answer.expert),
        };
        let mut draws = Draws::new(state.seed, Stream::Feedback, record.decision.round);
        match self.parts.feedback.play(&offer, &mut draws)? {
            Play::Own => Ok(None),
            Play::Advised(action) => Ok(Some(action)),
            Play::Another => {
                let stands = |action: &u32| answer.rejected.binary_search(action).is_err();
                let left: Vec<u32> = self.active().filter(open).filter(stands).collect();
                if left.is_empty() {
                    return Ok(None);
                }
                let mut scores = Vec::new();
                self.scores(&[record.row.row()], &mut scores)?;
                Ok(Some(self.best(&scores, Some(&left))))
            }
        }
    }
}
