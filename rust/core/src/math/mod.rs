//! Vector kernels, compiled for each SIMD level and chosen at run time.
//!
//! A result depends on the level only through rounding, and never on where its arrays lie.

pub(crate) mod blocks;
pub(crate) mod level;
mod outer;
mod softmax;
mod vector;
mod weights;

#[cfg(test)]
mod tests;

pub use level::{simd_level, vectorized};
pub use outer::Growth;
pub use softmax::{entropy, sigmoid, softmax};
pub use vector::{axpy, dot, max, scale};
pub use weights::{Table, Weights};
