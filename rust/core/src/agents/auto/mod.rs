//! The default agent: a few learners over the same lessons, weighted by how well they predict.
//!
//! It holds two views of the problem, and plays by the one that has predicted recent lessons better.
//!
//! - *Choice*: in each context a few actions are right, so one action's success speaks against the
//!   others. A linear softmax and the kernel are pooled into one belief ([`pool`]). On text,
//!   the actions' [`clusters`] add to the kernel's values.
//! - *Value*: each action has a mean reward of its own ([`value`]).
//!
//! A learner that is dear and adds next to nothing is switched off. The agent `kernel` is this one
//! without its linear learners.

mod clusters;
mod economy;
mod lead;
mod means;
mod observations;
mod pool;
mod ridge;
mod value;

use serde::{Deserialize, Serialize};

pub use clusters::GUESSES_KEPT;

use super::kernel::{self, Kernel};
use super::softmax::{Belief, Model, Optimism, Training};
use super::{Assessment, Query, Recovery, Replays, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::{Advice, Lesson, Purpose, Scale};
use crate::math;
use crate::mean::Mean;
use crate::policy::Allowed;
use crate::round::Ids;
use clusters::Clusters;
use lead::Lead;
use pool::Pool;
use value::{Inputs, Value, agreement};

/// Below this share of failures, the share of uniform plays falls in proportion, to a tenth at most.
const RARE_FAILURES: f64 = 0.1;
/// About this many recent rewards count towards the share of failures.
const FAILURE_WINDOW: f64 = 500.0;
/// While no reward has come, an answer counts as this many successes among those, since
/// uniform plays teach nothing without rewards.
const ANSWER_AS_SUCCESSES: f64 = 5.0;
/// For each new reward, the linear learner repeats this many stored examples times the squared
/// share of successes, and at most one. Repeating a store that is mostly failures does harm.
const REWARD_REPLAYS: f32 = 3.0;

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
    #[serde(default)]
    clusters: Clusters,
    pool: Pool,
    optimism: Optimism,
    value: Option<Value>,
    lead: Lead,
    /// The scale in which the regressions hold rewards. It is fixed at the first reward.
    unit: Option<Scale>,
    /// The mean success of a right action, as of the last lesson.
    payoff: f32,
    /// The share of recent rewards that were failures.
    failures: Mean,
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
            clusters: Clusters::new(linear),
            pool: Pool::default(),
            optimism: Optimism::default(),
            value: Some(Value::new(linear)),
            lead: Lead::default(),
            unit: None,
            payoff: 1.0,
            failures: Mean::default(),
        }
    }

    fn value_leads(&self) -> bool {
        let two_valued = self.unit.is_none_or(|unit| unit.two_valued);
        self.value.is_some() && self.lead.favours_value(two_valued)
    }

    /// Whether any learner but the linear one has a say in the present context.
    fn is_pooled(&self) -> bool {
        self.kernel.is_some() || self.clusters.have_scores()
    }

    /// The choice view's belief in the present context, and the offset of its likelihood.
    fn belief(&mut self, row: Row, allowed: Allowed) -> (&mut Belief, f32) {
        match (self.is_pooled(), &mut self.softmax) {
            (false, Some(softmax)) => {
                let offset = softmax.offset();
                (softmax.belief(row, allowed), offset)
            }
            (_, softmax) => {
                let linear = softmax.as_mut().map(|softmax| softmax.logits(row));
                self.clusters
                    .score(self.actions, self.pool.cluster_scores());
                self.pool.combine(linear, values(&mut self.kernel), allowed);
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
        // Where only outcomes are taught, an expert's pick that paid stands for the advice.
        let paid_pick = lesson.outcome.as_ref().filter(|outcome| {
            lesson.first && outcome.is_experts_pick() && lesson.scale.is_success(outcome.reward)
        });
        let advice = lesson
            .advice
            .or(paid_pick.map(|outcome| Advice::sure(std::slice::from_ref(&outcome.action))));
        let advice = advice.filter(|advice| advice.weight > 0.0 && !advice.actions.is_empty());
        let choice_agreement = advice.map_or(0.0, |advice| {
            agreement(&belief.probabilities, advice.actions)
        });
        let (Some(value), Some(unit)) = (&mut self.value, self.unit) else {
            return Ok(());
        };
        let inputs = Inputs {
            row: lesson.row,
            kernel: values(&mut self.kernel),
        };
        if let Some(advice) = advice {
            let value_agreement = value.learn_advice(inputs, allowed, advice)?;
            self.lead
                .judge_advice(choice_agreement, value_agreement, advice.weight);
        }
        if let Some((outcome, chance)) = lesson.outcome.zip(chance) {
            let reward = in_unit(unit, lesson.scale, outcome.reward);
            let prediction =
                reward - value.learn_reward(inputs, outcome.action as usize, reward)?;
            // Rewards that are all alike, or that follow an expert's pick, test no ranking.
            if lesson.scale.varies && !outcome.is_experts_pick() {
                self.lead
                    .judge_reward(reward, chance, prediction, value.noise());
            }
        }
        Ok(())
    }

    fn learn_pool(&mut self, lesson: &Lesson, allowed: Allowed) {
        // Where only failures are reported, or only successes, they would make every learner look
        // wrong, or right.
        let outcome = lesson.outcome.filter(|_| lesson.scale.varies);
        if self.is_pooled() && lesson.first && (outcome.is_some() || lesson.advice.is_some()) {
            self.belief(lesson.row, allowed);
            let linear = (self.softmax.as_mut()).map(|softmax| softmax.logits(lesson.row));
            self.pool.learn(linear, &Lesson { outcome, ..*lesson });
        }
    }

    fn learn_kernel(&mut self, lesson: &Lesson, allowed: Allowed) -> Result<()> {
        // The pool tells how noisy right and wrong are, which says nothing of other rewards.
        let noise = match self.value_leads() {
            true => self.settings.noise,
            false => self.settings.noise.max(self.pool.kernel_noise()),
        };
        let Some(kernel) = &mut self.kernel else {
            return Ok(());
        };
        let advice = observations::of_advice(lesson);
        let outcome = (self.unit)
            .and_then(|unit| observations::of_reward(lesson, allowed, unit, kernel.noise()));
        kernel.learn(lesson, advice, outcome)?;
        kernel.refit_if_due(noise)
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
        self.clusters.set_actions(count);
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
        self.clusters.clear_action(column);
        self.optimism.clear_action(column);
    }

    fn feature_bytes(&self, actions: usize) -> usize {
        self.softmax
            .as_ref()
            .map_or(1, |_| math::Weights::row_bytes(actions))
    }

    fn look_at(&mut self, unscaled: Row) -> Result<()> {
        self.softmax.iter_mut().for_each(Model::forget_context);
        self.clusters.look_at(unscaled);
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
        self.unit.unwrap_or(Scale::UNIT).to_rewards(out);
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        // Uniform plays are mostly mistakes. An agent that hardly ever fails makes fewer of them.
        let failures = self.failures.with_prior(1.0, 10.0) / RARE_FAILURES;
        out.policy
            .reset(self.settings.explore * failures.clamp(0.1, 1.0));
        out.familiarity = self.kernel.as_mut().map(Kernel::familiarity);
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
                self.learn_pool(lesson, allowed);
                self.learn_kernel(lesson, allowed)?;
                self.optimism.learn(lesson);
                if let Some(outcome) = lesson.outcome.filter(|_| lesson.scale.varies) {
                    let failed =
                        !lesson.scale.two_valued || !lesson.scale.is_success(outcome.reward);
                    self.failures.add(f64::from(failed), 1.0, FAILURE_WINDOW);
                    if let Some(softmax) = self.softmax.as_mut().filter(|_| lesson.round.is_some())
                    {
                        let successes = 1.0 - self.failures.value as f32;
                        softmax
                            .replays
                            .add((REWARD_REPLAYS * successes * successes).min(1.0));
                    }
                } else if self.unit.is_none() && lesson.round.is_some() {
                    self.failures
                        .add(0.0, ANSWER_AS_SUCCESSES, 2.0 * FAILURE_WINDOW);
                }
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
        self.clusters.learn(lesson);
        let training = Training {
            rate: 1.0,
            growth: true,
            calibrate: true,
        };
        self.softmax
            .iter_mut()
            .try_for_each(|softmax| softmax.learn(lesson, training))
    }

    fn learn_guess(&mut self, unscaled: Row, action: u32, confidence: f32) -> bool {
        let can_read = self.clusters.can_read(unscaled);
        if can_read {
            self.clusters.look_at(unscaled);
            self.clusters.learn_guess(action, confidence);
        }
        can_read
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

    fn keeps(&self, ids: &Ids) -> bool {
        self.clusters.keeps(ids) || self.kernel.iter().any(|kernel| kernel.keeps(ids))
    }

    fn forget(&mut self, ids: &Ids) -> Result<()> {
        self.clusters.empty();
        self.kernel
            .iter_mut()
            .try_for_each(|kernel| kernel.forget(ids))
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
            (*unit, self.lead) = (scale, Lead::default());
            self.value = value.set_actions(self.actions).is_ok().then_some(value);
        }
        has_moved
    }

    fn learners(&self) -> Option<Learners> {
        let (view, [linear, kernel]) = match &self.value {
            Some(value) if self.value_leads() => (View::Value, value.weights()),
            _ if self.kernel.is_some() || self.clusters.read_words() => {
                (View::Choice, self.pool.weights())
            }
            _ => (View::Choice, [1.0, 0.0]),
        };
        Some(Learners {
            view,
            linear: self.softmax.as_ref().map(|_| linear),
            kernel: self.kernel.as_ref().map(|_| kernel),
            landmarks: self.kernel.as_ref().map_or(0, Kernel::len),
        })
    }
}
