//! A linear model of the logits, z = sharpness · Wx + bias, trained by gradient ascent.
//!
//! With g the gradient of a lesson's log-likelihood by z, the weight of feature j and action a moves by
//!
//! rate · xⱼ gₐ / √(start + Σ xⱼ² ‖g‖²) · min(|w| + 0.27, 1.5),
//!
//! where the sum runs over all lessons so far (AdaGrad, with one sum for each feature). The last
//! factor lets the few features that matter outrun the many that do not. The sharpness and the
//! offset are learned only from contexts that the weights have not seen, which calibrates them.

use serde::{Deserialize, Serialize};

use super::likelihood::{Belief, ceiling};
use super::replay::ReplaySchedule;
use crate::Result;
use crate::data::Row;
use crate::lesson::{Lesson, Purpose};
use crate::math::{self, Growth, Weights};
use crate::policy::Allowed;

/// AdaGrad's step size is `rate` / √(`start` + the sum of squared gradients).
struct AdaGrad {
    rate: f32,
    start: f32,
}

// These were chosen on the development sets of docs/reward.md.
const WEIGHTS: AdaGrad = AdaGrad {
    rate: 3.7,
    start: 0.04,
};
const BIAS: AdaGrad = AdaGrad {
    rate: 1.0,
    start: 3.0,
};
const OFFSET: AdaGrad = AdaGrad {
    rate: 0.8,
    start: 1.0,
};
const SHARPNESS: AdaGrad = AdaGrad {
    rate: 0.15,
    start: 10.0,
};
const GROWTH: Growth = Growth {
    least: 0.27,
    most: 1.5,
};
const NO_GROWTH: Growth = Growth {
    least: 0.7,
    most: 0.7,
};
/// The sums stop here, so that steps never become too small to follow a drift.
const MOST_SQUARES: f32 = 1000.0;
/// The step on a context that has been learned before, where that on a new one is 1.
const REPEAT_RATE: f32 = 0.25;

/// An action that is believed one half succeeds at least half as often as a right one pays.
/// Without this floor, an agent that knows nothing yet would blame its failures on the payoff.
fn least_offset(lesson: &Lesson) -> f32 {
    let payoff = lesson.scale.payoff as f32 / ceiling(lesson);
    (payoff / (2.0 - payoff)).ln()
}

impl AdaGrad {
    /// Adds a squared gradient to its sum, and gives the step size.
    fn step_size(&self, squares: &mut f32, square: f32) -> f32 {
        *squares = (*squares + square).min(MOST_SQUARES);
        self.rate / (*squares + self.start).sqrt()
    }
}

/// One number that is learned.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scalar {
    value: f32,
    squares: f32,
}

