//! Kernels in f64, for LinUCB's matrices.
//!
//! Every slice must be padded with zeros to a multiple of [`BLOCK`] values, so that no loop has a
//! remainder. If two slices differ in length, the surplus of the longer one is ignored. The kernels
//! take the SIMD token as an argument, so that a caller can dispatch once around a whole loop.

use pulp::Simd;

/// The number of f64 values in the widest vector.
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

/// Σ x\[i\] y\[i\], where x is stored in f32.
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

/// Updates y\[i\] −= factors\[i\] · s\[i\], where s\[i\] = Σ x\[j\] y\[j\] over j > i is a suffix sum of
/// the old y. Returns the sum over all j. This is the inner loop of Bierman's update.
#[inline(always)]
pub fn subtract_suffix_sums<S: Simd>(simd: S, factors: &[f64], x: &[f64], y: &mut [f64]) -> f64 {
    /// Shifts a sequence left by `by` places, one vector at a time from its end. `next` carries the
    /// values that move in from the following vector.
    #[inline(always)]
    fn shift_left<S: Simd>(simd: S, values: S::f64s, by: usize, next: &mut S::f64s) -> S::f64s {
        let own = simd.mask_between_m64s(0, (S::F64_LANES - by) as u64).mask();
        let turned = simd.rotate_left_f64s(values, by);
        simd.select_f64s(own, turned, std::mem::replace(next, turned))
    }
    let zero = simd.splat_f64s(0.0);
    let (mut sums, mut next) = (zero, [zero; 4]);
    let inputs = S::as_simd_f64s(x).0.iter().zip(S::as_simd_f64s(factors).0);
    // With L lanes, s[i] = s[i + L] + the L terms between, so no lane depends on its neighbour.
    // The sum of those L terms is built in log₂ L steps, each of which doubles its length.
    for (y, (&x, &factor)) in S::as_mut_simd_f64s(y).0.iter_mut().zip(inputs).rev() {
        let mut between = shift_left(simd, simd.mul_f64s(x, *y), 1, &mut next[0]);
        for step in 0..S::F64_LANES.ilog2() as usize {
            between = simd.add_f64s(
                between,
                shift_left(simd, between, 1 << step, &mut next[step + 1]),
            );
        }
        sums = simd.add_f64s(sums, between);
        *y = simd.negate_mul_add_e_f64s(factor, sums, *y);
    }
    // The total is s[0] plus the first term, which the last shift rotated into the last lane.
    let lanes = [sums, next[0]];
    let lanes: &[f64] = bytemuck::cast_slice(&lanes);
    lanes[0] + lanes[lanes.len() - 1]
}
