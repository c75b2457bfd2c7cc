//! Contextual bandits that ask an expert only when they are unsure. No Python in here.

pub mod agents;

pub mod batches;
pub mod first_layer;

pub mod data;

pub mod encoder;

pub mod error;

pub mod expert;
pub mod feedback;
pub mod gate;
pub mod live;
mod mean;
pub mod memory;
pub mod pulse;
pub mod regret;
mod rewards;
pub mod round;
pub mod scaling;
pub mod simulate;
pub mod trust;

pub mod lesson;

pub mod logs;

pub mod math;

pub mod policy;

pub mod random;

pub mod state;

pub use error::{Error, Result};
