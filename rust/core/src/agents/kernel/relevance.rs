//! Finds the numbers along which the choice of action changes, so that the metric can stretch them.
//!
//! This is the diagonal of the average gradient outer product, as in a recursive feature machine
//! (Radhakrishnan et al., 2022). The function is the margin between a landmark's two best actions,
//! m(x) = Σᵢ (αᵢ − α′ᵢ) k(xᵢ, x). The kernel is nearly Gaussian, so the margin's slope along number
//! j is in proportion to Σᵢ (αᵢ − α′ᵢ) k(xᵢ, x) (xᵢⱼ − xⱼ).

use super::index::Index;
use super::regression::Regression;
use crate::math::{self, Weights};

/// The slopes are taken at about this many landmarks.
const SAMPLE: usize = 256;
/// Those of fewer landmarks than this are mostly chance.
const FEWEST_LANDMARKS: usize = 32;

/// The margin's root mean squared slope along each of the first dense columns, up to a common factor.
/// They are all 0 where there is too little to go by.
pub fn slopes(
    columns: usize,
    regressions: &[Regression],
    index: &Index,
    gram: &Weights,
) -> Vec<f32> {
    let (landmarks, mut squares) = (index.len(), vec![0.0; columns]);
    if columns == 0 || regressions.len() < 2 || landmarks < FEWEST_LANDMARKS {
        return squares;
    }
    let mut ranked: Vec<&Regression> = regressions.iter().collect();
    for slot in (0..landmarks).step_by(landmarks.div_ceil(SAMPLE)) {
        ranked.select_nth_unstable_by(1, |a, b| b.fitted[slot].total_cmp(&a.fitted[slot]));
        let pairs = ranked[0].coefficients.iter().zip(&ranked[1].coefficients);
        let terms: Vec<f32> = (pairs.zip(gram.row(slot)))
            .map(|((best, second), similarity)| (best - second) * similarity)
            .collect();
        let margin: f32 = terms.iter().sum();
        for (column, sum) in squares.iter_mut().enumerate() {
            let values = index.column(column);
            *sum += (math::dot(&terms, values) - margin * values[slot]).powi(2);
        }
    }
    squares.into_iter().map(f32::sqrt).collect()
}
