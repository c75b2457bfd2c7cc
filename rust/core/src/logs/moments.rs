//! The first three moments of a weighted sum of columns, in one pass that stores none of the sums.

use crate::math::vectorized;
use crate::{Result, invalid};

/// This many terms are computed at a time, so that they stay in the processor's fastest cache.
const BLOCK: usize = 1024;
const LANES: usize = 8;

/// The mean of the `count` terms Σ factor × column\[i\], and the sums of the squares and of the
/// cubes of their distances from it.
pub fn moments(parts: &[(f64, &[f64])], count: usize) -> Result<[f64; 3]> {
    if count == 0 || parts.iter().any(|(_, column)| column.len() != count) {
        return Err(invalid!(
            "moments: a column lacks {count} entries, or has none"
        ));
    }
    // Powers are taken about the first block's mean. That is near enough to the mean of all for
    // the shift below to lose no more than a factor of count / BLOCK to rounding.
    let first = count.min(BLOCK);
    let pivot = power_sums(parts, first, 0.0)[0] / first as f64;
    let [sum, squares, cubes] = power_sums(parts, count, pivot);
    let shift = sum / count as f64;
    Ok([
        pivot + shift,
        (squares - shift * sum).max(0.0),
        cubes - 3.0 * shift * squares + 2.0 * shift * shift * sum,
    ])
}

fn power_sums(parts: &[(f64, &[f64])], count: usize, pivot: f64) -> [f64; 3] {
    vectorized(
        #[inline(always)]
        || {
            let (mut block, mut sums) = ([0.0; BLOCK], [[0.0; LANES]; 3]);
            for start in (0..count).step_by(BLOCK) {
                let size = BLOCK.min(count - start);
                block[..size].fill(-pivot);
                block[size..].fill(0.0);
                for (factor, column) in parts {
                    for (term, value) in block.iter_mut().zip(&column[start..start + size]) {
                        *term += factor * value;
                    }
                }
                for terms in block.as_chunks::<LANES>().0 {
                    for (lane, term) in terms.iter().enumerate() {
                        sums[0][lane] += term;
                        sums[1][lane] += term * term;
                        sums[2][lane] += term * term * term;
                    }
                }
            }
            sums.map(|lanes| lanes.iter().sum())
        },
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::moments;
    use crate::math::level::at_each_level;

    proptest! {
        #[test]
        fn they_are_those_of_two_plain_passes(
            rows in prop::collection::vec((-1.0..1.0, 0.0..100.0), 1..3000),
            offset in -1e3..1e3,
        ) {
            let (a, b): (Vec<f64>, Vec<f64>) = rows.iter().map(|&(a, b)| (a, b + offset)).unzip();
            let terms = || a.iter().zip(&b).map(|(a, b)| 3.0 * a - b);
            let mean = terms().sum::<f64>() / a.len() as f64;
            let about_mean = |power| terms().map(|term| (term - mean).powi(power)).sum::<f64>();
            let plain = [mean, about_mean(2), about_mean(3)];
            at_each_level(|| {
                let found = moments(&[(3.0, &a), (-1.0, &b)], a.len()).unwrap();
                for (found, plain) in found.into_iter().zip(plain) {
                    assert!((found - plain).abs() < 1e-6 * (1.0 + plain.abs()));
                }
            });
        }
    }
}
