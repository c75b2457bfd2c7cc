//! Each action's mean embedding: a nearest-centroid classifier.

use serde::{Deserialize, Serialize};

use crate::math;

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
}

impl Centroids {
    pub fn clear_action(&mut self, action: u32) {
        if let Some(centroid) = self.by_action.get_mut(action as usize) {
            *centroid = Centroid::default();
        }
    }

    /// The mean of the centroids, for embeddings of this width.
    pub fn centre(&self, width: usize) -> Vec<f32> {
        let known = self.by_action.iter().filter(|one| one.mean.len() == width);
        let (share, mut centre) = ((known.clone().count() as f32).recip(), vec![0.0; width]);
        known.for_each(|centroid| math::axpy(share, &centroid.mean, &mut centre));
        centre
    }

    /// Writes the cosine between an embedding and each action's centroid, if it has one. Both are
    /// taken from the `centre`, since the texts of one job have much in common.
    pub fn cosines(&self, embedding: &[f32], centre: &[f32], out: &mut [f32]) {
        let direction = |point: &[f32], out: &mut Vec<f32>| {
            point.clone_into(out);
            math::axpy(-1.0, centre, out);
            math::scale(math::dot(out, out).max(1e-6).sqrt().recip(), out);
        };
        let (mut own, mut other) = (Vec::new(), Vec::new());
        direction(embedding, &mut own);
        for (cosine, centroid) in out.iter_mut().zip(&self.by_action) {
            if centroid.mean.len() == embedding.len() {
                direction(&centroid.mean, &mut other);
                *cosine = math::dot(&own, &other);
            }
        }
    }

    pub fn add(&mut self, action: u32, embedding: &[f32], weight: f32) {
        let count = self.by_action.len().max(action as usize + 1);
        self.by_action.resize_with(count, Centroid::default);
        let centroid = &mut self.by_action[action as usize];
        centroid.mean.resize(embedding.len(), 0.0);
        centroid.weight = (centroid.weight + weight).min(MOST_WEIGHT);
        let share = weight / centroid.weight;
        math::scale(1.0 - share, &mut centroid.mean);
        math::axpy(share, embedding, &mut centroid.mean);
    }
}
