//! The gate that spends a budget on the most uncertain rounds, early ones above all.
//!
//! It plans to spend its credit over a *stretch* of rounds to come, which gives a rate of asking.
//! It asks where the round's uncertainty ranks within that top share of the recent rounds.

use serde::{Deserialize, Serialize};

use super::{Gate, GateInput, GateProgress, Uncertainty};
use crate::mean::Mean;
use crate::{Result, state};

/// How many recent rounds a round is ranked among.
const RECENT: usize = 128;
/// With a horizon, the stretch is this share of the rounds that are left.
const STRETCH_OF_HORIZON: f64 = 0.125;
/// The rate may always be this many times the one that spends the credit evenly. If answers only
/// taught, their worth would fall to nothing at the horizon, which gives 2. If they were only played,
/// their worth would stay level, which gives 1. They do both.
const LEAST_PACE: f64 = 1.3;
/// Without a horizon, the stretch is this share of the experience since the world last changed. So a
/// bandit that has settled saves part of its income, and one that has just been surprised spends it.
const STRETCH_OF_EXPERIENCE: f64 = 0.2;
const LEAST_STRETCH: f64 = 150.0;
/// An agent needs about this many lessons, times √actions, before it can choose its questions.
/// Until then most rounds are asked about, however small the budget, and none is audited.
const WARM_UP: f64 = 20.0;
/// After the warm-up, no question is spent on an action that is at least this likely to be right.
const SURE: f64 = 0.95;
/// The share of the budget that goes to audits.
pub(super) const AUDIT_SHARE: f64 = 0.1;
/// Without a horizon, the most credit that is held back so that an audit can always be paid for.
const AUDIT_RESERVE: f64 = 3.0;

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
pub struct Account {
    /// All the credit granted so far.
    granted: f64,
    /// The credit earned in a round, which varies where it accrues with time.
    income: Mean,
    /// The time of the last round.
    last: f64,
    /// The uncertainties of the recent rounds, as a ring.
    recent: Vec<f32>,
    /// The share of the recent rounds in which the best action was expected to be wrong.
    #[serde(default)]
    doubt: Mean,
}

pub struct Budget {
    settings: Settings,
    pub(super) account: Account,
}

impl Budget {
    pub fn new(settings: Settings) -> Self {
        let account = Account::default();
        Self { settings, account }
    }

    /// Whether the budget can afford this round, if it spends evenly on the least confident ones.
    pub(super) fn affords(&mut self, input: &GateInput) -> bool {
        let credit = self.earn(input);
        let stretch = self.rounds_left(&input.progress).unwrap_or(LEAST_STRETCH);
        let rank = self.rank(input, 1.0 - input.confidence as f32);
        credit >= 1.0 && rank < (credit / stretch).max(warm_up_rate(input))
    }

    /// The rounds left, if the budget is a share of a horizon that has not passed.
    fn rounds_left(&self, progress: &GateProgress) -> Option<f64> {
        let left = progress.horizon?.saturating_sub(progress.round);
        (left > 0 && self.settings.seconds.is_none()).then_some(left as f64)
    }

    /// The credit earned since the last round.
    fn income(&self, progress: &GateProgress) -> f64 {
        let elapsed = (progress.now - self.account.last).max(0.0);
        self.settings.questions * self.settings.seconds.map_or(1.0, |period| elapsed / period)
    }

    /// All the credit granted up to this round.
    fn granted(&self, progress: &GateProgress) -> f64 {
        match self.rounds_left(progress) {
            Some(left) => self.settings.questions * (progress.round as f64 + left),
            None if progress.round == 0 => self.settings.head_start,
            None => (self.account.granted + self.income(progress))
                .min(progress.spent as f64 + self.settings.cap),
        }
    }

