//! Each action's mean embedding: a nearest-centroid classifier, which needs very few examples.
//!
//! A centroid averages the examples that name its action and, at a lower weight, the contexts in
//! which the agent chose that action with nobody checking. The latter is online EM for a mixture
//! of clusters, and is how contexts that get no answer and no reward teach something.

use serde::{Deserialize, Serialize};

use crate::data::Row;
use crate::encoder::embedding_of;
use crate::lesson::{Lesson, Purpose};
use crate::math;

/// What a sure but unchecked choice counts for, where a right answer counts for 1.
const GUESS_WEIGHT: f32 = 0.3;
/// A centroid's total weight stops here, so that it follows a drift.
const MOST_WEIGHT: f32 = 50.0;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Centroid {
    /// Empty until the action has an example.
    #[serde(with = "crate::state::packed")]
    mean: Vec<f32>,
    weight: f32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Centroids {
    by_action: Vec<Centroid>,
    /// They have just been emptied, so lessons that are repeated are new to them.
    #[serde(default)]
    is_refilling: bool,
    /// The embedding of the present context. It is empty if there is none.
    #[serde(skip)]
    context: Vec<f32>,
}

impl Centroids {
    /// Makes this the context that the other methods are about.
    pub fn look_at(&mut self, row: Row) {
        embedding_of(row, &mut self.context);
        if !self.context.is_empty() {
            // A row leaves out its zeros, and may end in one.
            self.context
                .resize(self.context.len().next_multiple_of(32), 0.0);
        }
    }

    /// One example cannot be taken out of a mean. So all start again, from the repeats that follow.
    pub fn empty(&mut self) {
        (self.by_action, self.is_refilling) = (Vec::new(), true);
    }

    pub fn clear_action(&mut self, action: u32) {
        if let Some(centroid) = self.by_action.get_mut(action as usize) {
            *centroid = Centroid::default();
        }
    }

    /// Writes the cosine between the context and each action's centroid, or 0 if it has none. Both
    /// are taken from the mean of all centroids, since the texts of one job have much in common.
    /// `out` is left empty if the context has no embedding.
    pub fn cosines(&self, actions: usize, out: &mut Vec<f32>) {
        out.clear();
        if self.context.is_empty() {
            return;
        }
        let is_known = |centroid: &&Centroid| centroid.mean.len() == self.context.len();
        let count = self.by_action.iter().filter(is_known).count();
        let mut centre = vec![0.0; self.context.len()];
        for centroid in self.by_action.iter().filter(is_known) {
            math::axpy((count as f32).recip(), &centroid.mean, &mut centre);
        }
        let direction = |point: &[f32], out: &mut Vec<f32>| {
            point.clone_into(out);
            math::axpy(-1.0, &centre, out);
            math::scale(math::dot(out, out).max(1e-6).sqrt().recip(), out);
        };
        let (mut own, mut other) = (Vec::new(), Vec::new());
        direction(&self.context, &mut own);
        out.resize(actions, 0.0);
        for (cosine, centroid) in out.iter_mut().zip(&self.by_action) {
            if is_known(&centroid) {
                direction(&centroid.mean, &mut other);
                *cosine = math::dot(&own, &other);
            }
        }
    }

    /// Learns the actions that a lesson shows to be right.
    pub fn learn(&mut self, lesson: &Lesson) {
        let is_repeat = lesson.purpose == Purpose::Repeat;
        self.is_refilling &= is_repeat;
        if is_repeat && !self.is_refilling {
            return;
        }
        if let Some(advice) = lesson.advice {
            for &action in advice.actions {
                self.add(action, advice.weight);
            }
        } else if let Some(outcome) = lesson.outcome
            && lesson.scale.two_valued
            && lesson.scale.is_success(outcome.reward)
        {
            self.add(outcome.action, 1.0);
        }
    }

    /// Learns an action that is right with this probability, by the agent's own account.
    pub fn learn_guess(&mut self, action: u32, confidence: f32) {
        self.add(action, GUESS_WEIGHT * confidence);
    }

    fn add(&mut self, action: u32, weight: f32) {
        if self.context.is_empty() || weight <= 0.0 {
            return;
        }
        let count = self.by_action.len().max(action as usize + 1);
        self.by_action.resize_with(count, Centroid::default);
        let centroid = &mut self.by_action[action as usize];
        centroid.mean.resize(self.context.len(), 0.0);
        centroid.weight = (centroid.weight + weight).min(MOST_WEIGHT);
        let share = weight / centroid.weight;
        math::scale(1.0 - share, &mut centroid.mean);
        math::axpy(share, &self.context, &mut centroid.mean);
    }
}
