//! The part in which exact and diagonal LinUCB differ: how they keep the matrices A⁻¹.

use serde::{Serialize, de::DeserializeOwned};

use super::observations::Observation;
use super::regressors::Regressors;
use crate::Result;
use crate::lesson::{Advice, Lesson};

/// Every action's A⁻¹. An implementation has one [`Weights`](crate::math::Weights) table, and may
/// have matrices beside it.
pub trait Inverses: Default + Serialize + DeserializeOwned + Send + Sync {
    fn grow(&mut self, features: usize, actions: usize) -> Result<()>;

    /// Returns one action's A to ridge · I.
    fn clear_action(&mut self, action: usize);

    /// Whether the matrices have had to stop growing.
    fn is_full(&self) -> bool {
        false
    }

    /// An upper bound on every action's zᵀA⁻¹z.
    fn bounds(&mut self, z: &Regressors, ridge: f64, out: &mut Vec<f64>);

    /// One action's zᵀA⁻¹z, or perhaps `None` if that lies below `needed`. Call `bounds` first.
    fn variance(&mut self, action: usize, z: &Regressors, ridge: f64, needed: f64) -> Option<f64>;

    /// How many of the actions that this advice leaves out should observe that they are wrong.
    fn rivals(&self, advice: &Advice) -> usize;

    /// The weight of a logged outcome that was played with this probability.
    fn logged_weight(_probability: f64) -> f64 {
        1.0
    }

    /// Adds all of the observations to the matrices, which may take `max_bytes` in all. On failure,
    /// nothing has changed. Calls `step(place, feature, value)` for each entry of the gain of the
    /// observation at each place in the list.
    fn learn(
        &mut self,
        lesson: &Lesson,
        z: &Regressors,
        ridge: f64,
        max_bytes: f64,
        observations: &[Observation],
        step: impl FnMut(usize, usize, f64),
    ) -> Result<()>;
}