    /// Books this round's income, and returns the credit that is not held back for audits.
    fn earn(&mut self, input: &GateInput) -> f64 {
        let progress = &input.progress;
        let (granted, income) = (self.granted(progress), self.income(progress));
        let account = &mut self.account;
        account
            .income
            .add(income, f64::from(progress.round > 0), 1000.0);
        (account.granted, account.last) = (granted, progress.now);
        let audit_rate = self.audit_rate(input);
        let reserve = match self.rounds_left(progress) {
            Some(left) => audit_rate * left,
            None if audit_rate > 0.0 => AUDIT_RESERVE.min(AUDIT_SHARE * self.settings.cap),
            None => 0.0,
        };
        granted - progress.spent as f64 - reserve
    }

    fn audit_rate(&self, input: &GateInput) -> f64 {
        let is_useful = is_warmed_up(input) && !input.monitor.rewards_tell();
        f64::from(is_useful) * AUDIT_SHARE * self.account.income.value.min(1.0)
    }

    fn stretch(&self, input: &GateInput) -> f64 {
        if let Some(left) = self.rounds_left(&input.progress) {
            return STRETCH_OF_HORIZON * left;
        }
        // A longer stretch than this would let credit run into the cap unspent.
        let longest = 0.8 * self.settings.cap / self.account.income.value.max(f64::MIN_POSITIVE);
        (STRETCH_OF_EXPERIENCE * experience(input))
            .max(LEAST_STRETCH)
            .min(longest)
    }

    /// Asking early is no reason to ask about more rounds than are expected to go wrong. But the
    /// rate may always be one that spends the credit by the horizon.
    fn highest_rate(&self, input: &GateInput, credit: f64) -> f64 {
        let left = self.rounds_left(&input.progress);
        left.map_or(f64::INFINITY, |left| {
            self.account.doubt.value.max(LEAST_PACE * credit / left)
        })
    }

    /// The share of recent rounds that were more uncertain, with ties split by the draw.
    fn rank(&mut self, input: &GateInput, uncertainty: f32) -> f64 {
        let recent = &mut self.account.recent;
        let (mut above, mut tied) = (0u32, 1u32);
        for &other in recent.iter() {
            above += u32::from(other > uncertainty);
            tied += u32::from(other == uncertainty);
        }
        let rank = (f64::from(above) + input.draw * f64::from(tied)) / (recent.len() + 1) as f64;
        match recent.get_mut(input.progress.round as usize % RECENT) {
            Some(oldest) => *oldest = uncertainty,
            None => recent.push(uncertainty),
        }
        rank
    }
}

/// Rounds played and rows fitted since the world last changed.
fn experience(input: &GateInput) -> f64 {
    (input.calm + input.fitted) as f64
}

pub(super) fn warm_up(input: &GateInput) -> f64 {
    WARM_UP * (input.belief.len() as f64).sqrt()
}

pub(super) fn is_warmed_up(input: &GateInput) -> bool {
    input.lessons as f64 >= warm_up(input)
}

/// The least rate of asking: 1 with no experience, and ½ at the end of the warm-up.
fn warm_up_rate(input: &GateInput) -> f64 {
    1.0 / (1.0 + (experience(input) / warm_up(input)).powi(2))
}

impl Gate for Budget {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        let credit = self.earn(input);
        (self.account.doubt).add(input.doubt(input.confidence), 1.0, RECENT as f64);
        let planned = (credit / self.stretch(input)).min(self.highest_rate(input, credit));
        let rate = planned.max(warm_up_rate(input));
        let rank = self.rank(input, self.settings.by.of(input.belief));
        // An entropy of 0 means one allowed action, or a belief that no answer would sharpen.
        let is_sure = input.entropy == 0.0 || (is_warmed_up(input) && input.confidence >= SURE);
        Ok(credit >= 1.0 && rank < rate && !is_sure)
    }

    fn audit_probability(&self, input: &GateInput) -> f64 {
        let credit = self.account.granted - input.progress.spent as f64;
        f64::from(credit >= 1.0) * self.audit_rate(input)
    }

    fn credit(&self, progress: &GateProgress) -> Option<f64> {
        Some(self.granted(progress) - progress.spent as f64)
    }

    fn save(&self) -> Result<Vec<u8>> {
        state::to_bytes(&self.account)
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        self.account = state::from_bytes(state)?;
        Ok(())
    }
}
