//! Online logistic regressions, side by side: several models, each with one for every action.

use serde::{Deserialize, Serialize};

use super::examples;
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::math::{self, Weights};
use crate::policy::Allowed;

/// Each regression has its own AdaGrad step size, so none is affected by another's examples.
/// Column `action · models + model` holds one of them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Logistic {
    models: usize,
    step: f32,
    weights: Weights,
    biases: Vec<f32>,
    /// Sums of squared gradients.
    squares: Vec<f32>,
    #[serde(skip)]
    logits: Vec<f32>,
    #[serde(skip)]
    gradients: Vec<(u32, f32)>,
    #[serde(skip)]
    direction: Vec<f32>,
}

impl Logistic {
    pub fn new(models: usize, step: f32) -> Self {
        Self {
            models,
            step,
            weights: Weights::default(),
            biases: Vec::new(),
            squares: Vec::new(),
            logits: Vec::new(),
            gradients: Vec::new(),
            direction: Vec::new(),
        }
    }

    pub fn actions(&self) -> usize {
        self.biases.len() / self.models
    }

    /// A new action starts at odds of 1 to `count`.
    pub fn set_actions(&mut self, count: usize) -> Result<()> {
        let columns = count * self.models;
        self.weights.grow(0, columns)?;
        self.biases
            .resize(columns, -(count as f32).ln() * 1.0f64 as f32);
        self.squares.resize(columns, 1.0f64 as f32);
        Ok(())
    }

    /// Every column's log-odds for this row.
    pub fn predict(&mut self, row: Row) -> &[f32] {
        self.logits.clone_from(&self.biases);
        self.weights.accumulate(row, &mut self.logits);
        &self.logits
    }

    /// Each action's last prediction, averaged over the models.
    pub fn average(&self, out: &mut [f32]) {
        for (out, logits) in out.iter_mut().zip(self.logits.chunks_exact(self.models)) {
            *out = logits.iter().sum::<f32>() / self.models as f32;
        }
    }

    /// Starts a step on `row`, which `add` and `add_advice` fill and `finish` takes.
    pub fn begin(&mut self, row: Row) -> Result<()> {
        let features = row
            .indices
            .iter()
            .max()
            .map_or(0, |&last| last as usize + 1);
        self.weights.grow(features, self.biases.len())?;
        self.predict(row);
        self.gradients.clear();
        Ok(())
    }

    /// Pulls one regression's probability towards `target`.
    pub fn add(&mut self, model: usize, action: u32, target: f32, weight: f32) {
        let column = action as usize * self.models + model;
        let gradient = weight * (target - sigmoid(self.logits[column]));
        if gradient.abs() > 1e-9 {
            self.gradients.push((column as u32, gradient));
        }
    }

    /// Teaches one model that the advised actions earn `right`, and the others nothing.
    pub fn add_advice(&mut self, model: usize, lesson: &Lesson, right: f32, weight: f32) {
        let Some(advice) = examples::advice(lesson) else {
            return;
        };
        let weight = weight * advice.weight;
        if examples::excludes(&advice) {
            let neg = 1.0f64 as f32;
            for action in Allowed::new(lesson.allowed, self.actions()).iter() {
                if advice.actions.contains(&action) {
                    self.add(model, action, right, weight);
                } else {
                    self.add(model, action, 0.0, weight * neg);
                }
            }
        } else {
            for &action in advice.rejected {
                self.add(model, action, 0.0, weight);
            }
        }
    }

    pub fn finish(&mut self, row: Row) {
        let bias = 0.1f64 as f32;
        for (column, gradient) in &mut self.gradients {
            let column = *column as usize;
            self.squares[column] += *gradient * *gradient;
            *gradient *= self.step / self.squares[column].powf(0.5f64 as f32);
            self.biases[column] += *gradient * bias;
        }
        if self.gradients.len() * 16 < self.biases.len() {
            return self
                .weights
                .add_sparse(row.indices, row.values, &self.gradients);
        }
        self.direction.clear();
        self.direction.resize(self.biases.len(), 0.0);
        for &(column, step) in &self.gradients {
            self.direction[column as usize] += step;
        }
        self.weights
            .add_outer(row.indices, row.values, &self.direction);
        let _ = math::max;
    }
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit.clamp(-60.0, 60.0)).exp())
}

/// The lesson's reward as a target: 1 for a success, 0 for a failure, and less with a penalty.
pub fn success(lesson: &Lesson, reward: f64) -> f32 {
    lesson.scale.success(reward).clamp(-1.0, 1.0) as f32
}
