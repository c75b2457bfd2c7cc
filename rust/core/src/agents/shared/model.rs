//! A Bayesian linear model of a candidate's merit f in a context, with weights that all share.
//!
//! f = (products of numbers, likenesses and the place, in the [`Block`]) + Σ_g s_g f_g,
//!
//! where f_g is the sum over one group of the other weights, which are taken to be independent.
//! The *gain* s_g is the prior standard deviation of that group. It is a weight of the block too,
//! whose input is f_g. So a group that predicts well learns faster, and one that fits noise fades.
//!
//! Learning is assumed density filtering (Opper, 1998): after each observation, the posterior is
//! replaced by the normal distribution with the same moments. See [`Step`].

use std::f32::consts::PI;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Step;
use super::block::Block;
use super::crosses::{ColumnSums, Crosses};
use super::dense::Dense;
use super::inputs::{Context, Entry, Item, Items, Meets, SKETCH, UNSEEN};
use super::numbers::BINS;
use crate::math;
use crate::mean::Mean;

/// The places of the block's weights. The products of numbers follow them, the intercept first.
const LIKENESS: Range<usize> = 0..3;
const GAINS: Range<usize> = 3..3 + GROUPS;
const PLACE: Range<usize> = GAINS.end..GAINS.end + 2;
const PRODUCTS: usize = PLACE.end;

/// The groups: a candidate's features and its id, each alone and then with the context; its sketch
/// with the context; the context alone; and the bins of the candidate's numbers.
const FEATURE: usize = 0;
const ID: usize = 2;
const SKETCHED: usize = 4;
const CONTEXT: usize = 5;
const BINNED: usize = 6;
const GROUPS: usize = 7;

/// The prior mean and standard deviation of the weight of each likeness. Alike texts are expected
/// to suit each other. Their cosines are small, so their weights are large.
const LIKENESS_PRIOR: ([f32; 3], [f32; 3]) = ([10.0, 10.0, 0.0], [10.0, 10.0, USUAL_DEVIATION]);
/// The prior standard deviation of the intercept, which must reach the logit of a rare click.
const INTERCEPT_DEVIATION: f32 = 4.0;
/// That of any other weight of the block. The inputs have about unit length, and the merits of
/// graded rewards a standard deviation of about 2.5.
const USUAL_DEVIATION: f32 = 1.5;
/// A gain starts at 1, and stays in this range. At 0 its group would never learn again.
const GAIN_RANGE: (f32, f32) = (0.2, 30.0);
/// A gain stays uncertain by this share of itself, since its group keeps improving.
const GAIN_DRIFT: f32 = 0.05;
/// The variance of a measured merit's noise: a first guess, at half the merits' own, and the least.
const NOISE: (f64, f64) = (3.0, 0.01);
/// How many observations a first guess counts for.
const GUESS_WEIGHT: f32 = 4.0;

/// What a lesson says of a merit.
#[derive(Clone, Copy)]
pub enum Observed {
    /// It succeeds with the probability σ(f), and this is 1 if it did.
    Success(f32),
    /// It is this, but for normal noise. Unless its variance is given, that is estimated.
    Measured(f32, Option<f32>),
}

#[derive(Clone, Copy)]
pub struct Observation {
    pub observed: Observed,
    pub weight: f32,
    /// The candidate's place in the ranking.
    pub place: u32,
    /// The predicted merit, where the item that is learned only approximates it.
    pub predicted: Option<f32>,
}

/// A candidate's merit and the variance that the independent weights leave in it.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub mean: f32,
    pub variance: f32,
    /// The part of `variance` that is due to the id alone.
    pub id_variance: f32,
}

/// A context and some candidates, with the number of columns that their features have.
pub type Inputs<'a> = (&'a Context, &'a Items, usize);

/// Buffers that any model can use.
#[derive(Default)]
pub struct Scratch {
    sparse: ColumnSums,
    dense: Vec<f32>,
    inputs: Vec<f32>,
    columns: Vec<(u32, f32)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    block: Block,
    /// The prior standard deviations of a number's own weight, and of a product of two.
    number_priors: [f32; 2],
    /// How many numbers of a candidate are in the block, with the constant.
    width: usize,
    /// By column: the mean of the weight that it has alone, and how far its variance has fallen.
    #[serde(with = "crate::state::packed")]
    alone: Vec<[f32; 2]>,
    /// The same for each bin.
    #[serde(with = "crate::state::packed")]
    bins: Vec<[f32; 2]>,
    crosses: Crosses,
    dense: Dense,
    /// The priors are learned, and numbers have bins.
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

