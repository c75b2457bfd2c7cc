//! Maps a feature's index, which may be any of billions, to a small number: its row of weights.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Indices below this, which include all that the encoder makes, are looked up in a table. The rest
/// are looked up in a hash map.
const DIRECT: usize = (1 << 20) + (1 << 14);

/// Numbers features from 0 in the order in which they are added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Vocabulary {
    /// The index of each feature, by its number.
    pub indices: Vec<u32>,
    direct: Vec<u32>,
    hashed: FxHashMap<u32, u32>,
}

impl Vocabulary {
    const UNSEEN: u32 = u32::MAX;

    /// Writes the number of each of these indices. Unseen ones get the next free numbers, in
    /// order. Returns whether there were any.
    #[inline(always)]
    pub fn look_up(&self, indices: &[u32], numbers: &mut Vec<u32>) -> bool {
        // Nothing here branches on a loaded number, so that many cache misses can overlap.
        let direct = &self.direct[..];
        numbers.resize(indices.len(), 0);
        for (number, &index) in numbers.iter_mut().zip(indices) {
            *number = direct.get(index as usize).copied().unwrap_or(Self::UNSEEN);
        }
        if !self.hashed.is_empty() {
            let large = |&(_, &index): &(_, &u32)| index as usize >= DIRECT;
            for (number, index) in numbers.iter_mut().zip(indices).filter(large) {
                *number = self.hashed.get(index).copied().unwrap_or(Self::UNSEEN);
            }
        }
        let has_unseen = numbers.iter().fold(0, |most, &n| n.max(most)) == Self::UNSEEN;
        if has_unseen {
            let mut next = self.indices.len() as u32;
            for number in numbers {
                let is_unseen = *number == Self::UNSEEN;
                *number = next.min(*number);
                next += u32::from(is_unseen);
            }
        }
        has_unseen
    }

    pub fn add(&mut self, index: u32) {
        let (number, place) = (self.indices.len() as u32, index as usize);
        self.indices.push(index);
        if place < DIRECT {
            let length = self.direct.len().max(place + 1);
            self.direct.resize(length, Self::UNSEEN);
            self.direct[place] = number;
        } else {
            self.hashed.insert(index, number);
        }
    }
}

impl From<Vec<u32>> for Vocabulary {
    fn from(indices: Vec<u32>) -> Self {
        let mut vocabulary = Self::default();
        indices.into_iter().for_each(|index| vocabulary.add(index));
        vocabulary
    }
}

impl From<Vocabulary> for Vec<u32> {
    fn from(vocabulary: Vocabulary) -> Self {
        vocabulary.indices
    }
}
