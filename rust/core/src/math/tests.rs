//! Compares each kernel with a plain scalar version, at every SIMD level of this processor.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::level::{at_each_level, dispatch};
use super::*;
use crate::data::RowBuf;
use crate::random::{Draws, Stream};
use crate::state::{from_bytes, to_bytes};

#[track_caller]
fn assert_near(got: impl Into<f64>, expected: f64, tolerance: f64) {
    let (got, level) = (got.into(), simd_level());
    assert!(
        (got - expected).abs() <= tolerance,
        "{level}: {got}, not {expected}"
    );
}

fn pairs() -> impl Strategy<Value = (Vec<f32>, Vec<f32>)> {
    vec((-2f32..2.0, -2f32..2.0), 0..200).prop_map(|pairs| pairs.into_iter().unzip())
}

fn scores() -> impl Strategy<Value = Vec<f32>> {
    let score = prop_oneof![9 => -30f32..30.0, 1 => Just(f32::NEG_INFINITY)];
    (vec(score, 0..600), -30f32..30.0).prop_map(|(scores, finite)| [scores, vec![finite]].concat())
}

fn actions() -> impl Strategy<Value = usize> {
    prop_oneof![1usize..20, 20usize..450]
}

fn noise(draws: &mut Draws, count: usize) -> Vec<f32> {
    (0..count).map(|_| draws.uniform() as f32 - 0.5).collect()
}

