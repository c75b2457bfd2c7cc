//! Decides which new features are given weights.
//!
//! Most of the words in real text, such as order numbers and typing errors, occur once, and their
//! weights would never be used. While the model is small that costs little, and where answers are
//! few every word helps, so all features are admitted. Once the model has n > n₀ features, a new one
//! gets weights only when it has been seen this many times:
//!
//! 2 + ⌊4 log₂(n / n₀)⌋,
//!
//! which asks for four more sightings each time that the model doubles. A fixed number would not
//! do: words are hashed, so in a long stream different rare words look like repeats of one.

use serde::{Deserialize, Serialize};

use crate::math::Weights;
use crate::memory::prefetch_each;

/// A model is small while it has fewer features than this, or takes fewer bytes than this.
const SMALL_FEATURES: usize = 1 << 14;
const SMALL_BYTES: usize = 10_000_000;
const SIGHTINGS_PER_DOUBLING: f32 = 4.0;
/// About what the scaler itself keeps for each feature.
const SCALER_BYTES: usize = 64;

/// How many features a model may have.
#[derive(Clone, Copy, Debug)]
pub struct FeatureLimits {
    /// Below this number, every new feature is admitted.
    pub small: usize,
    /// At this number, none is.
    pub most: usize,
}

impl FeatureLimits {
    /// The limits for an agent that takes `feature_bytes` for a feature, and may take `memory_mb`.
    pub fn new(memory_mb: f64, feature_bytes: usize) -> Self {
        // A table refuses to pass its own limit, and may hold an eighth more than it uses.
        let memory = ((memory_mb * 1e6) as usize).min(Weights::MAX_BYTES / 9 * 8);
        let feature_bytes = feature_bytes + SCALER_BYTES;
        Self {
            small: SMALL_FEATURES.max(SMALL_BYTES / feature_bytes),
            most: memory / feature_bytes,
        }
    }

    /// How often a feature must have been seen to join a model that is no longer small.
    pub(super) fn sightings_needed(self, features: usize) -> u8 {
        let doublings = (features as f32 / self.small as f32).log2();
        2 + (SIGHTINGS_PER_DOUBLING * doublings) as u8
    }
}

/// Counts the sightings of features that have not been admitted, in a fixed amount of memory.
///
/// Features whose indices agree in their low 20 bits share a counter. All counters are halved at
/// intervals, so that old sightings fade and the counters never fill up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sightings {
    /// Empty while the model is small.
    #[serde(with = "serde_bytes")]
    counters: Vec<u8>,
    since_halving: usize,
}

impl Sightings {
    const COUNTERS: usize = 1 << 20;

    pub fn prefetch(&self, indices: &[u32]) {
        let places = indices.iter().map(|&index| index as usize % Self::COUNTERS);
        prefetch_each(&self.counters, places);
    }

    /// How often a feature has been seen. This sighting is included if it is a `new` one.
    pub fn count(&mut self, index: u32, new: bool) -> u8 {
        self.counters.resize(Self::COUNTERS, 0);
        // With this interval, the mean of the counters stays below 1.
        if self.since_halving == Self::COUNTERS / 2 {
            self.counters.iter_mut().for_each(|counter| *counter /= 2);
            self.since_halving = 0;
        }
        self.since_halving += usize::from(new);
        let counter = &mut self.counters[index as usize % Self::COUNTERS];
        *counter = counter.saturating_add(new.into());
        *counter
    }
}
