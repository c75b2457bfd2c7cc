//! What judging a policy from a log needs of the core.

mod moments;
mod prior;
mod reward_model;
mod seen;

pub use moments::moments;
pub use prior::Prior;
pub use reward_model::{Played, RewardModel};
pub use seen::{Seen, Sighting, key};
