use super::*;
use crate::lesson::Scale;
use crate::math::level::at_each_level;
use crate::random::{Draws, Stream};
use crate::round::Name;

const NOISE: f32 = 0.2;

fn context(number: u64) -> RowBuf {
    let mut draws = Draws::new(7, Stream::Order, number);
    let values = (0..3).map(|_| draws.uniform() as f32 + 0.01).collect();
    RowBuf {
        indices: vec![0, 1, 2],
        values,
    }
}

fn target(row: &RowBuf) -> f32 {
    (5.0 * row.values[0]).sin() + row.values[1]
}

fn trained(numbers: impl Iterator<Item = u64>, landmarks: usize) -> Kernel {
    let mut kernel = Kernel::new(Settings {
        landmarks,
        noise: NOISE,
    });
    kernel.set_actions(1);
    for number in numbers {
        let row = context(number);
        let lesson = Lesson {
            row: row.row(),
            allowed: None,
            round: Some(number),
            id: Some(&Name::Number(number as i64)),
            first: true,
            outcome: None,
            advice: None,
            scale: Scale::UNIT,
            purpose: Purpose::New,
            candidates: None,
            place: 0,
        };
        let finding = Finding::Earned {
            action: 0,
            value: target(&row),
        };
        kernel.look_at(row.row()).unwrap();
        kernel
            .learn(
                &lesson,
                None,
                Some(Observation {
                    finding,
                    weight: 1.0,
                }),
            )
            .unwrap();
        kernel.refit_if_due(NOISE).unwrap();
    }
    kernel
}

fn value(kernel: &mut Kernel, row: &RowBuf) -> f32 {
    kernel.look_at(row.row()).unwrap();
    kernel.values()[0]
}

/// The mean of the Gaussian process, k(x)ᵀ (K + λI)⁻¹ y, by plain loops and Gauss-Jordan elimination.
fn exact(kernel: &Kernel) -> impl Fn(&RowBuf) -> f32 {
    let point = |row: &RowBuf| {
        let mut point = Point::default();
        kernel.metric.place(row.row(), &mut point);
        point
    };
    let similarities = move |row: &RowBuf| -> Vec<f64> {
        let squared = |landmark: &Landmark| {
            f64::from(point(row).squared_distance(&point(&landmark.row))).max(0.0)
        };
        kernel
            .landmarks
            .iter()
            .map(squared)
            .map(|d2| (-0.3 * d2.sqrt() - 0.7 * d2).exp())
            .collect()
    };
    let mut system: Vec<Vec<f64>> = kernel
        .landmarks
        .iter()
        .map(|landmark| similarities(&landmark.row))
        .collect();
    for (place, (equation, landmark)) in system.iter_mut().zip(&kernel.landmarks).enumerate() {
        equation[place] += f64::from(NOISE);
        equation.push(target(&landmark.row).into());
    }
    for pivot in 0..system.len() {
        let scaled: Vec<f64> = system[pivot]
            .iter()
            .map(|entry| entry / system[pivot][pivot])
            .collect();
        for equation in &mut system {
            let factor = equation[pivot];
            equation
                .iter_mut()
                .zip(&scaled)
                .for_each(|(entry, scaled)| *entry -= factor * scaled);
        }
        system[pivot] = scaled;
    }
    move |row| {
        let terms = similarities(row).into_iter().zip(&system);
        terms
            .map(|(similarity, equation)| similarity * equation[system.len()])
            .sum::<f64>() as f32
    }
}

#[test]
fn it_stays_near_the_exact_gaussian_process_in_any_order() {
    at_each_level(|| {
        let mut sorted: Vec<u64> = (0..100).collect();
        sorted.sort_by(|&a, &b| target(&context(a)).total_cmp(&target(&context(b))));
        for order in [(0..100).collect(), sorted] {
            let kernel = trained(order.into_iter(), 100);
            let (exact, mut online) = (exact(&kernel), kernel.clone());
            let errors = (1000..1050)
                .map(context)
                .map(|row| (value(&mut online, &row) - exact(&row)).abs());
            let mean = errors.sum::<f32>() / 50.0;
            assert!(mean < 0.05, "{mean}");
        }
    });
}

#[test]
fn a_full_set_goes_on_learning() {
    let mut kernel = trained(0..3000, 80);
    assert_eq!(kernel.len(), 80);
    let errors = (5000..5100)
        .map(context)
        .map(|row| (value(&mut kernel, &row) - target(&row)).abs());
    assert!(errors.sum::<f32>() / 100.0 < 0.25);
}

#[test]
fn forgotten_decisions_leave_no_landmark() {
    let mut kernel = trained(0..60, 100);
    kernel
        .forget(&(30..60).map(Name::Number).collect())
        .unwrap();
    let rounds: Vec<_> = kernel
        .landmarks
        .iter()
        .map(|landmark| landmark.round)
        .collect();
    assert_eq!(rounds, (0..30).map(Some).collect::<Vec<_>>());
    let (row, mut online) = (context(45), kernel.clone());
    assert!((value(&mut online, &row) - exact(&kernel)(&row)).abs() < 0.1);
}
