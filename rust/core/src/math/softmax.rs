//! Softmax, sigmoid and entropy.
//!
//! The standard library's `exp` and `ln` handle one number at a time, so this file has vectorised
//! versions, accurate to a few parts in a million.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

use super::level::dispatch;
use super::vector::load_or;

/// eˣ is taken to be 0 for x below this. Then neither a probability nor its square is ever a
/// denormal number, on which processors are very slow.
const CUTOFF: f32 = -40.0;
/// The number of bits in the fraction of an f32.
const FRACTION: u32 = 23;
/// 1.5 · 2²³. Adding it to a small float rounds that float to an integer, which can then be read
/// from the low bits of the sum.
const ROUNDER: f32 = (3 << (FRACTION - 1)) as f32;

/// Evaluates a polynomial whose highest coefficient comes first.
#[inline(always)]
fn horner<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

/// eˣ for x ≤ 0. It writes x = n ln 2 + r with |r| ≤ ln 2 / 2, takes eʳ from its Taylor series,
/// and adds n to the result's exponent. It gives 0 below [`CUTOFF`] and for NaN.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const TAYLOR: [f32; 7] = [1. / 720., 1. / 120., 1. / 24., 1. / 6., 0.5, 1., 1.];
    let (zero, rounder) = (simd.splat_f32s(0.0), simd.splat_f32s(ROUNDER));
    let in_range = simd.greater_than_f32s(x, simd.splat_f32s(CUTOFF));
    let x = simd.select_f32s(in_range, x, zero);
    let rounded = simd.mul_add_e_f32s(x, simd.splat_f32s(LOG2_E), rounder);
    let r = simd.mul_add_e_f32s(simd.sub_f32s(rounded, rounder), simd.splat_f32s(-LN_2), x);
    let n = simd.transmute_u32s_f32s(rounded);
    let power = simd.wrapping_dyn_shl_u32s(n, simd.splat_u32s(FRACTION));
    let bits = simd.add_u32s(simd.transmute_u32s_f32s(horner(simd, r, TAYLOR)), power);
    simd.select_f32s(in_range, simd.transmute_f32s_u32s(bits), zero)
}

/// ln x = n ln 2 + 2 artanh((m − 1) / (m + 1)), where x = 2ⁿ m with 1/√2 ≤ m < √2.
/// The result for x = 0 is finite, so that 0 · ln 0 comes out as 0.
#[inline(always)]
fn ln<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const ARTANH: [f32; 4] = [2. / 7., 2. / 5., 2. / 3., 2.];
    let (one, least) = (simd.splat_f32s(1.0), FRAC_1_SQRT_2.to_bits());
    let lift = simd.splat_u32s(1f32.to_bits() - least);
    let bits = simd.add_u32s(simd.transmute_u32s_f32s(x), lift);
    let fraction = simd.and_u32s(bits, simd.splat_u32s((1 << FRACTION) - 1));
    let m = simd.transmute_f32s_u32s(simd.add_u32s(fraction, simd.splat_u32s(least)));
    let biased = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(FRACTION));
    let biased = simd.add_u32s(biased, simd.splat_u32s(ROUNDER.to_bits()));
    let n = simd.sub_f32s(
        simd.transmute_f32s_u32s(biased),
        simd.splat_f32s(ROUNDER + 127.0),
    );
    let s = simd.div_f32s(simd.sub_f32s(m, one), simd.add_f32s(m, one));
    let ln_m = simd.mul_f32s(s, horner(simd, simd.mul_f32s(s, s), ARTANH));
    simd.mul_add_e_f32s(n, simd.splat_f32s(LN_2), ln_m)
}

/// How many vectors are summed in f32 before the sum is added to an f64, which limits rounding.
const RUN: usize = 16;

