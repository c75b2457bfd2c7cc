//! One action's kernel ridge regression, solved a coordinate at a time.
//!
//! Each landmark i says that the action's value there lies in an interval Iᵢ. The regression
//! f(x) = Σ αᵢ k(xᵢ, x) minimises
//!
//! ‖f‖² + Σ distance(f(xᵢ), Iᵢ)² / λᵢ,
//!
//! where λᵢ is the noise of the landmark. With intervals of one point this is the mean of a
//! Gaussian process. The problem is convex, so its solution does not depend on the order in which
//! the landmarks came. Holding the others fixed, and with k(x, x) = 1, the best coefficient is
//!
//! αᵢ = (the point of Iᵢ nearest to u − u) / (1 + λᵢ), where u = f(xᵢ) − αᵢ.

use serde::{Deserialize, Serialize};

use crate::math;

/// What a landmark says of an action's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f32,
    pub high: f32,
}

impl Interval {
    pub const ANY: Self = Self::at_least(f32::MIN);
    pub const RIGHT: Self = Self::at_least(1.0);
    pub const WRONG: Self = Self {
        low: f32::MIN,
        high: 0.0,
    };

    const fn at_least(low: f32) -> Self {
        Self {
            low,
            high: f32::MAX,
        }
    }

    pub const fn exactly(value: f32) -> Self {
        Self {
            low: value,
            high: value,
        }
    }

    /// How far a value must move to lie in the interval.
    #[inline(always)]
    pub fn shortfall(self, value: f32) -> f32 {
        let raised = if value > self.low { value } else { self.low };
        (if raised < self.high {
            raised
        } else {
            self.high
        }) - value
    }
}

/// A landmark's number fits in this many bits.
pub const SLOT_BITS: u32 = 14;

/// Every list has an entry for each landmark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Regression {
    #[serde(with = "crate::state::packed")]
    pub coefficients: Vec<f32>,
    /// f(xᵢ), kept up to date so that the worst-fitted landmark is found in one pass.
    #[serde(with = "crate::state::packed")]
    pub fitted: Vec<f32>,
    #[serde(with = "crate::state::packed")]
    low: Vec<f32>,
    #[serde(with = "crate::state::packed")]
    high: Vec<f32>,
    /// It has just lost a landmark, and has not been solved since.
    #[serde(skip)]
    pub is_upset: bool,
}

impl Regression {
    /// Gives a slot, whose coefficient is 0, to a landmark at which the regression has this value.
    pub fn occupy(&mut self, slot: usize, value: f32) {
        for list in [
            &mut self.coefficients,
            &mut self.fitted,
            &mut self.low,
            &mut self.high,
        ] {
            list.resize(list.len().max(slot + 1), 0.0);
        }
        self.fitted[slot] = value;
    }

    /// Keeps the landmarks for which `kept` is true. It must be followed by `refit`.
    pub fn retain(&mut self, kept: &[bool]) {
        for list in [
            &mut self.coefficients,
            &mut self.fitted,
            &mut self.low,
            &mut self.high,
        ] {
            retain(list, kept);
        }
    }

    pub fn require(&mut self, slot: usize, interval: Interval) {
        (self.low[slot], self.high[slot]) = (interval.low, interval.high);
    }

    /// The change that would make a landmark's coefficient the best. `gain` is its 1 / (1 + λ).
    pub fn step(&self, slot: usize, gain: f32) -> f32 {
        let interval = Interval {
            low: self.low[slot],
            high: self.high[slot],
        };
        step(interval, self.fitted[slot], self.coefficients[slot], gain)
    }

    /// Changes a coefficient. `similarities` are those of its landmark with all the others.
    pub fn change(&mut self, slot: usize, by: f32, similarities: &[f32]) {
        self.coefficients[slot] += by;
        math::axpy(by, similarities, &mut self.fitted);
    }

    /// Works out the fitted values again, after the kernel has changed.
    pub fn refit<'a>(&mut self, similarities: impl Fn(usize) -> &'a [f32]) {
        self.fitted.fill(0.0);
        for (slot, &coefficient) in self.coefficients.iter().enumerate() {
            if coefficient != 0.0 {
                math::axpy(coefficient, similarities(slot), &mut self.fitted);
            }
        }
    }

    /// The landmark whose coefficient is furthest from its best.
    pub fn worst(&self, gains: &[f32]) -> usize {
        const SLOT: u32 = (1 << SLOT_BITS) - 1;
        let count = gains.len();
        let (fitted, coefficients) = (&self.fitted[..count], &self.coefficients[..count]);
        let (low, high) = (&self.low[..count], &self.high[..count]);
        // Positive floats sort as their bits do. With the slot in the lowest bits, one maximum of
        // integers finds both, and that compiles to vector code.
        let key = math::vectorized(
            #[inline(always)]
            || {
                let mut largest = 0;
                for slot in 0..count {
                    let interval = Interval {
                        low: low[slot],
                        high: high[slot],
                    };
                    let size = step(interval, fitted[slot], coefficients[slot], gains[slot]).abs();
                    largest = largest.max(size.to_bits() & !SLOT | slot as u32);
                }
                largest
            },
        );
        (key & SLOT) as usize
    }
}

pub fn retain<T>(list: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    list.retain(|_| kept.next() == Some(&true));
}

#[inline(always)]
fn step(interval: Interval, fitted: f32, coefficient: f32, gain: f32) -> f32 {
    gain * interval.shortfall(fitted - coefficient) - coefficient
}
