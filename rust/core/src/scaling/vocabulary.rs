//! Features get their numbers, and so their weights, when they are first seen.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Indices below this are looked up in a table, and the rest in a hash map.
const DIRECT: usize = 1 << 20;

/// Numbers features from 0 in the order in which they are first seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Vocabulary {
    pub indices: Vec<u32>,
    direct: Vec<u32>,
    hashed: FxHashMap<u32, u32>,
}

impl Vocabulary {
    pub const UNSEEN: u32 = u32::MAX;

    #[inline]
    pub fn number(&self, index: u32) -> u32 {
        match self.direct.get(index as usize) {
            Some(&number) => number,
            None => self.hashed.get(&index).copied().unwrap_or(Self::UNSEEN),
        }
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
