//! Several models that each have an online logistic regression for every action.
//!
//! A regression predicts p = σ(wᵀx + bias). Given a target y with some weight, its gradient is
//! g = weight · (y − p), and it takes the step
//!
//! w ← w + rate · g x / (1 + Σ g²)^¼,
//!
//! where the sum runs over that regression's own past gradients. So an action that is seldom played
//! keeps large steps, however often the others are.

use serde::{Deserialize, Serialize};

use super::advice;
use crate::Result;
use crate::data::Row;
use crate::lesson::{Lesson, Outcome};
use crate::math::{self, Weights};
use crate::mean::Mean;
use crate::policy::Allowed;

/// All regressions share one table, in which each has the column `action · models + model`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Logistic {
    models: usize,
    rate: f32,
    weights: Weights,
    biases: Vec<f32>,
    /// 1 + Σ g², for each column.
    squares: Vec<f32>,
    /// The mean importance weight of the logged outcomes so far.
    importance: Mean,
    #[serde(skip)]
    logits: Vec<f32>,
    #[serde(skip)]
    means: Vec<f32>,
    #[serde(skip)]
    dense: Vec<f32>,
    #[serde(skip)]
    steps: Vec<f32>,
}

/// A new action's log-odds. They are high enough that it is tried before one that has often failed.
const PRIOR: f32 = -1.0;
/// The bias is updated by every row, so its steps are only this share of the weights'.
const BIAS_PACE: f32 = 0.1;

/// Updates one regression's sum of squares and bias, and returns the factor of x in its step.
#[inline(always)]
fn step(rate: f32, gradient: f32, squares: &mut f32, bias: &mut f32) -> f32 {
    // Anything smaller would teach nothing, and lead to denormal numbers.
    let gradient = if gradient.abs() > 1e-9 { gradient } else { 0.0 };
    *squares += gradient * gradient;
    let step = rate * gradient / squares.sqrt().sqrt();
    *bias += BIAS_PACE * step;
    step
}

impl Logistic {
    pub fn new(models: usize, rate: f32) -> Self {
        Self {
            models,
            rate,
            ..Self::default()
        }
    }

    pub fn set_actions(&mut self, count: usize) -> Result<()> {
        let columns = count * self.models;
        // Asking for one feature's weights refuses a shape that could never learn.
        self.weights.grow(1, columns)?;
        self.biases.resize(columns, PRIOR);
        self.squares.resize(columns, 1.0);
        Ok(())
    }

    /// Regressions with the same settings, and no actions.
    pub fn untrained(&self) -> Self {
        Self::new(self.models, self.rate)
    }

    pub fn feature_bytes(&self, actions: usize) -> usize {
        Weights::row_bytes(actions * self.models)
    }

    /// Returns all of one action's regressions to their starting state.
    pub fn clear_action(&mut self, action: usize) {
        for column in action * self.models..(action + 1) * self.models {
            self.weights.fill_column(column, 0.0);
            (self.biases[column], self.squares[column]) = (PRIOR, 1.0);
        }
    }

    /// Every column's log-odds for this row.
    pub fn predict(&mut self, row: Row) -> &[f32] {
        self.logits.clone_from(&self.biases);
        self.weights.accumulate(row, &mut self.logits);
        &self.logits
    }

    /// Each action's log-odds for this row, averaged over the models.
    pub fn average(&mut self, row: Row) -> &mut [f32] {
        self.predict(row);
        let share = (self.models as f32).recip();
        let actions = self.logits.chunks_exact(self.models);
        self.means.clear();
        self.means
            .extend(actions.map(|logits| logits.iter().sum::<f32>() * share));
        &mut self.means
    }

    /// Allocates weights for the row's features, and returns its [`average`](Self::average). Call
    /// this before `learn_action` or `learn_advice`, which use the predictions that it makes.
    pub fn prepare(&mut self, row: Row) -> Result<&[f32]> {
        self.weights.grow(row.width(), self.biases.len())?;
        Ok(self.average(row))
    }

    /// Teaches one action, with a (target, weight) for each model.
    pub fn learn_action(
        &mut self,
        row: Row,
        action: u32,
        examples: impl Iterator<Item = (f32, f32)>,
    ) {
        let first = action as usize * self.models;
        self.dense.resize(self.models, 0.0);
        math::sigmoid(&self.logits[first..first + self.models], &mut self.dense);
        self.steps.clear();
        for ((column, predicted), (target, weight)) in (first..).zip(&self.dense).zip(examples) {
            let (squares, bias) = (&mut self.squares[column], &mut self.biases[column]);
            let gradient = weight * (target - predicted);
            self.steps.push(step(self.rate, gradient, squares, bias));
        }
        self.weights.add_narrow(row, first, &self.steps);
    }

    /// Teaches every allowed action at once: the target is `right` for an advised action, and 0 for
    /// any other. `weights` has a weight for each model.
    pub fn learn_advice(&mut self, lesson: &Lesson, right: f32, weights: &[f32]) {
        let Some(advice) = advice::of(lesson) else {
            return;
        };
        if !advice::excludes(&advice) {
            for &action in advice.rejected {
                let examples = weights.iter().map(|weight| (0.0, weight * advice.weight));
                self.learn_action(lesson.row, action, examples);
            }
            return;
        }
        let Self {
            models,
            rate,
            dense,
            means: allowed,
            ..
        } = self;
        dense.resize(self.logits.len(), 0.0);
        math::sigmoid(&self.logits, dense);
        for &action in advice.actions {
            let errors = &mut dense[action as usize * *models..][..*models];
            errors.iter_mut().for_each(|error| *error -= right);
        }
        // `dense` now holds p − y. An action that is not allowed gets the weight 0.
        allowed.fill(advice.weight);
        Allowed::new(lesson.allowed, allowed.len()).mask(allowed);
        for (errors, share) in dense.chunks_exact_mut(*models).zip(allowed.iter()) {
            let terms = errors.iter_mut().zip(weights);
            terms.for_each(|(error, weight)| *error *= -weight * share.max(0.0));
        }
        let (rate, columns) = (
            *rate,
            dense
                .iter_mut()
                .zip(&mut self.squares)
                .zip(&mut self.biases),
        );
        math::vectorized(
            #[inline(always)]
            || {
                for ((gradient, squares), bias) in columns {
                    *gradient = step(rate, *gradient, squares, bias);
                }
            },
        );
        self.weights
            .add_outer(lesson.row.indices, lesson.row.values, dense);
    }

    /// Turns an outcome into a target and a weight. The target is 1 for a success and 0 for a
    /// failure, and a penalty can take it down to −1.
    ///
    /// The weight is 1 in a live round. A log mostly shows an action where it is right, and only the
    /// logger's rare draws show where it is wrong. So a logged outcome has the importance weight
    /// min(1 / √probability, 10), divided by the mean of those weights.
    pub fn example(&mut self, lesson: &Lesson, outcome: &Outcome) -> (f32, f32) {
        let target = lesson.scale.success(outcome.reward).clamp(-1.0, 1.0) as f32;
        let Some(probability) = outcome.probability.filter(|_| lesson.round.is_none()) else {
            return (target, 1.0);
        };
        let importance = probability.sqrt().recip().min(10.0);
        self.importance.add(importance, 1.0, f64::INFINITY);
        (target, (importance / self.importance.value) as f32)
    }
}
