//! The agents for candidates, and for fixed actions that have features.
//!
//! All of them learn weights that the candidates share ([`learner`]), so a new one is judged at
//! once. They differ in how they explore. docs/candidates.md has the equations.

mod block;
mod crosses;
mod dense;
mod described;
mod features;
mod inputs;
mod learner;
mod model;
mod numbers;

use std::io::{Read, Write};
use std::sync::Arc;

use serde::Deserialize;

pub use described::Described;

use super::{Agent, Assessment, Query, Recovery, Usage};
use crate::candidates::Candidates;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::round::Ids;
use crate::{Result, invalid, math, state};
use learner::{Learner, SLOPE};

/// `auto`'s default `optimism`, which stands for a bonus of one standard deviation here.
const USUAL_OPTIMISM: f32 = 2.8;
/// After t lessons, an id's variance counts 1 + `PATIENCE` ln t times in its bonus.
const PATIENCE: f32 = 0.2;

/// One step of learning. If Z(m) is an observation's probability given the predicted merit m, the
/// weights of the inputs φ move by `slope` Σφ, and their covariance Σ by −`curvature` Σφ(Σφ)ᵀ.
/// With normal noise, that is the Kalman filter.
#[derive(Clone, Copy)]
struct Step {
    /// ∂ln Z/∂m.
    slope: f32,
    /// −∂²ln Z/∂m².
    curvature: f32,
}

impl Step {
    /// Takes the step for one independent weight, whose variance is 1 − `explained`.
    #[inline(always)]
    fn apply(self, mean: &mut f32, explained: &mut f32, input: f32) {
        let moved = (1.0 - *explained) * input;
        *mean += self.slope * moved;
        *explained += self.curvature * moved * moved;
    }
}

/// The settings of the recipe of the same name that apply to candidates.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Exploration {
    /// Plays the highest merit plus one standard deviation of the independent weights. The block
    /// adds no bonus: numbers vary from round to round, which explores them anyway (Kannan et al.,
    /// 2018). An id counts for more as time goes on, as in UCB1, so none is given up for good.
    Auto { optimism: f32, explore: f64 },
    /// Plays the highest upper confidence bound of a ridge regression (Li et al., 2010).
    LinUcb { alpha: f32, ridge: f32 },
    /// Draws one of several models, and plays its best candidate (Eckles and Kaptein, 2014). All of
    /// them agree about an untried one, so model n adds 1 / n of a bonus like that of `Auto`.
    Bootstrap { replicates: usize, optimism: f32 },
}

#[derive(Deserialize)]
struct Settings {
    #[serde(flatten)]
    exploration: Exploration,
    memory_mb: f64,
}

/// A fresh built-in agent for candidates, from its name and its settings as JSON.
pub fn build(name: &str, json: &str, seed: u64) -> Result<Box<dyn Agent>> {
    if !["auto", "linucb", "bootstrap-ts"].contains(&name) {
        return Err(invalid!(
            "agent {name} takes neither candidates nor features of actions; choose auto, linucb, \
             bootstrap-ts or an agent of your own"
        ));
    }
    let Settings {
        exploration,
        memory_mb,
    } = state::settings(json)?;
    let (models, ridge) = match exploration {
        Exploration::Auto { .. } => (1, None),
        Exploration::LinUcb { ridge, .. } => (1, Some(ridge)),
        Exploration::Bootstrap { replicates, .. } => (replicates, None),
    };
    let learner = Learner::new(learner::Settings {
        models,
        ridge,
        memory_mb,
        seed,
    });
    Ok(Box::new(Shared {
        learner,
        exploration,
    }))
}

struct Shared {
    learner: Learner,
    exploration: Exploration,
}

/// The candidates of a query or a lesson, for an agent that takes nothing else.
pub fn required(candidates: Option<&Arc<Candidates>>) -> Result<&Arc<Candidates>> {
    candidates.ok_or_else(no_candidates)
}

