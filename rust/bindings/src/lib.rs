//! `cbhf._core`: converts and checks, and decides nothing.

use pyo3::prelude::*;

mod bandit;
mod candidates;
mod names;
mod parts;
mod pulse;
mod simulation;

mod cell;
mod cells;
mod context;
mod encoder;
mod numbers;

mod error;

mod examples;
mod kernels;
mod questions;

mod first_layer;
mod stack;

mod logs;

mod matrix;

mod readers;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_ACTIONS", cbhf_core::data::MAX_ACTIONS)?;
    module.add("MAX_CANDIDATES", cbhf_core::candidates::MAX_CANDIDATES)?;
    module.add("MAX_FEATURES", cbhf_core::data::MAX_FEATURES)?;
    module.add("MAX_TOP", cbhf_core::ranking::MAX_TOP)?;

    module.add_function(wrap_pyfunction!(kernels::simd_level, module)?)?;
    module.add_function(wrap_pyfunction!(examples::annotate_examples, module)?)?;
    module.add_function(wrap_pyfunction!(examples::similar_examples, module)?)?;
    module.add_function(wrap_pyfunction!(questions::uncertainty, module)?)?;

    module.add_class::<encoder::Encoder>()?;
    module.add_class::<context::Embedded>()?;
    cell::register(module)?;
    cells::register(module)?;

    module.add_class::<matrix::Matrix>()?;
    module.add_class::<candidates::Offers>()?;
    module.add_class::<bandit::Bandit>()?;
    module.add_function(wrap_pyfunction!(simulation::simulate, module)?)?;
    module.add_function(wrap_pyfunction!(simulation::held_out_reward, module)?)?;

    module.add_function(wrap_pyfunction!(first_layer::ascend_sparse, module)?)?;
    module.add_function(wrap_pyfunction!(stack::agent_adapter, module)?)?;
    module.add_function(wrap_pyfunction!(stack::simulate_stack, module)?)?;

    readers::register(module)?;

    logs::register(module)?;

    Ok(())
}
