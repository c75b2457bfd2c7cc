//! Compares LinUCB with a plain twin, which solves each system afresh and computes every width.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::data::RowBuf;
use crate::lesson::{Advice, Outcome, Scale};
use crate::random::{Draws, Stream};
use crate::state::{from_bytes, to_bytes};

const ACTIONS: usize = 4;

fn fresh<R: Inverses>(alpha: f64, ridge: f64, memory_mb: f64) -> Ucb<R> {
    let mut agent = Ucb::new(Settings {
        alpha,
        ridge,
        scale: false,
        memory_mb,
    });
    agent.set_actions(ACTIONS).unwrap();
    agent
}

fn random_row(draws: &mut Draws, width: usize, density: f64) -> RowBuf {
    let mut row = RowBuf::default();
    for index in draws.permutation(width) {
        if draws.uniform() < density {
            row.push(index as u32, 2.0 * draws.uniform() as f32 - 0.5);
        }
    }
    row
}

fn played(row: &RowBuf, action: u32, reward: f64) -> Lesson<'_> {
    let outcome = Some(Outcome {
        action,
        reward,
        probability: None,
        approved: None,
    });
    let (row, scale) = (row.row(), Scale::UNIT);
    Lesson {
        candidates: None,
        place: 0,
        purpose: crate::lesson::Purpose::New,
        row,
        allowed: None,
        round: None,
        id: None,
        first: true,
        outcome,
        advice: None,
        scale,
    }
}

fn choices(agent: &mut impl RowAgent, row: &RowBuf) -> Vec<u32> {
    let mut out = Assessment {
        belief: vec![0.0; ACTIONS],
        ..Assessment::default()
    };
    let query = Query {
        candidates: None,
        row: row.row(),
        allowed: Allowed::All(ACTIONS),
        round: None,
    };
    agent.assess(&query, &mut out);
    out.policy.choices.iter().map(|choice| choice.0).collect()
}

/// One action's A and b.
#[derive(Clone)]
struct Twin {
    a: Vec<Vec<f64>>,
    b: Vec<f64>,
}

impl Twin {
    fn new(width: usize, ridge: f64) -> Self {
        let row = |i| (0..=width).map(|j| ridge * f64::from(i == j)).collect();
        Self {
            a: (0..=width).map(row).collect(),
            b: vec![0.0; width + 1],
        }
    }

    fn z(&self, row: &RowBuf) -> Vec<f64> {
        let mut z = vec![0.0; self.b.len()];
        z[self.b.len() - 1] = 1.0;
        row.row()
            .iter()
            .for_each(|(i, value)| z[i as usize] = f64::from(value));
        z
    }

    fn observe(&mut self, row: &RowBuf, reward: f64, weight: f64) {
        let z = self.z(row);
        for (i, zi) in z.iter().enumerate() {
            self.b[i] += weight * reward * zi;
            self.a[i]
                .iter_mut()
                .zip(&z)
                .for_each(|(a, zj)| *a += weight * zi * zj);
        }
    }

    /// zᵀA⁻¹b and zᵀA⁻¹z, by Gaussian elimination.
    fn solve(&self, row: &RowBuf) -> (f64, f64) {
        let (Self { mut a, mut b }, mut z) = (self.clone(), self.z(row));
        let (mut mean, mut variance) = (0.0, 0.0);
        for i in 0..z.len() {
            let pivot = a[i].clone();
            mean += z[i] * b[i] / pivot[i];
            variance += z[i] * z[i] / pivot[i];
            for j in i + 1..z.len() {
                let factor = pivot[j] / pivot[i];
                a[j].iter_mut()
                    .zip(&pivot)
                    .for_each(|(a, p)| *a -= factor * p);
                (z[j], b[j]) = (z[j] - factor * z[i], b[j] - factor * b[i]);
            }
        }
        (mean, variance)
    }
}

/// Each action's mean, variance, and the bound on that variance.
fn estimates<R: Inverses>(agent: &mut Ucb<R>, row: &RowBuf) -> Vec<[f64; 3]> {
    agent.estimate(row.row());
    let (
        Scratch {
            z, means, bounds, ..
        },
        ridge,
    ) = (&mut agent.scratch, agent.settings.ridge);
    agent.inverses.bounds(z, ridge, bounds);
    let mut variance = |action| agent.inverses.variance(action, z, ridge, 0.0).unwrap();
    (0..ACTIONS)
        .map(|a| [means[a], variance(a), bounds[a]])
        .collect()
}

