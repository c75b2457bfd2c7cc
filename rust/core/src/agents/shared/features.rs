//! Turns a context and its candidates into the inputs of the shared model.
//!
//! The model has a weight for each pair of a context's feature and a candidate's. A candidate's id
//! counts as a feature, and each side also has the constant 1, so every feature has a weight alone.
//!
//! Two texts have too many pairs of words, though. So the words of a context meet only a *sketch*
//! of the candidate's, in which each word adds to one of a few columns with a random sign. The
//! *likeness* says what the two have in common.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::inputs::{Context, Entry, Factor, Items, Meets, SKETCH, UNSEEN};
use super::numbers::Numbers;
use crate::candidates::Candidates;
use crate::data::{Row, RowBuf};
use crate::encoder::FeatureKind;
use crate::math;
use crate::round::Name;
use crate::scaling::{FeatureLimits, ScaledRow, Scaler, Scaling};

/// The most numbers of a candidate in the block, and the most products with those of the context.
/// A lesson takes time in proportion to the square of the block's size.
const MOST_NUMBERS: usize = 115;
const MOST_PRODUCTS: usize = 300;
/// A row with more other features than this is treated as a text is.
const WIDE: usize = 128;

/// The scaling of one side, contexts or candidates.
#[derive(Clone, Serialize, Deserialize)]
struct Side {
    numbers: Numbers,
    /// It scales and numbers all the other features.
    scaler: Scaler,
    #[serde(skip)]
    rest: RowBuf,
    #[serde(skip)]
    scaled: ScaledRow,
}

impl Side {
    fn new(numbers: Numbers) -> Self {
        Self {
            numbers,
            scaler: Scaler::new(Scaling::Running),
            rest: RowBuf::default(),
            scaled: ScaledRow::default(),
        }
    }

    /// Numbers a row's new features. If it `counts`, the scaling learns from it too.
    fn observe(&mut self, row: Row, counts: bool, limits: FeatureLimits) {
        let mut numbers = [0.0; MOST_PRODUCTS];
        let rest = self.numbers.split(row, &mut numbers, &mut self.rest);
        self.scaler.apply(rest, &mut self.scaled);
        (self.scaler).observe_within(limits, rest, &mut self.scaled, counts);
    }

    /// Writes a row's unscaled numbers, and calls `take` with each other feature.
    #[inline(always)]
    fn read(&mut self, row: Row, numbers: &mut [f32], mut take: impl FnMut(Feature)) {
        let rest = self.numbers.split(row, numbers, &mut self.rest);
        if rest.indices.is_empty() {
            return;
        }
        self.scaler.apply(rest, &mut self.scaled);
        let kinds = || self.scaler.kinds(rest, &self.scaled);
        let (known, scaled) = (self.scaler.features() as u32, self.scaled.row());
        let is_wide =
            scaled.indices.len() > WIDE && kinds().filter(|x| !x.is_text()).count() > WIDE;
        // The scaler appends the measures that the row left out for being 0.
        let given = rest.iter().chain(std::iter::repeat((UNSEEN, 0.0)));
        for (((number, value), kind), (index, raw)) in scaled.iter().zip(kinds()).zip(given) {
            // The two sides are scaled apart, which would distort the cosine of two vectors.
            let alike = match kind {
                FeatureKind::Word | FeatureKind::Category => (0, value),
                FeatureKind::Embedding => (1, raw),
                FeatureKind::Number => (2, raw),
                FeatureKind::Tile => (0, 0.0),
            };
            take(Feature {
                index,
                number: (number < known).then_some(number),
                value,
                is_text: is_wide || kind.is_text(),
                is_tile: kind == FeatureKind::Tile,
                alike,
            });
        }
    }
}

/// One feature of a row that has been scaled.
struct Feature {
    index: u32,
    /// `None` if it has never been learned.
    number: Option<u32>,
    value: f32,
    /// It is of a text, or of a row that is too wide.
    is_text: bool,
    is_tile: bool,
    /// The part of the likeness that it counts in, and the value with which it does.
    alike: (usize, f32),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Features {
    contexts: Side,
    candidates: Side,
    /// Each id that has been learned: its number, and whether it has been learned more than once.
    #[serde(with = "by_number")]
    ids: FxHashMap<Name, (u32, bool)>,
}

impl Features {
    /// Chooses the block's numbers by a sample, and scales the other features by it.
    pub fn fit(contexts: &[Row], candidates: &[Row], limits: FeatureLimits) -> Self {
        let own = Numbers::fit(candidates, MOST_NUMBERS);
        let contextual = Numbers::fit(contexts, MOST_PRODUCTS);
        let fits = contextual.width() * own.width() <= MOST_PRODUCTS;
        let mut sides = [if fits { contextual } else { Numbers::default() }, own].map(Side::new);
        for (side, rows) in sides.iter_mut().zip([contexts, candidates]) {
            rows.iter().for_each(|&row| side.observe(row, true, limits));
        }
        let ([contexts, candidates], ids) = (sides, FxHashMap::default());
        Self {
            contexts,
            candidates,
            ids,
        }
    }

