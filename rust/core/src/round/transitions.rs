//! The transitions that follow a decision: advise, reward and expire.

use std::mem;

use super::{Answer, Bandit, Played, Record, Request, Withheld};
use crate::feedback::{Offer, Play};
use crate::random::{Draws, Stream};
use crate::{Error, Result, refused};

/// How many decisions the recent means of `stats` reach back.
const RECENT: f64 = 1000.0;

/// Whether an answer comes early enough to change the action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    InTime,
    Late,
}

/// What has just happened to a record.
#[derive(Clone, Copy)]
enum Step {
    Advised { after_closing: bool },
    Rewarded { correct: Option<u32> },
    Expired,
}

fn not_open(round: u64) -> Error {
    refused!(UnknownDecision, "decision: round {round} is not open")
}

/// The answer that was passed on, while the question waits for a better one.
fn held_answer(record: &Record) -> Option<Answer> {
    let heard = record.question.as_ref()?.heard.last()?;
    record.waiting.then(|| heard.answer.clone())
}

impl Bandit {
    /// [`led_to`](Self::led_to) and [`take_answer`](Self::take_answer) in one call.
    pub fn advise(&mut self, round: u64, answer: Answer, timing: Timing) -> Result<Option<u32>> {
        let handed = match timing {
            Timing::InTime => self.led_to(round, &answer)?,
            Timing::Late => None,
        };
        self.take_answer(round, answer, handed)?;
        Ok(handed)
    }

    /// The action to play in view of an answer; `None` if the agent's own choice stands.
    /// This changes nothing.
    pub fn led_to(&mut self, round: u64, answer: &Answer) -> Result<Option<u32>> {
        let state = &self.state;
        let Some(record) = state.open.get(&round).filter(|r| r.awaits_reward()) else {
            return Ok(None);
        };
        let is_playable = |action: &u32| {
            let allowed = record.allowed.as_ref();
            state.actions.is_active(*action)
                && allowed.is_none_or(|only| only.binary_search(action).is_ok())
        };
        let advised: Vec<u32> = answer.actions.iter().copied().filter(is_playable).collect();
        let offer = Offer {
            own: record.decision.action,
            actions: &advised,
            rejected: &answer.rejected,
            proved_worse: state.learning.proved_worse(&answer.expert),
        };
        let mut draws = Draws::new(state.seed, Stream::Feedback, round);
        match self.parts.feedback.play(&offer, &mut draws)? {
            Play::Own => Ok(None),
            Play::Advised(action) => Ok(Some(action)),
            Play::Another => {
                let not_rejected = |action: &u32| answer.rejected.binary_search(action).is_err();
                let left: Vec<_> = (record.choices(&state.actions).iter())
                    .filter(is_playable)
                    .filter(not_rejected)
                    .collect();
                if left.is_empty() {
                    return Ok(None);
                }
                let (record, mut scores) = (record.clone(), Vec::new());
                let requests = [Request {
                    allowed: Some(&left),
                    ..record.request()
                }];
                self.scores(&requests, &mut scores)?;
                Ok(self.best(&requests, &scores).next())
            }
        }
    }

    /// Records the answer to an open decision, and the action that was `handed` over because of it.
    pub fn take_answer(&mut self, round: u64, answer: Answer, handed: Option<u32>) -> Result<()> {
        self.transition(round, |bandit, record| {
            record.handed = handed.or(record.handed);
            if record.waiting && record.question.is_some() {
                bandit.note_answer(record, &answer)?;
            }
            let held = held_answer(record).filter(|_| answer.abstains());
            bandit.answer_record(record, held.unwrap_or(answer))
        })
    }

    /// Records the answer to a decision that has none. The caller holds the record if it is closed.
    pub fn answer_record(&mut self, record: &mut Record, answer: Answer) -> Result<()> {
        let after_closing = !record.is_open();
        record.admit(&answer.actions);
        let heard = self.gate_round(record).map_or(Ok(()), |round| {
            let proposal = record.decision.action;
            self.parts.gate.answered(round, proposal, &answer.actions)
        });
        record.answer = Some(answer);
        record.answered_at = Some(self.state.now);
        record.waiting = false;
        self.state.counts.answers += 1;
        let checked = self.check_answer(record);
        self.learn(record, Step::Advised { after_closing })
            .and(checked)
            .and(heard)
    }

