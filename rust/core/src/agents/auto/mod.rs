//! The default agent: a few learners over the same lessons, weighted by how well they predict.
//!
//! It holds two views of the problem, and plays by the one that has predicted recent lessons better.
//!
//! - *Choice*: in each context a few actions are right, so one action's success speaks against the
//!   others. A linear softmax and the kernel are pooled into one belief ([`pool`]).
//! - *Value*: each action has a mean reward of its own ([`value`]).
//!
//! A learner that is dear and adds next to nothing is switched off. The agent `kernel` is this one
//! without its linear learners.

mod means;
mod pool;
mod ridge;
mod value;

use serde::{Deserialize, Serialize};

use super::kernel::{self, Finding, Kernel, Observation};
use super::softmax::{Belief, Model, Optimism, Training};
use super::{Assessment, Query, Recovery, Replays, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::{Lesson, Purpose, Scale};
use crate::math;
use crate::policy::Allowed;
use pool::Pool;
use value::{Inputs, Value};

/// About this many recent lessons decide which view leads.
const LEAD_WINDOW: f32 = 3000.0;
/// The view that suits the rewards, by whether they take two values, starts this many nats ahead.
const HEAD_START: f32 = 3.0;
/// A view that is this many nats behind has lost.
const DECISIVE_LEAD: f32 = 50.0;
/// A learner is dear from this many multiplications for each context.
const DEAR: usize = 50_000;
/// A dear kernel must add this many nats to the log-likelihood of a lesson.
const LEAST_KERNEL_GAIN: f32 = 0.02;
/// The kernel's weight for a reward that is a measurement, and not a plain success or failure.
const GRADED_WEIGHT: f32 = 0.3;
/// Advice that is less likely than this to be right gets no landmark.
const LEAST_CREDENCE: f32 = 0.05;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    landmarks: usize,
    noise: f32,
    optimism: f32,
    explore: f64,
}

impl Settings {
    pub const CHALLENGER: Self = Self {
        landmarks: 512,
        noise: 0.1,
        optimism: 2.8,
        explore: 0.0,
    };
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Auto {
    settings: Settings,
    actions: usize,
    softmax: Option<Model>,
    kernel: Option<Kernel>,
    pool: Pool,
    optimism: Optimism,
    value: Option<Value>,
    /// By how many nats the choice view has predicted recent lessons better than the value view.
    lead: f32,
    /// The scale in which the regressions hold rewards. It is fixed at the first reward.
    unit: Option<Scale>,
    /// The mean success of a right action, as of the last lesson.
    payoff: f32,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    Choice,
    Value,
}

/// What `stats` shows of the agent: the view that it plays by, and each learner's weight in that
/// view. A learner that is switched off has none.
#[derive(Serialize)]
pub struct Learners {
    pub view: View,
    linear: Option<f32>,
    kernel: Option<f32>,
    landmarks: usize,
}

impl Auto {
    pub fn new(settings: Settings, linear: bool) -> Self {
        let Settings {
            landmarks, noise, ..
        } = settings;
        Self {
            settings,
            actions: 0,
            softmax: linear.then(Model::default),
            kernel: (landmarks > 0).then(|| Kernel::new(kernel::Settings { landmarks, noise })),
            pool: Pool::default(),
            optimism: Optimism::default(),
            value: Some(Value::new(linear)),
            lead: 0.0,
            unit: None,
            payoff: 1.0,
        }
    }

    fn value_leads(&self) -> bool {
        let two_valued = self.unit.is_none_or(|unit| unit.two_valued);
        self.value.is_some() && self.lead + if two_valued { HEAD_START } else { -HEAD_START } < 0.0
    }

    /// The choice view's belief in the present context, and the offset of its likelihood.
    fn belief(&mut self, row: Row, allowed: Allowed) -> (&mut Belief, f32) {
        match (&mut self.softmax, &mut self.kernel) {
            (Some(softmax), None) => {
                let offset = softmax.offset();
                (softmax.belief(row, allowed), offset)
            }
            (softmax, kernel) => {
                let linear = softmax.as_mut().map(|softmax| softmax.logits(row));
                self.pool.combine(linear, values(kernel), allowed);
                let offset = self.pool.offset();
                (&mut self.pool.belief, offset)
            }
        }
    }