    /// How many features and ids have weights.
    pub fn count(&self) -> usize {
        let of = |side: &Side| side.scaler.features() + side.numbers.width() - 1;
        of(&self.contexts) + of(&self.candidates) + self.ids.len()
    }

    /// How many columns there are.
    pub fn columns(&self) -> usize {
        2 * self.candidates.scaler.features().max(self.ids.len())
    }

    /// How many numbers of a context, and of a candidate, are in the block, each with its constant.
    pub fn block_shape(&self) -> [usize; 2] {
        [&self.contexts, &self.candidates].map(|side| side.numbers.width())
    }

    /// Gives rows to the new features of the `context` that was read last, from this `row`. If it
    /// `counts`, the scaling learns from it too.
    pub fn observe_context(
        &mut self,
        (row, context): (Row, &mut Context),
        counts: bool,
        limits: FeatureLimits,
    ) {
        let (side, first) = (&mut self.contexts, context.numbers.len() - 1);
        if context.others().is_empty() {
            return side.observe(row, counts, limits);
        }
        let rest = side
            .numbers
            .split(row, &mut [0.0; MOST_PRODUCTS], &mut side.rest);
        (side.scaler).observe_within(limits, rest, &mut side.scaled, counts);
        // The scaler has left out the features that it did not admit, and kept the others' values.
        let mut kept = side.scaled.row().iter().peekable();
        for factor in &mut context.factors[first..] {
            let is_own = |&(number, value): &(u32, f32)| {
                value == factor.value && [UNSEEN, first as u32 + number].contains(&factor.row)
            };
            factor.row = kept.next_if(is_own).map_or(UNSEEN, |x| first as u32 + x.0);
        }
    }

    /// Gives columns to a candidate's new features. If it `counts`, the scaling learns from it too.
    pub fn observe_candidate(&mut self, row: Row, counts: bool, limits: FeatureLimits) {
        self.candidates.observe(row, counts, limits);
    }

    /// Notes that something is about to be learned of this id.
    pub fn observe_id(&mut self, id: &Name, may_grow: bool) {
        if let Some((_, recurs)) = self.ids.get_mut(&*canonical(id)) {
            *recurs = true;
        } else if may_grow {
            self.ids
                .insert(canonical(id).into_owned(), (self.ids.len() as u32, false));
        }
    }

    pub fn read_context(&mut self, row: Row, out: &mut Context) {
        let (width, size) = (self.contexts.numbers.width(), row.indices.len());
        out.numbers.clear();
        out.numbers.resize(width, 0.0);
        out.slots.clear();
        let slots = (8 * size).next_power_of_two().max(256) * usize::from(size > 0);
        out.slots.resize(slots, (UNSEEN, 0.0));
        out.factors.clear();
        out.part_squares = [0.0; 3];
        let mut liken = |index: u32, (part, value): (usize, f32)| {
            if value != 0.0 {
                out.slots[index as usize & (slots - 1)] = (index, value);
                out.part_squares[part] += value * value;
            }
        };
        self.contexts.read(row, &mut out.numbers, |feature| {
            liken(feature.index, feature.alike);
            out.factors.push(Factor {
                row: (feature.number).map_or(UNSEEN, |number| number + width as u32 - 1),
                value: feature.value,
                needs: if feature.is_text {
                    Meets::All
                } else {
                    Meets::Cells
                },
            });
        });
        for (&index, &value) in self.contexts.numbers.indices().iter().zip(&out.numbers) {
            liken(index, (2, value));
        }
        self.contexts.numbers.standardise(&mut out.numbers);
        let numbers = (0..).zip(&out.numbers[1..]);
        let needs = Meets::Cells;
        out.factors.splice(
            ..0,
            numbers.map(|(row, &value)| Factor { row, value, needs }),
        );
        out.squares = [0.0; 3];
        for factor in &out.factors {
            out.squares[factor.needs as usize] += factor.value * factor.value;
        }
        out.squares[Meets::All as usize] += out.squares[Meets::Cells as usize];
        let mut aligned = std::mem::take(&mut out.aligned);
        aligned.clear();
        let indices = self
            .candidates
            .numbers
            .indices()
            .iter()
            .filter(|_| size > 0);
        aligned.extend(indices.map(|&index| out.value_at(index)));
        out.aligned = aligned;
    }

