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

/// y\[i\] −= factors\[i\] · Σ terms\[j\] over j > i; returns the sum of all terms.
///
/// `terms` has as many values as `y`, and then a block of zeros.
#[inline(always)]
pub fn subtract_later<S: Simd>(simd: S, factors: &[f64], terms: &[f64], y: &mut [f64]) -> f64 {
    let (lanes, mut sums) = (S::F64_LANES, simd.splat_f64s(0.0));
    let pairs = S::as_mut_simd_f64s(y)
        .0
        .iter_mut()
        .zip(S::as_simd_f64s(factors).0);
    // A value's sum is that of the value a vector later plus the terms between, so that no lane
    // waits for its neighbour.
    for (vector, (y, &factor)) in pairs.enumerate().rev() {
        let later = &terms[vector * lanes + 1..][..2 * lanes - 1];
        let mut between = S::as_simd_f64s(later).0[0];
        for shift in 1..lanes {
            between = simd.add_f64s(between, S::as_simd_f64s(&later[shift..]).0[0]);
        }
        sums = simd.add_f64s(sums, between);
        *y = simd.negate_mul_add_e_f64s(factor, sums, *y);
    }
    terms[0] + bytemuck::cast_slice::<_, f64>(&[sums])[0]
}
