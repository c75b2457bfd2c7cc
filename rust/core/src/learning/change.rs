//! Following a change of the world.
//!
//! An alarm ([`super::detector`]) only starts a contest ([`super::challenge`]). If the challenger
//! wins, the earlier examples are set aside and the agent is rebuilt from the rest. If not, the
//! agent goes on as it was, so a false alarm costs next to nothing.

use super::challenge::{Challenge, Winner, best_action};
use super::detector::Cusum;
use super::trust::{Hearing, PRIOR_RELIABILITY};
use super::{Example, Learning, Scope};
use crate::Result;
use crate::agents::{Agent, Assessment, Query, Recovery};
use crate::lesson::Lesson;
use crate::round::Record;

impl Learning {
    /// The record has had its reward, or has given up on it.
    pub(super) fn watch_reward(&mut self, scope: &mut Scope, record: &Record) -> Result<()> {
        let mut own = record
            .played
            .filter(|_| record.played_own_choice() && self.levels.known());
        if let Some(played) = own.filter(|_| self.challenger_share() > 0.0) {
            let allowed = scope.actions.allowed(record.allowed.as_deref());
            let best = best_action(
                scope.agent,
                record.row.row(),
                allowed,
                scope.actions.total(),
            )?;
            own = own.filter(|_| played.action == best);
        }
        let success = own.map(|played| self.scale().success(played.reward).clamp(0.0, 1.0));
        success.inspect(|&success| self.trust.own_play(success));
        self.watch
            .settle(record.decision.round, success, scope.counts.decisions);
        let Cusum { evidence, onset } = self.watch.cusum;
        if scope.agent.recovery() == Recovery::Challenge {
            if evidence >= Cusum::SUSPICIOUS && !self.rewards_are_suspect() {
                self.start_contest(scope, onset, true)?;
            }
        } else if evidence >= Cusum::CONCLUSIVE {
            self.watch.start_again();
            self.changes += 1;
            self.last_change = scope.counts.decisions;
            scope.agent.unsettle();
        }
        Ok(())
    }

    /// Where no rewards show a change, experts who keep contradicting the agent may.
    pub(super) fn watch_answer(
        &mut self,
        scope: &mut Scope,
        round: u64,
        hearing: &Hearing,
    ) -> Result<()> {
        if self.is_rewarded(scope) || scope.agent.recovery() != Recovery::Challenge {
            return Ok(());
        }
        let expected = PRIOR_RELIABILITY * hearing.confidence;
        self.dissent
            .observe(round, f64::from(hearing.agrees()), expected);
        if self.dissent.evidence >= Cusum::SUSPICIOUS && self.challenge.is_none() {
            self.start_contest(scope, self.dissent.onset, false)?;
        }
        Ok(())
    }

    fn rewards_are_suspect(&self) -> bool {
        self.challenge
            .as_ref()
            .is_some_and(|challenge| challenge.by_rewards)
    }

    /// Rewards have fallen, and nothing has paid since.
    pub(super) fn may_be_outage(&self) -> bool {
        self.challenge
            .as_ref()
            .is_some_and(|challenge| challenge.by_rewards && !challenge.has_paid)
    }

    /// The agent learns no failure that may be due to an outage.
    pub(super) fn withholds(&self, lesson: &Lesson) -> bool {
        self.may_be_outage()
            && lesson
                .outcome
                .is_some_and(|outcome| !lesson.scale.is_success(outcome.reward))
    }

    /// The share of the decisions that the challenger makes: up to half, as the evidence grows.
    fn challenger_share(&self) -> f32 {
        match self.rewards_are_suspect() {
            true => (0.5 * self.watch.cusum.evidence / Cusum::CONCLUSIVE) as f32,
            false => 0.0,
        }
    }

    /// The agent's assessments, in which any challenger has its share.
    pub fn assess(
        &mut self,
        agent: &mut dyn Agent,
        queries: &[Query],
        out: &mut [Assessment],
    ) -> Result<()> {
        agent.assess(queries, out)?;
        match (self.challenger_share(), &mut self.challenge) {
            (share, Some(challenge)) if share > 0.0 => challenge.share_play(share, queries, out),
            _ => Ok(()),
        }
    }

