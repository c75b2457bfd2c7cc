//! The present scaling of one feature, and its application to a whole row with SIMD.

use serde::{Deserialize, Serialize};

/// A measure is clipped at this many standard deviations from its mean.
const CLIP: f32 = 4.0;
/// Tokens share a unit if the mean of their usual sizes is within this factor of the harmonic mean.
const ALIKE: f32 = 3.0;

/// How one feature is scaled. The sign of `factor` tells a measure from a token, which keeps a rule
/// at eight bytes: a row's rules are fetched from all over a large table.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rule {
    /// One over a token's usual size; for a measure, minus one over its standard deviation.
    factor: f32,
    /// The logarithm of a token's count; a measure's mean.
    origin: f32,
}

impl Rule {
    pub fn token(size: f32, log_count: f32) -> Self {
        Self {
            factor: size.abs().recip().min(1e37),
            origin: log_count,
        }
    }

    pub fn measure(mean: f32, deviation: f32) -> Self {
        Self {
            factor: -deviation.recip().min(1e37),
            origin: mean,
        }
    }

    #[inline(always)]
    pub fn is_measure(self) -> bool {
        self.factor.is_sign_negative()
    }

    #[inline(always)]
    pub fn deviation(self, value: f32) -> f32 {
        ((self.origin - value) * self.factor).clamp(-CLIP, CLIP)
    }

    /// Clips a value to `CLIP` standard deviations from a measure's mean, or to `CLIP` times a
    /// token's usual size.
    #[inline]
    pub fn winsorise(self, value: f32) -> f32 {
        let centre = if self.is_measure() { self.origin } else { 0.0 };
        if ((value - centre) * self.factor).abs() <= CLIP {
            return value;
        }
        let (reach, distance) = (CLIP / self.factor.abs(), value - centre);
        // Rounding must not take the value all the way to the centre, or the variance could never grow.
        let clipped = centre + reach.max(centre.abs() * f32::EPSILON).copysign(distance);
        if clipped.is_finite() { clipped } else { value }
    }
}

/// Adds up `terms` of each rule and its value, in partial sums that can run on vectors.
#[inline(always)]
pub fn sums(rules: &[Rule], values: &[f32], terms: impl Fn(Rule, f32) -> [f32; 3]) -> [f32; 3] {
    const LANES: usize = 8;
    let (rules, values) = (rules.as_chunks::<LANES>(), values.as_chunks::<LANES>());
    let mut lanes = [[0f32; LANES]; 3];
    for (rules, values) in rules.0.iter().zip(values.0) {
        for lane in 0..LANES {
            let terms = terms(rules[lane], values[lane]);
            (0..3).for_each(|sum| lanes[sum][lane] += terms[sum]);
        }
    }
    let mut sums = lanes.map(|lanes| lanes.iter().sum());
    for (&rule, &value) in rules.1.iter().zip(values.1) {
        let terms = terms(rule, value);
        (0..3).for_each(|sum| sums[sum] += terms[sum]);
    }
    sums
}

/// One over the unit that the tokens share, if their usual sizes are alike enough to have one.
///
/// The words of a text share one. Dividing each by its own usual count would weaken a word just
/// because it tends to be repeated.
#[inline(always)]
pub fn shared_factor(rules: &[Rule], values: &[f32]) -> Option<f32> {
    let [count, factors, sizes] = sums(
        rules,
        values,
        #[inline(always)]
        |rule, _| match rule.is_measure() {
            true => [0.0; 3],
            false => [1.0, rule.factor, rule.factor.recip()],
        },
    );
    (factors * sizes < ALIKE * count * count).then(|| factors / count)
}

/// Scales each value by its rule. A token's weight is `log_rows` less the logarithm of its count.
#[inline(always)]
pub fn apply(rules: &[Rule], values: &mut [f32], shared: Option<f32>, log_rows: f32) {
    for (rule, value) in rules.iter().zip(values) {
        let size = value.abs() * shared.unwrap_or(rule.factor.abs());
        let token = size.min(1e4).sqrt() * (log_rows - rule.origin).max(1.0);
        *value = match rule.is_measure() {
            true => rule.deviation(*value),
            false => token.copysign(*value),
        };
    }
}
