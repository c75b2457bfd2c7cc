//! A gate says whether to ask.

mod budget;
mod fixed;
mod uncertainty;

pub use uncertainty::{Uncertainty, top_two};

use crate::data::Row;
use crate::state::settings;
use crate::{Result, invalid};

/// How far a gate has come since it was put in place.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub round: u64,
    pub horizon: Option<u64>,
    /// Questions asked, less those refunded.
    pub spent: u64,
    /// The clock, in seconds.
    pub now: f64,
}

/// What a gate sees.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub row: Row<'a>,
    pub belief: &'a [f32],
    /// Of the belief, in nats.
    pub entropy: f64,
    pub term: Term,
    /// Rounds since the world last changed: rewards fell, or an action was added.
    pub calm: u64,
    /// This round's uniform draw from [0, 1).
    pub draw: f64,
}

/// A gate need not track its own answers: the round may overrule one, and reports what was `spent`.
pub trait Gate: Send + Sync {
    fn ask(&mut self, moment: &Moment) -> Result<bool>;

    /// The questions that a budget could ask at this point of its term.
    fn credit(&self, _term: &Term) -> Option<f64> {
        None
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn restore(&mut self, _state: &[u8]) -> Result<()> {
        Ok(())
    }
}

pub fn build(name: &str, json: &str) -> Result<Box<dyn Gate>> {
    Ok(match name {
        "budget" => Box::new(budget::Budget::new(settings(json)?)),
        "entropy" => Box::new(settings::<fixed::Entropy>(json)?),
        "periodic" => Box::new(settings::<fixed::Periodic>(json)?),
        "random" => Box::new(settings::<fixed::Random>(json)?),
        "first" => Box::new(settings::<fixed::First>(json)?),
        "always" => Box::new(fixed::Constant(true)),
        "never" => Box::new(fixed::Constant(false)),
        _ => return Err(invalid!("gate: there is none named {name}")),
    })
}
