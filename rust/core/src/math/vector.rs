//! Reductions and element-wise updates over slices of f32.
//!
//! The reductions keep four partial results, so that one vector operation need not wait for the
//! result of the one before it.

use pulp::Simd;

use super::level::dispatch;

/// Loads fewer values than a vector holds, with `fill` in the other lanes.
#[inline(always)]
pub(super) fn load_or<S: Simd>(simd: S, tail: &[f32], fill: f32) -> S::f32s {
    let inside = simd.mask_between_m32s(0, tail.len() as u32).mask();
    simd.select_f32s(inside, simd.partial_load_f32s(tail), simd.splat_f32s(fill))
}

/// The largest value, or −∞ for an empty slice.
pub fn max(values: &[f32]) -> f32 {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &[f32]) -> f32 {
        let (vectors, tail) = S::as_simd_f32s(values);
        let (fours, rest) = vectors.as_chunks::<4>();
        let mut best = [load_or(simd, tail, f32::NEG_INFINITY); 4];
        for four in fours {
            for lane in 0..4 {
                best[lane] = simd.max_f32s(best[lane], four[lane]);
            }
        }
        for &vector in rest {
            best[0] = simd.max_f32s(best[0], vector);
        }
        let [a, b, c, d] = best;
        simd.reduce_max_f32s(simd.max_f32s(simd.max_f32s(a, b), simd.max_f32s(c, d)))
    }
    dispatch!(simd => kernel(simd, values))
}

/// Σ x\[i\] y\[i\], for slices of one length.
pub fn dot(x: &[f32], y: &[f32]) -> f32 {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, x: &[f32], y: &[f32]) -> f32 {
        let ((x, x_tail), (y, y_tail)) = (S::as_simd_f32s(x), S::as_simd_f32s(y));
        let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<4>(), y.as_chunks::<4>());
        let mut sums = [simd.splat_f32s(0.0); 4];
        for (x, y) in x.iter().zip(y) {
            for lane in 0..4 {
                sums[lane] = simd.mul_add_e_f32s(x[lane], y[lane], sums[lane]);
            }
        }
        let [mut a, b, c, d] = sums;
        for (&x, &y) in x_rest.iter().zip(y_rest) {
            a = simd.mul_add_e_f32s(x, y, a);
        }
        let (x, y) = (
            simd.partial_load_f32s(x_tail),
            simd.partial_load_f32s(y_tail),
        );
        let b = simd.mul_add_e_f32s(x, y, b);
        simd.reduce_sum_f32s(simd.add_f32s(simd.add_f32s(a, b), simd.add_f32s(c, d)))
    }
    assert_eq!(x.len(), y.len());
    dispatch!(simd => kernel(simd, x, y))
}

/// y += factor · x, for slices of one length.
pub fn axpy(factor: f32, x: &[f32], y: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, factor: f32, x: &[f32], y: &mut [f32]) {
        let ((x, x_tail), (y, y_tail)) = (S::as_simd_f32s(x), S::as_mut_simd_f32s(y));
        let factor = simd.splat_f32s(factor);
        for (&x, y) in x.iter().zip(y) {
            *y = simd.mul_add_e_f32s(factor, x, *y);
        }
        let (x, y) = (
            simd.partial_load_f32s(x_tail),
            simd.partial_load_f32s(y_tail),
        );
        simd.partial_store_f32s(y_tail, simd.mul_add_e_f32s(factor, x, y));
    }
    assert_eq!(x.len(), y.len());
    dispatch!(simd => kernel(simd, factor, x, y));
}

/// values *= factor.
pub fn scale(factor: f32, values: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, factor: f32, values: &mut [f32]) {
        let (vectors, tail) = S::as_mut_simd_f32s(values);
        let factor = simd.splat_f32s(factor);
        for vector in vectors {
            *vector = simd.mul_f32s(factor, *vector);
        }
        let last = simd.mul_f32s(factor, simd.partial_load_f32s(tail));
        simd.partial_store_f32s(tail, last);
    }
    dispatch!(simd => kernel(simd, factor, values));
}
