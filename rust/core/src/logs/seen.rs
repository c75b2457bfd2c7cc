//! A small sample of the rounds that a bandit has learned from, to recognise their log later.

use serde::{Deserialize, Serialize};

use super::context_hash;
use crate::data::Row;
use crate::random::{Draws, Stream};

/// How many rounds are kept.
const KEPT: usize = 256;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// The round's place in its log.
    pub round: u64,
    /// The hash of its context.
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
            key: context_hash(row),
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
