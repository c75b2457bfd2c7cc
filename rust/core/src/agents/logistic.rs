//! Online logistic regressions, side by side: several models, each with one for every action.

use serde::{Deserialize, Serialize};

use super::advice;
use crate::Result;
use crate::data::Row;
use crate::lesson::{Lesson, Outcome};
use crate::math::{self, Weights};
use crate::mean::Mean;
use crate::policy::Allowed;

/// Column `action · models + model` holds one regression. Each has its own step size, the rate
/// over the fourth root of its summed squared gradients, so none feels another's examples.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Logistic {
    models: usize,
    rate: f32,
    weights: Weights,
    biases: Vec<f32>,
    squares: Vec<f32>,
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

/// The log-odds that a new action starts at: hopeful, so that it is tried before a poor one.
const PRIOR: f32 = -1.0;
/// The bias is in every row, so it moves at this share of the weights' pace.
const BIAS_PACE: f32 = 0.1;

/// Takes one regression's gradient in, and gives the step of its weights.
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

    /// Makes room for the row's features, and gives its `average`. The two kinds of learning
    /// below follow this call, and step from the predictions that it made.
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

    /// Teaches that the advised actions earn `right` and the others nothing, with a weight for
    /// each model.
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

    /// An outcome as a target and a weight. The target is 1 for a success, 0 for a failure, and
    /// less with a penalty.
    ///
    /// A logging policy mostly plays an action where it is right, so its rare draws, which show
    /// where the action is wrong, weigh more: 1 / √probability, up to 10, over the mean of that.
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
