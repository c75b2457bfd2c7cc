//! A gate decides, round by round, whether to ask an expert.

mod accuracy;
mod budget;
mod fixed;
mod spend;
mod uncertainty;

pub use uncertainty::{Uncertainty, top_two};

use crate::accuracy::{Monitor, Signals, top_action};
use crate::data::Row;
use crate::panel::{Offer, Panel, Terms};
use crate::state::settings;
use crate::{Result, invalid};

/// Rounds and questions, counted since this gate was installed.
#[derive(Clone, Copy, Debug)]
pub struct GateProgress {
    pub round: u64,
    /// How many rounds the gate was told to expect, if that is known.
    pub horizon: Option<u64>,
    /// Questions asked, less those that were refunded.
    pub spent: u64,
    /// The price of the questions in this batch so far, which has yet to be booked.
    pub promised: f64,
    /// The clock, in seconds.
    pub now: f64,
}

/// What a gate is told about one round.
///
/// Nothing here depends on the action that is drawn. If asking did, the probabilities in the log
/// would no longer be those of the rounds that the bandit plays alone.
#[derive(Clone, Copy)]
pub struct GateInput<'a> {
    pub row: Row<'a>,
    pub belief: &'a [f32],
    /// The entropy of the belief, in nats.
    pub entropy: f64,
    /// The signals of the action with the largest belief.
    pub signals: Signals,
    /// The probability that this action is right.
    pub confidence: f64,
    pub monitor: &'a Monitor,
    pub panel: &'a Panel,
    pub progress: GateProgress,
    /// Rounds since the world last changed: rewards fell, or an action was added.
    pub calm: u64,
    /// Rows of data sets that have been learned since then.
    pub fitted: u64,
    /// All the answers, rewards and rows of data sets that have ever been learned.
    pub lessons: u64,
    /// This round's uniform draw from [0, 1).
    pub draw: f64,
}

impl GateInput<'_> {
    /// The probability that an action with this confidence is wrong. An agent that has hardly learned anything
    /// can be sure and wrong, so its confidence counts in full only once it has warmed up.
    pub fn doubt(&self, confidence: f64) -> f64 {
        1.0 - confidence * (self.lessons as f64 / budget::warm_up(self)).min(1.0)
    }

    /// The best expert for this round. An audit goes to the one who would best find a mistake.
    pub fn offer(&self, terms: Terms, is_audit: bool) -> Option<Offer> {
        let doubt = if is_audit {
            1.0
        } else {
            self.doubt(self.confidence)
        };
        (self.panel.market(terms)).best(doubt, top_action(self.belief), |_| true)
    }
}

/// A gate need not count its own questions. The round may overrule one, and reports what was spent.
pub trait Gate: Send + Sync {
    fn ask(&mut self, input: &GateInput) -> Result<bool>;

    /// The probability of an audit, for the round about which `ask` has just said no.
    fn audit_probability(&self, _input: &GateInput) -> f64 {
        0.0
    }

    /// The accuracy that the gate aims for. Under such a gate the bandit always plays the action
    /// with the largest belief, since every exploring draw would count as a mistake.
    fn target(&self) -> Option<f64> {
        None
    }

    /// Reports an expert's answer. `round` is counted as in [`GateProgress`], and `proposal` is
    /// the action that the agent chose in it.
    fn answered(&mut self, _round: u64, _proposal: u32, _advised: &[u32]) -> Result<()> {
        Ok(())
    }

    /// Reports the reward of the action that was played in a round.
    fn rewarded(&mut self, _round: u64, _action: u32, _reward: f64) -> Result<()> {
        Ok(())
    }

    /// How many questions a budget could ask now.
    fn credit(&self, _progress: &GateProgress) -> Option<f64> {
        None
    }

    /// The terms on which experts are chosen, if this gate counts money.
    fn terms(&self, _progress: &GateProgress) -> Option<Terms> {
        None
    }

    /// Reports money that was spent at this time, or with a negative amount, its refund.
    fn spent(&mut self, _time: f64, _amount: f64) {}

    /// Whether money that was booked at the first time counts against the cap at the second.
    fn still_counts(&self, _booked_at: f64, _now: f64) -> bool {
        true
    }

    /// Takes what must outlive a gate that counted money, from that gate's saved state.
    fn inherit(&mut self, _state: &[u8]) -> Result<()> {
        Ok(())
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn restore(&mut self, _state: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// A new built-in gate, from its name and its settings as JSON.
pub fn build(name: &str, json: &str) -> Result<Box<dyn Gate>> {
    Ok(match name {
        "accuracy" => Box::new(accuracy::Accuracy::new(settings(json)?)),
        "budget" => Box::new(budget::Budget::new(settings(json)?)),
        "spend" => Box::new(spend::Spend::new(settings(json)?)),
        "entropy" => Box::new(settings::<fixed::Entropy>(json)?),
        "periodic" => Box::new(settings::<fixed::Periodic>(json)?),
        "random" => Box::new(settings::<fixed::Random>(json)?),
        "first" => Box::new(settings::<fixed::First>(json)?),
        "always" => Box::new(fixed::Constant(true)),
        "never" => Box::new(fixed::Constant(false)),
        _ => return Err(invalid!("gate: there is none named {name}")),
    })
}
