//! The gate that asks as little as keeps the decisions made alone at a target accuracy.
//!
//! The accuracy of a set of decisions is the mean of their confidences. So the gate sorts the recent
//! decisions by confidence, finds the largest top part whose mean reaches the target with a margin
//! for the calibrator's own uncertainty, and asks about whatever falls below that part.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::budget::{self, Account, Budget, is_warmed_up};
use super::{Gate, GateInput, GateProgress};
use crate::accuracy::logistic::{BayesianLogistic, INPUTS};
use crate::accuracy::{Signals, push_bounded};
use crate::{Result, state};

/// How many recent decisions the threshold is chosen on.
const RECENT: usize = 500;
/// The threshold is chosen again every this many rounds.
const PERIOD: u64 = 16;
/// The margin above the target, in posterior standard deviations of the mean confidence. With it, the
/// calibrator gives the target a probability of 90%.
const MARGIN: f64 = 1.28;
/// After t decisions made alone, a share `AUDIT_SCALE` / ∛t is audited. The margin falls as
/// 1 / √audits, and the cube root minimises the questions spent on the audits and the margin together.
const AUDIT_SCALE: f64 = 0.6;
/// The limits of that share. The lower one keeps a change of the world from going unnoticed.
const AUDIT_RATES: (f64, f64) = (0.01, 0.2);
/// The limits of the factor by which one decision's chance of an audit differs from the share.
const AUDIT_FACTORS: (f64, f64) = (0.5, 2.5);

#[derive(Deserialize)]
pub struct Settings {
    target: f64,
    budget: Option<budget::Settings>,
}

#[derive(Default, Serialize, Deserialize)]
struct Selection {
    recent: VecDeque<Signals>,
    /// The least probability at which it decides alone. With none, it asks about everything.
    threshold: Option<f64>,
}

pub struct Accuracy {
    target: f64,
    budget: Option<Budget>,
    selection: Selection,
}

impl Accuracy {
    pub fn new(Settings { target, budget }: Settings) -> Self {
        Self {
            target,
            budget: budget.map(Budget::new),
            selection: Selection::default(),
        }
    }

    fn threshold(&self, model: &BayesianLogistic) -> Option<f64> {
        let inputs = self.selection.recent.iter().map(Signals::inputs);
        let mut ranked: Vec<_> = inputs.map(|x| (model.probability(&x), x)).collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        // `surplus` is Σ (p − target) over the top part, and `gradient` its gradient by the weights.
        let (mut surplus, mut gradient, mut threshold) = (0.0, [0.0; INPUTS], None);
        for (p, x) in &ranked {
            surplus += p - self.target;
            for (sum, x) in gradient.iter_mut().zip(x) {
                *sum += p * (1.0 - p) * x;
            }
            if surplus < 0.0 {
                break;
            }
            if surplus >= MARGIN * model.variance(&gradient).sqrt() {
                threshold = Some(*p);
            }
        }
        threshold
    }
}

impl Gate for Accuracy {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        let model = input.monitor.calibrator.model(&input.signals);
        push_bounded(&mut self.selection.recent, input.signals, RECENT);
        if input.progress.round.is_multiple_of(PERIOD) {
            self.selection.threshold = self.threshold(model);
        }
        // The margin allows for the calibrator's uncertainty, so the probability must not do so too.
        let probability = model.probability(&input.signals.inputs());
        let is_unsure = self
            .selection
            .threshold
            .is_none_or(|least| probability < least);
        let is_affordable = self
            .budget
            .as_mut()
            .is_none_or(|budget| budget.affords(input));
        // An agent that has hardly learned anything can be sure, and wrong.
        Ok((is_unsure || !is_warmed_up(input)) && is_affordable)
    }

    fn audit_probability(&self, input: &GateInput) -> f64 {
        if input.monitor.rewards_tell() {
            return 0.0;
        }
        let alone = input.progress.round.saturating_sub(input.progress.spent) as f64;
        let rate = (AUDIT_SCALE / alone.cbrt()).clamp(AUDIT_RATES.0, AUDIT_RATES.1);
        // Neyman's allocation: an outcome is sampled in proportion to its standard deviation.
        let deviation = |p: f64| (p * (1.0 - p)).sqrt();
        let factor = deviation(input.confidence) / deviation(self.target);
        let wanted = rate * factor.clamp(AUDIT_FACTORS.0, AUDIT_FACTORS.1);
        (self.budget.as_ref()).map_or(wanted, |budget| wanted.min(budget.audit_probability(input)))
    }

    fn target(&self) -> Option<f64> {
        Some(self.target)
    }

    fn credit(&self, progress: &GateProgress) -> Option<f64> {
        self.budget.as_ref()?.credit(progress)
    }

    fn save(&self) -> Result<Vec<u8>> {
        let account = self.budget.as_ref().map(|budget| &budget.account);
        state::to_bytes(&(&self.selection, account))
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        let (selection, account): (Selection, Option<Account>) = state::from_bytes(state)?;
        self.selection = selection;
        if let Some((budget, account)) = self.budget.as_mut().zip(account) {
            budget.account = account;
        }
        Ok(())
    }
}
