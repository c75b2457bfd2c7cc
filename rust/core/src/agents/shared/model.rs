//! A Bayesian linear model of a candidate's merit f in a context, with weights that all share.
//!
//! f = (products of numbers and likenesses, in the [`Block`]) + Σ_g s_g f_g,
//!
//! where f_g is the sum over one group of the sparse [`Crosses`]. The *gain* s_g is the prior
//! standard deviation of that group's weights. It is a weight of the block too, whose input is f_g,
//! so a group that predicts well comes to learn faster, and one that fits noise fades.
//!
//! Learning is assumed density filtering (Opper, 1998): after each observation the posterior is
//! replaced by the normal distribution with the same moments. If Z(m) is the observation's
//! probability given the predicted mean m, the weights move by Σφ · ∂ln Z/∂m, and their covariance
//! Σ by Σφ(Σφ)ᵀ · ∂²ln Z/∂m². With normal noise, that is the Kalman filter.

use std::f32::consts::PI;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::crosses::{ColumnSums, Crosses};
use super::features::{CONSTANT, Context, Entry, Item, Items, UNSEEN, kind};
use super::tune;
use crate::math;
use crate::mean::Mean;

/// The places of the block's weights. The products of numbers follow them.
const LIKENESS: Range<usize> = 0..3;
const GAINS: Range<usize> = 3..8;
const RIVALRY: usize = 8;
const SETTING: Range<usize> = 9..12;
const PRODUCTS: usize = 12;

/// The groups of crosses: a candidate's features and its id, each alone and with the context; and
/// the context alone.
const FEATURE: usize = 0;
const ID: usize = 2;
const CONTEXT: usize = 4;

/// What a lesson says of a combination of merits.
#[derive(Clone, Copy)]
pub enum Observed {
    /// It succeeds with the probability σ(f), and this is 1 if it did.
    Success(f32),
    /// It is this, but for normal noise. Unless its variance is given, that is estimated.
    Measured(f32, Option<f32>),
}

/// An observation, with the prediction of it and the circumstances that it was made in.
#[derive(Clone, Copy)]
pub struct Observation {
    pub observed: Observed,
    pub weight: f32,
    pub predicted: f32,
    /// For a reward: the candidate's place in the ranking, and its rivals' merit if it had any.
    pub setting: Option<(u32, Option<f32>)>,
}

/// A candidate's merit, and the variance that the sparse weights leave in it.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub mean: f32,
    pub variance: f32,
}

/// Buffers that any model can use.
#[derive(Default)]
pub struct Scratch {
    alone: ColumnSums,
    with_context: ColumnSums,
    inputs: Vec<f32>,
    columns: Vec<(u32, f32)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    block: Block,
    crosses: Crosses,
    /// The gains and the rivalry are learned.
    adapts: bool,
    /// The variance of the noise in a measured reward.
    noise: Mean,
    /// The variance that the block has left in recent lessons.
    doubt: Mean,
}

/// The factor by which a logit with this variance shrinks when the logistic is averaged over it.
pub fn moderation(variance: f32) -> f32 {
    (1.0 + PI / 8.0 * variance).sqrt().recip()
}

