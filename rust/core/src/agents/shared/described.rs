//! Fixed actions that have features. To the agent inside, the allowed ones are a round's candidates.

use std::io::{Read, Write};
use std::sync::Arc;

use crate::agents::{Agent, Assessment, Query, Recovery, Usage};
use crate::candidates::Candidates;
use crate::data::{Row, RowBuf};
use crate::lesson::{Advice, Lesson, Outcome};
use crate::policy::Allowed;
use crate::round::{Ids, Name};
use crate::{Result, state};

pub struct Described {
    agent: Box<dyn Agent>,
    /// The features of every action that there has been. Those of a removed one are empty.
    rows: Vec<RowBuf>,
    /// The actions that were offered last, and those as candidates, whose ids are their numbers.
    offered: Option<(Vec<u32>, Arc<Candidates>)>,
    assessment: Assessment,
}

impl Described {
    /// `agent` must take candidates.
    pub fn new(agent: Box<dyn Agent>) -> Self {
        Self {
            agent,
            rows: Vec::new(),
            offered: None,
            assessment: Assessment::default(),
        }
    }

    fn offer(&mut self, allowed: Allowed) -> Arc<Candidates> {
        (self.offered).take_if(|(actions, _)| !allowed.iter().eq(actions.iter().copied()));
        let (_, candidates) = self.offered.get_or_insert_with(|| {
            let mut candidates = Candidates::default();
            for action in allowed.iter() {
                let row = self.rows[action as usize].row();
                candidates.push(Some(Name::Number(action.into())), row);
            }
            (allowed.iter().collect(), Arc::new(candidates))
        });
        candidates.clone()
    }
}

/// Writes the values of the allowed actions into `out`, which has one for every action.
fn spread(values: &[f32], allowed: Allowed, out: &mut [f32]) {
    out.fill(0.0);
    for (action, &value) in allowed.iter().zip(values) {
        out[action as usize] = value;
    }
}

impl Agent for Described {
    fn usage(&self) -> Usage {
        self.agent.usage()
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.rows.resize_with(count, RowBuf::default);
        Ok(())
    }

    fn describe_action(&mut self, action: u32, features: Row) {
        (self.rows[action as usize], self.offered) = (features.into(), None);
    }

    fn remove_action(&mut self, action: u32) {
        self.describe_action(action, RowBuf::default().row());
    }

    fn reset(&mut self) -> bool {
        self.agent.reset()
    }

    fn scores(&mut self, rows: &[Row], out: &mut [f32]) -> Result<()> {
        let candidates = self.offer(Allowed::All(self.rows.len()));
        let mut pairs = rows.iter().zip(out.chunks_mut(candidates.len()));
        pairs.try_for_each(|(&row, out)| self.agent.score_candidates(row, &candidates, out))
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        for (query, out) in queries.iter().zip(out) {
            let (allowed, candidates) = (query.allowed, self.offer(query.allowed));
            let query = Query {
                allowed: Allowed::All(allowed.count()),
                candidates: Some(&candidates),
                ..*query
            };
            let inner = &mut self.assessment;
            inner.belief.resize(allowed.count(), 0.0);
            self.agent.assess(&[query], std::slice::from_mut(inner))?;
            spread(&inner.belief, allowed, &mut out.belief);
            out.policy.reset(inner.policy.explore);
            let choices = inner.policy.choices.iter();
            (out.policy.choices).extend(choices.map(|c| (allowed.nth(c.0 as usize), c.1)));
            out.policy.priority.resize(out.belief.len(), 0.0);
            spread(&inner.policy.priority, allowed, &mut out.policy.priority);
        }
        Ok(())
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let candidates = self.offer(Allowed::new(lesson.allowed, self.rows.len()));
        let position = |action: u32| match lesson.allowed {
            Some(only) => only.binary_search(&action).ok().map(|at| at as u32),
            None => Some(action),
        };
        let positions = |actions: &[u32]| -> Vec<u32> {
            actions.iter().copied().filter_map(position).collect()
        };
        let lists = (lesson.advice).map(|advice| [advice.actions, advice.rejected].map(positions));
        let advice = lesson.advice.zip(lists.as_ref());
        self.agent.learn(&Lesson {
            allowed: None,
            candidates: Some(&candidates),
            outcome: lesson.outcome.and_then(|outcome| {
                let action = position(outcome.action)?;
                Some(Outcome { action, ..outcome })
            }),
            advice: advice.map(|(advice, [actions, rejected])| Advice {
                actions,
                rejected,
                ..advice
            }),
            ..*lesson
        })
    }

    fn unsettle(&mut self) {
        self.agent.unsettle();
    }

    fn flush(&mut self) -> Result<()> {
        self.agent.flush()
    }

    fn recovery(&self) -> Recovery {
        self.agent.recovery()
    }

    fn keeps(&self, ids: &Ids) -> bool {
        self.agent.keeps(ids)
    }

    fn forget(&mut self, ids: &Ids) -> Result<()> {
        self.agent.forget(ids)
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, &self.rows)?;
        self.agent.save(out)
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        self.rows = state::read(input)?;
        self.agent.restore(input)
    }
}
