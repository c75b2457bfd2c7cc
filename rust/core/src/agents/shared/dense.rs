//! A table of weights with a row for each feature of a context, and a column for each of a
//! candidate's few dense inputs. As in [`super::crosses`], each has a posterior of its own.

use serde::{Deserialize, Serialize};

use super::inputs::{Factor, UNSEEN};
use crate::math;
use crate::memory::prefetch;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dense {
    columns: usize,
    /// Each row holds the posterior mean of every column's weight, and then 1 − its variance.
    /// The prior is N(0, 1), so a row of zeros has learned nothing.
    #[serde(with = "crate::state::packed")]
    weights: Vec<f32>,
}

impl Dense {
    pub fn new(columns: usize) -> Self {
        let weights = Vec::new();
        Self { columns, weights }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.weights[..])
    }

    fn row(&self, factor: &Factor) -> Option<&[f32]> {
        let start = factor.row as usize * 2 * self.columns;
        self.weights.get(start..start + 2 * self.columns)
    }

    /// Writes Σ xᵢ mean for each column, and then Σ xᵢ² variance, over the rows i of the factors.
    pub fn sum(&self, factors: &[Factor], out: &mut Vec<f32>) {
        out.clear();
        out.resize(2 * self.columns, 0.0);
        let (means, variances) = out.split_at_mut(self.columns);
        variances.fill(factors.iter().map(|x| x.value * x.value).sum());
        factors
            .iter()
            .filter_map(|x| self.row(x))
            .for_each(prefetch);
        math::vectorized(
            #[inline(always)]
            || {
                for (value, row) in factors.iter().filter_map(|x| Some((x.value, self.row(x)?))) {
                    let (own, explained) = row.split_at(self.columns);
                    for (sum, mean) in means.iter_mut().zip(own) {
                        *sum += value * mean;
                    }
                    for (sum, explained) in variances.iter_mut().zip(explained) {
                        *sum -= value * value * explained;
                    }
                }
            },
        );
    }

    /// Takes a learning step for each weight. Its input is its row's feature of the context, times
    /// its column's entry of `inputs`.
    pub fn update(&mut self, factors: &[Factor], inputs: &[f32], step: super::Step) {
        let (known, width) = (factors.iter().filter(|x| x.row != UNSEEN), 2 * self.columns);
        let rows = known.clone().map(|x| x.row as usize + 1).max().unwrap_or(0);
        self.weights
            .resize(self.weights.len().max(rows * width), 0.0);
        math::vectorized(
            #[inline(always)]
            || {
                for factor in known {
                    let row = &mut self.weights[factor.row as usize * width..][..width];
                    let (means, explained) = row.split_at_mut(self.columns);
                    for ((mean, explained), input) in means.iter_mut().zip(explained).zip(inputs) {
                        step.apply(mean, explained, factor.value * input);
                    }
                }
            },
        );
    }

    /// Gives every weight its prior variance back. The means stay.
    pub fn unsettle(&mut self) {
        for row in self.weights.chunks_mut(2 * self.columns.max(1)) {
            row[self.columns..].fill(0.0);
        }
    }
}
