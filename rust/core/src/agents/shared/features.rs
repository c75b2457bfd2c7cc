//! Turns a context and its candidates into the inputs of the shared model.
//!
//! The model has a weight for each product of a feature of the context, or the constant 1, with a
//! feature of the candidate, its id, or the constant 1. There are two exceptions:
//! - The products of the *numbers* on both sides go into the model's [`Block`](super::block), as
//!   far as they fit.
//! - Two texts have too many pairs of words. So the words of a context meet only a *sketch* of the
//!   candidate's, in which each word adds to one of a few columns with a random sign. The
//!   *likeness* of the two says what they have in common.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::candidates::Candidates;
use crate::data::Row;
use crate::encoder::FeatureKind;
use crate::round::Name;
use crate::scaling::{FeatureLimits, ScaledRow, Scaler, Scaling};

/// The most products in the block. A lesson takes time in proportion to their square.
const BLOCK: usize = 400;
/// The columns of the sketch.
const SKETCH: u32 = 32;
/// A row with more features than this, apart from those of text, is treated as a text is.
const WIDE: usize = 128;

/// The kinds of a context's features, as bits. A candidate's feature says which of them it meets.
pub mod kind {
    pub const CONSTANT: u8 = 1;
    pub const IN_BLOCK: u8 = 2;
    pub const CELL: u8 = 4;
    pub const TEXT: u8 = 8;
    pub const ALL: u8 = 15;
}

/// The column of the constant. The sketch follows, and then the features and the ids in turn.
pub const CONSTANT: u32 = 0;
/// The row or column of a feature or an id that has none yet.
pub const UNSEEN: u32 = u32::MAX;

fn feature_column(number: u32) -> u32 {
    1 + SKETCH + 2 * number
}

fn id_column(number: u32) -> u32 {
    2 + SKETCH + 2 * number
}

/// A feature of a context with its row and its kind, or of a candidate with its column and the
/// kinds that it meets.
#[derive(Clone, Copy)]
pub struct Entry {
    pub number: u32,
    pub value: f32,
    pub kinds: u8,
    pub is_id: bool,
}

impl Entry {
    fn new(number: u32, value: f32, kinds: u8) -> Self {
        Self {
            number,
            value,
            kinds,
            is_id: false,
        }
    }
}

#[derive(Default)]
pub struct Context {
    /// All features but the constant, whose row is 0.
    pub entries: Vec<Entry>,
    /// The constant, and the numbers that are in the block.
    pub numbers: Vec<f32>,
    /// For each set of kinds, the sum of the squares of the `entries` of those kinds.
    pub squares: [f32; 16],
    /// The kinds that occur.
    kinds: u8,
    /// Each value by its index, and the sums of the squares in each part of the likeness.
    values: FxHashMap<u32, f32>,
    part_squares: [f32; 3],
}

/// The features of some candidates, end to end.
#[derive(Default)]
pub struct Items {
    pub entries: Vec<Entry>,
    ends: Vec<usize>,
    numbers: Vec<f32>,
    likeness: Vec<[f32; 3]>,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub entries: &'a [Entry],
    /// The constant, and the numbers that are in the block.
    pub numbers: &'a [f32],
    /// The cosines between context and candidate: of their words, embeddings and other features.
    pub likeness: [f32; 3],
}

impl Items {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.ends.clear();
        self.numbers.clear();
        self.likeness.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        let (width, mut start) = (self.numbers.len() / self.ends.len().max(1), 0);
        self.ends.iter().enumerate().map(move |(at, &end)| Item {
            entries: &self.entries[std::mem::replace(&mut start, end)..end],
            numbers: &self.numbers[at * width..][..width],
            likeness: self.likeness[at],
        })
    }

    /// Replaces the items by one: their sum with these factors. Its columns rise.
    pub fn combine(&mut self, factors: &[f32]) {
        let mut entries = Vec::with_capacity(self.entries.len());
        let (mut numbers, mut likeness) = (vec![0.0; self.numbers.len() / factors.len()], [0.0; 3]);
        for (item, &factor) in self.iter().zip(factors) {
            entries.extend(item.entries.iter().map(|entry| Entry {
                value: factor * entry.value,
                ..*entry
            }));
            crate::math::axpy(factor, item.numbers, &mut numbers);
            crate::math::axpy(factor, &item.likeness, &mut likeness);
        }
        entries.retain(|entry| entry.number != UNSEEN);
        entries.sort_by_key(|entry| entry.number);
        entries.dedup_by(|next, kept| {
            let is_same = next.number == kept.number;
            kept.value += if is_same { next.value } else { 0.0 };
            is_same
        });
        (self.ends, self.likeness) = (vec![entries.len()], vec![likeness]);
        (self.entries, self.numbers) = (entries, numbers);
    }

    /// Sets the value of the constant in the first item.
    pub fn set_constant(&mut self, value: f32) {
        self.numbers[0] = value;
        let constant = self.entries.iter_mut().find(|x| x.number == CONSTANT);
        constant.into_iter().for_each(|entry| entry.value = value);
    }
}

