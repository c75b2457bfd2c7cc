//! Brings a scaled row to about unit length.

use std::ops::Range;

use super::rule::{Rule, sums};
use crate::math;

/// The most cells of a table that a text counts as.
const TEXT_CELLS: f32 = 12.0;

/// A stretch of a row, and whether it holds a table's cells.
pub type Part = (Range<usize>, bool);

/// The factor that brings `count` values with this sum of squares to about unit length.
///
/// With few measures, their length is much of what they say, so it is only drawn towards 1.
fn unit(count: f32, squares: f32, measures: bool) -> f32 {
    const USUAL: f32 = 8.0;
    match measures {
        true => ((count + USUAL) / (squares + USUAL) / count.max(1.0)).sqrt(),
        false => squares.max(1e-30).sqrt().recip(),
    }
}

/// For a row of tokens alone or of measures alone, with no cells.
pub fn normalise(values: &mut [f32], measures: bool) {
    let factor = unit(values.len() as f32, math::dot(values, values), measures);
    math::scale(factor, values);
}

/// Shares a unit length among the tokens and measures of a table's cells, and of all else.
///
/// Each kind gets a share by its number, but a text counts as a few cells at most, or the cells
/// would drown among its words.
#[inline(always)]
pub fn balance(rules: &[Rule], values: &mut [f32], parts: &[Part]) {
    let (mut counts, mut squares) = ([0f32; 4], [0f32; 4]);
    for (part, cells) in parts.iter().filter(|part| !part.0.is_empty()) {
        let [measures, of_tokens, of_measures] = sums(
            &rules[part.clone()],
            &values[part.clone()],
            #[inline(always)]
            |rule, value| match rule.is_measure() {
                true => [1.0, 0.0, value * value],
                false => [0.0, value * value, 0.0],
            },
        );
        let kind = 2 * usize::from(*cells);
        counts[kind] += part.len() as f32 - measures;
        counts[kind + 1] += measures;
        squares[kind] += of_tokens;
        squares[kind + 1] += of_measures;
    }
    let [words, measures, cell_tokens, cell_measures] = counts;
    let crowding = ((words + measures) / TEXT_CELLS).max(1.0);
    let cell_tokens = (cell_tokens / 2.0).min(TEXT_CELLS.max(cell_measures));
    let shares = [
        words / crowding,
        measures / crowding,
        cell_tokens,
        cell_measures,
    ];
    let total: f32 = shares.iter().sum();
    let factors: [f32; 4] = std::array::from_fn(|kind| {
        (shares[kind] / total).sqrt() * unit(counts[kind], squares[kind], kind % 2 == 1)
    });
    for (part, cells) in parts {
        let [token, measure] = factors.as_chunks().0[usize::from(*cells)];
        for (rule, value) in rules[part.clone()].iter().zip(&mut values[part.clone()]) {
            *value *= if rule.is_measure() { measure } else { token };
        }
    }
}
