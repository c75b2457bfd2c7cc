//! Recent embeddings with their actions, of which the nearest vote on a new context.
//!
//! Each guess becomes a voter in its turn. So an answer spreads along a chain of similar texts,
//! further than the kernel reaches from the answer alone. That is label propagation (Zhu and
//! Ghahramani, 2002), done online.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::accuracy::push_bounded;
use crate::math;
use crate::round::{Ids, Name, is_among};

/// How many guesses vote. The bandit keeps the contexts of just as many, so each can be erased.
pub const GUESSES_KEPT: usize = 2000;
/// The actions share this many right examples evenly, so that a burst of one pushes no other out.
const RIGHT_KEPT: usize = 2000;
/// A vote falls as exp(−SHARPNESS · d²), where two contexts drawn at random have d² = 2.
const SHARPNESS: f32 = 11.0;

#[derive(Clone, Serialize, Deserialize)]
struct Neighbour {
    /// The embedding's direction, rounded to whole numbers, which are faster to compare.
    #[serde(with = "crate::state::packed")]
    direction: Vec<i16>,
    /// One over the length of `direction`.
    factor: f32,
    action: u32,
    /// The probability that the action was right here.
    credence: f32,
    /// The decision that a right example is from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<Name>,
}

impl Neighbour {
    fn new(action: u32, embedding: &[f32], credence: f32) -> Self {
        let largest = embedding.iter().fold(1e-30, |most, x| x.abs().max(most));
        let rounded = |value: &f32| (value / largest * 127.0).round() as i16;
        let direction: Vec<i16> = embedding.iter().map(rounded).collect();
        Self {
            factor: (dot(&direction, &direction).max(1) as f32).sqrt().recip(),
            direction,
            action,
            credence,
            id: None,
        }
    }
}

#[inline(always)]
fn dot(x: &[i16], y: &[i16]) -> i32 {
    let products = x.iter().zip(y).map(|(&x, &y)| i32::from(x) * i32::from(y));
    products.fold(0, i32::wrapping_add)
}

/// Every queue has its oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Neighbours {
    right_by_action: Vec<VecDeque<Neighbour>>,
    guesses: VecDeque<Neighbour>,
}

impl Neighbours {
    pub fn clear_action(&mut self, action: u32) {
        for queue in self.right_by_action.iter_mut().chain([&mut self.guesses]) {
            queue.retain(|neighbour| neighbour.action != action);
        }
    }

    pub fn keeps(&self, ids: &Ids) -> bool {
        let mut right = self.right_by_action.iter().flatten();
        right.any(|neighbour| is_among(&neighbour.id, ids))
    }

    pub fn add_right(&mut self, action: u32, embedding: &[f32], credence: f32, id: Option<&Name>) {
        let count = self.right_by_action.len().max(action as usize + 1);
        self.right_by_action.resize_with(count, VecDeque::new);
        let own = &mut self.right_by_action[action as usize];
        own.push_back(Neighbour {
            id: id.cloned(),
            ..Neighbour::new(action, embedding, credence)
        });
        own.drain(..own.len().saturating_sub(RIGHT_KEPT.div_ceil(count)));
    }

    /// A guess with no embedding has no vote, but it ages the others.
    pub fn add_guess(&mut self, action: u32, embedding: &[f32], confidence: f32) {
        let guess = Neighbour::new(action, embedding, confidence);
        push_bounded(&mut self.guesses, guess, GUESSES_KEPT);
    }

    /// Adds each action's share of the votes to `out`. `centre` is the mean embedding.
    pub fn votes(&self, embedding: &[f32], centre: &[f32], out: &mut [f32]) {
        let context = Neighbour::new(0, embedding, 0.0);
        let all = self.right_by_action.iter().chain([&self.guesses]).flatten();
        let voters = all.filter(|voter| voter.direction.len() == embedding.len());
        let mut cosines = Vec::with_capacity(RIGHT_KEPT + GUESSES_KEPT);
        math::vectorized(
            #[inline(always)]
            || {
                for voter in voters.clone() {
                    let product = dot(&voter.direction, &context.direction) as f32;
                    cosines.push(product * voter.factor * context.factor);
                }
            },
        );
        if cosines.is_empty() {
            return;
        }
        // For vectors of unit length, d² = (2 − 2 cos) / their variance.
        let variance = 1.0 - math::dot(centre, centre) / math::dot(embedding, embedding);
        let sharpness = 2.0 * SHARPNESS / variance.max(0.01);
        let mut votes = vec![0.0; cosines.len()];
        math::softmax(&cosines, math::max(&cosines), sharpness, &mut votes);
        for (voter, vote) in voters.zip(votes) {
            out[voter.action as usize] += voter.credence * vote;
        }
    }
}
