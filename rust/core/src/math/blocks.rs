//! Kernels in f64, for slices padded with zeros to whole blocks, so that no loop has a tail.
//!
//! They take the level as an argument, to be inlined into a loop that was dispatched once. Where
//! two slices differ in length, the shorter counts.

use pulp::Simd;

/// Values in the widest vector of f64.
pub const BLOCK: usize = 8;

/// Sets `values` to `count` zeros and their padding.
pub fn zeros(values: &mut Vec<f64>, count: usize) {
    values.clear();
    values.resize(count.next_multiple_of(BLOCK), 0.0);
}

/// Σ x\[i\] y\[i\].
#[inline(always)]
pub fn dot<S: Simd>(simd: S, x: &[f64], y: &[f64]) -> f64 {
    let (mut sum, mut other) = (simd.splat_f64s(0.0), simd.splat_f64s(0.0));
    for (&x, &y) in S::as_simd_f64s(x).0.iter().zip(S::as_simd_f64s(y).0) {
        // Two sums take turns, so that one addition need not wait for the last.
        (sum, other) = (other, simd.mul_add_e_f64s(x, y, sum));
    }
    simd.reduce_sum_f64s(simd.add_f64s(sum, other))
}

/// The same for an x in f32.
#[inline(always)]
pub fn mixed_dot<S: Simd>(simd: S, x: &[f32], y: &[f64]) -> f64 {
    let mut sum = simd.splat_f64s(0.0);
    for (x, &y) in x.chunks_exact(S::F64_LANES).zip(S::as_simd_f64s(y).0) {
        let mut wide = [0.0; BLOCK];
        for lane in 0..S::F64_LANES {
            wide[lane] = f64::from(x[lane]);
        }
        sum = simd.mul_add_e_f64s(S::as_simd_f64s(&wide).0[0], y, sum);
    }
    simd.reduce_sum_f64s(sum)
}

/// y += factor · x.
#[inline(always)]
pub fn axpy<S: Simd>(simd: S, factor: f64, x: &[f64], y: &mut [f64]) {
    let factor = simd.splat_f64s(factor);
    for (&x, y) in S::as_simd_f64s(x).0.iter().zip(S::as_mut_simd_f64s(y).0) {
        *y = simd.mul_add_e_f64s(factor, x, *y);
    }
}

/// out = x · y, value by value.
#[inline(always)]
pub fn multiply<S: Simd>(simd: S, x: &[f64], y: &[f64], out: &mut [f64]) {
    let pairs = S::as_simd_f64s(x).0.iter().zip(S::as_simd_f64s(y).0);
    for ((&x, &y), out) in pairs.zip(S::as_mut_simd_f64s(out).0) {
        *out = simd.mul_f64s(x, y);
    }
}

/// y\[i\] −= factors\[i\] · Σ x\[j\] y\[j\] over j > i, from the old y; returns that sum over all j.
#[inline(always)]
pub fn subtract_later<S: Simd>(simd: S, factors: &[f64], x: &[f64], y: &mut [f64]) -> f64 {
    /// The values `by` places later. `next` carries those that come from the next vector.
    #[inline(always)]
    fn later<S: Simd>(simd: S, values: S::f64s, by: usize, next: &mut S::f64s) -> S::f64s {
        let own = simd.mask_between_m64s(0, (S::F64_LANES - by) as u64).mask();
        let turned = simd.rotate_left_f64s(values, by);
        simd.select_f64s(own, turned, std::mem::replace(next, turned))
    }
    let zero = simd.splat_f64s(0.0);
    let (mut sums, mut next) = (zero, [zero; 4]);
    let inputs = S::as_simd_f64s(x).0.iter().zip(S::as_simd_f64s(factors).0);
    // A value's sum is that of the value a vector later plus the terms between, so that no lane
    // waits for its neighbour. The run of terms between doubles until it is a vector long.
    for (y, (&x, &factor)) in S::as_mut_simd_f64s(y).0.iter_mut().zip(inputs).rev() {
        let mut between = later(simd, simd.mul_f64s(x, *y), 1, &mut next[0]);
        for step in 0..S::F64_LANES.ilog2() as usize {
            between = simd.add_f64s(
                between,
                later(simd, between, 1 << step, &mut next[step + 1]),
            );
        }
        sums = simd.add_f64s(sums, between);
        *y = simd.negate_mul_add_e_f64s(factor, sums, *y);
    }
    // The first term has been turned into the last lane.
    let lanes = [sums, next[0]];
    let lanes: &[f64] = bytemuck::cast_slice(&lanes);
    lanes[0] + lanes[lanes.len() - 1]
}