    /// Forgets every weight, but not the size of the noise or of the numbers' weights.
    pub fn start_again(&mut self, [rows, width]: [usize; 2]) {
        *self = Self {
            number_priors: [0, 1].map(|is_product| self.estimated_prior(is_product == 1)),
            width,
            dense: Dense::new(width + SKETCH),
            bins: vec![[0.0; 2]; (width - 1) * BINS],
            noise: Mean {
                weight: self.noise.weight.min(GUESS_WEIGHT.into()),
                ..self.noise
            },
            ..Self::new(self.adapts)
        };
        self.block.means = vec![0.0; PRODUCTS + rows * width];
        self.block.means[LIKENESS].copy_from_slice(&LIKENESS_PRIOR.0);
        self.block.means[GAINS].fill(1.0);
        self.block.means[GAINS.start + BINNED] = f32::from(self.adapts);
        self.unsettle();
    }

    /// Whether a weight of the block, after the intercept, is for a product of two numbers.
    fn is_product(&self, weight: usize) -> bool {
        let at = weight - PRODUCTS;
        at > self.width && !at.is_multiple_of(self.width)
    }

    /// The prior deviation that fits what has been learned (MacKay, 1992): its square is Σ mean²
    /// over the number of weights that the data have determined.
    fn estimated_prior(&self, of_products: bool) -> f32 {
        let (mut squares, mut count) = (GUESS_WEIGHT * USUAL_DEVIATION.powi(2), GUESS_WEIGHT);
        let prior = self.number_priors[usize::from(of_products)].powi(2);
        for weight in (PRODUCTS + 1..self.block.means.len()).filter(|_| self.adapts) {
            if self.is_product(weight) == of_products {
                squares += self.block.means[weight].powi(2);
                count += (1.0 - self.block.variances[weight] / prior).max(0.0);
            }
        }
        (squares / count).sqrt()
    }

    /// Gives every weight its prior variance back. The means stay.
    pub fn unsettle(&mut self) {
        let mut deviations = vec![USUAL_DEVIATION; PRODUCTS];
        deviations[LIKENESS].copy_from_slice(&LIKENESS_PRIOR.1);
        deviations[GAINS].fill(USUAL_DEVIATION * f32::from(self.adapts));
        deviations.push(INTERCEPT_DEVIATION);
        let numbers = PRODUCTS + 1..self.block.means.len();
        deviations.extend(numbers.map(|at| self.number_priors[usize::from(self.is_product(at))]));
        self.block.set_deviations(&deviations);
        self.alone
            .iter_mut()
            .chain(&mut self.bins)
            .for_each(|weight| weight[1] = 0.0);
        self.crosses.unsettle();
        self.dense.unsettle();
    }

    pub fn bytes(&self) -> usize {
        self.crosses.bytes() + self.dense.bytes() + size_of_val(&self.alone[..])
    }

    /// The factor that makes logits of these merits, whose softmax says which is best.
    ///
    /// A softmax is the maximum under Gumbel noise, whose variance is π²/6 at a temperature of 1.
    /// Here the noise stands for the errors of the estimates.
    pub fn sharpness(&self, estimates: &[Estimate]) -> f32 {
        let variance = estimates.iter().map(|x| x.variance).sum::<f32>() / estimates.len() as f32;
        PI / (6.0 * (variance + self.doubt()).max(1e-6)).sqrt()
    }

    pub fn doubt(&self) -> f32 {
        self.doubt.with_prior(1.0, 1.0) as f32
    }

    fn gains(&self) -> [f32; GROUPS] {
        std::array::from_fn(|group| self.block.means[GAINS.start + group])
    }

    /// Sums the context's rows of both tables, in the columns of the items.
    fn sum_rows(&self, (context, items, columns): Inputs, scratch: &mut Scratch) {
        let is_met = |x: &&Entry| context.squares[x.meets as usize] > 0.0 && x.column != UNSEEN;
        let wanted = items.entries.iter().filter(is_met).map(|x| x.column);
        scratch.sparse.start(wanted, columns);
        self.crosses.sum(&context.factors, &mut scratch.sparse);
        self.dense.sum(context.others(), &mut scratch.dense);
    }

