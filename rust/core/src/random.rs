//! Every random draw is a function of (seed, stream, round).
//!
//! So two settings with one seed see the same rows and the same expert slips, whatever the gate
//! or the window, and a saved bandit needs no generator state.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// What a draw is for. The numbers are fixed: changing one changes every seeded run.
#[derive(Clone, Copy)]
pub enum Stream {
    Order = 1,
    Action = 2,
    Gate = 3,
    Expert = 4,
    Answer = 5,
    Feedback = 6,
    Reward = 7,
    Agent = 8,
    Fit = 10,
    Audit = 17,
    Ranking = 20,
}

/// The draws of one stream in one round.
pub struct Draws(SplitMix64);

impl Draws {
    pub fn new(seed: u64, stream: Stream, round: u64) -> Self {
        let mix = |key: u64| SplitMix64::seed_from_u64(key).next_u64();
        Self(SplitMix64::seed_from_u64(mix(mix(
            mix(seed) ^ stream as u64
        ) ^ round)))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform on 0..`count`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    /// The numbers 0..`count` in random order.
    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        for last in (1..count).rev() {
            order.swap(last, self.below(last + 1));
        }
        order
    }
}
