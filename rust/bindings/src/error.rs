//! Errors across the boundary, in both directions.

use cbhf_core::Error;
use cbhf_core::error::Refusal;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// Turns a result of the core into one of Python.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for cbhf_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Refused(refusal, message) => refused(refusal, message),
            Error::Type(message) => PyTypeError::new_err(message),
            Error::Memory(message) => PyMemoryError::new_err(message),
            Error::Foreign(cause) => match cause.downcast::<PyErr>() {
                Ok(raised) => *raised,
                Err(cause) => PyRuntimeError::new_err(cause.to_string()),
            },
        })
    }
}

/// The exception of `cbhf.errors` that is named after the refusal.
fn refused(refusal: Refusal, message: String) -> PyErr {
    let exception = Python::attach(|py| {
        let class = py
            .import("cbhf.errors")?
            .getattr(format!("{refusal:?}Error"))?;
        class.call1((message,)).map(PyErr::from_value)
    });
    exception.unwrap_or_else(|failure| failure)
}

/// Runs Python code on behalf of the core. What it raises comes back out of the core unchanged.
pub fn in_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> cbhf_core::Result<T> {
    Python::attach(call).map_err(|raised| Error::Foreign(Box::new(raised)))
}
