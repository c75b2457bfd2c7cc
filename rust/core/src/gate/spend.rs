//! The gate that gets the most right decisions for an amount of money, and never spends more.
//!
//! It plans an outlay for each round. Then it finds the cost of a mistake at which asking wherever
//! that is worth its price ([`crate::panel`]) would have spent just that outlay on the recent rounds.
//! That cost is the Lagrange multiplier of the budget.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::budget::{AUDIT_SHARE, is_warmed_up};
use super::{Gate, GateInput, GateProgress};
use crate::accuracy::{Signals, push_bounded, top_action};
use crate::panel::Terms;
use crate::{Result, state};

/// How many recent rounds the cost of a mistake is chosen on, and how often it is chosen again.
const RECENT: usize = 256;
const REPLAN: u64 = 16;
/// That cost is sought between 2⁻²⁰ and 2²⁰ times the default one.
const DOUBLINGS: f64 = 20.0;
/// How many periods are remembered. A week of days shows how busy a day can be.
const PERIODS_KEPT: usize = 8;
/// Where it is not known how many rounds are to come, the money is spread over this many times
/// those so far, and at least over `LEAST_STRETCH`. So a burst gets a share, and never all.
const STRETCH_OF_ROUNDS: f64 = 4.0;
const LEAST_STRETCH: f64 = 1000.0;

#[derive(Deserialize)]
pub struct Settings {
    amount: f64,
    /// The amount holds for each period of this length, counted from the clock's zero; without
    /// one, for all time.
    seconds: Option<f64>,
}

/// The money spent and the rounds played in one period, and the time of the first of them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Period {
    cost: f64,
    rounds: u64,
    began: f64,
}

#[derive(Default, Serialize, Deserialize)]
struct Account {
    /// The latest periods that were used, by their numbers.
    periods: BTreeMap<i64, Period>,
    /// Their length in seconds.
    #[serde(default)]
    seconds: Option<f64>,
    /// The best action of each recent round, with its signals. Its confidence is worked out anew
    /// each time, because the calibrator keeps learning.
    recent: VecDeque<(Signals, u32)>,
    /// Two costs of a mistake, which spend less and more than the outlay, and the probability of
    /// the second that makes up the difference. Rounds with equal doubts need such a draw.
    bracket: [f64; 3],
    /// The cost of a mistake in the latest round.
    mistake_cost: f64,
}

pub struct Spend {
    settings: Settings,
    account: Account,
}

impl Spend {
    pub fn new(settings: Settings) -> Self {
        let account = Account {
            seconds: settings.seconds,
            ..Account::default()
        };
        Self { settings, account }
    }

    fn period_number(&self, time: f64) -> i64 {
        (self.settings.seconds).map_or(0, |length| (time / length).floor() as i64)
    }

    fn period(&self, time: f64) -> Period {
        let found = self.account.periods.get(&self.period_number(time));
        found.copied().unwrap_or_default()
    }

    fn period_mut(&mut self, time: f64) -> &mut Period {
        let (number, periods) = (self.period_number(time), &mut self.account.periods);
        if periods.len() >= PERIODS_KEPT && !periods.contains_key(&number) {
            periods.pop_first();
        }
        let began = time;
        periods.entry(number).or_insert(Period {
            began,
            ..Period::default()
        })
    }

    fn left(&self, progress: &GateProgress) -> f64 {
        (self.settings.amount - self.period(progress.now).cost - progress.promised).max(0.0)
    }

    /// The money to spend on this round, on average.
    fn outlay(&self, progress: &GateProgress) -> f64 {
        let (period, now) = (self.period(progress.now), progress.now);
        let rounds = period.rounds as f64;
        let unknown = LEAST_STRETCH.max(STRETCH_OF_ROUNDS * rounds);
        let stretch = match (self.settings.seconds, progress.horizon) {
            // The rounds still to come in this period: at the rate so far, or as in a busier one.
            (Some(length), _) => {
                let at_this_rate =
                    rounds * (length - now.rem_euclid(length)) / (now - period.began);
                let busiest = self.account.periods.values().map(|one| one.rounds).max();
                (at_this_rate.abs().min(unknown)).max(busiest.unwrap_or(0) as f64 - rounds)
            }
            // A lesson's worth falls in step with the rounds that are left, and so does the outlay.
            (None, Some(horizon)) if horizon > progress.round => {
                (horizon - progress.round) as f64 / 2.0
            }
            (None, _) => unknown,
        };
        self.left(progress) / stretch.max(1.0)
    }

