//! A hash of a context, by which a bandit recognises one that it has met before.

use crate::data::Row;
use crate::encoder::WIDTH;

/// The sum of a hash of each entry. Embeddings are left out, since their last bits can depend on
/// the batch and the processor. Bandits save these hashes, so they must not change.
pub fn context_hash(row: Row) -> u64 {
    let features = row.iter().filter(|&(index, _)| (index as usize) < WIDTH);
    features.fold(0, |sum: u64, (index, value)| {
        let entry = u64::from(index) << 32 | u64::from(value.to_bits());
        let product = u128::from(entry) * 0x9e37_79b9_7f4a_7c15;
        let folded = product as u64 ^ (product >> 64) as u64;
        sum.wrapping_add(folded.wrapping_mul(folded | 1))
    })
}
