//! Lowers every action's uncertainty in contexts like those that an expert has answered.
//!
//! An answer tells, for every action, whether it is right. To save memory, only the advised actions
//! and their closest rivals observe it. The other actions would stay uncertain, and LinUCB would
//! explore them to find out what it has been told already. So one extra arm observes every answered
//! context, and its variance zᵀA⁻¹z is a cap on that of each action that the answers covered.

use serde::{Deserialize, Serialize};

use super::arm::{Arm, Buffers};
use super::dense::Dense;
use super::regressors::Regressors;
use crate::Result;
use crate::agents::advice;
use crate::lesson::Lesson;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answered {
    arm: Arm,
    observations: usize,
    /// Whether each action was allowed in every answered context.
    covered: Vec<bool>,
    /// The arm's variance for the context of the last `cap_all`.
    #[serde(skip)]
    variance: f64,
}

impl Answered {
    /// The arm is read in every round. With many features it stops at this many observations.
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

    /// The weight with which the arm observes this lesson, if it does.
    fn weight(&self, lesson: &Lesson, z: &Regressors) -> Option<f64> {
        let advice = advice::of(lesson).filter(advice::excludes)?;
        let affordable = self.observations < Self::OBSERVATIONS || self.arm.stays_narrow(z);
        affordable.then_some(f64::from(advice.weight))
    }

    /// As [`Arm::reserve`].
    pub fn reserve(
        &mut self,
        lesson: &Lesson,
        z: &Regressors,
        ridge: f64,
    ) -> Result<Option<Dense>> {
        self.weight(lesson, z)
            .map_or(Ok(None), |_| self.arm.reserve(z, ridge))
    }

    pub fn observe(
        &mut self,
        lesson: &Lesson,
        z: &Regressors,
        ridge: f64,
        room: Option<Dense>,
        buffers: &mut Buffers,
    ) {
        let Some(weight) = self.weight(lesson, z) else {
            return;
        };
        self.arm
            .update(z, (weight, ridge), room, buffers, |_, _| {});
        self.observations += 1;
        if let Some(allowed) = lesson.allowed {
            for (action, covered) in (0..).zip(&mut self.covered) {
                *covered &= allowed.binary_search(&action).is_ok();
            }
        }
    }

    /// Lowers every action's variance for `z` to the cap.
    pub fn cap_all(
        &mut self,
        z: &Regressors,
        ridge: f64,
        buffers: &mut Buffers,
        variances: &mut [f64],
    ) {
        self.variance = f64::INFINITY;
        if self.observations > 0 {
            self.variance = self.arm.variance(z, ridge, 0.0, buffers).unwrap_or(0.0);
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
