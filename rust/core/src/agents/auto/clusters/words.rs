//! Multinomial naive Bayes on a text's words (Nigam et al., 2000).
//!
//! A text is a TF-IDF vector x of unit length. Each action a sums its texts into the masses mⱼₐ,
//! whose total is Tₐ. Word j then has a probability in proportion to mⱼₐ / Tₐ + SMOOTHING / T̄,
//! with T̄ the actions' mean total. So, but for a constant, the mean log-likelihood of a word is
//!
//! Σ xⱼ ln(1 + mⱼₐ T̄ / (SMOOTHING · Tₐ)) / Σ xⱼ.
//!
//! Smoothing is relative to an action's total, and there is no prior over the actions. Otherwise an
//! action would gain on the others by being guessed, and end by taking every text.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::Row;
use crate::encoder::FeatureKind;
use crate::math;

/// The mass that every word is given in an action of the mean total: about one short text's.
const SMOOTHING: f32 = 0.06;
/// An action is taken to have at least this share of the mean total.
const LEAST_SHARE: f32 = 0.05;
/// At this many masses, the smaller half is dropped.
const MOST_MASSES: usize = 1 << 18;
/// At this many texts, all that has been learned is halved, so that it follows a drift.
const MOST_TEXTS: f32 = 10_000.0;

#[derive(Clone, Default)]
struct Word {
    /// How many texts have held it.
    texts: f32,
    /// The actions that it has come with, and its mass in each.
    masses: Vec<(u32, f32)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Words {
    #[serde(with = "flat")]
    by_index: FxHashMap<u32, Word>,
    masses: usize,
    totals: Vec<f32>,
    texts: f32,
}

/// The words of a row. A plain vector has some if it is sparse and holds nothing but counts.
pub fn words_of(row: Row) -> Option<Row> {
    let end = (row.indices).partition_point(|&index| FeatureKind::of(index) == FeatureKind::Word);
    let (indices, values) = (&row.indices[..end], &row.values[..end]);
    let is_count = |value: &f32| (1.0..1e6).contains(value) && *value == *value as u32 as f32;
    (*indices.last()? as usize >= 5 * end && values.iter().all(is_count))
        .then_some(Row { indices, values })
}

impl Words {
    pub fn is_empty(&self) -> bool {
        self.masses == 0
    }

    /// The TF-IDF vector, of unit length, of words that occur `counts` times and were in `texts`.
    fn weights(&self, counts: &[f32], texts: impl Iterator<Item = f32>) -> Vec<f32> {
        let ratio = |texts: f32| std::f32::consts::E * (self.texts + 1.0) / (texts + 1.0);
        let mut weights: Vec<f32> = texts.map(ratio).collect();
        math::logarithms(&mut weights);
        for (weight, count) in weights.iter_mut().zip(counts) {
            *weight *= count.sqrt();
        }
        math::scale(math::dot(&weights, &weights).sqrt().recip(), &mut weights);
        weights
    }

    pub fn add(&mut self, action: u32, text: Row, weight: f32) {
        if text.indices.is_empty() || weight <= 0.0 {
            return;
        }
        let count = self.totals.len().max(action as usize + 1);
        self.totals.resize(count, 0.0);
        let texts = |index| self.by_index.get(index).map_or(0.0, |word| word.texts);
        let weights = self.weights(text.values, text.indices.iter().map(texts));
        for (&index, value) in text.indices.iter().zip(weights) {
            let word = self.by_index.entry(index).or_default();
            word.texts += 1.0;
            match word.masses.iter_mut().find(|mass| mass.0 == action) {
                Some(mass) => mass.1 += weight * value,
                None => {
                    word.masses.push((action, weight * value));
                    self.masses += 1;
                }
            }
            self.totals[action as usize] += weight * value;
        }
        self.texts += 1.0;
        if self.texts >= MOST_TEXTS {
            self.halve();
        }
        if self.masses >= MOST_MASSES {
            let all = self.by_index.values().flat_map(|word| &word.masses);
            let mut masses: Vec<f32> = all.map(|mass| mass.1).collect();
            let median = *masses
                .select_nth_unstable_by(self.masses / 2, f32::total_cmp)
                .1;
            self.retain(|mass| mass.1 > median);
        }
    }

    fn halve(&mut self) {
        self.texts /= 2.0;
        math::scale(0.5, &mut self.totals);
        for word in self.by_index.values_mut() {
            word.texts /= 2.0;
            word.masses.iter_mut().for_each(|mass| mass.1 /= 2.0);
        }
        // Masses that faded for ever would become denormal numbers, on which processors are slow.
        self.retain(|mass| mass.1 > 1e-3 * SMOOTHING);
    }

