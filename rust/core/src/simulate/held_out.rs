//! Held-out scoring: what the agent earns with no expert, on rows that it never trained on.

use super::Problem;
use crate::Result;
use crate::pulse::Pulse;
use crate::round::{Bandit, Request};

/// Rows are scored this many at a time, which suits a neural agent and keeps memory small.
const BATCH: usize = 256;

fn mean_over_batches(
    data: &Problem,
    bandit: &mut Bandit,
    pulse: &mut Pulse,
    mut total: impl FnMut(&mut Bandit, &[Request], usize) -> Result<f64>,
) -> Result<f64> {
    let rows = data.features().len();
    let mut sum = 0.0;
    for first in (0..rows).step_by(BATCH) {
        let batch = first..rows.min(first + BATCH);
        let requests: Vec<Request> = batch.map(|row| data.request(row)).collect();
        sum += total(bandit, &requests, first)?;
        pulse.beat(bandit.round())?;
    }
    Ok(sum / rows as f64)
}

/// The mean reward of the action that the agent scores highest.
pub fn greedy(data: &Problem, bandit: &mut Bandit, pulse: &mut Pulse) -> Result<f64> {
    let mut scores = Vec::new();
    mean_over_batches(data, bandit, pulse, |bandit, requests, first| {
        bandit.scores(requests, &mut scores)?;
        let best = bandit.best(requests, &scores).zip(first..);
        Ok(best
            .map(|(action, row)| data.payoff(row, action).mean)
            .sum())
    })
}

/// The mean reward of an action drawn from the policy, as an exact expectation.
pub fn sampled(data: &Problem, bandit: &mut Bandit, pulse: &mut Pulse) -> Result<f64> {
    let mut probabilities = Vec::new();
    mean_over_batches(data, bandit, pulse, |bandit, requests, first| {
        let rewards = bandit.look(requests)?.zip(first..).map(|(look, row)| {
            probabilities.resize(look.assessment.belief.len(), 0.0);
            look.probabilities(0, &mut probabilities);
            data.expected_reward(row, &probabilities)
        });
        Ok(rewards.sum())
    })
}