    /// See [`Account::bracket`]. The search is a bisection of the logarithm.
    fn bracket(&self, input: &GateInput) -> [f64; 3] {
        let (outlay, left) = (self.outlay(&input.progress), self.left(&input.progress));
        let (panel, calibrator) = (input.panel, &input.monitor.calibrator);
        let recent: Vec<(f64, u32)> = (self.account.recent.iter())
            .map(|(signals, action)| (input.doubt(calibrator.confidence(signals)), *action))
            .collect();
        let cost_at = |doublings: f64| panel.default_terms().mistake_cost * doublings.exp2();
        let mean_spending = |doublings: f64| {
            let mistake_cost = cost_at(doublings);
            let market = panel.market(Terms { mistake_cost, left });
            let offers = recent
                .iter()
                .filter_map(|&(doubt, a)| market.best(doubt, a, |_| true));
            let costs = offers.filter(|one| one.worth > 0.0).map(|one| one.cost);
            costs.sum::<f64>() / recent.len() as f64
        };
        let (mut low, mut high) = (-DOUBLINGS, DOUBLINGS);
        for _ in 0..12 {
            let middle = (low + high) / 2.0;
            *(if mean_spending(middle) <= outlay {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        let (less, more) = (mean_spending(low), mean_spending(high));
        let share = (outlay - less) / (more - less).max(f64::MIN_POSITIVE);
        [cost_at(low), cost_at(high), share.clamp(0.0, 1.0)]
    }
}

impl Gate for Spend {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        let progress = &input.progress;
        let (doubt, action) = (input.doubt(input.confidence), top_action(input.belief));
        self.period_mut(progress.now).rounds += 1;
        push_bounded(&mut self.account.recent, (input.signals, action), RECENT);
        let left = self.left(progress);
        if progress.round < REPLAN || progress.round.is_multiple_of(REPLAN) {
            self.account.bracket = self.bracket(input);
        }
        let [low, high, share] = self.account.bracket;
        let mistake_cost = if input.draw < share { high } else { low };
        self.account.mistake_cost = mistake_cost;
        let market = input.panel.market(Terms { mistake_cost, left });
        let offer = market.best(doubt, action, |_| true);
        Ok(input.entropy > 0.0 && offer.is_some_and(|offer| offer.worth > 0.0))
    }

    fn audit_probability(&self, input: &GateInput) -> f64 {
        let is_useful = is_warmed_up(input) && !input.monitor.rewards_tell();
        let terms = self.terms(&input.progress).filter(|_| is_useful);
        let offer = terms.and_then(|terms| input.offer(terms, true));
        offer.map_or(0.0, |offer| {
            let price = input.panel.members()[offer.place].price;
            AUDIT_SHARE * (self.outlay(&input.progress) / price).min(1.0)
        })
    }

    fn terms(&self, progress: &GateProgress) -> Option<Terms> {
        Some(Terms {
            mistake_cost: self.account.mistake_cost,
            left: self.left(progress),
        })
    }

    fn spent(&mut self, time: f64, amount: f64) {
        let period = self.period_mut(time);
        period.cost = (period.cost + amount).max(0.0);
    }

    fn still_counts(&self, booked_at: f64, now: f64) -> bool {
        self.period_number(booked_at) == self.period_number(now)
    }

    /// A new daily amount counts what has been spent today. A new total starts from nothing.
    fn inherit(&mut self, state: &[u8]) -> Result<()> {
        let earlier: Account = state::from_bytes(state)?;
        if earlier.seconds.is_some() && earlier.seconds == self.settings.seconds {
            self.account.periods = earlier.periods;
        }
        Ok(())
    }

    fn save(&self) -> Result<Vec<u8>> {
        state::to_bytes(&self.account)
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        self.account = state::from_bytes(state)?;
        Ok(())
    }
}
