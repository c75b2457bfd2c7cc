//! The gate that spends a budget on the most uncertain rounds, early ones above all.
//!
//! It spreads the credit in hand over a *stretch* of rounds to come, which gives a rate, and asks
//! where the round's uncertainty ranks within that top share of recent rounds.

use serde::{Deserialize, Serialize};

use super::{Gate, Moment};
use crate::mean::Mean;
use crate::{Result, math, state};

/// How many recent rounds a round is ranked among.
const RECENT: usize = 128;
/// With a horizon, the stretch is the rounds left over this.
const PACE: f64 = 6.0;
/// Without one, it is this share of the rounds since the world last changed. So a bandit that
/// has settled saves part of its income, and one that has just been surprised spends its savings.
const THRIFT: f64 = 0.2;
const LEAST_STRETCH: f64 = 150.0;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Uncertainty {
    Entropy,
    /// 1 − the largest belief.
    Doubt,
}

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

    /// Grants this round's credit, and gives the stretch.
    fn accrue(&mut self, moment: &Moment) -> f64 {
        let (settings, account) = (&self.settings, &mut self.account);
        let horizon = moment.horizon.filter(|_| settings.seconds.is_none());
        if let Some(horizon) = horizon.filter(|&horizon| moment.round < horizon) {
            account.granted = settings.questions * horizon as f64;
            return (horizon - moment.round) as f64 / PACE;
        }
        if moment.round == 0 {
            account.granted = settings.head_start;
        } else {
            let periods = settings.seconds.map(|s| (moment.now - account.last) / s);
            let income = settings.questions * periods.unwrap_or(1.0);
            account.income.add(income, 1.0, 1000.0);
            account.granted = (account.granted + income).min(moment.spent as f64 + settings.cap);
        }
        account.last = moment.now;
        // A longer stretch than this would let credit run into the cap unspent.
        let longest = 0.8 * settings.cap / account.income.value.max(f64::MIN_POSITIVE);
        let stretch = (THRIFT * moment.calm as f64).max(LEAST_STRETCH);
        stretch.min(longest)
    }

    /// The share of recent rounds that were more uncertain, with ties split by the draw.
    fn rank(&mut self, moment: &Moment) -> f64 {
        let uncertainty = match self.settings.by {
            Uncertainty::Entropy => moment.entropy as f32,
            Uncertainty::Doubt => 1.0 - math::max(moment.belief),
        };
        let recent = &mut self.account.recent;
        let (mut above, mut tied) = (0u32, 1u32);
        for &other in recent.iter() {
            above += u32::from(other > uncertainty);
            tied += u32::from(other == uncertainty);
        }
        let rank = (f64::from(above) + moment.draw * f64::from(tied)) / (recent.len() + 1) as f64;
        match recent.get_mut(moment.round as usize % RECENT) {
            Some(oldest) => *oldest = uncertainty,
            None => recent.push(uncertainty),
        }
        rank
    }
}

impl Gate for Budget {
    fn ask(&mut self, moment: &Moment) -> Result<bool> {
        let stretch = self.accrue(moment);
        let credit = self.account.granted - moment.spent as f64;
        let rank = self.rank(moment);
        // An entropy of 0 means one allowed action, or a belief that no answer would sharpen.
        Ok(credit >= 1.0 && rank * stretch < credit && moment.entropy > 0.0)
    }

    fn save(&self) -> Result<Vec<u8>> {
        state::to_bytes(&self.account)
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        self.account = state::from_bytes(state)?;
        Ok(())
    }
}