/// A random table with its plain twin, and a row whose indices lie below `width`.
fn table(actions: usize, width: usize, draws: &mut Draws) -> (Weights, Vec<Vec<f32>>, RowBuf) {
    let twin: Vec<_> = (0..9).map(|_| noise(draws, actions)).collect();
    let mut weights = Weights::default();
    weights.grow(twin.len(), actions).unwrap();
    for (feature, row) in twin.iter().enumerate() {
        weights.row_mut(feature).copy_from_slice(row);
    }
    let count = draws.below(width + 1);
    let indices = draws.permutation(width)[..count]
        .iter()
        .map(|&i| i as u32)
        .collect();
    let values = noise(draws, count);
    (weights, twin, RowBuf { indices, values })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn max_is_the_largest(values in vec(-9f32..-1.0, 0..200)) {
        let expected = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        at_each_level(|| assert_eq!(max(&values), expected));
    }

    #[test]
    fn dot_is_the_sum_of_products((x, y) in pairs()) {
        let expected = x.iter().zip(&y).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum();
        at_each_level(|| assert_near(dot(&x, &y), expected, 1e-4));
    }

    #[test]
    fn axpy_and_scale_touch_every_value((x, y) in pairs(), factor in -2f32..2.0) {
        at_each_level(|| {
            let (mut added, mut scaled) = (y.clone(), y.clone());
            axpy(factor, &x, &mut added);
            scale(factor, &mut scaled);
            for i in 0..y.len() {
                assert_near(added[i], f64::from(y[i] + factor * x[i]), 1e-6);
                assert_eq!(scaled[i], factor * y[i]);
            }
        });
    }

    #[test]
    fn softmax_and_entropy_follow_their_formulas(scores in scores(), sharpness in 0.01f32..3.0) {
        at_each_level(|| {
            let (best, mut out) = (max(&scores), vec![9.0; scores.len()]);
            let sum = softmax(&scores, best, sharpness, &mut out);
            let exp = |score: f32| (f64::from(sharpness) * f64::from(score - best)).exp();
            let total: f64 = scores.iter().map(|&score| exp(score)).sum();
            assert_near(sum, total, 1e-6 * total);
            for (&score, &p) in scores.iter().zip(&out) {
                assert_near(p, exp(score) / total, 5e-6 * f64::from(p) + 1e-17);
                assert!(p == 0.0 || (p.is_normal() && score.is_finite()));
            }
            let terms = out.iter().filter(|&&p| p > 0.0).map(|&p| f64::from(p));
            assert_near(entropy(&out), terms.map(|p| -p * p.ln()).sum(), 2e-6);
        });
    }

    #[test]
    fn logarithms_follow_their_formula(values in vec(1e-3f32..1e6, 0..70)) {
        at_each_level(|| {
            let mut out = values.clone();
            logarithms(&mut out);
            for (&value, &logarithm) in values.iter().zip(&out) {
                assert_near(logarithm, f64::from(value).ln(), 1e-5);
            }
        });
    }

    #[test]
    fn sigmoid_follows_its_formula(logits in scores()) {
        at_each_level(|| {
            let mut out = vec![9.0; logits.len()];
            sigmoid(&logits, &mut out);
            for (&logit, &p) in logits.iter().zip(&out) {
                let expected = 1.0 / (1.0 + f64::from(-logit).exp());
                assert_near(p, expected, 5e-6 * expected);
            }
        });
    }

    #[test]
    fn the_kernels_in_f64_follow_their_formulas((narrow, y) in pairs()) {
        let count = narrow.len() / blocks::BLOCK * blocks::BLOCK;
        let wide = |values: &[f32]| values[..count].iter().map(|&v| f64::from(v)).collect::<Vec<_>>();
        let (x, y) = (wide(&narrow), wide(&y));
        let products: Vec<f64> = x.iter().zip(&y).map(|(x, y)| x * y).collect();
        at_each_level(|| {
            let (mut added, mut taken) = (y.clone(), y.clone());
            let mut terms = vec![0.0; count];
            let sums = dispatch!(simd => {
                blocks::axpy(simd, 0.5, &x, &mut added);
                blocks::multiply(simd, &x, &y, &mut terms);
                let all = blocks::subtract_suffix_sums(simd, &x, &x, &mut taken);
                [all, blocks::dot(simd, &x, &y), blocks::mixed_dot(simd, &narrow[..count], &y)]
            });
            sums.into_iter().for_each(|sum| assert_near(sum, products.iter().sum(), 1e-12));
            assert_eq!(terms, products);
            for i in 0..count {
                assert_near(added[i], y[i] + 0.5 * x[i], 1e-12);
                assert_near(taken[i], y[i] - x[i] * products[i + 1..].iter().sum::<f64>(), 1e-12);
            }
        });
    }

    #[test]
    fn accumulate_adds_the_known_features(actions in actions(), seed: u64) {
        let draws = &mut Draws::new(seed, Stream::Agent, 0);
        let ((weights, twin, row), before) = (table(actions, 12, draws), noise(draws, actions));
        at_each_level(|| {
            let mut out = before.clone();
            weights.accumulate(row.row(), &mut out);
            for action in 0..actions {
                let term = |(i, value)| twin.get(i as usize).map_or(0.0, |w| value * w[action]);
                let expected = before[action] + row.row().iter().map(term).sum::<f32>();
                assert_near(out[action], f64::from(expected), 1e-6);
            }
        });
    }

    #[test]
    fn both_updates_add_the_outer_product(actions in actions(), seed: u64) {
        let draws = &mut Draws::new(seed, Stream::Agent, 0);
        let ((weights, mut twin, row), direction) = (table(actions, 9, draws), noise(draws, actions));
        for (index, step) in row.row().iter() {
            twin[index as usize].iter_mut().zip(&direction).for_each(|(w, d)| *w += step * d);
        }
        let (left, right) = direction.split_at(actions / 2);
        at_each_level(|| {
            let (mut dense, mut narrow) = (weights.clone(), weights.clone());
            dense.add_outer(&row.indices, &row.values, &direction);
            narrow.add_narrow(row.row(), 0, left);
            narrow.add_narrow(row.row(), left.len(), right);
            for (feature, expected) in twin.iter().enumerate() {
                assert_eq!(narrow.row(feature), expected);
                for (&got, &expected) in dense.row(feature).iter().zip(expected) {
                    assert_near(got, f64::from(expected), 1e-6);
                }
            }
        });
    }

    #[test]
    fn a_growing_update_scales_each_term_by_its_weight(actions in 1usize..=64, seed: u64) {
        let draws = &mut Draws::new(seed, Stream::Agent, 0);
        let ((weights, mut twin, row), direction) = (table(actions, 9, draws), noise(draws, actions));
        for (index, step) in row.row().iter() {
            for (w, d) in twin[index as usize].iter_mut().zip(&direction) {
                *w += step * d * (w.abs() + 0.25).min(0.75);
            }
        }
        at_each_level(|| {
            let mut grown = weights.clone();
            let growth = super::Growth { least: 0.25, most: 0.75 };
            grown.add_growing(&row.indices, &row.values, &direction, growth);
            for (feature, expected) in twin.iter().enumerate() {
                for (&got, &expected) in grown.row(feature).iter().zip(expected) {
                    assert_near(got, f64::from(expected), 1e-6);
                }
            }
        });
    }

    #[test]
    fn growing_and_saving_keep_every_weight(shapes in vec((0usize..40, 0usize..70), 1..8)) {
        let (mut weights, mut filled) = (Weights::default(), (0, 0));
        let mark = |feature: usize, action: usize| (1 + feature * 100 + action) as f32;
        for (features, actions) in shapes {
            weights.grow(features, actions).unwrap();
            let loaded: Weights = from_bytes(&to_bytes(&weights).unwrap()).unwrap();
            let shape = (features.max(filled.0), actions.max(filled.1));
            assert_eq!((loaded.features(), loaded.actions()), shape);
            for feature in 0..shape.0 {
                assert_eq!(loaded.row(feature), weights.row(feature));
                for (action, weight) in weights.row_mut(feature).iter_mut().enumerate() {
                    let old = feature < filled.0 && action < filled.1;
                    assert_eq!(*weight, if old { mark(feature, action) } else { 0.0 });
                    *weight = mark(feature, action);
                }
            }
            filled = shape;
        }
    }
}

