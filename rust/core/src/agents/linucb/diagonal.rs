//! Ridge regressions that keep only the diagonal of each A.
//!
//! Solving with that diagonal would count the reward once for each feature. So the coefficients
//! take the recursive least-squares step, with the diagonal in the place of A.

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::{Regressions, Settings};
use crate::Result;
use crate::agents::examples::Example;
use crate::data::Row;
use crate::lesson::{Advice, Lesson};
use crate::math::{Table, Weights};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Diagonal {
    coefficients: Table<f64>,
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

impl Regressions for Diagonal {
    fn features(&self) -> usize {
        self.shares.features()
    }

    fn grow(&mut self, features: usize, actions: usize, settings: &Settings) -> Result<()> {
        settings.check_memory(features, actions, 0.0)?;
        let (old_features, old_actions) = (self.shares.features(), self.shares.actions());
        self.coefficients.grow(features, actions)?;
        self.shares.grow(features, actions)?;
        let first = if actions > old_actions {
            0
        } else {
            old_features
        };
        for feature in first..features {
            let from = if feature < old_features {
                old_actions
            } else {
                0
            };
            self.shares.row_mut(feature)[from..].fill(1.0);
        }
        Ok(())
    }

    fn means(&mut self, z: &Context, out: &mut [f64]) {
        out.fill(0.0);
        self.coefficients.accumulate_exactly(z.known.row(), out);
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

    fn learn(
        &mut self,
        _: &Lesson,
        z: &Context,
        examples: &[Example],
        means: &[f64],
        settings: &Settings,
    ) -> Result<()> {
        for example in examples {
            let (action, ridge) = (example.action as usize, settings.ridge);
            let variance = example.weight.recip() + self.exact_variance(action, z, ridge);
            let step = (example.target - means[action]) / (variance * ridge);
            for (index, value) in z.known.row().iter() {
                let (value, stored) = (
                    f64::from(value),
                    &mut self.shares.row_mut(index as usize)[action],
                );
                let share = f64::from(*stored);
                let fallen = share / (1.0 + share * example.weight * value * value / ridge);
                *stored = fallen.max(Self::LEAST) as f32;
                self.coefficients.row_mut(index as usize)[action] += step * share * value;
            }
        }
        Ok(())
    }
}