    /// Teaches the value view, and notes which view predicted the lesson better.
    fn learn_value(&mut self, lesson: &Lesson, allowed: Allowed) -> Result<()> {
        if self.value.is_none() || self.unit.is_none() {
            return Ok(());
        }
        let (belief, offset) = self.belief(lesson.row, allowed);
        let chance = lesson
            .outcome
            .map(|outcome| belief.success_chance(outcome.action, offset));
        let advice = lesson
            .advice
            .filter(|advice| advice.weight > 0.0 && !advice.actions.is_empty());
        let choice_agrees = advice.is_some_and(|advice| {
            let top = math::max(&belief.probabilities);
            advice
                .actions
                .iter()
                .any(|&action| belief.probabilities[action as usize] == top)
        });
        let (Some(value), Some(unit)) = (&mut self.value, self.unit) else {
            return Ok(());
        };
        let inputs = Inputs {
            row: lesson.row,
            kernel: values(&mut self.kernel),
        };
        self.lead *= 1.0 - LEAD_WINDOW.recip();
        if let Some(advice) = advice {
            // Where just one view's best action is advised, that counts as odds of 2 to 1 for it.
            let difference =
                f32::from(choice_agrees) - f32::from(value.learn_advice(inputs, allowed, advice)?);
            self.lead += advice.weight * difference * std::f32::consts::LN_2;
        }
        if let Some((outcome, chance)) = lesson.outcome.zip(chance) {
            let reward = in_unit(unit, lesson.scale, outcome.reward);
            let choice_error =
                reward - in_unit(unit, lesson.scale, lesson.scale.reward(chance.into()));
            let value_error = value.learn_reward(inputs, outcome.action as usize, reward)?;
            let nats = (value_error.powi(2) - choice_error.powi(2)) / (2.0 * value.noise());
            self.lead += nats.clamp(-2.0, 2.0);
        }
        Ok(())
    }

    /// Teaches the pool, and then the kernel.
    fn learn_kernel(&mut self, lesson: &Lesson, allowed: Allowed) -> Result<()> {
        if self.kernel.is_some() {
            self.belief(lesson.row, allowed);
        }
        let Some(kernel) = &mut self.kernel else {
            return Ok(());
        };
        if lesson.first {
            let linear = self
                .softmax
                .as_mut()
                .map(|softmax| softmax.logits(lesson.row));
            self.pool.learn(linear, kernel.values(), lesson);
        }
        let wrong = |actions: &[u32]| {
            let belief = |action: u32| {
                (
                    action,
                    self.pool.belief.probabilities[action as usize] + 1e-20,
                )
            };
            let left = || {
                allowed
                    .iter()
                    .filter(|action| !actions.contains(action))
                    .map(belief)
            };
            let total: f32 = left().map(|other| other.1).sum();
            let likeliest = left()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(action, p)| (action, p / total));
            Finding::Wrong {
                actions: actions.to_vec(),
                runner_up: likeliest.filter(|other| other.1 > 0.5),
            }
        };
        let advice = lesson.advice.filter(|advice| {
            advice.credence >= LEAST_CREDENCE || (!lesson.first && lesson.round.is_some())
        });
        let advice = advice.map(|advice| Observation {
            finding: match advice.actions.is_empty() && !advice.complete {
                true => wrong(advice.rejected),
                false => Finding::Right(advice.actions.to_vec()),
            },
            weight: advice.credence,
        });
        let outcome = lesson.outcome.zip(self.unit).map(|(outcome, unit)| {
            let (action, value) = (
                outcome.action,
                in_unit(unit, lesson.scale, outcome.reward).clamp(-10.0, 10.0),
            );
            let (finding, weight) = match lesson.scale.success(outcome.reward) > 0.5 {
                _ if !unit.two_valued || allowed.count() == 1 => {
                    (Finding::Earned { action, value }, GRADED_WEIGHT)
                }
                true => (Finding::Right(vec![action]), 1.0),
                // Where even a right action seldom pays, a failure says little. The noise λ of the
                // landmark then grows as the odds that a right action fails.
                false => (
                    wrong(&[action]),
                    self.settings.noise / (self.settings.noise + (1.0 - self.payoff) / self.payoff),
                ),
            };
            Observation { finding, weight }
        });
        kernel.learn(lesson, advice, outcome)
    }

