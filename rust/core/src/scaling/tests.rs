use super::{FeatureLimits, ScaledRow, Scaler, Scaling};
use crate::data::RowBuf;
use crate::encoder::{Cell, Encoder, FeatureKind, append_embedding};

fn row(entries: &[(u32, f32)]) -> RowBuf {
    let (indices, values) = entries.iter().copied().unzip();
    RowBuf { indices, values }
}

fn scaled(scaler: &Scaler, entries: &[(u32, f32)]) -> RowBuf {
    let mut scaled = ScaledRow::default();
    scaler.apply(row(entries).row(), &mut scaled);
    scaled.out
}

fn after(rows: impl Iterator<Item = Vec<(u32, f32)>>) -> Scaler {
    let mut scaler = Scaler::new(Scaling::Running);
    for entries in rows {
        let (raw, out) = (row(&entries), scaled(&scaler, &entries));
        scaler.observe(raw.row(), out.row(), true);
    }
    scaler
}

#[test]
fn features_are_numbered_as_they_are_first_seen_and_unseen_ones_come_after() {
    let scaler = after([vec![(70, 1.0), (2_000_000, 1.0)], vec![(5, 1.0)]].into_iter());
    let entries = [(3, 1.0), (5, 1.0), (9, 1.0), (70, 1.0), (2_000_000, 1.0)];
    assert_eq!(scaled(&scaler, &entries).indices, [3, 2, 4, 0, 1]);
    assert_eq!(scaler.features(), 3);
}

#[test]
fn a_measure_is_standardised_whatever_its_unit_and_keeps_its_size() {
    for (mean, sd) in [(0.5, 0.01), (2020.0, 3.0), (-1e9, 1e7)] {
        let scaler = after((0..3000).map(|n| vec![(0, mean + sd * (n % 2 * 2 - 1) as f32)]));
        let at = |deviations: f32| scaled(&scaler, &[(0, mean + deviations * sd)]).values[0];
        assert!(at(0.0).abs() < 0.1 && (at(1.0) - 1.0).abs() < 0.1 && (at(-1.0) + 1.0).abs() < 0.1);
        assert!(at(2.0) > 1.5 && at(100.0) <= 4.0);
    }
}

#[test]
fn a_measure_that_a_sparse_row_leaves_out_counts_as_zero() {
    let scaler = after((0..100).map(|n| vec![(0, 1.5 + (n % 2 * 2) as f32)]));
    assert!(scaled(&scaler, &[]).values[0] < scaled(&scaler, &[(0, 0.5)]).values[0]);
}

#[test]
fn a_rare_token_outweighs_a_common_one_in_a_row_of_unit_length() {
    let scaler = after((0..100).map(|n| vec![(0, 1.0), (1 + n % 50, 1.0)]));
    let [common, rare] = scaled(&scaler, &[(0, 1.0), (7, 1.0)]).values[..] else {
        panic!("two values go in, so two come out");
    };
    // ln(101 / 3) + 2 for two rows in a hundred, and about 2 for all of them.
    assert!(
        (rare / common - 5.52 / 2.0).abs() < 0.15,
        "{}",
        rare / common
    );
    assert!((common.hypot(rare) - 1.0).abs() < 1e-5);
}

#[test]
fn a_word_that_comes_in_bursts_keeps_its_weight_in_any_unit() {
    for unit in [1.0, 0.01] {
        let entries = [(0, 4.0 * unit), (1, unit)];
        let scaler = after((0..100).map(|_| entries.to_vec()));
        let values = scaled(&scaler, &entries).values;
        assert!((values[0] / values[1] - 2.0).abs() < 1e-4);
    }
}

#[test]
fn tokens_of_unlike_sizes_and_cells_each_keep_their_own_unit() {
    let cell = (0..)
        .find(|&index| !FeatureKind::of(index).is_text())
        .unwrap();
    for entries in [[(0, 5000.0), (1, 1.0)], [(cell, 4.0), (cell + 1, 1.0)]] {
        let scaler = after((0..100).map(|_| entries.to_vec()));
        let values = scaled(&scaler, &entries).values;
        assert!((values[0] / values[1] - 1.0).abs() < 1e-4);
    }
}

#[test]
fn each_entry_of_a_scaled_row_has_the_kind_that_the_encoder_made() {
    use FeatureKind::{Category, Embedding, Number, Tile, Word};

    let (encoder, mut raw) = (Encoder::default(), RowBuf::default());
    let mut cells = encoder.row().unwrap();
    cells.set_untyped("amount", Cell::Number(12.5)).unwrap();
    cells.set_untyped("channel", Cell::Text("web")).unwrap();
    cells.finish(&mut raw).unwrap();
    append_embedding(&[0.5], &mut raw).unwrap();
    // The scaler has learned of a plain vector's entry, which this row leaves out as 0.
    let scaler = after((0..100).map(|n| vec![(0, 1.5 + n as f32)]));
    let mut scaled = ScaledRow::default();
    scaler.apply(raw.row(), &mut scaled);
    let kinds: Vec<_> = scaler.kinds(raw.row(), &scaled).collect();
    assert_eq!(
        kinds,
        [
            Word, Category, Number, Tile, Tile, Tile, Tile, Embedding, Number
        ]
    );
}

#[test]
fn an_outlier_early_or_late_hardly_changes_how_other_values_are_scaled() {
    for (place, outlier) in [(0, 9999.0), (0, -3e38), (5, 1e9), (50, 9999.0)] {
        let value = |n: usize| {
            if n == place {
                outlier
            } else {
                [9.0, 10.0, 11.0][n % 3]
            }
        };
        let scaler = after((0..199).map(|n| vec![(0, value(n))]));
        // The other values have a standard deviation of 0.82, so 11 lies 1.22 above their mean.
        let [mean, above] = [10.0, 11.0].map(|value| scaled(&scaler, &[(0, value)]).values[0]);
        assert!(
            mean.abs() < 0.1 && (above - 1.2).abs() < 0.15,
            "{mean} {above}"
        );
    }
}

#[test]
fn a_lasting_change_of_level_is_not_taken_for_outliers() {
    let value = |n: usize| [9.0, 11.0][n % 2] * if n < 100 { 1.0 } else { 1000.0 };
    let scaler = after((0..1000).map(|n| vec![(0, value(n))]));
    let [low, high] = [9000.0, 11_000.0].map(|value| scaled(&scaler, &[(0, value)]).values[0]);
    assert!(high - low > 0.3 && high < 2.0, "{low} {high}");
}

#[test]
fn beyond_a_small_model_only_features_seen_again_are_admitted_and_at_the_limit_none() {
    let (mut scaler, mut scaled) = (Scaler::new(Scaling::Running), ScaledRow::default());
    let mut admitted = |indices: &[u32], first| {
        let raw = row(&indices.iter().map(|&i| (i, 1.0)).collect::<Vec<_>>());
        scaler.apply(raw.row(), &mut scaled);
        let limits = FeatureLimits { small: 2, most: 3 };
        scaler.observe_within(limits, raw.row(), &mut scaled, first);
        scaled.out.indices.clone()
    };
    assert_eq!(admitted(&[10, 20], true), [0, 1]);
    assert_eq!(admitted(&[5, 7, 20], true), [1]);
    assert_eq!(admitted(&[5, 7, 20], false), [1]);
    assert_eq!(admitted(&[3, 7, 10], true), [2, 0]);
    (0..20).for_each(|_| assert_eq!(admitted(&[5, 7], true), [2]));
}
