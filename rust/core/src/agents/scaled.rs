//! A [`RowAgent`] behind its scaling stage, which together make an [`Agent`].

use std::io::{Read, Write};

use serde::{Deserialize, Serialize};

use super::{Agent, Assessment, Query, RowAgent};
use crate::data::Row;
use crate::lesson::Lesson;
use crate::scaling::{ScaledRow, Scaler, Scaling};
use crate::{Result, state};

#[derive(Serialize, Deserialize)]
pub struct Scaled<A> {
    scaler: Scaler,
    agent: A,
    /// The number of actions, which `set_actions` supplies again after a restore.
    #[serde(skip)]
    actions: usize,
    #[serde(skip)]
    row: ScaledRow,
    /// The round that `row` belongs to, while scaling it again would give the same.
    #[serde(skip)]
    round: Option<u64>,
}

impl<A: RowAgent> Scaled<A> {
    pub fn new(scaling: Scaling, agent: A) -> Self {
        Self {
            scaler: Scaler::new(scaling),
            agent,
            actions: 0,
            row: ScaledRow::default(),
            round: None,
        }
    }

    fn scale(&mut self, row: Row, round: Option<u64>) {
        self.scaler.apply(row, &mut self.row);
        self.round = round;
    }
}

impl<A: RowAgent> Agent for Scaled<A> {
    fn passes(&self) -> usize {
        A::PASSES
    }

    fn takes_prior(&self) -> bool {
        true
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.agent.set_actions(count)?;
        self.actions = count;
        Ok(())
    }

    fn clear_action(&mut self, column: u32) {
        self.agent.clear_action(column);
    }

    fn reset(&mut self) -> bool {
        let mut untrained = Self::new(self.scaler.scaling(), self.agent.untrained());
        let allocated = untrained.set_actions(self.actions).is_ok();
        if allocated {
            *self = untrained;
        }
        allocated
    }

    fn scores(&mut self, rows: &[Row], out: &mut [f32]) -> Result<()> {
        let actions = out.len().checked_div(rows.len()).unwrap_or(1);
        for (&row, out) in rows.iter().zip(out.chunks_mut(actions)) {
            self.scale(row, None);
            self.agent.scores(self.row.row(), out);
        }
        Ok(())
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        for (query, out) in queries.iter().zip(out) {
            self.scale(query.row, query.round);
            let row = self.row.row();
            self.agent.assess(&Query { row, ..*query }, out);
        }
        Ok(())
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        if lesson.round.is_none() || lesson.round != self.round.take() {
            self.scale(lesson.row, None);
        }
        let row = self.row.row();
        self.agent.learn(&Lesson { row, ..*lesson })?;
        self.scaler.observe(lesson.row, row, lesson.first);
        Ok(())
    }

    fn unsettle(&mut self) {
        self.agent.unsettle();
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, self)
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        *self = state::read(input)?;
        Ok(())
    }
}
