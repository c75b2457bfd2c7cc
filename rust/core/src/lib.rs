//! Contextual bandits that ask an expert only when they are unsure. No Python in here.

pub mod accuracy;
pub mod agents;
pub mod batches;
pub mod candidates;
pub mod data;
pub mod encoder;
pub mod error;
pub mod expert;
pub mod feedback;
pub mod first_layer;
pub mod gate;
pub mod learning;
pub mod lesson;
pub mod live;
pub mod logs;
pub mod math;
mod mean;
pub mod memory;
pub mod panel;
pub mod policy;
pub mod pulse;
pub mod random;
pub mod ranking;
pub mod regret;
pub mod round;
pub mod scaling;
pub mod simulate;
pub mod state;

pub use error::{Error, Result};