    /// Each group's f_g, and its variance. The rows must have been summed.
    #[inline(always)]
    fn groups(&self, context: &Context, item: Item, scratch: &Scratch) -> [[f32; 2]; GROUPS] {
        let mut groups = [[0.0; 2]; GROUPS];
        let add = |sums: &mut [f32; 2], value: f32, [mean, variance]: [f32; 2]| {
            *sums = [sums[0] + value * mean, sums[1] + value * value * variance];
        };
        let mut features = [0.0; 2];
        for entry in item.entries {
            let [mean, explained] = *self.alone.get(entry.column as usize).unwrap_or(&[0.0; 2]);
            match entry.is_id {
                true => add(&mut groups[ID], entry.value, [mean, 1.0 - explained]),
                false => add(&mut features, entry.value, [mean, 1.0 - explained]),
            }
            let squares = context.squares[entry.meets as usize];
            if squares > 0.0 {
                let [mean, explained] = scratch.sparse.of(entry.column);
                add(
                    &mut groups[group(entry) + 1],
                    entry.value,
                    [mean, squares - explained],
                );
            }
        }
        let mut binned = [[0.0; 2]; 4];
        for four in item.bins.chunks(4) {
            for (sums, &(bin, value)) in binned.iter_mut().zip(four) {
                let [mean, explained] = self.bins[bin as usize];
                add(sums, value, [mean, 1.0 - explained]);
            }
        }
        binned
            .into_iter()
            .for_each(|sums| add(&mut groups[BINNED], 1.0, sums));
        groups[FEATURE] = features;
        if !context.others().is_empty() {
            let (means, variances) = scratch.dense.split_at(item.dense.len());
            for (group, span) in dense_groups(self.width) {
                let sums = weigh(
                    &item.dense[span.clone()],
                    &means[span.clone()],
                    &variances[span],
                );
                add(&mut groups[group], 1.0, sums);
            }
        }
        groups.map(|[mean, variance]| [mean, variance.max(0.0)])
    }

    /// Appends each item's estimate to `out`.
    pub fn estimate(&self, inputs: Inputs, scratch: &mut Scratch, out: &mut Vec<Estimate>) {
        self.sum_rows(inputs, scratch);
        let ((context, items, _), gains) = (inputs, self.gains());
        scratch.inputs.clear();
        scratch.inputs.resize(self.width, 0.0);
        let products = self.block.means[PRODUCTS..].chunks_exact(self.width);
        for (row, &value) in products.zip(&context.numbers) {
            math::axpy(value, row, &mut scratch.inputs);
        }
        math::vectorized(
            #[inline(always)]
            || {
                for item in items.iter() {
                    let groups = self.groups(context, item, scratch);
                    let mut mean = math::dot(item.numbers(), &scratch.inputs);
                    let likeness = item.likeness.iter().zip(&self.block.means[LIKENESS]);
                    mean += likeness.map(|(value, weight)| value * weight).sum::<f32>();
                    let mut variance = 0.0;
                    for (gain, [own, own_variance]) in gains.into_iter().zip(groups) {
                        mean += gain * own;
                        variance += gain * gain * own_variance;
                    }
                    let id_variance = gains[ID] * gains[ID] * groups[ID][1];
                    out.push(Estimate {
                        mean,
                        variance,
                        id_variance,
                    });
                }
            },
        );
    }

    /// The exact variance that the block leaves in an item's merit. It takes as long as a lesson.
    pub fn block_variance(&mut self, context: &Context, item: Item, scratch: &mut Scratch) -> f32 {
        block_inputs(context, item, &mut scratch.inputs);
        self.block.variance(&scratch.inputs)
    }

