//! The default agent: a linear softmax policy that is optimistic about actions it hardly knows,
//! and rehearses the few answers that it gets.

mod memory;
mod model;

use serde::{Deserialize, Serialize};

use super::{Assessment, Query, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::math;
use crate::policy::Allowed;
use memory::Memory;
use model::{Model, Pass};

/// What advice, and a play that fails, add to what is known of an action. One that pays adds 1 more.
const ADVICE: f32 = 0.4;
const FAILURE: f32 = 0.1;
/// The step on a row that has been learned before, beside that on a new one.
const AGAIN: f32 = 0.5;
/// The first steps are large, so after n contexts only n / (n + this) of the scores is believed.
const MODESTY: u64 = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    rate: f32,
    optimism: f32,
    explore: f64,
    memory: usize,
    growth: bool,
    calibrate: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Softmax {
    settings: Settings,
    model: Model,
    memory: Memory,
    /// Each action's bonus, over the optimism: 1 / √(1 + what is known of it).
    novelty: Vec<f32>,
    /// How many have been learned from.
    contexts: u64,
    #[serde(skip)]
    pass: Pass,
    /// The round that `pass` belongs to, while believing it again would give the same.
    #[serde(skip)]
    round: Option<u64>,
}

impl Softmax {
    pub fn new(settings: Settings, seed: u64) -> Self {
        Self {
            model: Model::default(),
            memory: Memory::new(settings.memory, seed),
            novelty: Vec::new(),
            contexts: 0,
            pass: Pass::default(),
            round: None,
            settings,
        }
    }

    fn get_to_know(&mut self, action: u32, more: f32) {
        let novelty = &mut self.novelty[action as usize];
        *novelty /= (1.0 + more * *novelty * *novelty).sqrt();
    }

    fn rehearse(&mut self) {
        while let Some(example) = self.memory.next() {
            let allowed = Allowed::new(example.allowed.as_deref(), self.model.actions());
            self.model
                .believe(example.row.row(), allowed, &mut self.pass);
            self.pass.start_gradient();
            self.pass.advised(&example.actions, example.credence);
            self.model.step(
                example.row.row(),
                &mut self.pass,
                AGAIN * self.settings.rate,
                self.settings.growth,
            );
        }
    }
}

impl RowAgent for Softmax {
    const PASSES: usize = 3;

    fn untrained(&self) -> Self {
        Self::new(self.settings.clone(), self.memory.seed())
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.round = None;
        self.model.set_actions(count)?;
        self.novelty.resize(count, 1.0);
        Ok(())
    }

    fn clear_action(&mut self, column: u32) {
        self.round = None;
        self.model.clear_action(column as usize);
        self.memory.forget_action(column);
        self.novelty[column as usize] = 1.0;
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        self.round = None;
        self.model.score(row, &mut self.pass);
        out.copy_from_slice(&self.pass.scores);
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        self.model.believe(query.row, query.allowed, &mut self.pass);
        self.round = query.round;
        out.belief.copy_from_slice(&self.pass.belief);
        if self.contexts < 20 * MODESTY {
            let (scores, share) = (
                &self.pass.scores,
                self.contexts as f32 / (self.contexts + MODESTY) as f32,
            );
            math::softmax(scores, math::max(scores), share.max(0.01), &mut out.belief);
        }
        let hopes = &mut self.pass.scores;
        math::axpy(self.settings.optimism, &self.novelty, hopes);
        out.policy.reset(self.settings.explore);
        out.policy.vote(hopes, math::max(hopes));
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let allowed = Allowed::new(lesson.allowed, self.model.actions());
        self.model.make_room(lesson.row)?;
        // Advice can widen what was allowed.
        let widened = lesson.allowed.is_some();
        if self
            .round
            .take()
            .is_none_or(|round| Some(round) != lesson.round)
            || widened
        {
            self.model.believe(lesson.row, allowed, &mut self.pass);
        }
        self.pass.start_gradient();
        if let Some(advice) = lesson.advice {
            self.pass.advised(advice.actions, advice.weight);
            for &action in advice.actions {
                self.get_to_know(action, ADVICE * advice.weight);
            }
            for &action in advice.rejected {
                self.pass.played(&self.model, action, 0.0, advice.weight);
                self.get_to_know(action, FAILURE * advice.weight);
            }
        }
        // With no other action, an outcome says nothing of which is best.
        if let Some(outcome) = lesson.outcome.filter(|_| allowed.count() > 1) {
            let success = lesson.scale.success(outcome.reward).clamp(-3.0, 5.0) as f32;
            self.pass.played(&self.model, outcome.action, success, 1.0);
            self.get_to_know(outcome.action, FAILURE + success.clamp(0.0, 1.0));
        }
        self.contexts += u64::from(lesson.first);
        if lesson.first && self.settings.calibrate {
            self.model.calibrate(&self.pass);
        }
        let repeated = lesson.round.is_none() && !lesson.first;
        let rate = self.settings.rate * if repeated { AGAIN } else { 1.0 };
        self.model
            .step(lesson.row, &mut self.pass, rate, self.settings.growth);
        if lesson.round.is_some() {
            self.memory.take_in(lesson);
            self.rehearse();
        }
        Ok(())
    }

    fn unsettle(&mut self) {
        self.round = None;
        self.model.loosen();
        self.memory.clear();
        self.novelty.fill(1.0);
    }
}
