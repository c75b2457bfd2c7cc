//! Names of actions and ids of decisions, which are strings or whole numbers.

use cbhf_core::live::Name;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyString};

pub fn name(value: &Bound<PyAny>, argument: &str) -> PyResult<Name> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Name::Text(text.to_string_lossy().into()));
    }
    match value.extract() {
        Ok(number) if !value.is_instance_of::<PyBool>() => Ok(Name::Number(number)),
        _ => Err(PyTypeError::new_err(format!(
            "{argument}: expected a string or a 64-bit whole number, not {}",
            value.get_type().name()?
        ))),
    }
}

pub fn optional(value: &Bound<PyAny>, argument: &str) -> PyResult<Option<Name>> {
    (!value.is_none())
        .then(|| name(value, argument))
        .transpose()
}

/// Any collection of names. One name alone counts as a collection of one, and `None` as empty.
pub fn names(values: &Bound<PyAny>, argument: &str) -> PyResult<Vec<Name>> {
    let is_text = values.is_instance_of::<PyString>() || values.is_instance_of::<PyBytes>();
    if !is_text
        && !values.is_none()
        && let Ok(items) = values.try_iter()
    {
        return items.map(|item| name(&item?, argument)).collect();
    }
    Ok(optional(values, argument)?.into_iter().collect())
}

pub fn to_python(py: Python, name: &Name) -> PyResult<Py<PyAny>> {
    match name {
        Name::Number(number) => number.into_py_any(py),
        Name::Text(text) => text.as_ref().into_py_any(py),
    }
}
