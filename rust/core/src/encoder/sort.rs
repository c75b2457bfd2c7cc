//! Sorting the few dozen hashed indices of a row, which is much of what encoding a text costs.

use super::features::WIDTH;
use crate::math::vectorized;

/// Up to this many indices, comparing all pairs in vectors beats a sort that branches.
const FEW: usize = 256;
const LANES: usize = 16;
const _: () = assert!(WIDTH * FEW <= i32::MAX as usize);

/// Sorts indices that lie below [`WIDTH`].
pub fn sort(indices: &mut [u32]) {
    if !(LANES..=FEW).contains(&indices.len()) {
        return indices.sort_unstable();
    }
    vectorized(
        #[inline(always)]
        || {
            // With its position, each key is distinct, and the number of lesser ones is its place.
            let mut keys = [0; FEW];
            for (position, (key, &index)) in (0..).zip(keys.iter_mut().zip(&*indices)) {
                *key = index as i32 * FEW as i32 + position;
            }
            let all = &keys[..indices.len()];
            for (block, real) in keys.as_chunks::<LANES>().0.iter().zip(all.chunks(LANES)) {
                let mut places = [0; LANES];
                for other in all {
                    for lane in 0..LANES {
                        places[lane] += u32::from(*other < block[lane]);
                    }
                }
                for (&key, place) in real.iter().zip(places) {
                    indices[place as usize] = key as u32 / FEW as u32;
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{WIDTH, sort};
    use crate::math::level::at_each_level;

    proptest! {
        #[test]
        fn it_sorts_as_the_standard_library_does(
            indices in prop::collection::vec(prop_oneof![0..WIDTH as u32, 0..9u32], 0..300)
        ) {
            let mut expected = indices.clone();
            expected.sort();
            at_each_level(|| {
                let mut sorted = indices.clone();
                sort(&mut sorted);
                assert_eq!(sorted, expected);
            });
        }
    }
}
