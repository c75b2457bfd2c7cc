//! Passes answers, rewards and labelled rows to the parts that measure and explain the bandit.

use super::{Bandit, Record, Request};
use crate::accuracy::{Fallback, Sampling, Signals, top_action};
use crate::data::{Row, Rows};
use crate::learning::Example;
use crate::logs::context_hash;
use crate::{Result, invalid};

impl Bandit {
    /// The action for contexts that fit no other, if there is one and it is in use.
    pub fn fallback(&self) -> Option<u32> {
        let action = self.state.fallback.as_ref()?.action;
        self.is_active(action).then_some(action)
    }

    pub fn set_fallback(&mut self, action: u32) {
        self.state.fallback = Some(Fallback::new(action));
    }

    /// Calibrates the confidence on labelled rows that the agent has not learned yet.
    ///
    /// Column c of `labels` is the action `actions[c]`.
    pub fn calibrate(&mut self, features: Rows, labels: Rows, actions: &[u32]) -> Result<()> {
        if labels.len() != features.len() || labels.width() != actions.len() {
            return Err(invalid!(
                "labels: the shape does not fit the rows and actions"
            ));
        }
        // Data that lacks the fallback fits the other actions by construction, and says nothing of it.
        let fallback = self.fallback().filter(|action| actions.contains(action));
        let only: Vec<u32> = self
            .active()
            .filter(|action| actions.contains(action))
            .collect();
        for (row, labels) in features.iter().zip(labels.iter()) {
            let is_right = |action| {
                labels
                    .indices
                    .iter()
                    .any(|&c| actions[c as usize] == action)
            };
            let request = Request {
                allowed: Some(&only),
                ..row.into()
            };
            let check = self.look(&[request])?.next().map(|look| {
                let (belief, action) =
                    (&look.assessment.belief, top_action(&look.assessment.belief));
                (
                    Signals::new(belief, action, look.assessment.familiarity),
                    is_right(action),
                )
            });
            if let Some((signals, right)) = check {
                self.state
                    .monitor
                    .calibrator
                    .learn(&signals, right, Sampling::Fair);
            }
            if let Some(action) = fallback {
                self.teach_fallback(row.into(), is_right(action))?;
            }
        }
        Ok(())
    }

    /// See [`crate::learning::Learning::similar`].
    pub fn similar_examples(&self, row: Row, count: usize) -> Vec<(f32, &Example)> {
        self.state.learning.similar(row, count)
    }

    /// See [`crate::learning::Learning::annotate`].
    pub fn annotate_examples(&mut self, rows: Rows, notes: &[String]) {
        self.state.learning.annotate(rows, notes);
    }

    /// The record has just been answered, and the agent has yet to learn from that.
    pub(super) fn check_answer(&mut self, record: &Record) -> Result<()> {
        let Some(answer) = &record.answer else {
            return Ok(());
        };
        let (monitor, decision) = (&mut self.state.monitor, &record.decision);
        if !answer.actions.is_empty() && !record.features_dropped {
            // Answers are positions, so they can be compared only among the same candidates.
            let mut hash = context_hash(record.row.row());
            for row in record.candidates.iter().flat_map(|all| all.rows()) {
                hash = hash.rotate_left(1) ^ context_hash(row);
            }
            monitor.answered(hash, &answer.expert, &answer.actions);
        }
        // An answer that nobody asked for is no fair check, because people mostly report mistakes.
        if !decision.ask {
            return Ok(());
        }
        if let Some(right) = answer.approves(decision.action) {
            monitor.checked(decision, right);
        }
        match self.fallback().and_then(|action| answer.approves(action)) {
            Some(is_right) if self.is_learning() => {
                self.teach_fallback(record.row.row().into(), is_right)
            }
            _ => Ok(()),
        }
    }

    /// The record has just been rewarded. Silence that counts as a reward is no check.
    pub(super) fn check_reward(&mut self, record: &mut Record) {
        // An answer that is held back must stay, in case no better one comes.
        if let Some((question, played)) = record.question.as_mut().zip(record.played)
            && [0.0, 1.0].contains(&played.reward)
            && !(played.is_default || record.waiting)
            && self.state.monitor.right_actions_pay()
        {
            let is_right = |action| (action == played.action).then_some(played.reward == 1.0);
            self.check_heard(question, is_right);
        }
        let (monitor, own) = (&mut self.state.monitor, record.decision.action);
        if let Some(played) = record
            .played
            .filter(|played| played.action == own && !played.is_default)
        {
            monitor.rewarded(record.decision.round, played.reward);
            if record
                .answer
                .as_ref()
                .is_some_and(|answer| answer.actions.contains(&own))
            {
                monitor.agreed_action_rewarded(played.reward);
            }
        }
    }

    fn teach_fallback(&mut self, request: Request, is_right: bool) -> Result<()> {
        let Self {
            parts,
            state,
            assessments,
            ..
        } = self;
        let assessed = state.ask_agent(&mut *parts.agent, &[request], None, assessments)?;
        if let Some(fallback) = &mut state.fallback {
            fallback.learn(&assessed[0], is_right);
        }
        Ok(())
    }
}
