//! Brings a scaled row to about unit length.

use std::ops::Range;

use super::rule::{Rule, sums};
use crate::math;

/// However long a text is, it gets no more of a row's length than this many other cells would.
const TEXT_CELLS: f32 = 12.0;

/// Neighbouring entries of a row, which all describe text, or all describe other cells.
pub struct Section {
    pub places: Range<usize>,
    pub is_text: bool,
}

/// The factor that brings `count` values with this sum of squares to about unit length.
///
/// The length of a few measures is itself informative, so it is only drawn towards 1, as if the
/// row had `USUAL` more measures of size 1.
fn unit(count: f32, squares: f32, measures: bool) -> f32 {
    const USUAL: f32 = 8.0;
    match measures {
        true => ((count + USUAL) / (squares + USUAL) / count.max(1.0)).sqrt(),
        false => squares.max(1e-30).sqrt().recip(),
    }
}

/// Scales a text or a plain vector that holds only tokens or only measures.
pub fn normalise(values: &mut [f32], measures: bool) {
    let factor = unit(values.len() as f32, math::dot(values, values), measures);
    math::scale(factor, values);
}

/// Divides a unit length among four groups: the tokens and the measures of text, and the tokens and
/// the measures of other cells.
///
/// Each group's share grows with its number of features. That of text is capped, or a table's few
/// cells would be drowned out by its many words.
#[inline(always)]
pub fn balance(rules: &[Rule], values: &mut [f32], sections: &[Section]) {
    let (mut counts, mut squares) = ([0f32; 4], [0f32; 4]);
    for Section { places, is_text } in sections.iter().filter(|s| !s.places.is_empty()) {
        let [measures, of_tokens, of_measures] = sums(
            &rules[places.clone()],
            &values[places.clone()],
            #[inline(always)]
            |rule, value| match rule.is_measure() {
                true => [1.0, 0.0, value * value],
                false => [0.0, value * value, 0.0],
            },
        );
        let group = 2 * usize::from(!is_text);
        counts[group] += places.len() as f32 - measures;
        counts[group + 1] += measures;
        squares[group] += of_tokens;
        squares[group + 1] += of_measures;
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
    let factors: [f32; 4] = std::array::from_fn(|group| {
        (shares[group] / total).sqrt() * unit(counts[group], squares[group], group % 2 == 1)
    });
    for Section { places, is_text } in sections {
        let [token, measure] = factors.as_chunks().0[usize::from(!is_text)];
        for (rule, value) in rules[places.clone()]
            .iter()
            .zip(&mut values[places.clone()])
        {
            *value *= if rule.is_measure() { measure } else { token };
        }
    }
}
