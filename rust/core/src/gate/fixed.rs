//! The gates that keep no state.

use serde::Deserialize;

use super::{Gate, Moment};
use crate::Result;

/// Asks when the belief's entropy exceeds `threshold` nats (Seraj et al., Algorithm 1).
#[derive(Deserialize)]
pub struct Entropy {
    threshold: f64,
}

impl Gate for Entropy {
    fn ask(&mut self, moment: &Moment) -> Result<bool> {
        Ok(moment.entropy > self.threshold)
    }
}

/// Asks in the first round and in every `every`th after it.
#[derive(Deserialize)]
pub struct Periodic {
    every: u64,
}

impl Gate for Periodic {
    fn ask(&mut self, moment: &Moment) -> Result<bool> {
        Ok(moment.term.round.is_multiple_of(self.every))
    }
}

/// Asks with probability `share`.
#[derive(Deserialize)]
pub struct Random {
    share: f64,
}

impl Gate for Random {
    fn ask(&mut self, moment: &Moment) -> Result<bool> {
        Ok(moment.draw < self.share)
    }
}

/// Asks in the first `share` of the horizon.
#[derive(Deserialize)]
pub struct First {
    share: f64,
}

impl Gate for First {
    fn ask(&mut self, moment: &Moment) -> Result<bool> {
        // Divided, because 0.29 × 100 falls short of 29.
        Ok((moment.term.round + 1) as f64 / moment.term.horizon.unwrap_or(0) as f64 <= self.share)
    }
}

pub struct Constant(pub bool);

impl Gate for Constant {
    fn ask(&mut self, _: &Moment) -> Result<bool> {
        Ok(self.0)
    }
}
