//! Long jobs run without the GIL, and take it now and then for Ctrl-C and progress.

use cbhf_core::pulse::Pulse;
use pyo3::prelude::*;

use crate::error::{OrRaise, in_python};

pub fn detached<T: Send>(
    py: Python,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&mut Pulse) -> cbhf_core::Result<T> + Send,
) -> PyResult<T> {
    let mut callback = |done: u64| {
        in_python(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
        })
    };
    py.detach(|| job(&mut Pulse::new(&mut callback))).or_raise()
}
