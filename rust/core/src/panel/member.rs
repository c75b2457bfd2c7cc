//! One expert of the panel: their price, and how often their answers are right.
//!
//! An answer is right with the probability σ(m + w₀ + w₁ logit b), where b is the agent's belief in
//! it. The presumption m falls with each tier of price. The weights are learned from *checks*: a
//! dearer expert's answer to the same question, or a reward of 0 or 1.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::accuracy::logistic::{BayesianLogistic, INPUTS, Inputs, Prior};
use crate::accuracy::push_bounded;

/// The presumed log-odds that the dearest expert is right about an action with a belief of ½.
const DEAREST_LOG_ODDS: f64 = 3.0;
/// Each cheaper tier is presumed to have three times the odds of a mistake.
const LOG_ODDS_PER_TIER: f64 = 1.1;
/// The slope w₁ is 1 for an expert whose mistakes are unrelated to the agent's belief, and 0 for one
/// whose mistakes follow it, so it starts half way. The third weight holds m fixed.
const PRIOR: Prior = {
    let mut prior = [(0.0, 0.0); INPUTS];
    (prior[0], prior[1], prior[2]) = ((0.0, 1.0), (0.5, 0.25), (1.0, 0.0));
    prior
};
/// The share of the prior's variance by which the weights drift with each check.
const DRIFT: f64 = 0.002;
/// An expert is taken to err this many times as often where the action in hand is wrong as where
/// it is right, since what is hard for one is hard for the other.
const HARD_CASES: f64 = 3.0;
/// How many recent answers the record rests on, and how many imagined ones stand beside them.
const RECENT: usize = 128;
const IMAGINED: f64 = 4.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub price: f64,
    /// A specialist is asked only about these actions.
    pub actions: Option<Vec<u32>>,
    /// How many different prices are above this one.
    pub(super) tier: usize,
    record: Record,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    questions: u64,
    cost: f64,
    checks: u64,
    model: BayesianLogistic,
    /// For each recent answer: the doubt before it, and the log-odds of the agent's belief in it.
    recent: VecDeque<(f32, f32)>,
    /// The probability that each of those answers is wrong, under the present model.
    doubts: Vec<f64>,
    /// The probability of a mistake where the action in hand is right.
    easy_error: f64,
}

/// What `stats` shows of one expert.
#[derive(Serialize)]
pub struct Report {
    questions: u64,
    cost: f64,
    checks: u64,
    /// The estimated share of right answers among the recent ones; `None` before any check.
    accuracy: Option<f64>,
}

fn difficulty(doubt: f64) -> f64 {
    1.0 + (HARD_CASES - 1.0) * doubt
}

impl Member {
    pub fn new(name: String, price: f64, actions: Option<Vec<u32>>) -> Self {
        let record = Record {
            questions: 0,
            cost: 0.0,
            checks: 0,
            model: BayesianLogistic::new(&PRIOR),
            recent: VecDeque::new(),
            doubts: Vec::new(),
            easy_error: 0.0,
        };
        Self {
            name,
            price,
            actions,
            tier: 0,
            record,
        }
    }

    pub(super) fn take_over_record(&mut self, earlier: Option<&mut Self>) {
        if let Some(earlier) = earlier {
            std::mem::swap(&mut self.record, &mut earlier.record);
        }
        self.summarise();
    }

    pub fn covers(&self, action: u32) -> bool {
        (self.actions.as_ref()).is_none_or(|actions| actions.contains(&action))
    }

    fn inputs(&self, log_odds: f32) -> Inputs {
        let mut inputs = [0.0; INPUTS];
        let presumed = DEAREST_LOG_ODDS - LOG_ODDS_PER_TIER * self.tier.min(2) as f64;
        inputs[..3].copy_from_slice(&[1.0, f64::from(log_odds), presumed]);
        inputs
    }

    /// The probability that an answer is wrong, given the log-odds of the agent's belief in it.
    pub fn doubt(&self, log_odds: f32) -> f64 {
        1.0 - self.record.model.probability(&self.inputs(log_odds))
    }