/// Writes the distribution ∝ exp(inverse_temperature · (score − max)), and returns the sum that
/// normalised it. `max` is the largest score, and finite. A score of −∞ gets exactly 0.
pub fn softmax(scores: &[f32], max: f32, inverse_temperature: f32, out: &mut [f32]) -> f32 {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, scores: &[f32], max: f32, sharpness: f32, out: &mut [f32]) -> f32 {
        let ((scores, tail), (out, out_tail)) = (S::as_simd_f32s(scores), S::as_mut_simd_f32s(out));
        let (max, sharpness) = (simd.splat_f32s(max), simd.splat_f32s(sharpness));
        let tail = load_or(simd, tail, f32::NEG_INFINITY);
        let last = exp(simd, simd.mul_f32s(simd.sub_f32s(tail, max), sharpness));
        let mut total = f64::from(simd.reduce_sum_f32s(last));
        for (scores, out) in scores.chunks(RUN).zip(out.chunks_mut(RUN)) {
            let mut sum = simd.splat_f32s(0.0);
            for (&score, out) in scores.iter().zip(out) {
                *out = exp(simd, simd.mul_f32s(simd.sub_f32s(score, max), sharpness));
                sum = simd.add_f32s(sum, *out);
            }
            total += f64::from(simd.reduce_sum_f32s(sum));
        }
        let share = simd.splat_f32s(total.recip() as f32);
        for out in out {
            *out = simd.mul_f32s(*out, share);
        }
        simd.partial_store_f32s(out_tail, simd.mul_f32s(last, share));
        total as f32
    }
    assert_eq!(scores.len(), out.len());
    dispatch!(simd => kernel(simd, scores, max, inverse_temperature, out))
}

/// Replaces each x > 0 by ln x.
pub fn logarithms(values: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &mut [f32]) {
        let (vectors, tail) = S::as_mut_simd_f32s(values);
        for vector in vectors {
            *vector = ln(simd, *vector);
        }
        let last = ln(simd, simd.partial_load_f32s(tail));
        simd.partial_store_f32s(tail, last);
    }
    dispatch!(simd => kernel(simd, values));
}

/// Replaces each x ≤ 0 by eˣ.
pub fn exponentiate(values: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &mut [f32]) {
        let (vectors, tail) = S::as_mut_simd_f32s(values);
        for vector in vectors {
            *vector = exp(simd, *vector);
        }
        let last = exp(simd, simd.partial_load_f32s(tail));
        simd.partial_store_f32s(tail, last);
    }
    dispatch!(simd => kernel(simd, values));
}

/// Writes 1 / (1 + e⁻ˣ) for each of the log-odds x. It uses exp(−|x|), which cannot overflow.
pub fn sigmoid(logits: &[f32], out: &mut [f32]) {
    #[inline(always)]
    fn one<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
        let (small, unit) = (
            exp(simd, simd.or_f32s(x, simd.splat_f32s(-0.0))),
            simd.splat_f32s(1.0),
        );
        let above = simd.select_f32s(simd.greater_than_f32s(x, simd.splat_f32s(0.0)), unit, small);
        simd.div_f32s(above, simd.add_f32s(unit, small))
    }
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, logits: &[f32], out: &mut [f32]) {
        let ((logits, tail), (out, out_tail)) = (S::as_simd_f32s(logits), S::as_mut_simd_f32s(out));
        for (&logit, out) in logits.iter().zip(out) {
            *out = one(simd, logit);
        }
        simd.partial_store_f32s(out_tail, one(simd, simd.partial_load_f32s(tail)));
    }
    assert_eq!(logits.len(), out.len());
    dispatch!(simd => kernel(simd, logits, out));
}

/// −Σ p ln p, in nats, with 0 ln 0 = 0.
pub fn entropy(probabilities: &[f32]) -> f64 {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, probabilities: &[f32]) -> f64 {
        let (vectors, tail) = S::as_simd_f32s(probabilities);
        let last = simd.partial_load_f32s(tail);
        let mut total = 0.0 - f64::from(simd.reduce_sum_f32s(simd.mul_f32s(last, ln(simd, last))));
        for run in vectors.chunks(RUN) {
            let mut sum = simd.splat_f32s(0.0);
            for &p in run {
                sum = simd.mul_add_e_f32s(p, ln(simd, p), sum);
            }
            total -= f64::from(simd.reduce_sum_f32s(sum));
        }
        total.max(0.0)
    }
    dispatch!(simd => kernel(simd, probabilities))
}
