//! TAMER (Knox and Stone, 2009): a model of the human's approval, beside one of the reward.
//!
//! Each action has two logistic regressions. One predicts whether the action earns a reward, and
//! the other whether the expert's answer includes it. The action whose two log-odds have the
//! highest mean is played. Nothing is explored on purpose.

use serde::{Deserialize, Serialize};

use super::logistic::Logistic;
use super::temperature::{Temperature, believe};
use super::{Assessment, Query, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::math;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub rate: f32,
}

#[derive(Serialize, Deserialize)]
pub struct Tamer {
    /// Model 0 predicts the reward, and model 1 the expert's approval.
    models: Logistic,
    temperature: Temperature,
}

impl Tamer {
    pub fn new(settings: Settings) -> Self {
        Self {
            models: Logistic::new(2, settings.rate),
            temperature: Temperature::default(),
        }
    }
}

impl RowAgent for Tamer {
    const PASSES: usize = 3;

    fn untrained(&self) -> Self {
        Self {
            models: self.models.untrained(),
            temperature: Temperature::default(),
        }
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.models.set_actions(count)
    }

    fn clear_action(&mut self, column: u32) {
        self.models.clear_action(column as usize);
    }

    fn feature_bytes(&self, actions: usize) -> usize {
        self.models.feature_bytes(actions)
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        math::sigmoid(self.models.average(row), out);
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        let scores = self.models.average(query.row);
        query.allowed.mask(scores);
        let best = believe(scores, self.temperature.sharpness(), &mut out.belief);
        out.policy.reset(0.0);
        out.policy.vote(scores, best);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let scores = self.models.prepare(lesson.row)?;
        self.temperature.learn(scores, 1.0, lesson);
        // Advice trains only the model of approval.
        self.models.learn_advice(lesson, 1.0, &[0.0, 1.0]);
        if let Some(outcome) = lesson.outcome {
            let reward = self.models.example(lesson, &outcome);
            let approval = outcome.approved.map(|approved| (f32::from(approved), 1.0));
            let examples = std::iter::once(reward).chain(approval);
            self.models
                .learn_action(lesson.row, outcome.action, examples);
        }
        Ok(())
    }
}
