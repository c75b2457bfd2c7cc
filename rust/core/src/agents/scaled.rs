//! Makes an [`Agent`] of a [`RowAgent`], by numbering and scaling the features of each row before
//! the agent sees it. This is also where the agent's memory is limited.

use std::io::{Read, Write};

use serde::{Deserialize, Serialize};

use super::{Agent, Assessment, Learners, Query, Recovery, Replays, RowAgent, Usage};
use crate::data::Row;
use crate::lesson::{Lesson, Scale};
use crate::round::Ids;
use crate::scaling::{FeatureLimits, ScaledRow, Scaler, Scaling};
use crate::{Result, state};

/// The setting that limits the size of a model.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct MemoryLimit {
    memory_mb: f64,
}

impl Default for MemoryLimit {
    fn default() -> Self {
        Self { memory_mb: 2000.0 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Scaled<A> {
    scaler: Scaler,
    agent: A,
    /// The number of actions, which `set_actions` supplies again after a restore.
    #[serde(skip)]
    actions: usize,
    /// A setting, so it is saved with the recipe and not here.
    #[serde(skip)]
    limit: MemoryLimit,
    /// The row that was scaled last.
    #[serde(skip)]
    row: ScaledRow,
    /// The round that `row` was scaled for. If that round's lesson comes next, as it often does,
    /// the row need not be scaled again.
    #[serde(skip)]
    round: Option<u64>,
}

impl<A: RowAgent> Scaled<A> {
    pub fn new(scaling: Scaling, agent: A) -> Self {
        Self {
            scaler: Scaler::new(scaling),
            agent,
            actions: 0,
            limit: MemoryLimit::default(),
            row: ScaledRow::default(),
            round: None,
        }
    }

    pub fn within(self, limit: MemoryLimit) -> Self {
        Self { limit, ..self }
    }

    fn feature_limits(&self) -> FeatureLimits {
        let memory_mb = if self.agent.is_full() {
            0.0
        } else {
            self.limit.memory_mb
        };
        FeatureLimits::new(memory_mb, self.agent.feature_bytes(self.actions))
    }

    fn scale(&mut self, row: Row, round: Option<u64>) -> Result<()> {
        self.scaler.apply(row, &mut self.row);
        self.round = round;
        self.agent.look_at(row)
    }
}

impl<A: RowAgent> Agent for Scaled<A> {
    fn passes(&self) -> usize {
        A::PASSES
    }

    fn takes_prior(&self) -> bool {
        true
    }

    fn usage(&self) -> Usage {
        let features = self.scaler.features();
        Usage {
            features: Some(features),
            memory_full: features >= self.feature_limits().most,
        }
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
            *self = untrained.within(self.limit);
        }
        allocated
    }

    fn scores(&mut self, rows: &[Row], out: &mut [f32]) -> Result<()> {
        let actions = out.len().checked_div(rows.len()).unwrap_or(1);
        for (&row, out) in rows.iter().zip(out.chunks_mut(actions)) {
            self.scale(row, None)?;
            self.agent.scores(self.row.row(), out);
        }
        Ok(())
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        for (query, out) in queries.iter().zip(out) {
            self.scale(query.row, query.round)?;
            let row = self.row.row();
            self.agent.assess(&Query { row, ..*query }, out);
        }
        Ok(())
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        if lesson.round.is_none() || lesson.round != self.round.take() {
            self.scale(lesson.row, None)?;
        }
        let limits = self.feature_limits();
        self.scaler
            .observe_within(limits, lesson.row, &mut self.row, lesson.first);
        let row = self.row.row();
        self.agent.learn(&Lesson { row, ..*lesson })
    }

    fn learn_guess(&mut self, row: Row, action: u32, confidence: f32) -> bool {
        let has_learned = self.agent.learn_guess(row, action, confidence);
        self.round.take_if(|_| has_learned);
        has_learned
    }

    fn recovery(&self) -> Recovery {
        A::RECOVERY
    }

    fn take_replays(&mut self) -> Replays {
        self.agent.take_replays()
    }

    fn keeps(&self, ids: &Ids) -> bool {
        self.agent.keeps(ids)
    }

    fn forget(&mut self, ids: &Ids) -> Result<()> {
        self.round = None;
        self.agent.forget(ids)
    }

    fn rescale(&mut self, scale: Scale) -> bool {
        self.agent.rescale(scale)
    }

    fn learners(&self) -> Option<Learners> {
        self.agent.learners()
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, self)
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        *self = state::read::<Self>(input)?.within(self.limit);
        Ok(())
    }
}
