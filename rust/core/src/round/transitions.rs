//! The transitions that follow a decision, and the one place where a round becomes lessons.

use super::record::Played;
use super::{Answer, Bandit, Record};
use crate::feedback::{Evidence, Offer, Play};
use crate::lesson::{Advice, Lesson, Outcome};
use crate::random::{Draws, Stream};
use crate::trust::Check;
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
            bandit.enter(record, answer);
            Ok(record.handed)
        })
    }

    /// Learns from an answer to a record that closed without one.
    pub fn advise_closed(&mut self, record: &mut Record, answer: Answer) -> Result<()> {
        self.enter(record, answer);
        self.teach(record, true)
    }

    fn enter(&mut self, record: &mut Record, answer: Answer) {
        record.admit(&answer.actions);
        let state = &mut self.state;
        state.counts.answers += 1;
        state.trust.answered(&answer.expert);
        record.credence = state.trust.reliability(&answer.expert);
        record.answer = Some(answer);
        record.waiting = false;
        self.check(record);
    }

    /// Takes the reward of the action that was `played`, and perhaps a label that came free with it.
    pub fn reward(
        &mut self,
        round: u64,
        played: u32,
        reward: f64,
        correct: Option<u32>,
    ) -> Result<()> {
        let change = |bandit: &mut Self, record: &mut Record| {
            if !record.awaits_reward() {
                return Err(invalid!("decision: it has had its reward, or has expired"));
            }
            record.played = Some(Played {
                action: played,
                reward,
            });
            if played != record.decision.action {
                record.admit(&[played]);
            }
            let state = &mut bandit.state;
            state.counts.rewards += 1;
            state.recent_reward.add(reward, 1.0, RECENT);
            state.recent_unrewarded.add(0.0, 1.0, RECENT);
            state.levels.observe(reward);
            let own = played == record.decision.action && !record.by_expert();
            if own {
                state
                    .seen
                    .offer(round, record.row.row(), played, record.decision.probability);
            }
            if own && state.levels.known() {
                let success = state.scale().success(reward).clamp(0.0, 1.0);
                state.trust.own_play(success);
                if state.watch.observe(success) {
                    state.counts.changes += 1;
                    state.changed = state.counts.decisions;
                    bandit.parts.agent.unsettle();
                }
            }
            bandit.check(record);
            if let Some(action) = correct {
                // The outcome first, while the agent still believes what it played on.
                bandit.teach(record, false)?;
                let first = !std::mem::replace(&mut record.learned.context, true);
                bandit.learn_label(record.row.row(), &[action], false, first)?;
            }
            Ok(())
        };
        self.transition(round, change)
    }

    /// Stops waiting for the `question`'s answer, which is refunded, or for the `reward`, or both.
    pub fn expire(&mut self, round: u64, question: bool, reward: bool) -> Result<()> {
        self.transition(round, |Bandit { state, .. }, record| {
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
            Ok(())
        })
    }

    pub fn expire_all(&mut self) -> Result<()> {
        while let Some(&round) = self.state.open.keys().next() {
            self.expire(round, true, true)?;
        }
        Ok(())
    }

    /// Changes an open record, teaches what has become due, and sets it aside if that closes it.
    fn transition<T>(
        &mut self,
        round: u64,
        change: impl FnOnce(&mut Self, &mut Record) -> Result<T>,
    ) -> Result<T> {
        let closed = || invalid!("decision: round {round} is not open");
        let mut record = self.state.open.remove(&round).ok_or_else(closed)?;
        let result = change(self, &mut record).and_then(|value| {
            self.teach(&mut record, false)?;
            Ok(value)
        });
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
            state.is_active(*action)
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
            proved_worse: state.trust.proved_worse(&answer.expert),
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

    /// Once a round has both advice and a reward, judges the one by the other.
    fn check(&mut self, record: &mut Record) {
        let state = &mut self.state;
        let (Some(answer), Some(played)) = (&record.answer, record.played) else {
            return;
        };
        if answer.actions.is_empty() {
            return;
        }
        let choices = state.allowed(record.allowed.as_deref()).count();
        let check = Check {
            success: state.scale().success(played.reward),
            played: answer.actions.contains(&played.action),
            agreed: answer.actions.contains(&record.decision.action),
            own: played.action == record.decision.action,
            breadth: answer.actions.len() as f64 / choices as f64,
        };
        state
            .trust
            .check(&answer.expert, &check, record.by_expert());
        record.credence = state.trust.credence(&answer.expert, &check);
        // The first answers were taken on trust. If they are much of what the agent knows, and
        // turn out to be guesses, it does better to let go of them.
        let learned = (state.counts.rewards + state.fitted) as f64;
        if state
            .trust
            .expose()
            .is_some_and(|answers| learned < 10.0 * answers)
        {
            self.parts.agent.unsettle();
        }
    }

    /// Teaches whatever the feedback says is due and the agent has not had yet.
    fn teach(&mut self, record: &mut Record, belated: bool) -> Result<()> {
        let state = &self.state;
        let answer = record.answer.as_ref().filter(|answer| !answer.abstains());
        let approved = answer.and_then(|answer| answer.approves(record.action()));
        let teaching = self.parts.feedback.teach(&Evidence {
            waiting: record.waiting,
            rewarded: record.played.is_some(),
            closed: !record.is_open(),
            belated,
            followed: record.by_expert() && approved.is_some(),
            approved,
            credence: record.credence,
        })?;
        let (decision, by_expert, had) = (record.decision, record.by_expert(), record.learned);

        let due = record
            .played
            .filter(|played| !had.outcome && state.is_active(played.action));
        let outcome = due
            .zip(teaching.penalty)
            .map(|(Played { action, reward }, penalty)| Outcome {
                action,
                reward: reward + penalty,
                probability: (action == decision.action && !by_expert)
                    .then_some(decision.probability),
                approved,
            });

        let credence = teaching.advice as f32;
        let active = |actions: &[u32]| -> Vec<u32> {
            actions
                .iter()
                .copied()
                .filter(|&a| state.is_active(a))
                .collect()
        };
        let revised = answer.filter(|_| credence != had.credence);
        let lists = revised.map(|answer| (active(&answer.actions), active(&answer.rejected)));
        let advice = lists.as_ref().map(|(actions, rejected)| Advice {
            actions,
            rejected,
            weight: (credence - had.weight).max(0.0),
            credence,
            complete: false,
        });

        if outcome.is_none() && advice.is_none() {
            return Ok(());
        }
        record.learned.context = true;
        record.learned.outcome |= outcome.is_some();
        if advice.is_some() {
            record.learned.weight = had.weight.max(credence);
            record.learned.credence = credence;
        }
        self.parts.agent.learn(&Lesson {
            row: record.row.row(),
            allowed: record.allowed.as_deref().or(state.active.as_deref()),
            round: Some(decision.round),
            first: !had.context,
            outcome,
            advice,
            scale: state.scale(),
        })
    }
}