pub fn logistic(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

impl Model {
    pub fn new(adapts: bool) -> Self {
        Self {
            adapts,
            ..Self::default()
        }
    }

    /// Forgets every weight, but not the size of the noise. `shape` is that of the block's products.
    pub fn start_again(&mut self, shape: [usize; 2]) {
        (self.block, self.crosses, self.doubt) = Default::default();
        self.block.means = vec![0.0; PRODUCTS + shape[0] * shape[1]];
        self.block.means[LIKENESS].copy_from_slice(&[tune(0, 6.0), 10.0, 0.0]);
        self.block.means[GAINS].copy_from_slice(&[
            tune(1, 1.0),
            tune(2, 1.0),
            tune(3, 1.0),
            tune(4, 1.0),
            tune(5, 1.0),
        ]);
        self.block.means[RIVALRY] = tune(6, 0.0);
        self.noise.weight = self.noise.weight.min(4.0);
        self.unsettle();
    }

    /// Gives every weight its prior variance back. The means stay.
    pub fn unsettle(&mut self) {
        let mut deviations = vec![tune(7, 1.5); self.block.means.len()];
        deviations[LIKENESS].copy_from_slice(&[tune(8, 5.0), 5.0, 1.5]);
        deviations[GAINS].fill(tune(9, 1.0) * f32::from(self.adapts));
        deviations[RIVALRY] = tune(10, 0.5) * f32::from(self.adapts);
        deviations[PRODUCTS] = tune(15, 4.0);
        deviations[SETTING].fill(tune(16, 1.5));
        self.block.set_deviations(&deviations);
        self.crosses.unsettle();
    }

    pub fn bytes(&self) -> usize {
        self.crosses.bytes()
    }

    pub fn debug(&self) -> String {
        format!(
            "{:.2?} noise {:.3} doubt {:.3} weights {} block {}",
            &self.block.means[..=PRODUCTS],
            self.noise.value,
            self.doubt.value,
            self.bytes() / 12,
            self.block.means.len()
        )
    }

    /// How far one candidate's success speaks against the others: from 0 to 1.
    pub fn rivalry(&self) -> f32 {
        self.block.means[RIVALRY]
    }

    /// What the weights of the setting add to a merit.
    pub fn offset(&self, place: u32, rivals: Option<f32>) -> f32 {
        let inputs = setting_inputs(place, rivals);
        math::dot(&self.block.means[RIVALRY..SETTING.end], &inputs)
    }

    pub fn doubt(&self) -> f32 {
        self.doubt.with_prior(1.0, 1.0) as f32
    }

    fn gains(&self) -> [f32; 5] {
        std::array::from_fn(|group| self.block.means[GAINS.start + group])
    }

    /// Sums the context's rows of the crosses, in the columns of the items.
    fn sum_rows(&self, context: &Context, items: &Items, columns: usize, scratch: &mut Scratch) {
        let wanted = |kinds: u8| {
            let meets = move |entry: &&Entry| entry.number != UNSEEN && entry.kinds & kinds != 0;
            items.entries.iter().filter(meets).map(|entry| entry.number)
        };
        scratch.alone.start(wanted(kind::CONSTANT), columns);
        scratch.with_context.start(wanted(!kind::CONSTANT), columns);
        (context.entries.iter()).for_each(|entry| self.crosses.prefetch(entry.number));
        self.crosses.add_row(0, 1.0, &mut scratch.alone);
        for entry in &context.entries {
            self.crosses
                .add_row(entry.number, entry.value, &mut scratch.with_context);
        }
    }

    /// Each group's f_g, and the variance of their sum. The rows must have been summed.
    fn groups(&self, context: &Context, item: Item, scratch: &Scratch) -> ([f32; 5], f32) {
        let (mut means, mut variances) = ([0.0; 5], [0.0; 5]);
        for entry in item.entries {
            let mut add = |group: usize, sums: &ColumnSums, prior: f32| {
                let [mean, explained] = match entry.number {
                    UNSEEN => [0.0; 2],
                    column => sums.of(column),
                };
                means[group] += entry.value * mean;
                variances[group] += entry.value * entry.value * (prior - explained).max(0.0);
            };
            if entry.kinds & kind::CONSTANT != 0 {
                add(group(entry, false), &scratch.alone, 1.0);
            }
            let squares = context.squares[usize::from(entry.kinds)];
            if squares > 0.0 {
                add(group(entry, true), &scratch.with_context, squares);
            }
        }
        let scaled = self.gains().into_iter().zip(variances);
        (means, scaled.map(|(gain, own)| gain * gain * own).sum())
    }

    /// Appends each item's estimate to `out`. `columns` is the width of the crosses.
    pub fn estimate(
        &self,
        (context, items, columns): (&Context, &Items, usize),
        scratch: &mut Scratch,
        out: &mut Vec<Estimate>,
    ) {
        self.sum_rows(context, items, columns, scratch);
        let (means, gains) = (&self.block.means, self.gains());
        let width = (means.len() - PRODUCTS) / context.numbers.len();
        scratch.inputs.clear();
        scratch.inputs.resize(width, 0.0);
        for (row, &value) in means[PRODUCTS..].chunks_exact(width).zip(&context.numbers) {
            math::axpy(value, row, &mut scratch.inputs);
        }
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        out.extend(items.iter().map(|item| {
            let (groups, variance) = self.groups(context, item, scratch);
            let mean = math::dot(&scratch.inputs, item.numbers)
                + dot(&means[LIKENESS], &item.likeness)
                + dot(&gains, &groups);
            Estimate { mean, variance }
        }));
    }

    /// The variance that the block leaves in an item's merit. It takes as long as a lesson does.
    pub fn block_variance(&mut self, context: &Context, item: Item, scratch: &mut Scratch) -> f32 {
        block_inputs(context, item, &mut scratch.inputs);
        self.block.variance(&scratch.inputs)
    }

    /// Learns about the merit of the one item in `items`, whose columns must rise.
    pub fn learn(
        &mut self,
        (context, items, columns): (&Context, &Items, usize),
        observation: Observation,
        may_grow: bool,
        scratch: &mut Scratch,
    ) {
        let Some(item) = items.iter().next() else {
            return;
        };
        self.sum_rows(context, items, columns, scratch);
        let (groups, sparse_variance) = self.groups(context, item, scratch);
        block_inputs(context, item, &mut scratch.inputs);
        scratch.inputs[GAINS].copy_from_slice(&groups);
        if let Some((place, rivals)) = observation.setting {
            scratch.inputs[RIVALRY..SETTING.end].copy_from_slice(&setting_inputs(place, rivals));
        }
        let block_variance = self.block.variance(&scratch.inputs);
        self.doubt.add(block_variance.into(), 1.0, 50.0);
        let (slope, curvature) = self.derivatives(observation, sparse_variance + block_variance);

        let gains = self.gains();
        for own in [kind::CONSTANT, kind::IN_BLOCK, kind::CELL, kind::TEXT] {
            let constant = [(0, 1.0)].into_iter().filter(|_| own == kind::CONSTANT);
            let others = context.entries.iter();
            let others = others.filter(|entry| entry.kinds == own && entry.number != UNSEEN);
            let met = item.entries.iter().filter(|entry| entry.kinds & own != 0);
            let gain = |entry| gains[group(entry, own != kind::CONSTANT)];
            scratch.columns.clear();
            (scratch.columns).extend(met.map(|entry| (entry.number, gain(entry) * entry.value)));
            for (row, factor) in constant.chain(others.map(|entry| (entry.number, entry.value))) {
                self.crosses
                    .update_row(row, &scratch.columns, may_grow, |weight, value| {
                        let step = (1.0 - weight.explained) * factor * value;
                        weight.mean += slope * step;
                        weight.explained += curvature * step * step;
                    });
            }
        }
        self.block.update(slope, curvature);
        if self.adapts {
            for at in GAINS {
                let gain = self.block.means[at].clamp(tune(11, 0.2), 30.0);
                self.block.means[at] = gain;
                self.block.keep_unsure(at, tune(12, 0.05) * gain);
            }
            self.block.means[RIVALRY] = self.rivalry().clamp(0.0, 1.0);
        }
    }

    /// ∂ln Z/∂m and −∂²ln Z/∂m², for a prediction with this variance.
    fn derivatives(&mut self, observation: Observation, variance: f32) -> (f32, f32) {
        let (slope, curvature) = match observation.observed {
            Observed::Success(success) => {
                let shrink = moderation(variance);
                let chance = logistic(shrink * observation.predicted);
                let curvature = shrink * shrink * chance * (1.0 - chance);
                (shrink * (success - chance), curvature)
            }
            Observed::Measured(merit, noise) => {
                let noise = noise.unwrap_or(self.noise.with_prior(3.0, 1.0).max(0.01) as f32);
                let (error, precision) =
                    (merit - observation.predicted, (variance + noise).recip());
                // The part of the squared error that is due to the noise.
                let share = error * error * noise * precision;
                self.noise.add(share.into(), 1.0, 500.0);
                (error * precision, precision)
            }
        };
        // The factor that raises the likelihood to the power of the weight.
        let weight = observation.weight;
        let factor = weight / (1.0 + (weight - 1.0) * curvature * variance).max(1e-6);
        (factor * slope, factor * curvature)
    }
}

/// The group of the weights that a candidate's feature has alone, or with those of the context.
fn group(entry: &Entry, with_context: bool) -> usize {
    match entry.number {
        CONSTANT => CONTEXT,
        _ if entry.is_id => ID + usize::from(with_context),
        _ => FEATURE + usize::from(with_context),
    }
}

/// The inputs of the rivalry and of the setting.
fn setting_inputs(place: u32, rivals: Option<f32>) -> [f32; 4] {
    [
        -rivals.unwrap_or(0.0),
        f32::from(rivals.is_some()),
        f32::from(place > 0),
        (place.max(1) as f32).ln(),
    ]
}

/// The block's inputs, with zeros for the gains, the rivalry and the setting.
fn block_inputs(context: &Context, item: Item, out: &mut Vec<f32>) {
    out.clear();
    out.extend(item.likeness);
    out.resize(PRODUCTS, 0.0);
    for factor in &context.numbers {
        out.extend(item.numbers.iter().map(|value| factor * value));
    }
}
