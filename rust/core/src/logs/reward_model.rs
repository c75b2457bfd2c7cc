//! A logistic model of the reward of any action in a context, with rewards scaled to [0, 1].
//!
//! logit q(x, a) = z·(s + wₐ), where z is the scaled row with a 1 added. The weights s are shared
//! by all actions, so that one that was seldom played borrows from the others.

use crate::data::{Row, Rows};
use crate::math::Weights;
use crate::pulse::Pulse;
use crate::scaling::{ScaledRow, Scaler, Scaling};
use crate::{Result, invalid};

/// The limit on features × actions. Features that are first seen beyond it are left out.
const MAX_WEIGHTS: usize = 1 << 23;
/// The scaling and the step size are chosen on the first this many rounds.
const SAMPLE: usize = 20_000;
/// The step sizes to choose from. Rare clicks need the smallest, and clean labels the largest.
const RATES: [f32; 4] = [0.1, 0.7, 4.0, 16.0];
/// The step size of the intercepts, whatever that of the features.
const BIAS_RATE: f32 = 0.3;

/// The rounds of a log. Each slice has an entry for each row of `contexts`.
#[derive(Clone, Copy)]
pub struct LoggedRounds<'a> {
    pub contexts: Rows<'a>,
    pub actions: &'a [u32],
    /// The rewards, scaled to [0, 1].
    pub rewards: &'a [f32],
    /// How much each round counts in the loss.
    pub weights: &'a [f32],
}

pub struct RewardModel {
    scaler: Scaler,
    /// A column for each action, and a last one that they share.
    weights: Weights,
    /// The intercept of each column.
    bias: Vec<f32>,
    /// The sum of the squared gradients of each column.
    squares: Vec<f32>,
}

impl RewardModel {
    /// Learns from the `rounds` of `log`, in that order, with the step size that predicts best.
    pub fn fit(
        log: LoggedRounds,
        rounds: &[u32],
        actions: usize,
        pulse: &mut Pulse,
    ) -> Result<Self> {
        let size = log.contexts.len();
        if [log.actions.len(), log.rewards.len(), log.weights.len()] != [size; 3]
            || rounds.iter().any(|&round| round as usize >= size)
            || log.actions.iter().any(|&action| action as usize >= actions)
        {
            return Err(invalid!("log: its columns do not fit together"));
        }
        let sample = &rounds[..rounds.len().min(SAMPLE)];
        let scaler = scaler_for(log.contexts, sample, MAX_WEIGHTS / (actions + 1));
        let sum = |of: &dyn Fn(usize) -> f32| -> f32 {
            let weighted = |&round: &u32| log.weights[round as usize] * of(round as usize);
            sample.iter().map(weighted).sum()
        };
        let odds = (sum(&|i| log.rewards[i]) + 0.5) / (sum(&|i| 1.0 - log.rewards[i]) + 0.5);
        let fresh = || -> Result<Self> {
            let mut model = Self {
                scaler: scaler.clone(),
                weights: Weights::default(),
                bias: vec![0.0; actions + 1],
                squares: vec![1.0; actions + 1],
            };
            model.bias[actions] = odds.ln();
            model.weights.grow(scaler.features(), actions + 1)?;
            Ok(model)
        };
        let mut best = (f64::INFINITY, RATES[0]);
        for rate in RATES {
            let loss = fresh()?.pass(log, sample, rate, pulse)?;
            if loss < best.0 {
                best = (loss, rate);
            }
        }
        let mut model = fresh()?;
        for _ in 0..if rounds.len() <= SAMPLE { 3 } else { 1 } {
            model.pass(log, rounds, best.1, pulse)?;
        }
        Ok(model)
    }

    /// Appends each action's logit, for each row.
    pub fn logits(&self, contexts: Rows, out: &mut Vec<f32>) {
        let (mut scaled, mut sums) = (ScaledRow::default(), self.bias.clone());
        let shared = self.bias.len() - 1;
        out.reserve(contexts.len() * shared);
        for row in contexts.iter() {
            self.scaler.apply(row, &mut scaled);
            sums.copy_from_slice(&self.bias);
            self.weights.accumulate(scaled.row(), &mut sums);
            out.extend(sums[..shared].iter().map(|own| own + sums[shared]));
        }
    }

    /// Learns each round once. Returns the squared error of the predictions made before learning.
    fn pass(
        &mut self,
        log: LoggedRounds,
        rounds: &[u32],
        rate: f32,
        pulse: &mut Pulse,
    ) -> Result<f64> {
        let (mut scaled, mut loss) = (ScaledRow::default(), 0.0);
        for batch in rounds.chunks(4096) {
            for round in batch.iter().map(|&round| round as usize) {
                self.scaler.apply(log.contexts.row(round), &mut scaled);
                let columns = [log.actions[round] as usize, self.bias.len() - 1];
                let error = log.rewards[round] - self.predict(scaled.row(), columns);
                loss += f64::from(log.weights[round] * error * error);
                self.step(scaled.row(), columns, log.weights[round] * error, rate);
            }
            pulse.beat(0)?;
        }
        Ok(loss)
    }

    fn predict(&self, row: Row, [own, shared]: [usize; 2]) -> f32 {
        let mut logit = self.bias[own] + self.bias[shared];
        for (feature, value) in known(row, self.weights.features()) {
            let weights = self.weights.row(feature);
            logit += value * (weights[own] + weights[shared]);
        }
        1.0 / (1.0 + (-logit).exp())
    }

    /// AdaGrad with one sum of squares for each column, which suits rows of about unit length.
    fn step(&mut self, row: Row, columns: [usize; 2], gradient: f32, rate: f32) {
        let steps = columns.map(|column| {
            self.squares[column] += gradient * gradient;
            let step = gradient / self.squares[column].sqrt();
            self.bias[column] += BIAS_RATE * step;
            rate * step
        });
        for (feature, value) in known(row, self.weights.features()) {
            let weights = self.weights.row_mut(feature);
            weights[columns[0]] += steps[0] * value;
            weights[columns[1]] += steps[1] * value;
        }
    }
}

/// The entries of `row` whose features have weights.
fn known(row: Row<'_>, features: usize) -> impl Iterator<Item = (usize, f32)> {
    let entries = row.iter().map(|(index, value)| (index as usize, value));
    entries.filter(move |entry| entry.0 < features)
}

/// A scaler that has seen the rounds of `sample`, or as many as give at `most` features.
fn scaler_for(contexts: Rows, sample: &[u32], most: usize) -> Scaler {
    let (mut scaler, mut scaled) = (Scaler::new(Scaling::Running), ScaledRow::default());
    for row in sample.iter().map(|&round| contexts.row(round as usize)) {
        if scaler.features() + row.indices.len() > most {
            break;
        }
        scaler.apply(row, &mut scaled);
        scaler.observe(row, scaled.row(), true);
    }
    scaler
}