    fn switch_off_dear_learners(&mut self, features: usize) {
        let gain = || match &self.value {
            Some(value) if self.value_leads() => value.kernel_gain(),
            _ => self.pool.kernel_gain(),
        };
        let price =
            self.kernel
                .as_ref()
                .map_or(0, |kernel| kernel.len() * (features + self.actions)) as f32
                / DEAR as f32;
        let linear_suffices = self.value_leads() || self.pool.weights()[0] > 0.5;
        if self.softmax.is_some()
            && linear_suffices
            && price > 1.0
            && gain() < price * LEAST_KERNEL_GAIN
        {
            self.kernel = None;
        }
        if self.lead > DECISIVE_LEAD && features * self.actions > DEAR / 20 {
            self.value = None;
        }
    }
}

fn values(kernel: &mut Option<Kernel>) -> &[f32] {
    kernel.as_mut().map_or(&[], Kernel::values)
}

/// A reward in the agent's fixed unit, drawn in if it is an outlier on the present scale.
fn in_unit(unit: Scale, present: Scale, reward: f64) -> f32 {
    unit.position(reward.clamp(present.least, present.most))
        .clamp(-1e6, 1e6) as f32
}

impl RowAgent for Auto {
    const PASSES: usize = 3;
    const RECOVERY: Recovery = Recovery::Challenge;

    fn untrained(&self) -> Self {
        Self::new(self.settings, self.softmax.is_some())
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.softmax
            .iter_mut()
            .try_for_each(|softmax| softmax.set_actions(count))?;
        self.value
            .iter_mut()
            .try_for_each(|value| value.set_actions(count))?;
        self.kernel
            .iter_mut()
            .for_each(|kernel| kernel.set_actions(count));
        self.optimism.set_actions(count);
        self.actions = count;
        Ok(())
    }

    fn clear_action(&mut self, column: u32) {
        self.softmax
            .iter_mut()
            .for_each(|softmax| softmax.clear_action(column));
        self.value
            .iter_mut()
            .for_each(|value| value.clear_action(column));
        self.kernel
            .iter_mut()
            .for_each(|kernel| kernel.clear_action(column));
        self.optimism.clear_action(column);
    }

    fn feature_bytes(&self, actions: usize) -> usize {
        self.softmax
            .as_ref()
            .map_or(1, |_| math::Weights::row_bytes(actions))
    }

    fn look_at(&mut self, unscaled: Row) -> Result<()> {
        self.softmax.iter_mut().for_each(Model::forget_context);
        self.kernel
            .iter_mut()
            .try_for_each(|kernel| kernel.look_at(unscaled))
    }