    /// Replaces `out` with the candidates at these positions.
    ///
    /// With `must_recur`, an id meets the context only once it has been learned twice: most ids
    /// that come once never come again, and their weights would be wasted.
    pub fn read_candidates(
        &mut self,
        context: &Context,
        (candidates, positions): (&Candidates, impl ExactSizeIterator<Item = u32>),
        must_recur: bool,
        out: &mut Items,
    ) {
        let width = self.candidates.numbers.width() + SKETCH;
        out.entries.clear();
        out.ends.clear();
        out.likeness.clear();
        let numbers = width - SKETCH - 1;
        out.bins.resize(positions.len() * numbers, (0, 0.0));
        out.dense.clear();
        out.dense.resize(positions.len() * width, 0.0);
        math::vectorized(
            #[inline(always)]
            || {
                let rows = positions.zip(out.dense.chunks_exact_mut(width));
                for (at, (position, dense)) in rows.enumerate() {
                    if let Some(id) = candidates.id(position) {
                        let known = self.ids.get(&*canonical(id));
                        let is_waiting = must_recur && !known.is_some_and(|known| known.1);
                        out.entries.push(Entry {
                            column: known.map_or(UNSEEN, |known| 2 * known.0 + 1),
                            value: 1.0,
                            meets: if is_waiting {
                                Meets::Nothing
                            } else {
                                Meets::All
                            },
                            is_id: true,
                        });
                    }
                    let row = candidates.row(position);
                    let likeness = self.read_candidate(context, row, dense, &mut out.entries);
                    let bins = &mut out.bins[at * numbers..][..numbers];
                    self.candidates.numbers.bins(dense, bins);
                    out.likeness.push(likeness);
                    out.ends.push(out.entries.len());
                }
            },
        );
    }

    /// Writes one candidate's features, and returns its likeness.
    #[inline(always)]
    fn read_candidate(
        &mut self,
        context: &Context,
        row: Row,
        dense: &mut [f32],
        entries: &mut Vec<Entry>,
    ) -> [f32; 3] {
        let (numbers, sketch) = dense.split_at_mut(dense.len() - SKETCH);
        let (mut products, mut squares) = ([0.0; 3], [0.0; 3]);
        let has_context = !context.slots.is_empty();
        self.candidates.read(
            row,
            numbers,
            #[inline(always)]
            |feature| {
                entries.push(Entry {
                    column: feature.number.map_or(UNSEEN, |number| 2 * number),
                    value: feature.value,
                    meets: match feature {
                        Feature { is_tile: true, .. } => Meets::Nothing,
                        Feature { is_text: true, .. } => Meets::Cells,
                        _ => Meets::All,
                    },
                    is_id: false,
                });
                if has_context {
                    let (index, (part, value)) = (feature.index, feature.alike);
                    products[part] += value * context.value_at(index);
                    squares[part] += value * value;
                    let sign = (index / SKETCH as u32).wrapping_mul(0x9e37_79b9) & (1 << 31);
                    let signed = f32::from_bits(feature.value.to_bits() ^ sign);
                    sketch[index as usize % SKETCH] += signed * f32::from(feature.is_text);
                }
            },
        );
        if has_context && context.part_squares[2] > 0.0 {
            products[2] += math::dot(numbers, &context.aligned);
            squares[2] += math::dot(numbers, numbers);
        }
        self.candidates.numbers.standardise(numbers);
        // A cosine is not finite if one side is empty, or so large that its squares overflow.
        let cosine =
            |part: usize| products[part] / (squares[part] * context.part_squares[part]).sqrt();
        [0, 1, 2].map(|part| Some(cosine(part)).filter(|x| x.abs() <= 2.0).unwrap_or(0.0))
    }
}

/// JSON objects and CSV files can hold the id 7 only as "7", so the two are one id to the model.
fn canonical(id: &Name) -> Cow<'_, Name> {
    if let Name::Text(text) = id
        && let Ok(number) = text.parse::<i64>()
        && number.to_string() == **text
    {
        return Cow::Owned(Name::Number(number));
    }
    Cow::Borrowed(id)
}

/// Saves the ids in the order of their numbers, so that equal bandits give equal files.
mod by_number {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{FxHashMap, Name};

    type Ids = FxHashMap<Name, (u32, bool)>;

    pub fn serialize<S: Serializer>(ids: &Ids, serializer: S) -> Result<S::Ok, S::Error> {
        let mut listed: Vec<_> = ids.iter().collect();
        listed.sort_unstable_by_key(|(_, known)| known.0);
        serializer.collect_seq(listed.into_iter().map(|(id, known)| (id, known.1)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Ids, D::Error> {
        let listed = (0..).zip(Vec::<(Name, bool)>::deserialize(deserializer)?);
        Ok(listed
            .map(|(number, (id, recurs))| (id, (number, recurs)))
            .collect())
    }
}