    /// Notes an answer to a question that was asked with this `doubt`.
    pub fn answered(&mut self, doubt: f64, log_odds: f32) {
        push_bounded(&mut self.record.recent, (doubt as f32, log_odds), RECENT);
        self.summarise();
    }

    /// Learns whether an earlier answer was right.
    pub fn checked(&mut self, log_odds: f32, right: bool) {
        let inputs = self.inputs(log_odds);
        self.record.checks += 1;
        self.record.model.forget(DRIFT, &PRIOR);
        self.record.model.learn(&inputs, right, 1.0);
        self.summarise();
    }

    fn summarise(&mut self) {
        let recent = &self.record.recent;
        let doubts: Vec<f64> = recent.iter().map(|one| self.doubt(one.1)).collect();
        let difficulties: f64 = recent.iter().map(|one| difficulty(one.0.into())).sum();
        self.record.easy_error = (doubts.iter().sum::<f64>() + IMAGINED * self.doubt(0.0))
            / (difficulties + IMAGINED * difficulty(0.5));
        self.record.doubts = doubts;
    }

    /// What an answer is worth beyond its price, where the action in hand has this `doubt`.
    pub(super) fn worth(&self, doubt: f64, terms: Terms) -> f64 {
        terms.mistake_cost * (doubt - self.record.easy_error * difficulty(doubt)) - self.price
    }

    /// How informative it is to check an answer, relative to the mean of the recent answers.
    ///
    /// If the answer is wrong with the probability δ (`doubt`), the check's Fisher information about
    /// the intercept w₀ is δ (1 − δ).
    pub(super) fn relative_information(&self, doubt: f64) -> f64 {
        let variance = |doubt: &f64| doubt * (1.0 - doubt);
        let doubts = self.record.doubts.iter().chain([&doubt]);
        let mean = doubts.map(variance).sum::<f64>() / (self.record.doubts.len() + 1) as f64;
        variance(&doubt) / mean.max(f64::MIN_POSITIVE)
    }

    /// Sums two amounts over the recent answers' doubts, and divides by the doubt before them.
    pub(super) fn per_doubt(&self, amounts: impl Fn(f64) -> [f64; 2]) -> [f64; 2] {
        let before: f64 = self.record.recent.iter().map(|one| f64::from(one.0)).sum();
        let each = self.record.doubts.iter().map(|&doubt| amounts(doubt));
        let sums = each.fold([0.0; 2], |sum, one| [sum[0] + one[0], sum[1] + one[1]]);
        sums.map(|sum| sum / before.max(1.0))
    }

    pub(super) fn book(&mut self, cost: f64, questions: i64) {
        self.record.cost += cost;
        self.record.questions = self.record.questions.saturating_add_signed(questions);
    }

    pub(super) fn questions(&self) -> u64 {
        self.record.questions
    }

    /// What a question has cost on average; before the first, the price.
    pub(super) fn mean_cost(&self) -> f64 {
        match self.record.questions {
            0 => self.price,
            questions => self.record.cost / questions as f64,
        }
    }

    pub(super) fn report(&self) -> Report {
        let Record { checks, doubts, .. } = &self.record;
        Report {
            questions: self.record.questions,
            cost: self.record.cost.max(0.0),
            checks: *checks,
            accuracy: (*checks > 0 && !doubts.is_empty())
                .then(|| 1.0 - doubts.iter().sum::<f64>() / doubts.len() as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_tells_in_proportion_to_its_variance_among_the_recent_answers() {
        let mut member = Member::new("model".into(), 1.0, None);
        member.record.doubts = vec![0.001; 3];
        assert!((member.relative_information(0.001) - 1.0).abs() < 1e-9);
        member.record.doubts = vec![0.5; 3];
        // The variances are 0.25 three times, and 0.09, whose mean is 0.21.
        assert!((member.relative_information(0.1) - 0.09 / 0.21).abs() < 1e-9);
    }
}