    fn start_contest(&mut self, scope: &mut Scope, onset: u64, by_rewards: bool) -> Result<()> {
        let mut challenge = Challenge::new(
            onset.max(self.world_began),
            by_rewards,
            scope.actions.total(),
        )?;
        let recent = self
            .examples
            .iter()
            .filter(|example| example.decisions > onset || example.is_name());
        for lesson in recent.filter_map(|example| example.lesson(scope.actions, self.scale(), true))
        {
            challenge.learn(&lesson)?;
        }
        self.challenge = Some(Box::new(challenge));
        Ok(())
    }

    /// Scores a lesson that the agent has yet to learn, and teaches it to any challenger.
    pub(super) fn hold_contest(
        &mut self,
        scope: &mut Scope,
        record: &Record,
        lesson: &Lesson,
    ) -> Result<()> {
        let Some(challenge) = self
            .challenge
            .as_mut()
            .filter(|challenge| record.decision.round >= challenge.onset)
        else {
            return Ok(());
        };
        let expert = record.answer.as_ref().map(|answer| answer.expert.as_str());
        challenge.score(scope.agent, lesson, expert, scope.actions.total())?;
        challenge.learn(lesson)
    }

    pub(super) fn end_contest(&mut self, scope: &mut Scope) -> Result<()> {
        let Some(challenge) = &self.challenge else {
            return Ok(());
        };
        let alarm = if challenge.by_rewards {
            self.watch.cusum
        } else {
            self.dissent
        };
        let (onset, by_rewards) = (challenge.onset, challenge.by_rewards);
        let Some(winner) = challenge
            .winner()
            .or((alarm.evidence == 0.0).then_some(Winner::Agent))
        else {
            return Ok(());
        };
        if winner == Winner::Agent && self.may_be_outage() && alarm.evidence > 0.0 {
            return Ok(());
        }
        if winner == Winner::Challenger || self.watch.cusum.evidence > Cusum::SUSPICIOUS {
            self.watch.start_again();
        }
        (self.challenge, self.dissent) = Default::default();
        if winner == Winner::Challenger {
            self.change_by_answers =
                (!by_rewards).then_some((self.world_began, scope.counts.decisions));
            return self.adopt_change(scope, onset);
        }
        self.false_alarms += 1;
        self.examples.revise_all(|example| {
            if std::mem::take(&mut example.is_withheld) {
                example.outcome = None;
            }
        });
        Ok(())
    }

    fn adopt_change(&mut self, scope: &mut Scope, onset: u64) -> Result<()> {
        self.superseded = self
            .examples
            .split_off(|example| example.decisions <= onset && !example.is_name());
        let scale = self.scale();
        self.examples.revise_all(|example| {
            example.is_withheld = false;
            if let Some(label) = &mut example.label {
                let failed = example.outcome.is_some_and(|outcome| {
                    outcome.approved == Some(true) && !scale.is_success(outcome.reward)
                });
                if !failed {
                    label.credence = label.credence.max(PRIOR_RELIABILITY as f32);
                }
            }
        });
        self.trust.start_again();
        self.changes += 1;
        self.predates_examples = false;
        (self.world_began, self.last_change) = (onset, scope.counts.decisions);
        self.rebuild(scope)
    }

    /// How many of the answers that alone showed the last change are still stored.
    pub(super) fn answers_for_change(&self) -> usize {
        let proved = self.change_by_answers.map_or(0, |change| change.1);
        let is_answer = |example: &&Example| {
            example.label.is_some() && example.round.is_some_and(|round| round < proved)
        };
        self.examples.iter().filter(is_answer).count()
    }

    /// Brings back the examples from before the last change. The caller rebuilds the agent.
    pub(super) fn take_change_back(&mut self) {
        let later = std::mem::replace(&mut self.examples, std::mem::take(&mut self.superseded));
        self.examples.append(later);
        self.world_began = self.change_by_answers.take().map_or(0, |change| change.0);
        self.changes -= 1;
    }
}
