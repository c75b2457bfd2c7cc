//! Pools the linear model's logits s, the kernel's values f and the centroids' cosines c.
//!
//! The belief's logits are z = β₁ s + β₂ (f + w c). The weights and the likelihood's offset are
//! fitted by online Newton steps on each lesson, *before* any learner has seen it. So they reward
//! honest prediction, and they calibrate the belief as well.

use serde::{Deserialize, Serialize};

use crate::agents::softmax::Belief;
use crate::lesson::Lesson;
use crate::math;
use crate::policy::Allowed;

/// Where β₁, β₂ and the offset start, and their prior standard deviations. The kernel's values lie
/// between 0 and 1, so its weight is of the order of the logit of a sure choice.
const START: [f32; 3] = [0.3, 6.0, 0.0];
const DEVIATIONS: [f32; 3] = [0.3, 4.0, 1.0];
/// The prior standard deviation of w, which starts at 1.
const CENTROID_DEVIATION: f32 = 0.3;
/// About this many recent lessons count.
const WINDOW: f32 = 1000.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pool {
    parameters: [f32; 3],
    /// The sum of the outer products of recent gradients, which estimates the Fisher information.
    information: [[f32; 3]; 3],
    lessons: f32,
    /// w − 1, and the sum of its recent squared gradients.
    #[serde(default)]
    centroid_shift: f32,
    #[serde(default)]
    centroid_information: f32,
    /// c in the present context, which the caller writes. It is empty without an embedding.
    #[serde(skip)]
    pub cosines: Vec<f32>,
    /// f + w c.
    #[serde(skip)]
    values: Vec<f32>,
    #[serde(skip)]
    logits: Vec<f32>,
    #[serde(skip)]
    pub belief: Belief,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            parameters: START,
            information: [[0.0; 3]; 3],
            lessons: 0.0,
            centroid_shift: 0.0,
            centroid_information: 0.0,
            cosines: Vec::new(),
            values: Vec::new(),
            logits: Vec::new(),
            belief: Belief::default(),
        }
    }
}

impl Pool {
    pub fn offset(&self) -> f32 {
        self.parameters[2]
    }

    /// The weights of the linear model and of the kernel.
    pub fn weights(&self) -> [f32; 2] {
        [self.parameters[0], self.parameters[1]]
    }

    pub fn combine(&mut self, linear: Option<&[f32]>, kernel: &[f32], allowed: Allowed) {
        kernel.clone_into(&mut self.values);
        if !self.cosines.is_empty() {
            math::axpy(1.0 + self.centroid_shift, &self.cosines, &mut self.values);
        }
        self.values.clone_into(&mut self.logits);
        math::scale(self.parameters[1], &mut self.logits);
        if let Some(linear) = linear {
            math::axpy(self.parameters[0], linear, &mut self.logits);
        }
        self.belief.set(&self.logits, allowed);
    }

    /// Follows a call of `combine` with the same scores.
    pub fn learn(&mut self, linear: Option<&[f32]>, lesson: &Lesson) {
        self.belief.differentiate(lesson, self.offset());
        let along = |scores: &[f32]| math::dot(&self.belief.gradient, scores);
        let gradient = [
            linear.map_or(0.0, along),
            along(&self.values),
            self.belief.offset_gradient,
        ];
        let fade = 1.0 - WINDOW.recip();
        if !self.cosines.is_empty() {
            let slope = self.parameters[1] * along(&self.cosines);
            self.centroid_information = self.centroid_information * fade + slope * slope;
            let precision = self.centroid_information + CENTROID_DEVIATION.powi(-2);
            self.centroid_shift = (self.centroid_shift + slope / precision).clamp(-1.0, 1.0);
        }
        self.lessons = self.lessons * fade + 1.0;
        for (row, first) in self.information.iter_mut().zip(gradient) {
            for (entry, second) in row.iter_mut().zip(gradient) {
                *entry = *entry * fade + first * second;
            }
        }
        let step = self.solve(gradient);
        // The kernel always has some say, since without the linear model nothing else ranks.
        let least = [0.0, 0.1, -20.0];
        for place in 0..3 {
            self.parameters[place] =
                (self.parameters[place] + step[place]).clamp(least[place], 100.0);
        }
    }

    /// What the log-likelihood of a lesson would lose, on average, without the kernel:
    /// β₂² / (2 var β₂), over the number of lessons (Wald's approximation).
    pub fn kernel_gain(&self) -> f32 {
        self.parameters[1].powi(2) / (2.0 * self.solve([0.0, 1.0, 0.0])[1] * self.lessons.max(1.0))
    }

    /// (information + the prior's precision)⁻¹ · vector, by Gauss-Jordan elimination.
    fn solve(&self, vector: [f32; 3]) -> [f32; 3] {
        let mut rows: [[f64; 4]; 3] = std::array::from_fn(|row| {
            let [a, b, c] = self.information[row];
            let mut entries = [a, b, c, vector[row]].map(f64::from);
            entries[row] += f64::from(DEVIATIONS[row]).powi(-2);
            entries
        });
        for pivot in 0..3 {
            let scaled = rows[pivot].map(|entry| entry / rows[pivot][pivot]);
            rows = rows
                .map(|row| std::array::from_fn(|column| row[column] - row[pivot] * scaled[column]));
            rows[pivot] = scaled;
        }
        rows.map(|row| row[3] as f32)
    }
}
