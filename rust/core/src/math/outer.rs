//! The two operations of a linear model on its table of weights W, for a sparse row x:
//!
//! - scoring: out += xᵀW
//! - learning: W += steps · directionᵀ, where `steps` is as sparse as x
//!
//! Both work on a *tile*, a range of columns narrow enough to stay in registers while every feature
//! of x is visited. The table's rows begin `stride` values apart. A stride is 2, 4 or 8, or else a
//! multiple of the widest vector.

use pulp::Simd;

use crate::data::Row;

/// The width of the widest tile, in vectors. It leaves four of AVX2's sixteen registers free.
const TILE: usize = 12;

/// Calls `$tile::<_, N>` with N = `$vectors`, so that the tile's width is known at compile time.
macro_rules! with_tile {
    ($vectors:expr, $tile:ident $arguments:tt) => {
        with_tile!($vectors, $tile $arguments, 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($vectors:expr, $tile:ident $arguments:tt, $($n:literal)*) => {
        match $vectors {
            $($n => $tile::<_, $n> $arguments,)*
            _ => $tile::<_, TILE> $arguments,
        }
    };
}

/// Loads `values` into N vectors. They must reach into the last one, which is padded with zeros.
#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, values: &[f32]) -> [S::f32s; N] {
    let (whole, last) = values.split_at((N - 1) * S::F32_LANES);
    let mut tile = [simd.partial_load_f32s(last); N];
    tile[..N - 1].copy_from_slice(S::as_simd_f32s(whole).0);
    tile
}

#[inline(always)]
fn accumulate_tile<S: Simd, const N: usize>(
    simd: S,
    table: &[f32],
    stride: usize,
    row: Row,
    out: &mut [f32],
) {
    let mut sums = load::<S, N>(simd, out);
    for (&index, &value) in row.indices.iter().zip(row.values) {
        let from = index as usize * stride;
        if let Some(weights) = table.get(from..from + N * S::F32_LANES) {
            let (weights, value) = (S::as_simd_f32s(weights).0, simd.splat_f32s(value));
            for n in 0..N {
                sums[n] = simd.mul_add_e_f32s(value, weights[n], sums[n]);
            }
        }
    }
    let (whole, last) = out.split_at_mut((N - 1) * S::F32_LANES);
    S::as_mut_simd_f32s(whole).0.copy_from_slice(&sums[..N - 1]);
    simd.partial_store_f32s(last, sums[N - 1]);
}

/// Scores with a table whose stride `N` may be narrower than a vector.
#[inline(always)]
fn accumulate_narrow<const N: usize>(table: &[f32], row: Row, out: &mut [f32]) {
    let (table, mut sums) = (table.as_chunks::<N>().0, [0.0; N]);
    for (&index, &value) in row.indices.iter().zip(row.values) {
        if let Some(weights) = table.get(index as usize) {
            for n in 0..N {
                sums[n] += value * weights[n];
            }
        }
    }
    out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
}

/// out += rowᵀ · table. Indices past the table are skipped.
#[inline(always)]
pub(super) fn accumulate<S: Simd>(
    simd: S,
    table: &[f32],
    stride: usize,
    row: Row,
    out: &mut [f32],
) {
    match stride {
        2 => accumulate_narrow::<2>(table, row, out),
        4 => accumulate_narrow::<4>(table, row, out),
        8 => accumulate_narrow::<8>(table, row, out),
        _ => {
            for (tile, out) in out.chunks_mut(TILE * S::F32_LANES).enumerate() {
                let table = &table[tile * TILE * S::F32_LANES..];
                let vectors = out.len().div_ceil(S::F32_LANES);
                with_tile!(vectors, accumulate_tile(simd, table, stride, row, out));
            }
        }
    }
}

/// A factor on each weight's step that may depend on the weight itself.
pub(super) trait Gain: Copy {
    fn times<S: Simd>(self, simd: S, step: S::f32s, weights: S::f32s) -> S::f32s;
}

/// A gain of 1.
impl Gain for () {
    #[inline(always)]
    fn times<S: Simd>(self, _: S, step: S::f32s, _: S::f32s) -> S::f32s {
        step
    }
}

/// A gain of min(|weight| + `least`, `most`), so that large weights take larger steps.
#[derive(Clone, Copy)]
pub struct Growth {
    pub least: f32,
    pub most: f32,
}

impl Gain for Growth {
    #[inline(always)]
    fn times<S: Simd>(self, simd: S, step: S::f32s, weights: S::f32s) -> S::f32s {
        // This clears the sign bit by hand, because pulp's `abs_f32s` is not always inlined.
        let size = simd.and_f32s(weights, simd.splat_f32s(f32::from_bits(u32::MAX >> 1)));
        let gain = simd.add_f32s(size, simd.splat_f32s(self.least));
        simd.mul_f32s(step, simd.min_f32s(gain, simd.splat_f32s(self.most)))
    }
}

#[inline(always)]
fn add_tile<S: Simd, const N: usize>(
    simd: S,
    table: &mut [f32],
    stride: usize,
    steps: Row,
    direction: &[f32],
    gain: impl Gain,
) {
    let direction = load::<S, N>(simd, direction);
    for (&index, &step) in steps.indices.iter().zip(steps.values) {
        let weights = &mut table[index as usize * stride..][..N * S::F32_LANES];
        let (weights, step) = (S::as_mut_simd_f32s(weights).0, simd.splat_f32s(step));
        for n in 0..N {
            let step = gain.times(simd, step, weights[n]);
            weights[n] = simd.mul_add_e_f32s(step, direction[n], weights[n]);
        }
    }
}

#[inline(always)]
fn add_narrow<const N: usize>(table: &mut [f32], steps: Row, direction: &[f32], gain: impl Gain) {
    let table = table.as_chunks_mut::<N>().0;
    let direction: [f32; N] = std::array::from_fn(|n| direction.get(n).copied().unwrap_or(0.0));
    for (&index, &step) in steps.indices.iter().zip(steps.values) {
        let weights = &mut table[index as usize];
        for n in 0..N {
            weights[n] += gain.times(pulp::Scalar, step, weights[n]) * direction[n];
        }
    }
}

/// table += steps · directionᵀ, each term times its weight's gain.
#[inline(always)]
pub(super) fn add<S: Simd>(
    simd: S,
    table: &mut [f32],
    stride: usize,
    steps: Row,
    direction: &[f32],
    gain: impl Gain,
) {
    match stride {
        2 => add_narrow::<2>(table, steps, direction, gain),
        4 => add_narrow::<4>(table, steps, direction, gain),
        8 => add_narrow::<8>(table, steps, direction, gain),
        _ => {
            for (tile, direction) in direction.chunks(TILE * S::F32_LANES).enumerate() {
                let table = &mut table[tile * TILE * S::F32_LANES..];
                let vectors = direction.len().div_ceil(S::F32_LANES);
                with_tile!(
                    vectors,
                    add_tile(simd, table, stride, steps, direction, gain)
                );
            }
        }
    }
}