    /// Each action's mean reward.
    fn scores(&mut self, row: Row, out: &mut [f32]) {
        if let (true, Some(value)) = (self.value_leads(), &mut self.value) {
            let inputs = Inputs {
                row,
                kernel: values(&mut self.kernel),
            };
            out.copy_from_slice(value.estimates(inputs, Allowed::All(out.len())));
        } else {
            let payoff = self.payoff;
            out.copy_from_slice(&self.belief(row, Allowed::All(out.len())).0.probabilities);
            math::scale(payoff, out);
        }
        // An f32 cannot tell 10⁹ from 10⁹ + 1. Such rewards stay on the scale from 0 to 1.
        let unit = self.unit.unwrap_or(Scale::UNIT);
        let span = unit.high - unit.low;
        if (1e-20..1e20).contains(&span) && unit.low.abs() < 1e3 * span {
            out.iter_mut()
                .for_each(|score| *score = unit.low as f32 + span as f32 * *score);
        }
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        out.policy.reset(self.settings.explore);
        out.familiarity = self
            .kernel
            .as_mut()
            .map(|kernel| math::max(kernel.values()).clamp(0.0, 1.0));
        if let (true, Some(value)) = (self.value_leads(), &mut self.value) {
            let inputs = Inputs {
                row: query.row,
                kernel: values(&mut self.kernel),
            };
            return value.assess(inputs, query.allowed, out);
        }
        let (optimism, strength) = (std::mem::take(&mut self.optimism), self.settings.optimism);
        let belief = self.belief(query.row, query.allowed).0;
        out.belief.copy_from_slice(&belief.probabilities);
        optimism.choose(strength, &mut belief.masked, &mut out.policy);
        self.optimism = optimism;
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let allowed = Allowed::new(lesson.allowed, self.actions);
        match lesson.purpose {
            Purpose::New => {
                self.unit = self.unit.or(lesson.outcome.map(|_| lesson.scale));
                self.payoff = lesson.scale.payoff as f32;
                self.learn_value(lesson, allowed)?;
                self.learn_kernel(lesson, allowed)?;
                self.optimism.learn(lesson);
                self.switch_off_dear_learners(lesson.row.indices.len());
            }
            Purpose::Name => self.learn_kernel(lesson, allowed)?,
            Purpose::Repeat => {}
            Purpose::Rescale => {
                if let (Some(value), Some(unit), Some(outcome)) =
                    (&mut self.value, self.unit, lesson.outcome)
                {
                    let reward = in_unit(unit, lesson.scale, outcome.reward);
                    value.learn_reward(
                        Inputs {
                            row: lesson.row,
                            kernel: &[],
                        },
                        outcome.action as usize,
                        reward,
                    )?;
                }
                return Ok(());
            }
        }
        let training = Training {
            rate: 1.0,
            growth: true,
            calibrate: true,
        };
        self.softmax
            .iter_mut()
            .try_for_each(|softmax| softmax.learn(lesson, training))
    }

    fn take_replays(&mut self) -> Replays {
        Replays {
            count: self
                .softmax
                .as_mut()
                .map_or(0, |softmax| softmax.replays.take()),
            among: usize::MAX,
        }
    }

    fn forget(&mut self, rounds: &[u64]) -> Result<()> {
        self.kernel
            .iter_mut()
            .try_for_each(|kernel| kernel.forget(rounds))
    }

    /// The value view starts again once the usual failure or success has moved far in its unit.
    fn rescale(&mut self, scale: Scale) -> bool {
        let Some(unit) = &mut self.unit else {
            return false;
        };
        let (low, span) = (
            unit.position(scale.low),
            unit.position(scale.high) - unit.position(scale.low),
        );
        let has_moved =
            low.abs() > 3.0 || !(0.25..4.0).contains(&span) || scale.two_valued != unit.two_valued;
        if has_moved {
            let mut value = Value::new(self.softmax.is_some());
            (*unit, self.lead) = (scale, 0.0);
            self.value = value.set_actions(self.actions).is_ok().then_some(value);
        }
        has_moved
    }

    fn learners(&self) -> Option<Learners> {
        let (view, [linear, kernel]) = match (&self.value, &self.kernel) {
            (Some(value), _) if self.value_leads() => (View::Value, value.weights()),
            (_, Some(_)) => (View::Choice, self.pool.weights()),
            (_, None) => (View::Choice, [1.0, 0.0]),
        };
        Some(Learners {
            view,
            linear: self.softmax.as_ref().map(|_| linear),
            kernel: self.kernel.as_ref().map(|_| kernel),
            landmarks: self.kernel.as_ref().map_or(0, Kernel::len),
        })
    }
}