    /// [`take_reward`](Self::take_reward) for a reward that really came.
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
        self.take_reward(round, played, &[], correct)
    }

    /// Records the reward of a decision that awaits one, and perhaps the `correct` action too.
    /// `others` are further actions that were shown, with their rewards.
    pub fn take_reward(
        &mut self,
        round: u64,
        played: Played,
        others: &[(u32, f64)],
        correct: Option<u32>,
    ) -> Result<()> {
        self.transition(round, |bandit, record| {
            record.played = Some(played);
            if played.action != record.decision.action {
                record.admit(&[played.action]);
            }
            let state = &mut bandit.state;
            state.counts.rewards += 1;
            state.recent_reward.add(played.reward, 1.0, RECENT);
            state.recent_unrewarded.add(0.0, 1.0, RECENT);
            if !state.frozen {
                state.reward_checksum += (round + 1) as f64 * played.reward;
            }
            bandit.check_reward(record);
            bandit.learn(record, Step::Rewarded { correct })?;
            if !(others.is_empty() || record.withheld.reward) {
                record.admit(&others.iter().map(|other| other.0).collect::<Vec<_>>());
                let (learning, mut scope) = bandit.learning();
                learning.rewarded_too(&mut scope, record, others)?;
            }
            bandit.gate_round(record).map_or(Ok(()), |round| {
                bandit
                    .parts
                    .gate
                    .rewarded(round, played.action, played.reward)
            })
        })
    }

    /// A record's round as the present gate counts it, or `None` if an earlier gate decided it.
    fn gate_round(&self, record: &Record) -> Option<u64> {
        (record.decision.round).checked_sub(self.state.gate_period.start)
    }

    /// Stops waiting for the answer to the `question`, which is refunded, or the `reward`, or both.
    pub fn expire(&mut self, round: u64, question: bool, reward: bool) -> Result<()> {
        self.transition(round, |bandit, record| {
            if question && record.waiting {
                if let Some(question) = &mut record.question {
                    bandit.refund(question);
                }
                if let Some(held) = held_answer(record) {
                    bandit.answer_record(record, held)?;
                }
            }
            let state = &mut bandit.state;
            if question && record.waiting {
                record.waiting = false;
                state.counts.expired_questions += 1;
                state.gate_period.spent -= u64::from(round >= state.gate_period.start);
            }
            if reward && record.awaits_reward() {
                record.given_up = true;
                state.counts.expired += 1;
                state.recent_unrewarded.add(1.0, 1.0, RECENT);
            }
            bandit.learn(record, Step::Expired)
        })
    }

    pub fn expire_all(&mut self) -> Result<()> {
        while let Some(&round) = self.state.open.keys().next() {
            self.expire(round, true, true)?;
        }
        Ok(())
    }

    /// The record that the last transition closed, if it closed one.
    pub fn take_closed(&mut self) -> Option<Box<Record>> {
        self.closed.take()
    }

    /// Changes an open record, and sets it aside if that closes it.
    pub(super) fn transition(
        &mut self,
        round: u64,
        change: impl FnOnce(&mut Self, &mut Record) -> Result<()>,
    ) -> Result<()> {
        let mut record = self
            .state
            .open
            .remove(&round)
            .ok_or_else(|| not_open(round))?;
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

    /// Reports a step to the learning, to which withheld evidence looks as if it never came.
    fn learn(&mut self, record: &mut Record, mut step: Step) -> Result<()> {
        if self.state.frozen || record.features_dropped {
            record.withheld = Withheld {
                answer: record.answer.is_some(),
                reward: record.played.is_some(),
            };
            step = Step::Expired;
        }
        let withheld = record.withheld;
        let answer = record.answer.take_if(|_| withheld.answer);
        let played = record.played.take_if(|_| withheld.reward);
        let seems_given_up = record.given_up || withheld.reward;
        let given_up = mem::replace(&mut record.given_up, seems_given_up);

        let (learning, mut scope) = self.learning();
        let result = match step {
            Step::Advised { after_closing } => learning.advised(&mut scope, record, after_closing),
            Step::Rewarded { correct } => learning.rewarded(&mut scope, record, correct),
            Step::Expired => learning.expired(&mut scope, record),
        };

        record.answer = record.answer.take().or(answer);
        record.played = record.played.or(played);
        record.given_up = given_up;
        result
    }
}