#[test]
fn with_many_actions_a_step_is_exact_where_it_is_large_and_unbiased_elsewhere() {
    const STEPS: usize = 2000;
    let growth = Growth {
        least: 1.0,
        most: 1.0,
    };
    at_each_level(|| {
        let (mut weights, mut direction) = (Weights::default(), vec![-0.002; 300]);
        weights.grow(STEPS, 300).unwrap();
        for feature in 0..STEPS {
            direction[40] = 1.0 + feature as f32 / 1e4;
            weights.add_growing(&[feature as u32], &[0.5], &direction, growth);
            assert_eq!(weights.row(feature)[40], 0.5 * direction[40]);
        }
        for action in [0, 100, 299] {
            let steps = || (0..STEPS).map(|feature| weights.row(feature)[action]);
            assert!(steps().filter(|&step| step == 0.0).count() > STEPS / 2);
            assert_near(steps().sum::<f32>() / STEPS as f32, -0.001, 3e-4);
        }
    });
}

#[test]
fn softmax_does_not_overflow() {
    let cases = [
        ([1000.0, 999.0, -1000.0], [0.731, 0.269, 0.0]),
        ([-1e6; 3], [1.0 / 3.0; 3]),
    ];
    at_each_level(|| {
        for (scores, expected) in cases {
            let mut out = [0.0; 3];
            softmax(&scores, max(&scores), 1.0, &mut out);
            (0..3).for_each(|i| assert_near(out[i], expected[i], 1e-3));
        }
    });
}

#[test]
fn entropy_is_zero_when_sure_and_ln_k_when_uniform() {
    at_each_level(|| {
        assert_eq!(entropy(&[0.0, 1.0, 0.0]), 0.0);
        assert_near(entropy(&vec![1e-4; 10_000]), 1e4f64.ln(), 3e-6);
    });
}

#[test]
fn a_table_past_the_limit_is_refused_with_its_size() {
    let mut weights = Weights::default();
    let error = weights.grow(1_000_000, 10_000).unwrap_err();
    assert!(error.to_string().contains("40000 MB"), "{error}");
    assert_eq!(weights.features(), 0);
}
