//! The gate that gets the most right decisions for an amount of money, and never spends more.
//!
//! It plans an outlay for each round. Then it finds the cost of a mistake at which asking wherever
//! that is worth its price ([`crate::panel`]) would have spent just that outlay on the recent rounds.
//! That cost is the Lagrange multiplier of the budget.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::budget::{AUDIT_SHARE, is_warmed_up};
use super::{Gate, GateInput, GateProgress};
use crate::accuracy::{Signals, push_bounded, top_action};
use crate::panel::Terms;
use crate::{Result, state};

/// How many recent rounds the cost of a mistake is chosen on, and how often it is chosen again.
const RECENT: usize = 256;
const PERIOD: u64 = 16;
/// That cost is sought between 2⁻²⁰ and 2²⁰ times the default one.
const DOUBLINGS: f64 = 20.0;
/// A period's spending is kept in this many slots of time.
const SLOTS: f64 = 96.0;
/// The share of a period's amount that is kept in hand for a run of hard rounds.
const CUSHION: f64 = 0.1;
/// Without a horizon, a total is spread over at least this many rounds.
const LEAST_STRETCH: f64 = 1000.0;

#[derive(Deserialize)]
pub struct Settings {
    amount: f64,
    /// The amount holds for any period of this length; without one, for all time.
    seconds: Option<f64>,
}

/// The money spent and the rounds played in one slot of time.
#[derive(Default, Serialize, Deserialize)]
struct Slot {
    number: i64,
    cost: f64,
    rounds: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Account {
    /// The slots of the last period that were used, oldest first.
    slots: VecDeque<Slot>,
    first_slot: Option<i64>,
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
        let account = Account::default();
        Self { settings, account }
    }

    fn slot_number(&self, time: f64) -> i64 {
        let number = |period: f64| (time / period * SLOTS).floor() as i64;
        self.settings.seconds.map_or(0, number)
    }

    /// The slots that overlap the last period. Those of a clock that was ahead count too.
    fn period(&self, now: f64) -> impl Iterator<Item = &Slot> {
        let oldest = self.slot_number(now).saturating_sub(SLOTS as i64);
        (self.account.slots.iter()).filter(move |slot| slot.number >= oldest)
    }

    fn slot(&mut self, time: f64) -> &mut Slot {
        let (number, slots) = (self.slot_number(time), &mut self.account.slots);
        slots.retain(|slot| slot.number.abs_diff(number) <= 2 * SLOTS as u64);
        let place = slots.partition_point(|slot| slot.number < number);
        if slots.get(place).is_none_or(|slot| slot.number != number) {
            let empty = Slot::default();
            slots.insert(place, Slot { number, ..empty });
        }
        &mut slots[place]
    }

    fn left(&self, progress: &GateProgress) -> f64 {
        let spent: f64 = self.period(progress.now).map(|slot| slot.cost).sum();
        (self.settings.amount - spent - progress.promised).max(0.0)
    }

    /// The money to spend on this round, on average.
    fn outlay(&self, progress: &GateProgress) -> f64 {
        let left = self.left(progress);
        if self.settings.seconds.is_some() {
            let now = self.slot_number(progress.now);
            let slots = now.abs_diff(self.account.first_slot.unwrap_or(now)) as f64 + 1.0;
            let rounds: u64 = self.period(progress.now).map(|slot| slot.rounds).sum();
            let (amount, elapsed) = (self.settings.amount, (slots / SLOTS).min(1.0));
            // What is left beyond the needs of the rest of the first period. If that is the
            // cushion, the amount goes evenly over the rounds that a period is expected to have.
            let spare = left - amount * (1.0 - CUSHION) * (1.0 - elapsed);
            return (spare / CUSHION).clamp(0.0, 2.0 * amount) * elapsed / rounds.max(1) as f64;
        }
        match progress.horizon.filter(|&horizon| horizon > progress.round) {
            // A lesson's worth falls in step with the rounds that are left, and so does the outlay.
            Some(horizon) => 2.0 * left / (horizon - progress.round + 1) as f64,
            None => left / LEAST_STRETCH.max(progress.round as f64),
        }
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
        let number = self.slot_number(progress.now);
        self.account.first_slot.get_or_insert(number);
        self.slot(progress.now).rounds += 1;
        push_bounded(&mut self.account.recent, (input.signals, action), RECENT);
        let left = self.left(progress);
        if progress.round < PERIOD || progress.round.is_multiple_of(PERIOD) {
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
        let newest = self.account.slots.back().map(|slot| slot.number);
        // The refund of a cost that is older than the period frees nothing.
        let oldest = newest.map_or(i64::MIN, |newest| newest.saturating_sub(SLOTS as i64));
        if amount > 0.0 || self.slot_number(time) >= oldest {
            let slot = self.slot(time);
            slot.cost = (slot.cost + amount).max(0.0);
        }
    }

    fn save(&self) -> Result<Vec<u8>> {
        state::to_bytes(&self.account)
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        self.account = state::from_bytes(state)?;
        Ok(())
    }
}