fn assert_nothing_that_wins_is_skipped<R: Inverses>(agent: &mut Ucb<R>, row: &RowBuf) -> u32 {
    let (alpha, estimates) = (agent.settings.alpha, estimates(agent, row));
    assert!(
        estimates
            .iter()
            .all(|[_, variance, bound]| variance <= bound)
    );
    let upper =
        |action: u32| estimates[action as usize][0] + alpha * estimates[action as usize][1].sqrt();
    let best = (0..ACTIONS as u32).map(upper).fold(f64::MIN, f64::max);
    let expected: Vec<u32> = (0..ACTIONS as u32).filter(|&a| upper(a) == best).collect();
    let mut chosen = choices(agent, row);
    chosen.sort_unstable();
    assert_eq!(chosen, expected);
    chosen[0]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Long enough for arms to turn dense, with features that keep appearing.
    #[test]
    fn means_and_widths_are_those_of_a_plain_solve(
        width in 0usize..45,
        density in prop_oneof![Just(0.1), Just(0.5), Just(1.0)],
        alpha in prop_oneof![Just(0.0), 0.0..2.0],
        ridge in 0.05..3.0,
        seed: u64,
    ) {
        let draws = &mut Draws::new(seed, Stream::Agent, 0);
        let mut agent: LinUcb = fresh(alpha, ridge, 100.0);
        let mut twins = vec![Twin::new(width, ridge); ACTIONS];
        for round in 0..240 {
            let row = random_row(draws, width.min(round / 4), density);
            for ([mean, variance, _], twin) in estimates(&mut agent, &row).into_iter().zip(&twins) {
                let expected = twin.solve(&row);
                prop_assert!((mean - expected.0).abs() < 1e-9 && (variance - expected.1).abs() < 1e-9);
            }
            let action = assert_nothing_that_wins_is_skipped(&mut agent, &row);
            let reward = draws.uniform();
            let (rejected, weight) = ([draws.below(ACTIONS) as u32], draws.uniform() as f32);
            let advice = Advice { actions: &[], rejected: &rejected, weight, credence: 1.0, complete: false };
            agent.learn(&Lesson { advice: Some(advice), ..played(&row, action, reward) }).unwrap();
            twins[action as usize].observe(&row, reward, 1.0);
            twins[rejected[0] as usize].observe(&row, 0.0, f64::from(weight));
        }
    }

    #[test]
    fn the_diagonal_variant_skips_nothing_that_wins(width in 0usize..45, seed: u64) {
        let draws = &mut Draws::new(seed, Stream::Agent, 0);
        let mut agent: DiagonalLinUcb = fresh(1.0, 0.5, 100.0);
        for round in 0..200 {
            let row = random_row(draws, width.min(round), 0.3);
            let action = assert_nothing_that_wins_is_skipped(&mut agent, &row);
            agent.learn(&played(&row, action, draws.uniform())).unwrap();
        }
    }
}

#[test]
fn the_diagonal_variant_has_the_diagonal_s_width() {
    let mut agent: DiagonalLinUcb = fresh(1.0, 2.0, 100.0);
    let row = RowBuf {
        indices: vec![0],
        values: vec![3.0],
    };
    (0..2).for_each(|_| agent.learn(&played(&row, 1, 1.0)).unwrap());
    // A's diagonal is 2 + 2 for the constant, and 2 + 2 · 9 for the feature.
    assert!((estimates(&mut agent, &row)[1][1] - (1.0 / 4.0 + 9.0 / 20.0)).abs() < 1e-6);
}

#[test]
fn without_room_a_prediction_is_corrected_as_much_as_by_the_exact_update() {
    let draws = &mut Draws::new(0, Stream::Agent, 0);
    let (mut full, mut exact): (LinUcb, LinUcb) = (fresh(1.0, 1.0, 0.1), fresh(1.0, 1.0, 100.0));
    let mut row = RowBuf::default();
    while !full.is_full() {
        row = random_row(draws, 200, 0.5);
        let lesson = played(&row, 0, draws.uniform());
        full.learn(&lesson).unwrap();
        exact.learn(&lesson).unwrap();
    }
    let mut loaded: LinUcb = from_bytes(&to_bytes(&full).unwrap()).unwrap();
    let mean = |agent: &mut LinUcb| estimates(agent, &row)[0][0];
    assert!((mean(&mut loaded) - mean(&mut exact)).abs() < 1e-9);
    assert!(loaded.is_full() && !exact.is_full());
}
