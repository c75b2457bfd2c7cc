//! Only the diagonal of each A.
//!
//! Solving with that diagonal would count the reward once for each feature. So the coefficients
//! take the recursive least-squares step, with the diagonal in the place of A.

use serde::{Deserialize, Serialize};

use super::Inverses;
use super::context::Context;
use super::examples::Example;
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

    fn exact_variance(&self, action: usize, z: &Context, ridge: f64) -> f64 {
        let term = |(index, value): (u32, f32)| {
            f64::from(value).powi(2) * f64::from(self.shares.row(index as usize)[action])
        };
        (z.known.row().iter().map(term).sum::<f64>() + z.unseen) / ridge
    }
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
        Some(self.exact_variance(action, z, ridge))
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
        for (place, &Example { action, weight, .. }) in examples.iter().enumerate() {
            let pace = (ridge * (weight.recip() + self.exact_variance(action, z, ridge))).recip();
            for (index, value) in z.known.row().iter() {
                let stored = &mut self.shares.row_mut(index as usize)[action];
                let (value, share) = (f64::from(value), f64::from(*stored));
                let fallen = share / (1.0 + share * weight * value * value / ridge);
                *stored = fallen.max(Self::LEAST) as f32;
                step(place, index as usize, pace * share * value);
            }
        }
        Ok(())
    }
}
