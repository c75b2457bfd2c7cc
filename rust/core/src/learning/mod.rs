//! Turns what happens in a round into lessons for the agent.
//!
//! The round keeps the records and the counts, and reports each change here after making it.

mod fit;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use fit::Logged;

use crate::Result;
use crate::agents::Agent;
use crate::feedback::{Evidence, Feedback};
use crate::lesson::{Advice, Lesson, Outcome, Scale};
use crate::rewards::{Levels, Watch};
use crate::round::{ActionSet, Counts, Played, Record};
use crate::trust::{Check, Report, Trust};

/// The parts of the bandit that [`Learning`] may use during one call.
pub struct Scope<'a> {
    pub agent: &'a mut dyn Agent,
    pub feedback: &'a dyn Feedback,
    pub actions: &'a ActionSet,
    /// These already include the change that is being reported.
    pub counts: &'a Counts,
    pub seed: u64,
    /// The time of the change, in seconds on the bandit's clock.
    pub now: f64,
}

/// All that the bandit has learned, apart from the agent's own model.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Learning {
    levels: Levels,
    watch: Watch,
    trust: Trust,
    /// Rows learned from data sets and logs.
    fitted: u64,
    /// The round in which the world last changed: rewards fell, or an action was added.
    pub last_change: u64,
    /// How many lasting falls in reward there have been.
    pub changes: u64,
}

/// The figures that [`Learning`] adds to the bandit's statistics.
#[derive(Serialize)]
pub struct LearningStats<'a> {
    pub changes: u64,
    pub experts: BTreeMap<&'a str, Report>,
}

impl Learning {
    /// A decision has been made.
    pub fn decided(&mut self, _scope: &mut Scope, _record: &mut Record) -> Result<()> {
        Ok(())
    }

    /// The record has been given its answer. A `belated` one came after the record had closed.
    pub fn advised(&mut self, scope: &mut Scope, record: &mut Record, belated: bool) -> Result<()> {
        if let Some(answer) = &record.answer {
            self.trust.answered(&answer.expert);
            record.credence = self.trust.reliability(&answer.expert);
        }
        self.check(scope, record);
        self.teach(scope, record, belated)
    }

    /// The record has been given its reward, and perhaps the `correct` action along with it.
    pub fn rewarded(
        &mut self,
        scope: &mut Scope,
        record: &mut Record,
        correct: Option<u32>,
    ) -> Result<()> {
        let Some(Played { reward, .. }) = record.played else {
            return Ok(());
        };
        self.levels.observe(reward);
        if record.played_own_choice() && self.levels.known() {
            let success = self.scale().success(reward).clamp(0.0, 1.0);
            self.trust.own_play(success);
            if self.watch.observe(success) {
                self.changes += 1;
                self.last_change = scope.counts.decisions;
                scope.agent.unsettle();
            }
        }
        self.check(scope, record);
        // The outcome is learned first, while the agent still believes what it played on.
        self.teach(scope, record, false)?;
        if let Some(action) = correct {
            let first = !std::mem::replace(&mut record.learned.context, true);
            self.learn_label(scope, record.row.row(), &[action], false, first)?;
        }
        Ok(())
    }

    /// The record has stopped waiting for its answer, its reward or both.
    pub fn expired(&mut self, scope: &mut Scope, record: &mut Record) -> Result<()> {
        self.teach(scope, record, false)
    }

    /// The bandit is about to grow to `total` actions. If this fails, it does not grow.
    pub fn adding_actions(&mut self, scope: &mut Scope, total: usize) -> Result<()> {
        scope.agent.set_actions(total)?;
        self.last_change = scope.counts.decisions;
        Ok(())
    }

    /// An action has been taken out of use.
    pub fn action_removed(&mut self, scope: &mut Scope, action: u32) -> Result<()> {
        scope.agent.remove_action(action);
        Ok(())
    }

    /// Whether this expert's advice has earned less than the agent's own choices.
    pub fn proved_worse(&self, expert: &str) -> bool {
        self.trust.proved_worse(expert)
    }

    pub fn stats(&self) -> LearningStats<'_> {
        LearningStats {
            changes: self.changes,
            experts: self.trust.report(self.scale()),
        }
    }

    fn scale(&self) -> Scale {
        self.levels.scale(self.trust.payoff())
    }

    /// Once a round has both advice and a reward, judges the one by the other.
    fn check(&mut self, scope: &mut Scope, record: &mut Record) {
        let (Some(answer), Some(played)) = (&record.answer, record.played) else {
            return;
        };
        if answer.actions.is_empty() {
            return;
        }
        let choices = scope.actions.allowed(record.allowed.as_deref()).count();
        let check = Check {
            success: self.scale().success(played.reward),
            played: answer.actions.contains(&played.action),
            agreed: answer.actions.contains(&record.decision.action),
            own: played.action == record.decision.action,
            breadth: answer.actions.len() as f64 / choices as f64,
        };
        self.trust.check(&answer.expert, &check, record.by_expert());
        record.credence = self.trust.credence(&answer.expert, &check);
        // The first answers were taken on trust. If they are much of what the agent knows, and
        // turn out to be guesses, it does better to let go of them.
        let learned = (scope.counts.rewards + self.fitted) as f64;
        if self
            .trust
            .expose()
            .is_some_and(|answers| learned < 10.0 * answers)
        {
            scope.agent.unsettle();
        }
    }

    /// Teaches whatever the feedback says is due and the agent has not had yet.
    fn teach(&mut self, scope: &mut Scope, record: &mut Record, belated: bool) -> Result<()> {
        let answer = record.answer.as_ref().filter(|answer| !answer.abstains());
        let approved = answer.and_then(|answer| answer.approves(record.action()));
        let teaching = scope.feedback.teach(&Evidence {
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
            .filter(|played| !had.outcome && scope.actions.is_active(played.action));
        let outcome = due
            .zip(teaching.penalty)
            .map(|(Played { action, reward, .. }, penalty)| Outcome {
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
                .filter(|&a| scope.actions.is_active(a))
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
        scope.agent.learn(&Lesson {
            row: record.row.row(),
            allowed: record.allowed.as_deref().or(scope.actions.active()),
            round: Some(decision.round),
            first: !had.context,
            outcome,
            advice,
            scale: self.scale(),
        })
    }
}
