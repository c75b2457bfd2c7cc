//! The gate that spends a budget on the most uncertain rounds, early ones above all.
//!
//! It spreads the credit in hand over a *stretch* of rounds to come, which gives a rate, and asks
//! where the round's uncertainty ranks within that top share of recent rounds.

use serde::{Deserialize, Serialize};

use super::{Gate, Moment, Term, Uncertainty};
use crate::mean::Mean;
use crate::{Result, state};

/// How many recent rounds a round is ranked among.
const RECENT: usize = 128;
/// With a horizon, the stretch is the rounds left over this.
const PACE: f64 = 8.0;
/// Without one, it is this share of the rounds since the world last changed. So a bandit that
/// has settled saves part of its income, and one that has just been surprised spends its savings.
const THRIFT: f64 = 0.2;
const LEAST_STRETCH: f64 = 150.0;
/// For about this × √actions rounds an agent knows too little to choose its questions, so most
/// rounds are asked about however small the budget.
const INFANCY: f64 = 20.0;

#[derive(Deserialize)]
pub struct Settings {
    /// Questions a round or, where `seconds` is given, in that time.
    questions: f64,
    seconds: Option<f64>,
    head_start: f64,
    cap: f64,
    by: Uncertainty,
}

#[derive(Default, Serialize, Deserialize)]
struct Account {
    /// All the credit granted so far.
    granted: f64,
    /// Credit earned in a round, which varies where it accrues with time.
    income: Mean,
    last: f64,
    recent: Vec<f32>,
}

pub struct Budget {
    settings: Settings,
    account: Account,
}

impl Budget {
    pub fn new(settings: Settings) -> Self {
        let account = Account::default();
        Self { settings, account }
    }

    /// The horizon, if the budget is a share of one that has not passed.
    fn horizon(&self, term: &Term) -> Option<u64> {
        term.horizon
            .filter(|&horizon| term.round < horizon && self.settings.seconds.is_none())
    }

    /// The credit earned since the last round.
    fn income(&self, term: &Term) -> f64 {
        let elapsed = (term.now - self.account.last).max(0.0);
        self.settings.questions * self.settings.seconds.map_or(1.0, |period| elapsed / period)
    }

    /// All the credit granted up to this round.
    fn granted(&self, term: &Term) -> f64 {
        match self.horizon(term) {
            Some(horizon) => self.settings.questions * horizon as f64,
            None if term.round == 0 => self.settings.head_start,
            None => (self.account.granted + self.income(term))
                .min(term.spent as f64 + self.settings.cap),
        }
    }

    fn stretch(&self, moment: &Moment) -> f64 {
        if let Some(horizon) = self.horizon(&moment.term) {
            return (horizon - moment.term.round) as f64 / PACE;
        }
        // A longer stretch than this would let credit run into the cap unspent.
        let longest = 0.8 * self.settings.cap / self.account.income.value.max(f64::MIN_POSITIVE);
        (THRIFT * moment.calm as f64)
            .max(LEAST_STRETCH)
            .min(longest)
    }

    /// The share of recent rounds that were more uncertain, with ties split by the draw.
    fn rank(&mut self, moment: &Moment) -> f64 {
        let uncertainty = self.settings.by.of(moment.belief);
        let recent = &mut self.account.recent;
        let (mut above, mut tied) = (0u32, 1u32);
        for &other in recent.iter() {
            above += u32::from(other > uncertainty);
            tied += u32::from(other == uncertainty);
        }
        let rank = (f64::from(above) + moment.draw * f64::from(tied)) / (recent.len() + 1) as f64;
        match recent.get_mut(moment.term.round as usize % RECENT) {
            Some(oldest) => *oldest = uncertainty,
            None => recent.push(uncertainty),
        }
        rank
    }
}

impl Gate for Budget {
    fn ask(&mut self, moment: &Moment) -> Result<bool> {
        let term = &moment.term;
        let (granted, income) = (self.granted(term), self.income(term));
        self.account
            .income
            .add(income, f64::from(term.round > 0), 1000.0);
        (self.account.granted, self.account.last) = (granted, term.now);
        let (credit, stretch, rank) = (
            granted - term.spent as f64,
            self.stretch(moment),
            self.rank(moment),
        );
        let infancy = INFANCY * (moment.belief.len() as f64).sqrt();
        let rate = (credit / stretch).max(1.0 / (1.0 + (moment.calm as f64 / infancy).powi(2)));
        // An entropy of 0 means one allowed action, or a belief that no answer would sharpen.
        Ok(credit >= 1.0 && rank < rate && moment.entropy > 0.0)
    }

    fn credit(&self, term: &Term) -> Option<f64> {
        Some(self.granted(term) - term.spent as f64)
    }

    fn save(&self) -> Result<Vec<u8>> {
        state::to_bytes(&self.account)
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        self.account = state::from_bytes(state)?;
        Ok(())
    }
}
