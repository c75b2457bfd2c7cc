//! How much a question is worth: the one measure by which questions are ranked.
//!
//! The budget gate, the queue of the review page and `cbhf review` all use it.

use serde::Deserialize;

use crate::math;

/// A measure of how unsure a belief is. Below, p₁ ≥ p₂ are its two largest probabilities.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Uncertainty {
    /// 1 − (p₁ − p₂), known as margin sampling. An answer teaches most where two actions compete.
    #[default]
    Margin,
    /// 1 − p₁, known as least-confidence sampling.
    Doubt,
    /// −Σ p ln p, in nats.
    Entropy,
}

impl Uncertainty {
    /// Gives 0 for a belief that is certain, and more the less sure it is.
    pub fn of(self, belief: &[f32]) -> f32 {
        match self {
            Self::Margin => {
                let (first, second) = top_two(belief);
                1.0 - (first - second)
            }
            Self::Doubt => 1.0 - math::max(belief),
            Self::Entropy => math::entropy(belief) as f32,
        }
    }
}

/// The two largest probabilities. The second is 0 where there is only one.
pub fn top_two(belief: &[f32]) -> (f32, f32) {
    // Unlike `f32::max`, a plain comparison compiles to one vector instruction.
    #[inline(always)]
    fn insert(first: &mut f32, second: &mut f32, value: f32) {
        let smaller = if value < *first { value } else { *first };
        *second = if smaller > *second { smaller } else { *second };
        *first = if value > *first { value } else { *first };
    }
    const LANES: usize = 16;
    let (blocks, rest) = belief.as_chunks::<LANES>();
    let (mut first, mut second) = (0.0, 0.0);
    if !blocks.is_empty() {
        let (mut firsts, mut seconds) = ([0.0; LANES], [0.0; LANES]);
        for block in blocks {
            for lane in 0..LANES {
                insert(&mut firsts[lane], &mut seconds[lane], block[lane]);
            }
        }
        second = math::max(&seconds);
        for value in firsts {
            insert(&mut first, &mut second, value);
        }
    }
    for &value in rest {
        insert(&mut first, &mut second, value);
    }
    (first, second)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Draws, Stream};

    #[test]
    fn the_top_two_are_those_of_the_sorted_belief() {
        for length in 2..100 {
            let mut draws = Draws::new(0, Stream::Gate, length);
            let mut belief: Vec<f32> = (0..length).map(|_| draws.below(50) as f32).collect();
            let found = top_two(&belief);
            belief.sort_by(|a, b| b.total_cmp(a));
            assert_eq!(found, (belief[0], belief[1]));
        }
    }
}
