//! The default agent: a linear softmax policy with adaptive steps.

use serde::{Deserialize, Serialize};

use super::{Assessment, Query, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::math::{self, Weights};
use crate::policy::Allowed;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    rate: f32,
    explore: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Softmax {
    settings: Settings,
    weights: Weights,
    bias: Vec<f32>,
    squares: Vec<f32>,
}

impl Softmax {
    pub fn new(settings: Settings, _seed: u64) -> Self {
        Self {
            settings,
            weights: Weights::default(),
            bias: Vec::new(),
            squares: Vec::new(),
        }
    }

    fn believe(&mut self, row: Row, allowed: Allowed, belief: &mut [f32]) -> (Vec<f32>, f32) {
        let mut scores = vec![0.0; self.bias.len()];
        self.scores(row, &mut scores);
        allowed.mask(&mut scores);
        let best = math::max(&scores);
        math::softmax(&scores, best, 1.0, belief);
        (scores, best)
    }
}

impl RowAgent for Softmax {
    const PASSES: usize = 3;

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.weights.grow(0, count)?;
        self.bias.resize(count, 0.0);
        Ok(())
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        out.copy_from_slice(&self.bias);
        self.weights.accumulate(row, out);
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        let (scores, best) = self.believe(query.row, query.allowed, &mut out.belief);
        out.policy.reset(self.settings.explore);
        out.policy.vote(&scores, best);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let features = lesson
            .row
            .indices
            .iter()
            .max()
            .map_or(0, |&i| i as usize + 1);
        self.weights.grow(features, 0)?;
        self.squares.resize(self.weights.features(), 1e-3);
        let mut belief = vec![0.0; self.bias.len()];
        self.believe(
            lesson.row,
            Allowed::new(lesson.allowed, self.bias.len()),
            &mut belief,
        );
        let (mut direction, mut pull) = (vec![0.0; belief.len()], 0.0);
        if let Some(advice) = lesson.advice {
            for &action in advice.actions {
                direction[action as usize] += advice.weight / advice.actions.len() as f32;
                pull += advice.weight / advice.actions.len() as f32;
            }
        }
        if let Some(outcome) = lesson.outcome {
            let action = outcome.action as usize;
            let error =
                lesson.scale.success(outcome.reward).clamp(-2.0, 2.0) as f32 - belief[action];
            direction[action] += error;
            pull += error;
        }
        math::axpy(-pull, &belief, &mut direction);
        let size = math::dot(&direction, &direction);
        let step = |(index, value): (u32, f32)| {
            self.squares[index as usize] += value * value * size;
            self.settings.rate * value / self.squares[index as usize].sqrt()
        };
        let steps: Vec<f32> = lesson.row.iter().map(step).collect();
        self.weights
            .add_outer(lesson.row.indices, &steps, &direction);
        math::axpy(0.1, &direction, &mut self.bias);
        Ok(())
    }
}