/// The scaling of one side, contexts or candidates, and which of its numbers are in the block.
#[derive(Clone, Serialize, Deserialize)]
struct Side {
    scaler: Scaler,
    /// By a feature's number, its place among the block's numbers. That of the constant is 0.
    places: Vec<u16>,
    width: usize,
    #[serde(skip)]
    scaled: ScaledRow,
    #[serde(skip)]
    kinds: Vec<FeatureKind>,
}

impl Default for Side {
    fn default() -> Self {
        Self {
            scaler: Scaler::new(Scaling::Running),
            places: Vec::new(),
            width: 1,
            scaled: ScaledRow::default(),
            kinds: Vec::new(),
        }
    }
}

/// One feature of a row that has been scaled.
struct Feature {
    /// `None` if it has never been learned.
    number: Option<u32>,
    value: f32,
    kind: FeatureKind,
    /// It is of a text, or of a row that is too wide.
    is_text: bool,
    /// Its place among the block's numbers, or 0.
    place: usize,
}

impl Side {
    fn observe(&mut self, row: Row, counts: bool, limits: FeatureLimits) {
        self.scaler.apply(row, &mut self.scaled);
        self.scaler
            .observe_within(limits, row, &mut self.scaled, counts);
    }

    fn put_in_block(&mut self, numbers: &[u32]) {
        self.places = vec![0; numbers.iter().max().map_or(0, |&most| most as usize + 1)];
        for (place, &number) in (1..).zip(numbers) {
            self.places[number as usize] = place;
        }
        self.width = 1 + numbers.len();
    }

    /// The row's features in their order, and then any measures that it left out for being 0.
    fn scale(&mut self, row: Row) -> impl Iterator<Item = Feature> {
        self.scaler.apply(row, &mut self.scaled);
        self.kinds.clear();
        self.kinds.extend(self.scaler.kinds(row, &self.scaled));
        let is_cell = |kind: &&FeatureKind| !kind.is_text();
        let is_wide = self.kinds.len() > WIDE && self.kinds.iter().filter(is_cell).count() > WIDE;
        let (known, places) = (self.scaler.features() as u32, &self.places);
        let scaled = self.scaled.row().iter().zip(&self.kinds);
        scaled.map(move |((number, value), &kind)| Feature {
            number: (number < known).then_some(number),
            value,
            kind,
            is_text: is_wide || kind.is_text(),
            place: places.get(number as usize).map_or(0, |&at| at.into()),
        })
    }
}

