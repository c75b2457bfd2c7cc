//! Lets a new action take over the weights that a removed one left free.
//!
//! The bandit never uses an action's number twice. If agents kept a column of weights for every
//! number, their time and memory would grow with all the actions that there have ever been. So the
//! agent inside [`ReusedColumns`] sees *columns* in place of action numbers, and has only as many
//! as there have been actions in use at one time. Until an action is removed, the two are the same
//! and every call is passed straight on.

use std::io::{Read, Write};

use serde::{Deserialize, Serialize};

use super::{Agent, Assessment, Learners, Query, Recovery, Replays, Usage};
use crate::data::Row;
use crate::lesson::{Advice, Lesson, Outcome, Scale};
use crate::policy::Allowed;
use crate::round::Ids;
use crate::{Result, state};

pub struct ReusedColumns {
    agent: Box<dyn Agent>,
    /// How many actions have ever been added, removed ones included.
    total: usize,
    /// `None` until an action has been removed.
    map: Option<ColumnMap>,
    /// Scratch space for values by column.
    by_column: Vec<f32>,
}

/// The column of each action in use.
#[derive(Serialize, Deserialize)]
struct ColumnMap {
    /// How many actions had been added when the map was last changed.
    total: usize,
    /// The actions in use, in ascending order, and their columns in the same order.
    actions: Vec<u32>,
    columns: Vec<u32>,
    /// The action that has each column, or `None` where the column is free.
    owners: Vec<Option<u32>>,
}

impl ColumnMap {
    fn identity(total: usize) -> Self {
        let actions: Vec<u32> = (0..total as u32).collect();
        Self {
            total,
            columns: actions.clone(),
            owners: actions.iter().copied().map(Some).collect(),
            actions,
        }
    }

    fn column(&self, action: u32) -> Option<u32> {
        let place = self.actions.binary_search(&action).ok()?;
        Some(self.columns[place])
    }

    /// The columns of those of `actions` that are still in use, in ascending order.
    fn columns_of(&self, actions: &[u32]) -> Vec<u32> {
        let mut columns: Vec<u32> = actions.iter().filter_map(|&a| self.column(a)).collect();
        columns.sort_unstable();
        columns
    }

    /// The columns that a list of allowed actions stands for. `None` allows all, as in [`Allowed`].
    fn allowed(&self, actions: Option<&[u32]>) -> Option<Vec<u32>> {
        if let Some(restricted) = actions.filter(|&actions| actions != self.actions) {
            return Some(self.columns_of(restricted));
        }
        let owned = (0..).zip(&self.owners).filter(|(_, owner)| owner.is_some());
        let has_free_columns = self.actions.len() < self.owners.len();
        has_free_columns.then(|| owned.map(|(column, _)| column).collect())
    }

    /// Copies each column's value to its action's place. Removed actions get 0.
    fn scatter(&self, by_column: &[f32], by_action: &mut [f32]) {
        by_action.fill(0.0);
        for (&action, &column) in self.actions.iter().zip(&self.columns) {
            by_action[action as usize] = by_column[column as usize];
        }
    }
}

impl ReusedColumns {
    pub fn new(agent: Box<dyn Agent>) -> Self {
        Self {
            agent,
            total: 0,
            map: None,
            by_column: Vec::new(),
        }
    }

    /// The column of an action, unless it has been removed.
    fn column(&self, action: u32) -> Option<u32> {
        self.map.as_ref().map_or(Some(action), |m| m.column(action))
    }
}

impl Agent for ReusedColumns {
    fn window(&self) -> usize {
        self.agent.window()
    }

    fn passes(&self) -> usize {
        self.agent.passes()
    }

    fn takes_prior(&self) -> bool {
        self.agent.takes_prior()
    }

    fn usage(&self) -> Usage {
        self.agent.usage()
    }

    fn learners(&self) -> Option<Learners> {
        self.agent.learners()
    }

    fn recovery(&self) -> Recovery {
        self.agent.recovery()
    }

    fn take_replays(&mut self) -> Replays {
        self.agent.take_replays()
    }

    fn keeps(&self, ids: &Ids) -> bool {
        self.agent.keeps(ids)
    }

    fn forget(&mut self, ids: &Ids) -> Result<()> {
        self.agent.forget(ids)
    }

