//! A linear softmax agent that is optimistic about actions of which it knows little.

mod likelihood;
mod model;
mod optimism;
mod replay;

use serde::{Deserialize, Serialize};

pub use likelihood::Belief;
pub use model::{Model, Training};
pub use optimism::Optimism;

use super::{Assessment, Query, Recovery, Replays, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::{Lesson, Purpose};
use crate::math;

/// The first steps are large, so after n contexts only n / (n + this) of the logits is believed.
const MODESTY: u64 = 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    rate: f32,
    optimism: f32,
    explore: f64,
    memory: usize,
    growth: bool,
    calibrate: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Softmax {
    settings: Settings,
    model: Model,
    optimism: Optimism,
    /// How many contexts it has learned from.
    contexts: u64,
}

impl Softmax {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            model: Model::default(),
            optimism: Optimism::default(),
            contexts: 0,
        }
    }
}

impl RowAgent for Softmax {
    const PASSES: usize = 3;
    const RECOVERY: Recovery = Recovery::Challenge;

    fn untrained(&self) -> Self {
        Self::new(self.settings)
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.model.set_actions(count)?;
        self.optimism.set_actions(count);
        Ok(())
    }

    fn clear_action(&mut self, column: u32) {
        self.model.clear_action(column);
        self.optimism.clear_action(column);
    }

    fn look_at(&mut self, _: Row) -> Result<()> {
        self.model.forget_context();
        Ok(())
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        out.copy_from_slice(self.model.logits(row));
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        let belief = self.model.belief(query.row, query.allowed);
        out.belief.copy_from_slice(&belief.probabilities);
        if self.contexts < 20 * MODESTY {
            let share = self.contexts as f32 / (self.contexts + MODESTY) as f32;
            math::softmax(
                &belief.masked,
                math::max(&belief.masked),
                share.max(0.01),
                &mut out.belief,
            );
        }
        out.policy.reset(self.settings.explore);
        self.optimism
            .choose(self.settings.optimism, &mut belief.masked, &mut out.policy);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let Settings {
            rate,
            growth,
            calibrate,
            ..
        } = self.settings;
        self.model.learn(
            lesson,
            Training {
                rate,
                growth,
                calibrate,
            },
        )?;
        if lesson.purpose == Purpose::New {
            self.optimism.learn(lesson);
        }
        self.contexts += u64::from(lesson.first);
        Ok(())
    }

    fn take_replays(&mut self) -> Replays {
        Replays {
            count: self.model.replays.take(),
            among: self.settings.memory,
        }
    }
}