/// The part of the likeness that an entry of a row counts in, and the value with which it does.
fn likeness_part(row: Row, at: usize, feature: &Feature) -> (usize, f32) {
    match feature.kind {
        FeatureKind::Word => (0, feature.value),
        // The two sides are scaled apart, which would distort the cosine of two embeddings.
        FeatureKind::Embedding => (1, row.values[at].clamp(-1e6, 1e6)),
        _ => (2, feature.value),
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Features {
    contexts: Side,
    candidates: Side,
    /// Each id that has been learned: its number, and whether it has been learned more than once.
    #[serde(with = "by_number")]
    ids: FxHashMap<Name, (u32, bool)>,
}

impl Features {
    /// How many features have a row or a column.
    pub fn count(&self) -> usize {
        self.contexts.scaler.features() + self.candidates.scaler.features() + self.ids.len()
    }

    /// One more than the last column.
    pub fn columns(&self) -> usize {
        let most = self.candidates.scaler.features().max(self.ids.len());
        id_column(most as u32) as usize
    }

    /// How many numbers of a context, and of a candidate, are in the block, each with its constant.
    pub fn block_shape(&self) -> [usize; 2] {
        [self.contexts.width, self.candidates.width]
    }

    /// Chooses the block's numbers by what has been seen so far, and forgets the ids.
    pub fn start_again(&mut self) {
        let mut own = self.candidates.scaler.numbers();
        own.truncate(BLOCK - 1);
        let contextual = self.contexts.scaler.numbers();
        let fits = (contextual.len() + 1) * (own.len() + 1) <= BLOCK;
        self.contexts
            .put_in_block(if fits { &contextual } else { &[] });
        self.candidates.put_in_block(&own);
        self.ids.clear();
    }

    /// Numbers a context's new features. If it `counts`, the scaling learns from it too.
    pub fn observe_context(&mut self, row: Row, counts: bool, limits: FeatureLimits) {
        self.contexts.observe(row, counts, limits);
    }

    /// The same for a candidate.
    pub fn observe_candidate(&mut self, row: Row, counts: bool, limits: FeatureLimits) {
        self.candidates.observe(row, counts, limits);
    }

    /// Notes that something is about to be learned of this id.
    pub fn observe_id(&mut self, id: &Name, may_grow: bool) {
        if let Some((_, recurs)) = self.ids.get_mut(id) {
            *recurs = true;
        } else if may_grow {
            self.ids.insert(id.clone(), (self.ids.len() as u32, false));
        }
    }

    pub fn read_context(&mut self, row: Row, out: &mut Context) {
        out.entries.clear();
        out.values.clear();
        out.numbers.clear();
        out.numbers.resize(self.contexts.width, 0.0);
        (out.numbers[0], out.kinds, out.part_squares) = (1.0, kind::CONSTANT, [0.0; 3]);
        let mut squares = [0.0; 16];
        for (at, feature) in self.contexts.scale(row).enumerate() {
            if let Some(&index) = row.indices.get(at) {
                let (part, value) = likeness_part(row, at, &feature);
                out.values.insert(index, value);
                out.part_squares[part] += value * value;
            }
            let kind = match feature.place {
                0 if feature.is_text => kind::TEXT,
                0 => kind::CELL,
                place => {
                    out.numbers[place] = feature.value;
                    kind::IN_BLOCK
                }
            };
            out.kinds |= kind;
            squares[usize::from(kind)] += feature.value * feature.value;
            let number = feature.number.map_or(UNSEEN, |number| number + 1);
            out.entries.push(Entry::new(number, feature.value, kind));
        }
        out.squares = std::array::from_fn(|kinds| {
            squares[kinds & 2] + squares[kinds & 4] + squares[kinds & 8]
        });
    }

    /// Appends one candidate to `out`. An id meets the context only once it `has_recurred`, if that
    /// is asked for: most ids that come once never come again, and their weights would be wasted.
    pub fn read_candidate(
        &mut self,
        context: &Context,
        (candidates, position): (&Candidates, u32),
        must_recur: bool,
        out: &mut Items,
    ) {
        let (row, first) = (candidates.row(position), out.numbers.len());
        out.numbers.resize(first + self.candidates.width, 0.0);
        out.numbers[first] = 1.0;
        let mut push = |entry: Entry| {
            if entry.kinds & context.kinds != 0 {
                out.entries.push(entry);
            }
        };
        push(Entry::new(CONSTANT, 1.0, kind::CELL | kind::TEXT));
        if let Some(id) = candidates.id(position) {
            let known = self.ids.get(id);
            let kinds = match must_recur && !known.is_some_and(|known| known.1) {
                true => kind::CONSTANT,
                false => kind::ALL,
            };
            let column = known.map_or(UNSEEN, |known| id_column(known.0));
            push(Entry {
                is_id: true,
                ..Entry::new(column, 1.0, kinds)
            });
        }
        let (mut sketch, mut products, mut squares) = ([0.0; SKETCH as usize], [0.0; 3], [0.0; 3]);
        for (at, feature) in self.candidates.scale(row).enumerate() {
            let mut kinds = match feature.kind {
                FeatureKind::Tile => kind::CONSTANT,
                _ if feature.is_text => kind::ALL & !kind::TEXT,
                _ => kind::ALL,
            };
            if feature.place > 0 {
                out.numbers[first + feature.place] = feature.value;
                kinds &= kind::CELL | kind::TEXT;
            }
            let column = feature.number.map_or(UNSEEN, feature_column);
            push(Entry::new(column, feature.value, kinds));
            let Some(&index) = row.indices.get(at).filter(|_| !context.values.is_empty()) else {
                continue;
            };
            let (part, value) = likeness_part(row, at, &feature);
            products[part] += value * context.values.get(&index).unwrap_or(&0.0);
            squares[part] += value * value;
            if feature.is_text {
                let is_negative = (index / SKETCH).wrapping_mul(0x9e37_79b9) >> 31 == 1;
                sketch[(index % SKETCH) as usize] +=
                    [1.0, -1.0][usize::from(is_negative)] * feature.value;
            }
        }
        for (column, value) in (1..).zip(sketch).filter(|&(_, value)| value != 0.0) {
            push(Entry::new(column, value, kind::TEXT));
        }
        out.ends.push(out.entries.len());
        out.likeness.push(std::array::from_fn(|part| {
            products[part]
                / (squares[part] * context.part_squares[part])
                    .sqrt()
                    .max(1e-9)
        }));
    }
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
