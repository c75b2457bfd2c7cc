//! A small sample of the rounds that a bandit has learned from, to recognise their log later.

use serde::{Deserialize, Serialize};

use crate::data::Row;
use crate::encoder::WIDTH;
use crate::random::{Draws, Stream};

/// How many rounds are kept.
const KEPT: usize = 256;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// The round's place in its log.
    pub round: u64,
    /// The [`key`] of its context.
    pub key: u64,
    pub action: u32,
    pub probability: f64,
    /// The lowest ranks are kept.
    rank: f64,
}

/// A priority sample that favours improbable actions, since another log is least likely to repeat
/// those by chance.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    offered: u64,
    /// By rising rank.
    kept: Vec<Sighting>,
}

impl Seen {
    pub fn offer(&mut self, round: u64, row: Row, action: u32, probability: f64) {
        self.offered += 1;
        // A fixed seed and a count of its own keep this apart from the draws that chose the action.
        let rank = probability * Draws::new(u64::MAX, Stream::Fit, self.offered).uniform();
        if self.kept.len() == KEPT {
            if rank >= self.kept[KEPT - 1].rank {
                return;
            }
            self.kept.pop();
        }
        let sighting = Sighting {
            round,
            key: key(row),
            action,
            probability,
            rank,
        };
        let place = self.kept.partition_point(|other| other.rank < rank);
        self.kept.insert(place, sighting);
    }

    pub fn sightings(&self) -> &[Sighting] {
        &self.kept
    }
}

/// A hash of a context. It leaves out embeddings, whose last bits depend on their batch.
pub fn key(row: Row) -> u64 {
    let features = row.iter().filter(|&(index, _)| (index as usize) < WIDTH);
    features.fold(0, |sum: u64, (index, value)| {
        let entry = u64::from(index) << 32 | u64::from(value.to_bits());
        let product = u128::from(entry) * 0x9e37_79b9_7f4a_7c15;
        let folded = product as u64 ^ (product >> 64) as u64;
        sum.wrapping_add(folded.wrapping_mul(folded | 1))
    })
}
