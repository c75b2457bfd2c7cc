//! A gradient step that visits only a sample of a wide table's columns.
//!
//! With hundreds of actions, nearly all of a softmax gradient g lies on a few of them, yet a full
//! step reads and writes every weight. Here g is cut into blocks of one cache line, and block b is
//! added with probability
//!
//! p = min(1, ‖g_b‖ / (τ ‖g‖)),
//!
//! after division by p. The expected step is then the full one. Leaving small blocks out altogether
//! would be simpler, but the unlikely actions would never be pushed down, which costs reward.

use pulp::Simd;

use super::outer::{Gain, Growth};
use super::weights::LINE;
use crate::data::Row;
use crate::random::{Draws, Stream};

/// τ: a block with this share of the gradient's length is always added. From 0.05 to 0.4, rewards on
/// data with 77 to 983 actions were the same as with full steps.
const ALWAYS_ADDED: f32 = 0.2;
/// How many blocks are added in one visit to a row's features.
const BATCH: usize = 16;

/// The column at which a block of the direction starts, and its values.
type Block = (usize, [f32; LINE]);

/// table += steps · directionᵀ in expectation, each term times its weight's gain. `length` is the
/// direction's, and must be positive. The stride must be a multiple of [`LINE`].
#[inline(always)]
pub(super) fn add<S: Simd>(
    simd: S,
    table: &mut [f32],
    stride: usize,
    steps: Row,
    direction: &[f32],
    length: f32,
    growth: Growth,
) {
    let (whole, rest) = direction.as_chunks::<LINE>();
    let mut last = [0.0; LINE];
    last[..rest.len()].copy_from_slice(rest);
    // Systematic sampling: a block is taken whenever the sum of the probabilities passes a whole
    // number. The sum's start is a function of the step itself, so that a run can be repeated.
    let seed = u64::from(length.to_bits());
    let mut sum = Draws::new(seed, Stream::Agent, 0).uniform() as f32;
    let per_length = (ALWAYS_ADDED * length).recip();

    let (mut blocks, mut count) = ([(0, [0.0; LINE]); BATCH], 0);
    for (place, block) in whole.iter().chain([&last]).enumerate() {
        let mut squares = simd.splat_f32s(0.0);
        for &values in S::as_simd_f32s(block).0 {
            squares = simd.mul_add_e_f32s(values, values, squares);
        }
        let probability = (simd.reduce_sum_f32s(squares).sqrt() * per_length).min(1.0);
        sum += probability;
        if sum >= 1.0 && probability > 0.0 {
            sum -= 1.0;
            let factor = probability.recip();
            blocks[count] = (place * LINE, block.map(|value| value * factor));
            count += 1;
        }
        if count == BATCH || place == whole.len() {
            add_blocks(simd, table, stride, steps, &blocks[..count], growth);
            count = 0;
        }
    }
}

#[inline(always)]
fn add_blocks<S: Simd>(
    simd: S,
    table: &mut [f32],
    stride: usize,
    steps: Row,
    blocks: &[Block],
    growth: Growth,
) {
    for (&index, &step) in steps.indices.iter().zip(steps.values) {
        let (row, step) = (&mut table[index as usize * stride..], simd.splat_f32s(step));
        for (start, direction) in blocks {
            let weights = S::as_mut_simd_f32s(&mut row[*start..][..LINE]).0;
            for (weights, &direction) in weights.iter_mut().zip(S::as_simd_f32s(direction).0) {
                let step = growth.times(simd, step, *weights);
                *weights = simd.mul_add_e_f32s(step, direction, *weights);
            }
        }
    }
}
