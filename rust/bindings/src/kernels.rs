//! What Python may know of the vector kernels.

use pyo3::prelude::*;

/// The vector instructions in use: "avx512", "avx2", "neon" or "plain".
#[pyfunction]
pub fn simd_level() -> &'static str {
    cbhf_core::math::simd_level()
}
