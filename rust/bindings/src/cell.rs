//! Python values as the encoder's cells.

use cbhf_core::encoder::{self as core, Cell};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple};

/// `text` with each unpaired surrogate, such as half an emoji, replaced by U+FFFD. Python and JSON
/// allow those in a string, but UTF-8 cannot hold them.
#[pyfunction]
pub fn well_formed<'py>(text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyString>> {
    if text.to_str().is_ok() {
        return Ok(text.clone());
    }
    let units = text.call_method1("encode", ("utf-16", "surrogatepass"))?;
    Ok(units
        .call_method1("decode", ("utf-16", "replace"))?
        .cast_into()?)
}

/// The list or dict that `text` spells, or `None`. With `bare`, numbers need no brackets.
#[pyfunction]
#[pyo3(signature = (text, bare = false))]
pub fn literal<'py>(text: &Bound<'py, PyString>, bare: bool) -> PyResult<Bound<'py, PyAny>> {
    let (py, text) = (text.py(), well_formed(text)?);
    let parse = if bare {
        core::literal_or_vector
    } else {
        core::literal
    };
    match parse(text.to_str()?) {
        Some(value) => py
            .import("json")?
            .call_method1("loads", (value.to_string(),)),
        None => Ok(py.None().into_bound(py)),
    }
}

#[pyfunction]
fn is_missing_name(text: &str) -> bool {
    core::is_missing_name(text)
}

#[pyfunction]
fn normalised(text: &Bound<'_, PyString>) -> PyResult<String> {
    Ok(core::normalised(well_formed(text)?.to_str()?).collect())
}

#[pyfunction]
fn column_key(name: &Bound<'_, PyString>) -> PyResult<String> {
    Ok(core::column_key(well_formed(name)?.to_str()?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_DEPTH", core::MAX_DEPTH)?;
    module.add("MAX_PREFIX", crate::context::MAX_PREFIX)?;
    module.add_function(wrap_pyfunction!(well_formed, module)?)?;
    module.add_function(wrap_pyfunction!(literal, module)?)?;
    module.add_function(wrap_pyfunction!(is_missing_name, module)?)?;
    module.add_function(wrap_pyfunction!(normalised, module)?)?;
    module.add_function(wrap_pyfunction!(column_key, module)?)
}

/// Calls `take` with the cell that `value` is. `column` is for the message.
pub fn with_cell<T>(
    column: &str,
    value: &Bound<'_, PyAny>,
    take: impl FnOnce(Cell<'_>) -> PyResult<T>,
) -> PyResult<T> {
    if let Some(cell) = plain_cell(value)? {
        return take(cell);
    }
    let is_list = value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PySet>()
        || value.is_instance_of::<PyFrozenSet>()
        || (value.cast::<PyUntypedArray>()).is_ok_and(|array| array.ndim() > 0);
    let items = match is_list {
        true => value
            .try_iter()?
            .map(|item| simplified(column, &item?))
            .collect(),
        false => simplified(column, value).map(|item| vec![item]),
    }?;
    let cells: Vec<_> = items
        .iter()
        .map(plain_cell)
        .filter_map(Result::transpose)
        .collect::<PyResult<_>>()?;
    take(if is_list {
        Cell::List(&cells)
    } else {
        cells[0]
    })
}

/// The cell of `None`, a bool, a number or a well-formed string.
fn plain_cell<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Option<Cell<'a>>> {
    Ok(Some(if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str().ok().map(Cell::Text));
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Cell::Flag(flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        let huge = |_| Cell::Number(value.extract().unwrap_or(f64::INFINITY));
        value.extract().map_or_else(huge, Cell::Integer)
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Cell::Number(number.value())
    } else if value.is_none() {
        Cell::Missing
    } else {
        return Ok(None);
    }))
}

/// Dates, NumPy scalars, decimals, enums and pandas' missing values, as what [`plain_cell`] takes.
fn simplified<'py>(column: &str, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    if plain_cell(value)?.is_some() {
        return Ok(value.clone());
    }
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(well_formed(text)?.into_any());
    }
    let py = value.py();
    let kind = value.get_type().name()?;
    let simple = match kind.to_str()? {
        "NAType" | "NaTType" => py.None().into_bound(py),
        "datetime64" | "UUID" => value.str()?.into_any(),
        "bool" => PyBool::new(py, value.is_truthy()?).to_owned().into_any(),
        _ if value.hasattr(intern!(py, "isoformat"))? => {
            value.call_method0(intern!(py, "isoformat"))?
        }
        _ if value.hasattr(intern!(py, "total_seconds"))? => {
            value.call_method0(intern!(py, "total_seconds"))?
        }
        _ if value.hasattr(intern!(py, "_name_"))? => value.getattr(intern!(py, "_value_"))?,
        _ => match (value.extract::<i64>(), value.extract::<f64>()) {
            (Ok(number), _) => PyInt::new(py, number).into_any(),
            (_, Ok(number)) => PyFloat::new(py, number).into_any(),
            _ => value.clone(),
        },
    };
    match plain_cell(&simple)? {
        Some(_) => Ok(simple),
        None => Err(PyTypeError::new_err(format!(
            "column {column:?} holds a {kind}; expected a number, text, a date or a list of those"
        ))),
    }
}