    /// Learns about the merit of the one item in the inputs, whose columns must rise.
    pub fn learn(
        &mut self,
        inputs: Inputs,
        observation: Observation,
        may_grow: bool,
        scratch: &mut Scratch,
    ) {
        let ((context, items, columns), gains) = (inputs, self.gains());
        let Some(item) = items.iter().next() else {
            return;
        };
        self.sum_rows(inputs, scratch);
        let (groups, place) = (self.groups(context, item, scratch), observation.place);
        block_inputs(context, item, &mut scratch.inputs);
        scratch.inputs[GAINS].copy_from_slice(&groups.map(|group| group[0]));
        scratch.inputs[PLACE].copy_from_slice(&[f32::from(place > 0), (place.max(1) as f32).ln()]);
        let mean = math::dot(&scratch.inputs, &self.block.means);
        let mut variance = self.block.variance(&scratch.inputs);
        self.doubt.add(variance.into(), 1.0, 50.0);
        variance += (gains.iter().zip(groups))
            .map(|(gain, x)| gain * gain * x[1])
            .sum::<f32>();
        let step = self.step(observation, observation.predicted.unwrap_or(mean), variance);

        self.alone.resize(columns, [0.0; 2]);
        for entry in item.entries {
            let [mean, explained] = &mut self.alone[entry.column as usize];
            step.apply(mean, explained, gains[group(entry)] * entry.value);
        }
        for &(bin, value) in item.bins {
            let [mean, explained] = &mut self.bins[bin as usize];
            step.apply(mean, explained, gains[BINNED] * value);
        }
        for needs in [Meets::Cells, Meets::All] {
            let met = item.entries.iter().filter(|entry| entry.meets >= needs);
            scratch.columns.clear();
            (scratch.columns).extend(met.map(|x| (x.column, gains[group(x) + 1] * x.value)));
            for factor in context.factors.iter().filter(|x| x.needs == needs) {
                self.crosses
                    .update(factor, &scratch.columns, step, may_grow);
            }
        }
        item.dense.clone_into(&mut scratch.dense);
        for (group, span) in dense_groups(self.width) {
            math::scale(gains[group], &mut scratch.dense[span]);
        }
        self.dense.update(context.others(), &scratch.dense, step);
        self.block.update(step);
        for weight in GAINS.filter(|_| self.adapts) {
            // An untried id is explored for its variance alone, so that must not fade.
            let least = if weight == GAINS.start + ID {
                1.0
            } else {
                GAIN_RANGE.0
            };
            let gain = self.block.means[weight].clamp(least, GAIN_RANGE.1);
            self.block.means[weight] = gain;
            self.block.keep_unsure(weight, GAIN_DRIFT * gain);
        }
    }

    /// The step for an observation of a merit with this predicted mean and variance.
    fn step(&mut self, observation: Observation, mean: f32, variance: f32) -> Step {
        let (slope, curvature) = match observation.observed {
            Observed::Success(success) => {
                let shrink = moderation(variance);
                let chance = logistic(shrink * mean);
                let curvature = shrink * shrink * chance * (1.0 - chance);
                (shrink * (success - chance), curvature)
            }
            Observed::Measured(merit, noise) => {
                let noise =
                    noise.unwrap_or(self.noise.with_prior(NOISE.0, 1.0).max(NOISE.1) as f32);
                let (error, precision) = (merit - mean, (variance + noise).recip());
                // The part of the squared error that is due to the noise.
                let share = error * error * noise * precision;
                self.noise.add(share.into(), 1.0, 500.0);
                (error * precision, precision)
            }
        };
        // The factor that raises the likelihood to the power of the weight.
        let weight = observation.weight;
        let factor = weight / (1.0 + (weight - 1.0) * curvature * variance).max(1e-6);
        Step {
            slope: factor * slope,
            curvature: factor * curvature,
        }
    }
}

/// The group of the weight that a feature or an id has alone. The next has those with the context.
fn group(entry: &Entry) -> usize {
    if entry.is_id { ID } else { FEATURE }
}

/// The groups of the dense table's columns, given how many numbers a candidate has.
fn dense_groups(width: usize) -> [(usize, Range<usize>); 3] {
    [
        (CONTEXT, 0..1),
        (FEATURE + 1, 1..width),
        (SKETCHED, width..width + SKETCH),
    ]
}

/// Σ x mean and Σ x² variance, in partial sums that can run on vectors.
#[inline(always)]
fn weigh(inputs: &[f32], means: &[f32], variances: &[f32]) -> [f32; 2] {
    const LANES: usize = 8;
    let [inputs, means, variances] = [inputs, means, variances].map(<[f32]>::as_chunks::<LANES>);
    let mut lanes = [[0.0; LANES]; 2];
    for ((x, mean), variance) in inputs.0.iter().zip(means.0).zip(variances.0) {
        for lane in 0..LANES {
            lanes[0][lane] += x[lane] * mean[lane];
            lanes[1][lane] += x[lane] * x[lane] * variance[lane];
        }
    }
    let mut sums: [f32; 2] = lanes.map(|lanes| lanes.iter().sum());
    for ((x, mean), variance) in inputs.1.iter().zip(means.1).zip(variances.1) {
        sums = [sums[0] + x * mean, sums[1] + x * x * variance];
    }
    sums
}

/// The block's inputs, with zeros for the gains and the place.
fn block_inputs(context: &Context, item: Item, out: &mut Vec<f32>) {
    out.clear();
    out.extend(item.likeness);
    out.resize(PRODUCTS, 0.0);
    for factor in &context.numbers {
        out.extend(item.numbers().iter().map(|value| factor * value));
    }
}
