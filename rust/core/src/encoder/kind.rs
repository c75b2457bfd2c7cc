//! What a feature stands for, and the indices that each kind of feature is given.
//!
//! Rows are stored and passed around as plain sparse matrices, so a feature's index is all that can
//! record its kind. Only this file knows how: everything else asks for a [`FeatureKind`].

use std::ops::Range;

use super::Version;
use super::hash::Hash;

/// Every feature of text or named cells has an index below this. Embeddings start here.
pub const WIDTH: usize = 1 << 20;

/// The kinds are declared, and compare, in the order of their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureKind {
    /// The count of a word, a pair of words or a character trigram. A plain vector states no kinds
    /// and keeps its own indices, so its entries usually have this kind too.
    Word,
    /// A category, or a state of a column such as "missing" or "a Monday".
    Category,
    /// The value of a number, a date or an item of a list.
    Number,
    /// A range that a number falls in. Encoders of version 1 store tiles as categories.
    Tile,
    /// One coordinate of a sentence embedding.
    Embedding,
}

/// The first index of each kind, and the end of the last.
const STARTS: [u32; 6] = [0, 3 << 18, 7 << 17, 249 << 12, WIDTH as u32, u32::MAX];

impl FeatureKind {
    /// The kind of the feature that has this index in an encoder's row.
    #[inline]
    pub fn of(index: u32) -> Self {
        match index {
            _ if index < Self::Word.indices().end => Self::Word,
            _ if index < Self::Category.indices().end => Self::Category,
            _ if index < Self::Number.indices().end => Self::Number,
            _ if index < Self::Tile.indices().end => Self::Tile,
            _ => Self::Embedding,
        }
    }

    /// Whether the feature describes a piece of text, and not a number, a date or a category.
    #[inline]
    pub fn is_text(self) -> bool {
        matches!(self, Self::Word | Self::Embedding)
    }

    #[inline]
    pub(super) const fn indices(self) -> Range<u32> {
        STARTS[self as usize]..STARTS[self as usize + 1]
    }

    /// The index of the feature of this kind that has this name.
    #[inline]
    pub(super) fn index(self, name: Hash, version: Version) -> u32 {
        name.within(match (self, version) {
            (Self::Tile, Version::One) => Self::Category.indices(),
            (Self::Number, Version::One) => Self::Number.indices().start..Self::Tile.indices().end,
            _ => self.indices(),
        })
    }
}
