//! A number's size as tile coding, so that a linear agent can learn "over 100" or "30 to 45".
//!
//! The tiles are an octave wide and lie at fixed places, so they need no statistics of the data.

use super::hash::Hash;

/// Rows with more numbers than this get no tiles: they are measurements, and tiles only add noise.
pub const MOST_TILED: usize = 12;
/// Each tiling is shifted by a quarter of a tile against the last.
const TILINGS: u64 = 4;

/// Two numbers share the more tiles the nearer their ratio is to 1. Zero has one tile to itself.
pub fn tiles(number: f64, column: Hash) -> impl Iterator<Item = Hash> {
    // The sign, the exponent and two bits of the fraction: a logarithm that is exact everywhere.
    let (quarter, tilings) = match number {
        0.0 => (0, 1),
        _ => ((number as f32).to_bits() as u64 >> 21, TILINGS),
    };
    (0..tilings).map(move |tiling| {
        column.then(Hash::EMPTY.number((quarter + tiling) / TILINGS * TILINGS + tiling))
    })
}
