//! The kernels at the shapes of real data sets. `CBHF_SIMD=avx2|plain` times a lower level.

use std::hint::black_box;

use cbhf_core::data::RowBuf;
use cbhf_core::math::{self, Weights};
use cbhf_core::random::{Draws, Stream};
use criterion::{Criterion, criterion_group, criterion_main};

/// Name, features, values in a row, actions.
const SHAPES: [(&str, usize, usize, usize); 4] = [
    ("scene", 294, 294, 6),
    ("yahoo", 23_146, 109, 26),
    ("bibtex", 1836, 68, 159),
    ("delicious", 500, 19, 983),
];

fn noise(draws: &mut Draws, count: usize) -> Vec<f32> {
    (0..count).map(|_| draws.uniform() as f32).collect()
}

fn kernels(criterion: &mut Criterion) {
    let draws = &mut Draws::new(0, Stream::Agent, 0);
    for (name, features, values, actions) in SHAPES {
        let mut group = criterion.benchmark_group(format!("{}/{name}", math::simd_level()));
        let mut weights = Weights::default();
        weights.grow(features, actions).unwrap();
        let mut random_row = |_| RowBuf {
            indices: draws.permutation(features)[..values]
                .iter()
                .map(|&i| i as u32)
                .collect(),
            values: noise(draws, values),
        };
        // Many rows, so that the table does not all stay in the first cache.
        let rows: Vec<_> = (0..256).map(&mut random_row).collect();
        let mut rows = rows.iter().cycle();
        let (scores, mut out) = (noise(draws, actions), vec![0.0; actions]);

        group.bench_function("accumulate", |b| {
            b.iter(|| weights.accumulate(rows.next().unwrap().row(), black_box(&mut out)))
        });
        group.bench_function("add_outer", |b| {
            b.iter(|| {
                let row = rows.next().unwrap();
                weights.add_outer(&row.indices, &row.values, black_box(&scores))
            })
        });
        group.bench_function("max", |b| b.iter(|| math::max(black_box(&scores))));
        group.bench_function("dot", |b| b.iter(|| math::dot(black_box(&scores), &out)));
        group.bench_function("softmax", |b| {
            b.iter(|| math::softmax(black_box(&scores), 1.0, 8.0, &mut out))
        });
        group.bench_function("entropy", |b| b.iter(|| math::entropy(black_box(&scores))));
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
