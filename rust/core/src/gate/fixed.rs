//! The gates that keep no state.

use serde::Deserialize;

use super::{Gate, GateInput};
use crate::Result;

/// Asks when the belief's entropy exceeds `threshold` nats (Seraj et al., Algorithm 1).
#[derive(Deserialize)]
pub struct Entropy {
    threshold: f64,
}

impl Gate for Entropy {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        Ok(input.entropy > self.threshold)
    }
}

/// Asks in the first round and in every `every`th after it.
#[derive(Deserialize)]
pub struct Periodic {
    every: u64,
}

impl Gate for Periodic {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        Ok(input.progress.round.is_multiple_of(self.every))
    }
}

/// Asks with probability `share`.
#[derive(Deserialize)]
pub struct Random {
    share: f64,
}

impl Gate for Random {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        Ok(input.draw < self.share)
    }
}

/// Asks in the first `share` of the horizon.
#[derive(Deserialize)]
pub struct First {
    share: f64,
}

impl Gate for First {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        // Divided, because 0.29 × 100 falls short of 29.
        Ok(
            (input.progress.round + 1) as f64 / input.progress.horizon.unwrap_or(0) as f64
                <= self.share,
        )
    }
}

pub struct Constant(pub bool);

impl Gate for Constant {
    fn ask(&mut self, _: &GateInput) -> Result<bool> {
        Ok(self.0)
    }
}
