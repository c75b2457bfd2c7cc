//! What judging a policy from a log needs of the core.

mod context_hash;
mod moments;
mod prior;
mod reward_model;

pub use context_hash::context_hash;
pub use moments::moments;
pub use prior::Prior;
pub use reward_model::{LoggedRounds, RewardModel};
