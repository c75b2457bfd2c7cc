//! A summary of a column of numbers, from which its kind is judged and described.

use crate::math::vectorized;

/// The counts and the range of the values that [`Cells::numbers`](super::Cells::numbers) gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    pub missing: usize,
    pub strays: usize,
    /// The least and the greatest finite value; 0 if there is none.
    pub low: f64,
    pub high: f64,
    /// Whether no value has a fraction.
    pub whole: bool,
}

impl Survey {
    pub fn of(values: &[f64]) -> Self {
        // This maps a float's bits to an integer with the same order, and back again. The minimum
        // of integers compiles to vector code, and that of floats does not.
        let flipped = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        vectorized(
            #[inline(always)]
            || {
                let (mut missing, mut strays, mut fractions) = (0, 0, 0);
                let (mut low, mut high) = (i64::MAX, i64::MIN);
                for &value in values {
                    let (finite, rank) = (value.is_finite(), flipped(value.to_bits() as i64));
                    missing += usize::from(value.is_nan());
                    strays += usize::from(value.is_infinite());
                    fractions += usize::from(finite & (value != value.trunc()));
                    low = low.min(if finite { rank } else { i64::MAX });
                    high = high.max(if finite { rank } else { i64::MIN });
                }
                let ends = if low <= high { [low, high] } else { [0, 0] };
                let [low, high] = ends.map(|rank| f64::from_bits(flipped(rank) as u64));
                Self {
                    missing,
                    strays,
                    low,
                    high,
                    whole: fractions == 0,
                }
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Survey;
    use crate::math::level::at_each_level;

    proptest! {
        #[test]
        fn a_survey_agrees_with_plain_searches(
            values in prop::collection::vec(prop_oneof![prop::num::f64::ANY, Just(-3.0)], 0..40)
        ) {
            let finite = || values.iter().copied().filter(|value| value.is_finite());
            let expected = Survey {
                missing: values.iter().filter(|value| value.is_nan()).count(),
                strays: values.iter().filter(|value| value.is_infinite()).count(),
                low: finite().reduce(f64::min).unwrap_or(0.0),
                high: finite().reduce(f64::max).unwrap_or(0.0),
                whole: finite().all(|value| value.fract() == 0.0),
            };
            at_each_level(|| assert_eq!(Survey::of(&values), expected));
        }
    }
}