    fn rescale(&mut self, scale: Scale) -> bool {
        self.agent.rescale(scale)
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        match &mut self.map {
            None => self.agent.set_actions(count)?,
            Some(map) => {
                let old_width = map.owners.len();
                let width = old_width.max(map.actions.len() + count - map.total);
                self.agent.set_actions(width)?;
                map.owners.resize(width, None);
                let free = (0..).zip(&mut map.owners).filter(|(_, o)| o.is_none());
                for (action, (column, owner)) in (map.total as u32..count as u32).zip(free) {
                    // A free column may have picked up what the agent learns about all actions.
                    if (column as usize) < old_width {
                        self.agent.clear_action(column);
                    }
                    *owner = Some(action);
                    map.actions.push(action);
                    map.columns.push(column);
                }
                map.total = count;
            }
        }
        self.total = count;
        Ok(())
    }

    fn remove_action(&mut self, action: u32) {
        let total = self.total;
        let map = self.map.get_or_insert_with(|| ColumnMap::identity(total));
        if let Ok(place) = map.actions.binary_search(&action) {
            map.actions.remove(place);
            let column = map.columns.remove(place);
            map.owners[column as usize] = None;
            self.agent.clear_action(column);
        }
    }

    fn clear_action(&mut self, action: u32) {
        if let Some(column) = self.column(action) {
            self.agent.clear_action(column);
        }
    }

    fn reset(&mut self) -> bool {
        self.agent.reset()
    }

    fn scores(&mut self, rows: &[Row], out: &mut [f32]) -> Result<()> {
        let Some(map) = &self.map else {
            return self.agent.scores(rows, out);
        };
        let width = map.owners.len();
        self.by_column.resize(rows.len() * width, 0.0);
        self.agent.scores(rows, &mut self.by_column)?;
        for (by_column, out) in self.by_column.chunks(width).zip(out.chunks_mut(map.total)) {
            map.scatter(by_column, out);
        }
        Ok(())
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        let Some(map) = &self.map else {
            return self.agent.assess(queries, out);
        };
        let width = map.owners.len();
        for (query, out) in queries.iter().zip(out) {
            let columns = map.allowed(match query.allowed {
                Allowed::All(_) => None,
                Allowed::Only(actions) => Some(actions),
            });
            let allowed = Allowed::new(columns.as_deref(), width);
            out.belief.resize(width, 0.0);
            let query = Query { allowed, ..*query };
            self.agent.assess(&[query], std::slice::from_mut(out))?;

            self.by_column.clone_from(&out.belief);
            out.belief.resize(map.total, 0.0);
            map.scatter(&self.by_column, &mut out.belief);
            for (choice, _) in &mut out.policy.choices {
                *choice = map.owners[*choice as usize].expect("only allowed columns are chosen");
            }
            // `Policy::floor` recognises a policy over all actions only if they are in order.
            out.policy.choices.sort_by_key(|&(action, _)| action);
        }
        Ok(())
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let Some(map) = &self.map else {
            return self.agent.learn(lesson);
        };
        let allowed = map.allowed(lesson.allowed);
        // Every action that the decision could choose from has been removed since.
        if allowed.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let outcome = lesson.outcome.and_then(|outcome| {
            let action = map.column(outcome.action)?;
            Some(Outcome { action, ..outcome })
        });
        let (advised, rejected) = lesson.advice.map_or_else(Default::default, |advice| {
            let advised = map.columns_of(advice.actions);
            (advised, map.columns_of(advice.rejected))
        });
        let advice = lesson.advice.map(|advice| Advice {
            actions: &advised,
            rejected: &rejected,
            ..advice
        });
        self.agent.learn(&Lesson {
            allowed: allowed.as_deref(),
            outcome,
            advice,
            ..*lesson
        })
    }

    fn learn_guess(&mut self, row: Row, action: u32, confidence: f32) -> bool {
        self.column(action)
            .is_some_and(|column| self.agent.learn_guess(row, column, confidence))
    }

    fn flush(&mut self) -> Result<()> {
        self.agent.flush()
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, &self.map)?;
        self.agent.save(out)
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        self.map = state::read(input)?;
        self.agent.restore(input)
    }
}
