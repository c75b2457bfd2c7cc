//! Learning from decisions that nobody checks.
//!
//! Where there are no rewards, most contexts never get a lesson. They still show where each action's
//! contexts cluster, so an agent may learn from its own choices. The latest such contexts are kept,
//! without those choices: an agent that is rebuilt makes them afresh.

use serde::{Deserialize, Serialize};

use super::{Learning, Scope};
use crate::Result;
use crate::accuracy::top_action;
use crate::agents::{Assessment, GUESSES_KEPT, Query};
use crate::data::RowBuf;
use crate::round::{Name, Record};

#[derive(Clone, Serialize, Deserialize)]
pub struct Unchecked {
    pub id: Option<Name>,
    row: RowBuf,
    allowed: Option<Vec<u32>>,
}

impl Learning {
    /// The record has just been decided.
    pub fn decided(&mut self, scope: &mut Scope, record: &Record) {
        let (decision, row) = (&record.decision, record.row.row());
        if decision.ask || self.is_rewarded(scope) {
            return;
        }
        // A burst of one topic, or one text sent again and again, would take an action over.
        if self.last_guess.replace(decision.action) == Some(decision.action) {
            return;
        }
        if (scope.agent).learn_guess(row, decision.action, decision.confidence as f32) {
            let unchecked = Unchecked {
                id: record.id.clone(),
                row: record.row.clone(),
                allowed: record.allowed.clone(),
            };
            crate::accuracy::push_bounded(&mut self.unchecked, unchecked, GUESSES_KEPT);
        }
    }

    /// Lets the agent choose again in each kept context, and learn from that.
    pub(super) fn guess_again(&self, scope: &mut Scope) -> Result<()> {
        let mut out = [Assessment::default()];
        out[0].belief.resize(scope.actions.total(), 0.0);
        for Unchecked { row, allowed, .. } in &self.unchecked {
            if allowed
                .iter()
                .flatten()
                .any(|&action| !scope.actions.is_active(action))
            {
                continue;
            }
            let query = Query {
                row: row.row(),
                allowed: scope.actions.allowed(allowed.as_deref()),
                candidates: None,
                round: None,
            };
            scope.agent.assess(&[query], &mut out)?;
            let action = top_action(&out[0].belief);
            (scope.agent).learn_guess(query.row, action, out[0].belief[action as usize]);
        }
        Ok(())
    }
}