    fn retain(&mut self, is_kept: impl Fn(&(u32, f32)) -> bool) {
        self.by_index.retain(|_, word| {
            word.masses.retain(&is_kept);
            !word.masses.is_empty()
        });
        self.masses = self.by_index.values().map(|word| word.masses.len()).sum();
    }

    pub fn clear_action(&mut self, action: u32) {
        if let Some(total) = self.totals.get_mut(action as usize) {
            *total = 0.0;
            self.retain(|mass| mass.0 != action);
        }
    }

    /// Adds each action's mean log-likelihood of a word of the text to `out`.
    pub fn log_likelihoods(&self, text: Row, out: &mut [f32]) {
        let unseen = Word::default();
        let find = |index| self.by_index.get(index).unwrap_or(&unseen);
        let words: Vec<&Word> = text.indices.iter().map(find).collect();
        let weights = self.weights(text.values, words.iter().map(|word| word.texts));
        let taught = self.totals.iter().filter(|&&total| total > 0.0);
        let mean = taught.clone().sum::<f32>() / taught.count() as f32;
        let factor = |total: &f32| mean / (SMOOTHING * total.max(LEAST_SHARE * mean));
        let factors: Vec<f32> = self.totals.iter().map(factor).collect();
        let mut ratios = Vec::with_capacity(words.iter().map(|word| word.masses.len()).sum());
        for word in &words {
            let ratio = |&(action, mass): &(u32, f32)| 1.0 + mass * factors[action as usize];
            ratios.extend(word.masses.iter().map(ratio));
        }
        math::logarithms(&mut ratios);
        let (mut logarithms, length) = (&ratios[..], weights.iter().sum::<f32>());
        for (word, weight) in words.iter().zip(weights) {
            let share = weight / length;
            for (&(action, _), logarithm) in word.masses.iter().zip(logarithms) {
                out[action as usize] += share * logarithm;
            }
            logarithms = &logarithms[word.masses.len()..];
        }
    }
}

/// Saves each mass as its word, that word's texts, its action and its size. They are in the order of
/// the words, so that equal bandits give equal files.
mod flat {
    use serde::{Deserializer, Serializer};

    use super::{FxHashMap, Word};
    use crate::state::packed;

    type Table = FxHashMap<u32, Word>;

    pub fn serialize<S: Serializer>(words: &Table, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entries = Vec::new();
        for (&index, Word { texts, masses }) in words {
            let entry =
                |&(action, mass): &(u32, f32)| [index, texts.to_bits(), action, mass.to_bits()];
            entries.extend(masses.iter().map(entry));
        }
        entries.sort_unstable();
        packed::serialize(&entries, serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Table, D::Error> {
        let (entries, mut words): (Vec<[u32; 4]>, _) =
            (packed::deserialize(deserializer)?, Table::default());
        for [index, texts, action, mass] in entries {
            let word = words.entry(index).or_default();
            word.texts = f32::from_bits(texts);
            word.masses.push((action, f32::from_bits(mass)));
        }
        Ok(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(indices: &[u32]) -> Row<'_> {
        let values = &[1.0; 100][..indices.len()];
        Row { indices, values }
    }

    fn scores(words: &Words, indices: &[u32]) -> [f32; 2] {
        let mut out = [0.0; 2];
        words.log_likelihoods(text(indices), &mut out);
        out
    }

    #[test]
    fn the_scores_follow_the_formula() {
        let mut words = Words::default();
        words.add(0, text(&[10, 11, 12, 13]), 1.0);
        words.add(1, text(&[20]), 1.0);
        // Word 10 has the mass 0.5 of 2, and word 20 has 1 of 1. The mean total is 1.5.
        let expected = [0.25, 1.0].map(|share: f32| (1.0 + share * 1.5 / SMOOTHING).ln() / 2.0);
        for (score, expected) in scores(&words, &[10, 20]).into_iter().zip(expected) {
            assert!((score - expected).abs() < 1e-4, "{score} {expected}");
        }
    }

    #[test]
    fn endless_new_words_take_bounded_memory_and_the_telling_ones_stay() {
        let mut words = Words::default();
        for number in 0..12_000 {
            let (action, first) = (number % 2, 100 + 50 * number);
            let indices: Vec<u32> = [action].into_iter().chain(first..first + 50).collect();
            words.add(action, text(&indices), 1.0);
            assert!(words.by_index.len() < MOST_MASSES);
        }
        let [first, second] = scores(&words, &[1]);
        assert!(first == 0.0 && second > 1.0);
    }
}
