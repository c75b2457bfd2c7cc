//! What the exact and the diagonal LinUCB each do in their own way.

use serde::{Serialize, de::DeserializeOwned};

use super::context::Context;
use super::examples::Example;
use crate::Result;
use crate::lesson::{Advice, Lesson};

/// Every action's A⁻¹. It has one f32 for each feature and action, and perhaps matrices beside them.
pub trait Inverses: Default + Serialize + DeserializeOwned + Send + Sync {
    fn grow(&mut self, features: usize, actions: usize) -> Result<()>;

    /// Returns one action's A to ridge · I.
    fn clear_action(&mut self, action: usize);

    /// The size of the matrices, at most, once these examples are learned.
    fn bytes(&self, z: &Context, ridge: f64, examples: &[Example]) -> f64;

    /// An upper bound on every action's zᵀA⁻¹z.
    fn bounds(&mut self, z: &Context, ridge: f64, out: &mut Vec<f64>);

    /// One action's zᵀA⁻¹z, after `bounds`. It may be `None` where that lies below `needed`.
    fn variance(&mut self, action: usize, z: &Context, ridge: f64, needed: f64) -> Option<f64>;

    /// How many of the actions that this advice leaves out can be taught so.
    fn rivals(&self, advice: &Advice) -> usize;

    /// The weight of a logged outcome that was played with this probability.
    fn logged_weight(_probability: f64) -> f64 {
        1.0
    }

    /// Learns all of the examples, or on failure none. `step` gets the entries of each one's new
    /// weight · A⁻¹z, as (the example's place, feature, value).
    fn learn(
        &mut self,
        lesson: &Lesson,
        z: &Context,
        ridge: f64,
        examples: &[Example],
        step: impl FnMut(usize, usize, f64),
    ) -> Result<()>;
}
