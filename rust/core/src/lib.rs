//! Contextual bandits that ask an expert only when they are unsure. No Python in here.

pub mod agents;

pub mod data;

pub mod encoder;

pub mod error;

pub mod lesson;

pub mod math;

pub mod policy;

pub mod random;

pub mod state;

pub use error::{Error, Result};
