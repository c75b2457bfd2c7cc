//! `cbhf._core`: converts and checks, and decides nothing.

use pyo3::prelude::*;

mod error;

mod kernels;

mod matrix;

mod readers;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;

    module.add_function(wrap_pyfunction!(kernels::simd_level, module)?)?;

    module.add_class::<matrix::Matrix>()?;

    readers::register(module)?;

    Ok(())
}
