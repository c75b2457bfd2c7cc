//! Only the diagonal of each A.
//!
//! Solving with that diagonal would count the reward once for each feature. So the coefficients
//! take the recursive least-squares step, with the diagonal in the place of A.

use serde::{Deserialize, Serialize};

use super::Inverses;
use super::context::Context;
use super::examples::{Example, sums};
use crate::Result;
use crate::data::Row;
use crate::lesson::{Advice, Lesson};
use crate::math::Weights;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Diagonal {
    /// ridge / Aᵢᵢ, which falls from 1.
    shares: Weights,
    #[serde(skip)]
    squares: Vec<f32>,
    #[serde(skip)]
    sums: Vec<f32>,
}

impl Diagonal {
    /// The least share; it keeps f32 clear of denormal numbers.
    const LEAST: f64 = 1e-20;
}

impl Inverses for Diagonal {
    fn grow(&mut self, features: usize, actions: usize) -> Result<()> {
        let (old_features, old_actions) = (self.shares.features(), self.shares.actions());
        self.shares.grow(features, actions)?;
        if actions > old_actions {
            (0..old_features).for_each(|old| self.shares.row_mut(old)[old_actions..].fill(1.0));
        }
        (old_features..features).for_each(|new| self.shares.row_mut(new).fill(1.0));
        Ok(())
    }

    fn clear_action(&mut self, action: usize) {
        self.shares.fill_column(action, 1.0);
    }

    fn bytes(&self, _: &Context, _: f64, _: &[Example]) -> f64 {
        0.0
    }

    fn bounds(&mut self, z: &Context, ridge: f64, out: &mut Vec<f64>) {
        let share = |&value: &f32| (f64::from(value).powi(2) / z.square) as f32;
        self.squares.clear();
        self.squares.extend(z.known.values.iter().map(share));
        self.sums.clear();
        self.sums.resize(self.shares.actions(), 0.0);
        let squares = Row {
            indices: &z.known.indices,
            values: &self.squares,
        };
        self.shares.accumulate(squares, &mut self.sums);
        // The slack covers the rounding of f32 sums.
        let bound =
            |&sum: &f32| ((f64::from(sum) * 1.001 + 1e-30) * z.square + z.unseen * 1.001) / ridge;
        out.clear();
        out.extend(self.sums.iter().map(bound));
    }

    fn variance(&mut self, action: usize, z: &Context, ridge: f64, _: f64) -> Option<f64> {
        let share = |feature| f64::from(self.shares.row(feature)[action]);
        let term = |(feature, value): (usize, f64)| value * value * share(feature);
        Some((z.terms().map(term).sum::<f64>() + z.unseen) / ridge)
    }

    fn rivals(&self, _: &Advice) -> usize {
        usize::MAX
    }

    /// The logger's favourites would use up the steps before its rare draws could correct them.
    fn logged_weight(probability: f64) -> f64 {
        0.3 / probability.max(0.01)
    }

    fn learn(
        &mut self,
        _: &Lesson,
        z: &Context,
        ridge: f64,
        examples: &[Example],
        mut step: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let squares = z.terms().map(|(feature, value)| (feature, value * value));
        let paces: Vec<f64> = sums(&self.shares, squares, examples)
            .zip(examples)
            .map(|(sum, example)| (ridge * (example.weight.recip() + sum / ridge)).recip())
            .collect();
        for (feature, value) in z.terms() {
            let (shares, growth) = (self.shares.row_mut(feature), value * value / ridge);
            for (place, (example, pace)) in examples.iter().zip(&paces).enumerate() {
                let share = f64::from(shares[example.action]);
                let fallen = share / (1.0 + share * example.weight * growth);
                shares[example.action] = fallen.max(Self::LEAST) as f32;
                step(place, feature, pace * share * value);
            }
        }
        Ok(())
    }
}
