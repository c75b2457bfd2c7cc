//! The contexts that an expert has answered, which narrow every action's width.
//!
//! An answer says of each action whether it is right, but only the advised ones and their nearest
//! rivals take it as an observation. The rest would keep their widths, and be explored for what is
//! already known. So one more arm observes each answered context, and no action that the answers
//! covered is wider than that arm.

use serde::{Deserialize, Serialize};

use super::arm::{Arm, Work};
use super::context::Context;
use super::dense::Dense;
use crate::Result;
use crate::agents::advice;
use crate::lesson::Lesson;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answered {
    arm: Arm,
    observations: usize,
    /// Whether each action could be played in all of those contexts.
    covered: Vec<bool>,
    /// The arm's variance for the context of the last `cap_all`.
    #[serde(skip)]
    variance: f64,
}

impl Answered {
    /// The arm is read in every round, so a wide one takes no more observations than this.
    const OBSERVATIONS: usize = 256;

    pub fn observations(&self) -> usize {
        self.observations
    }

    pub fn set_actions(&mut self, count: usize) {
        self.covered.resize(count, self.observations == 0);
    }

    pub fn clear_action(&mut self, action: usize) {
        self.covered[action] = self.observations == 0;
    }

    fn weight(&self, lesson: &Lesson, z: &Context) -> Option<f64> {
        let advice = advice::of(lesson).filter(advice::excludes)?;
        let affordable = self.observations < Self::OBSERVATIONS || self.arm.stays_narrow(z);
        affordable.then_some(f64::from(advice.weight))
    }

    /// As [`Arm::reserve`].
    pub fn reserve(&mut self, lesson: &Lesson, z: &Context, ridge: f64) -> Result<Option<Dense>> {
        self.weight(lesson, z)
            .map_or(Ok(None), |_| self.arm.reserve(z, ridge))
    }

    pub fn observe(
        &mut self,
        lesson: &Lesson,
        z: &Context,
        ridge: f64,
        room: Option<Dense>,
        work: &mut Work,
    ) {
        let Some(weight) = self.weight(lesson, z) else {
            return;
        };
        self.arm.update(z, (weight, ridge), room, work, |_, _| {});
        self.observations += 1;
        if let Some(allowed) = lesson.allowed {
            for (action, covered) in (0..).zip(&mut self.covered) {
                *covered &= allowed.binary_search(&action).is_ok();
            }
        }
    }

    /// Lowers every action's variance for `z` to the cap.
    pub fn cap_all(&mut self, z: &Context, ridge: f64, work: &mut Work, variances: &mut [f64]) {
        self.variance = f64::INFINITY;
        if self.observations > 0 {
            self.variance = self.arm.variance(z, ridge, 0.0, work).unwrap_or(0.0);
            for (action, variance) in variances.iter_mut().enumerate() {
                *variance = self.cap(action, *variance);
            }
        }
    }

    /// Lowers one action's variance, for the context of the last `cap_all`.
    pub fn cap(&self, action: usize, variance: f64) -> f64 {
        if self.covered[action] {
            variance.min(self.variance)
        } else {
            variance
        }
    }
}