pub fn no_candidates() -> crate::Error {
    invalid!("candidates: this bandit has no actions of its own, so each call must bring some")
}

pub fn has_actions() -> crate::Error {
    invalid!("candidates: this bandit has actions of its own; Bandit() makes one that has none")
}

impl Shared {
    fn assess_one(&mut self, query: &Query, out: &mut Assessment) -> Result<()> {
        let candidates = required(query.candidates)?;
        let estimates = self.learner.estimate(query.row, candidates, query.round);
        let mut estimates = estimates.to_vec();
        let (deviations, explore) = match self.exploration {
            Exploration::Auto { optimism, explore } => (optimism / USUAL_OPTIMISM, explore),
            Exploration::Bootstrap { optimism, .. } => (optimism / USUAL_OPTIMISM, 0.0),
            Exploration::LinUcb { alpha, ridge } => {
                let blocks = estimates.iter_mut().zip(self.learner.block_variances());
                blocks.for_each(|(estimate, exact)| estimate.variance += exact);
                ((SLOPE * alpha / ridge.sqrt()).min(1e30), 0.0)
            }
        };
        let patience = match self.exploration {
            Exploration::LinUcb { .. } => 0.0,
            _ => PATIENCE * (self.learner.lessons as f32).ln_1p(),
        };
        let (count, share) = (candidates.len(), (self.learner.models.len() as f32).recip());
        let (mut values, mut belief) = (vec![0.0; count], vec![0.0; count]);
        out.policy.reset(explore);
        out.policy.priority.resize(count, 0.0);
        out.belief.fill(0.0);
        let each = self.learner.models.iter().zip(estimates.chunks(count));
        for (number, (model, estimates)) in (1u16..).zip(each) {
            values.clear();
            values.extend(estimates.iter().map(|estimate| estimate.mean));
            let sharpness =
                model.sharpness(estimates) * self.learner.temperature.sharpness() as f32;
            math::softmax(&values, math::max(&values), sharpness, &mut belief);
            math::axpy(share, &belief, &mut out.belief);
            for (value, estimate) in values.iter_mut().zip(estimates) {
                *value += deviations / f32::from(number)
                    * (estimate.variance + patience * estimate.id_variance).sqrt();
            }
            out.policy.vote(&values, math::max(&values));
            math::axpy(share, &values, &mut out.policy.priority);
        }
        Ok(())
    }
}

impl Agent for Shared {
    fn takes_candidates(&self) -> bool {
        true
    }

    fn usage(&self) -> Usage {
        self.learner.usage()
    }

    fn set_actions(&mut self, _count: usize) -> Result<()> {
        Ok(())
    }

    fn reset(&mut self) -> bool {
        self.learner = Learner::new(self.learner.settings);
        true
    }

    fn scores(&mut self, _rows: &[Row], _out: &mut [f32]) -> Result<()> {
        Err(no_candidates())
    }

    fn score_candidates(
        &mut self,
        row: Row,
        candidates: &Arc<Candidates>,
        out: &mut [f32],
    ) -> Result<()> {
        self.learner.scores(row, candidates, out);
        Ok(())
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()> {
        let mut pairs = queries.iter().zip(out);
        pairs.try_for_each(|(query, out)| self.assess_one(query, out))
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        self.learner.learn(lesson, required(lesson.candidates)?);
        Ok(())
    }

    fn unsettle(&mut self) {
        self.learner.unsettle();
    }

    fn recovery(&self) -> Recovery {
        Recovery::Rebuild
    }

    fn keeps(&self, ids: &Ids) -> bool {
        self.learner.keeps(ids)
    }

    fn forget(&mut self, ids: &Ids) -> Result<()> {
        self.learner.forget(ids);
        Ok(())
    }

    fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, &self.learner)
    }

    fn restore(&mut self, input: &mut dyn Read) -> Result<()> {
        self.learner = state::read(input)?;
        Ok(())
    }
}
