//! Pools the linear model's logits s, the kernel's values f and the clusters' scores cᵢ.
//!
//! The belief's logits are z = β₁ s + β₂ (f + Σ wᵢ cᵢ). The weights and the likelihood's offset are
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
/// Where the weights w of the centroids, the neighbours, the words and the shares start. Each has a
/// prior standard deviation of `CLUSTER_DEVIATION` times that, and stays between 0 and twice that.
const CLUSTER_START: [f32; 4] = [1.0, 0.5, 0.5, 0.2];
const CLUSTER_DEVIATION: f32 = 0.3;
/// λ = NOISE_FACTOR / β₂², and at most `MOST_NOISE`.
const NOISE_FACTOR: f32 = 6.0;
const MOST_NOISE: f32 = 2.0;
/// About this many recent lessons count.
const WINDOW: f32 = 1000.0;

/// One of the terms w c.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Term {
    /// How far w has moved, as a share of its start, and the sum of that share's squared gradients.
    shift: f32,
    information: f32,
    /// c in the present context. It is empty where the learner has nothing to say.
    #[serde(skip)]
    scores: Vec<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pool {
    parameters: [f32; 3],
    /// The sum of the outer products of recent gradients, which estimates the Fisher information.
    information: [[f32; 3]; 3],
    lessons: f32,
    #[serde(default)]
    cluster_terms: [Term; 4],
    /// f + Σ wᵢ cᵢ.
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
            cluster_terms: Default::default(),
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

    /// The variance λ of the noise in the kernel's values that β₂ implies.
    ///
    /// A logistic curve of slope β₂ is close to the distribution function of a normal variable whose
    /// variance is 2.9 / β₂², so λ is in proportion to 1 / β₂².
    pub fn kernel_noise(&self) -> f32 {
        (NOISE_FACTOR / self.parameters[1].powi(2)).min(MOST_NOISE)
    }

    /// Where the caller writes the clusters' scores, before it calls `combine`.
    pub fn cluster_scores(&mut self) -> [&mut Vec<f32>; 4] {
        self.cluster_terms.each_mut().map(|term| &mut term.scores)
    }

    /// `kernel` is empty if that has been switched off.
    pub fn combine(&mut self, linear: Option<&[f32]>, kernel: &[f32], allowed: Allowed) {
        kernel.clone_into(&mut self.values);
        self.values.resize(linear.unwrap_or(kernel).len(), 0.0);
        let terms = self.cluster_terms.iter().zip(CLUSTER_START);
        for (term, start) in terms.filter(|(term, _)| !term.scores.is_empty()) {
            math::axpy(start * (1.0 + term.shift), &term.scores, &mut self.values);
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
        let terms = self.cluster_terms.iter_mut().zip(CLUSTER_START);
        for (term, start) in terms.filter(|(term, _)| !term.scores.is_empty()) {
            let slope = start * self.parameters[1] * along(&term.scores);
            term.information = term.information * fade + slope * slope;
            let precision = term.information + CLUSTER_DEVIATION.powi(-2);
            term.shift = (term.shift + slope / precision).clamp(-1.0, 1.0);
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
