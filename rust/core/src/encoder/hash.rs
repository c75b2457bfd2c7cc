//! The hash behind every named feature: FNV-1a over code points, then SplitMix64's finaliser.
//!
//! Saved weights are keyed by it, so it must never change, nor depend on the platform.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hash(u64);

impl Hash {
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub fn of(text: &str) -> Self {
        Self::EMPTY.chars(text.chars()).mixed()
    }

    pub const fn number(self, number: u64) -> Self {
        Self((self.0 ^ number).wrapping_mul(0x0100_0000_01b3))
    }

    pub fn chars(self, chars: impl Iterator<Item = char>) -> Self {
        chars.fold(self, |hash, char| hash.number(char.into()))
    }

    /// The hash of an ordered pair.
    pub fn then(self, next: Self) -> Self {
        self.mixed().number(next.0)
    }

    #[inline]
    pub fn within(self, range: Range<u32>) -> u32 {
        range.start + (((self.mixed().0 >> 32) * range.len() as u64) >> 32) as u32
    }

    #[inline]
    fn mixed(self) -> Self {
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
    }
}
