//! The numerical kernels that the agents are built from.
//!
//! Each kernel is compiled once for every SIMD level (AVX-512, AVX2, NEON and plain scalar code),
//! and the best level that the processor supports is chosen at run time. Results differ between
//! levels only by rounding. They never depend on the alignment of the arrays, so a seeded run
//! repeats bit for bit on one machine.

pub(crate) mod blocks;
pub(crate) mod level;
mod outer;
mod sampled;
mod softmax;
mod vector;
mod weights;

#[cfg(test)]
mod tests;

pub use level::{simd_level, vectorized};
pub use outer::Growth;
pub use softmax::{entropy, exponentiate, logarithms, sigmoid, softmax};
pub use vector::{axpy, dot, max, scale};
pub use weights::{Table, Weights};