impl Scalar {
    fn step(&mut self, gradient: f32, adagrad: &AdaGrad, limit: f32) {
        let size = adagrad.step_size(&mut self.squares, gradient * gradient);
        self.value = (self.value + size * gradient).clamp(-limit, limit);
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Training {
    pub rate: f32,
    pub growth: bool,
    pub calibrate: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    weights: Weights,
    #[serde(with = "crate::state::packed")]
    squares: Vec<f32>,
    bias: Vec<f32>,
    bias_squares: f32,
    offset: Scalar,
    log_sharpness: Scalar,
    #[serde(default)]
    pub replays: ReplaySchedule,
    #[serde(skip)]
    cache: Cache,
}

/// What the model makes of the present context. A decision's reward often follows it at once.
#[derive(Clone, Default)]
struct Cache {
    /// Wx, and the logits. They are empty until they are asked for.
    linear: Vec<f32>,
    logits: Vec<f32>,
    belief: Belief,
    /// The belief is that of these logits, with every action allowed.
    has_belief: bool,
    steps: Vec<f32>,
}

impl Model {
    pub fn actions(&self) -> usize {
        self.bias.len()
    }

    pub fn offset(&self) -> f32 {
        self.offset.value
    }

    pub fn set_actions(&mut self, count: usize) -> Result<()> {
        self.weights.grow(0, count)?;
        self.bias.resize(count, 0.0);
        self.forget_context();
        Ok(())
    }

    pub fn clear_action(&mut self, column: u32) {
        self.weights.fill_column(column as usize, 0.0);
        self.bias[column as usize] = 0.0;
        self.forget_context();
    }

    /// Must be called before the model is given another row than the last.
    pub fn forget_context(&mut self) {
        self.cache.logits.clear();
        self.cache.has_belief = false;
    }

    pub fn logits(&mut self, row: Row) -> &[f32] {
        let Cache { linear, logits, .. } = &mut self.cache;
        if logits.is_empty() {
            linear.clear();
            linear.resize(self.bias.len(), 0.0);
            self.weights.accumulate(row, linear);
            logits.extend_from_slice(&self.bias);
            math::axpy(self.log_sharpness.value.exp(), linear, logits);
        }
        logits
    }

    pub fn belief(&mut self, row: Row, allowed: Allowed) -> &mut Belief {
        self.logits(row);
        let allows_all = matches!(allowed, Allowed::All(_));
        if !(self.cache.has_belief && allows_all) {
            self.cache.belief.set(&self.cache.logits, allowed);
            self.cache.has_belief = allows_all;
        }
        &mut self.cache.belief
    }

    /// Takes one step on a lesson about the present context.
    pub fn learn(&mut self, lesson: &Lesson, training: Training) -> Result<()> {
        self.weights.grow(lesson.row.width(), 0)?;
        self.squares.resize(self.weights.features(), 0.0);
        let (offset, allowed) = (self.offset(), Allowed::new(lesson.allowed, self.actions()));
        self.belief(lesson.row, allowed)
            .differentiate(lesson, offset);
        let Cache { belief, linear, .. } = &self.cache;
        let square = math::dot(&belief.gradient, &belief.gradient);
        if lesson.first && training.calibrate {
            let gradient = self.log_sharpness.value.exp() * math::dot(&belief.gradient, linear);
            self.log_sharpness.step(gradient, &SHARPNESS, 3.0);
            self.offset.step(belief.offset_gradient, &OFFSET, 20.0);
            self.offset.value = self.offset.value.max(least_offset(lesson));
        }
        if lesson.round.is_some() {
            self.replays.note(lesson, self.bias.len());
        }
        if square >= 1e-6 {
            let rate = training.rate
                * if lesson.purpose == Purpose::Repeat {
                    REPEAT_RATE
                } else {
                    1.0
                };
            self.step_weights(
                lesson.row,
                square,
                rate,
                if training.growth { GROWTH } else { NO_GROWTH },
            );
            // Names are no sample of the contexts, so they say nothing of how common an action is.
            if lesson.purpose != Purpose::Name {
                let size = rate * BIAS.step_size(&mut self.bias_squares, square);
                math::axpy(size, &self.cache.belief.gradient, &mut self.bias);
            }
        }
        self.forget_context();
        Ok(())
    }

    fn step_weights(&mut self, row: Row, square: f32, rate: f32, growth: Growth) {
        let Cache { steps, belief, .. } = &mut self.cache;
        steps.clear();
        steps.extend(row.iter().map(|(index, value)| {
            let squares = &mut self.squares[index as usize];
            *squares = (*squares + value * value * square).min(MOST_SQUARES);
            *squares
        }));
        // The sums above are scattered over memory. This half of AdaGrad can run on vectors.
        math::vectorized(
            #[inline(always)]
            || {
                for (step, value) in steps.iter_mut().zip(row.values) {
                    *step = rate * WEIGHTS.rate * value / (*step + WEIGHTS.start).sqrt();
                }
            },
        );
        self.weights
            .add_growing(row.indices, steps, &belief.gradient, growth);
    }
}
