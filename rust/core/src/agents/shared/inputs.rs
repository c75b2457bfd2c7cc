//! The inputs of the shared model: one context, and the candidates (*items*) to score in it.
//!
//! [`super::features`] fills them in from rows, and [`super::model`] reads them.

use crate::math;

/// The columns of the sketch.
pub const SKETCH: usize = 32;
/// The row or column of a feature or an id that has none yet.
pub const UNSEEN: u32 = u32::MAX;

/// Which features of the context a feature of a candidate has weights with.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Meets {
    Nothing,
    /// Numbers and categories, but no words and no embedding.
    Cells,
    All,
}

/// A candidate's feature or id. Features have the even columns, and ids the odd ones.
#[derive(Clone, Copy)]
pub struct Entry {
    pub column: u32,
    pub value: f32,
    pub meets: Meets,
    pub is_id: bool,
}

/// A context's feature, with its row in the tables of weights.
#[derive(Clone, Copy)]
pub struct Factor {
    pub row: u32,
    pub value: f32,
    /// A candidate's feature has a weight with this one if it meets at least this much.
    pub needs: Meets,
}

#[derive(Default)]
pub struct Context {
    /// The constant, and the numbers that are in the block.
    pub numbers: Vec<f32>,
    /// Every feature of the context but the constant. The numbers that are in the block come first.
    pub factors: Vec<Factor>,
    /// By [`Meets`], the sum of the squares of the factors that are met.
    pub squares: [f32; 3],
    /// Each index and its value in the likeness, in the slot of its low bits. There are so many
    /// slots that few collide. It is empty if the context is.
    pub slots: Vec<(u32, f32)>,
    /// Its values at the indices of a candidate's numbers.
    pub aligned: Vec<f32>,
    /// The sums of the squares in each part of the likeness.
    pub part_squares: [f32; 3],
}

impl Context {
    /// The factors that are not in the block.
    pub fn others(&self) -> &[Factor] {
        &self.factors[self.numbers.len() - 1..]
    }

    #[inline(always)]
    pub fn value_at(&self, index: u32) -> f32 {
        let (found, value) = self.slots[index as usize & (self.slots.len() - 1)];
        value * f32::from(found == index)
    }
}

/// The features of some candidates, end to end.
#[derive(Default)]
pub struct Items {
    pub entries: Vec<Entry>,
    pub ends: Vec<usize>,
    pub dense: Vec<f32>,
    pub bins: Vec<(u32, f32)>,
    pub likeness: Vec<[f32; 3]>,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub entries: &'a [Entry],
    /// The constant, the numbers that are in the block, and the sketch.
    pub dense: &'a [f32],
    pub bins: &'a [(u32, f32)],
    /// The cosines between context and candidate: of words and categories, embeddings, and numbers.
    pub likeness: [f32; 3],
}

impl<'a> Item<'a> {
    /// The constant, and the numbers that are in the block.
    pub fn numbers(self) -> &'a [f32] {
        &self.dense[..self.dense.len() - SKETCH]
    }
}

impl Items {
    pub fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        let (width, mut start) = (self.dense.len() / self.ends.len().max(1), 0);
        let bins = self.bins.len() / self.ends.len().max(1);
        self.ends.iter().enumerate().map(move |(at, &end)| Item {
            entries: &self.entries[std::mem::replace(&mut start, end)..end],
            dense: &self.dense[at * width..][..width],
            bins: &self.bins[at * bins..][..bins],
            likeness: self.likeness[at],
        })
    }

    /// Replaces the items by one: their sum with these factors. Its columns rise. The constant
    /// becomes `constant`.
    pub fn combine(&mut self, factors: &[f32], constant: f32) {
        if factors != [1.0] {
            let mut entries = Vec::with_capacity(self.entries.len());
            let (mut dense, mut likeness) = (vec![0.0; self.dense.len() / factors.len()], [0.0; 3]);
            let mut bins = Vec::with_capacity(self.bins.len());
            for (item, &factor) in self.iter().zip(factors) {
                entries.extend(item.entries.iter().map(|entry| Entry {
                    value: factor * entry.value,
                    ..*entry
                }));
                bins.extend(item.bins.iter().map(|&(bin, value)| (bin, factor * value)));
                math::axpy(factor, item.dense, &mut dense);
                math::axpy(factor, &item.likeness, &mut likeness);
            }
            (self.entries, self.dense, self.likeness) = (entries, dense, vec![likeness]);
            self.bins = merged(bins, |bin| (bin.0, &mut bin.1));
        }
        self.entries.retain(|entry| entry.column != UNSEEN);
        self.entries = merged(std::mem::take(&mut self.entries), |x| {
            (x.column, &mut x.value)
        });
        self.ends.clear();
        self.ends.push(self.entries.len());
        self.dense[0] = constant;
    }
}

/// Sorts some inputs by their keys, and adds up the values of those that share one.
fn merged<T: Copy>(mut inputs: Vec<T>, parts: impl Fn(&mut T) -> (u32, &mut f32)) -> Vec<T> {
    inputs.sort_by_key(|input| parts(&mut { *input }).0);
    inputs.dedup_by(|next, kept| {
        let ((key, value), (kept_key, sum)) = (parts(next), parts(kept));
        *sum += *value * f32::from(key == kept_key);
        key == kept_key
    });
    inputs
}
