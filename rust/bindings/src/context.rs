//! One live context, as users hold it, to one row. Nothing of the caller's is changed or kept.

use cbhf_core::data::RowBuf;
use cbhf_core::encoder::{ColumnKind, Encoder, MAX_DEPTH, append_embedding, is_missing_name};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyMapping, PyString, PyTuple};

use crate::cell::{literal, well_formed, with_cell};
use crate::error::OrRaise;
use crate::numbers::{not_one_row, numbers};

/// The longest name, in bytes, of a dict within a context. It is repeated in the name of each of
/// its fields, so without a limit the work could be quadratic in the size of the context.
pub const MAX_PREFIX: usize = 1_000;

/// A context with the embedding of its text.
#[pyclass(frozen, module = "cbhf._core")]
pub struct Embedded {
    context: Py<PyAny>,
    embedding: Vec<f32>,
}

#[pymethods]
impl Embedded {
    #[new]
    fn new(context: Py<PyAny>, embedding: &Bound<'_, PyArray1<f32>>) -> PyResult<Self> {
        let embedding = embedding.to_vec()?;
        Ok(Self { context, embedding })
    }
}

/// Replaces `out` with the row of `context`.
pub fn encode(encoder: &Encoder, context: &Bound<'_, PyAny>, out: &mut RowBuf) -> PyResult<()> {
    let py = context.py();
    if let Ok(text) = context.cast::<PyString>() {
        encoder.text(well_formed(text)?.to_str()?, out).or_raise()
    } else if let Ok(cells) = context.cast_exact::<PyDict>() {
        // Only a dict itself: SciPy's DOK matrix is a subclass.
        encode_dict(encoder, cells, out)
    } else if let Ok(array) = context.cast::<PyUntypedArray>() {
        encode_dense(encoder, array_values(array)?, out)
    } else if context.is_exact_instance_of::<PyList>() || context.is_exact_instance_of::<PyTuple>()
    {
        encode_dense(encoder, listed_values(encoder, context)?, out)
    } else if let Ok(embedded) = context.cast_exact::<Embedded>() {
        encode(encoder, embedded.get().context.bind(py), out)?;
        append_embedding(&embedded.get().embedding, out).or_raise()
    } else if context.hasattr(intern!(py, "tocoo"))? {
        encode_sparse(encoder, context, out)
    } else if let Some(cells) = as_dict(context)? {
        encode_dict(encoder, &cells, out)
    } else if context.hasattr(intern!(py, "__array__"))?
        || context.hasattr(intern!(py, "index"))? && !context.hasattr(intern!(py, "decode"))?
    {
        let array = py.import("numpy")?.call_method1("asarray", (context,))?;
        encode_dense(encoder, numbers(array.cast()?)?, out)
    } else {
        let kind = context.get_type().name()?;
        Err(encoder.wrong_kind(&format!("of type {kind}"))).or_raise()
    }
}

/// The columns of the encoder's table that `context` lacks, and its fields that the table lacks.
pub fn mismatch(
    encoder: &Encoder,
    context: &Bound<'_, PyAny>,
) -> PyResult<(Vec<String>, Vec<String>)> {
    let Some(schema) = encoder.schema() else {
        return Ok(Default::default());
    };
    let (mut given, mut unknown) = (vec![false; schema.columns().len()], Vec::new());
    if let Ok(embedded) = context.cast_exact::<Embedded>() {
        return mismatch(encoder, embedded.get().context.bind(context.py()));
    } else if context.is_instance_of::<PyString>() {
        (schema.plain_text().into_iter()).for_each(|at| given[at] = true);
    } else if let Some(cells) = as_dict(context)? {
        visit(encoder, &cells, "", 0, &mut |name, field, _| {
            match field {
                Field::Column(at) => given[at] = true,
                Field::NullObject => schema
                    .fields_of(name)
                    .iter()
                    .for_each(|&at| given[at] = true),
                Field::Unknown => unknown.push(name.chars().take(100).collect()),
                Field::Untyped => {}
            }
            Ok(())
        })?;
    } else {
        return Ok(Default::default());
    }
    let missing = schema.used().filter(|&at| !given[at]);
    Ok((
        missing
            .map(|at| schema.columns()[at].name.clone())
            .collect(),
        unknown,
    ))
}

/// The free text of `context`, for an embedding: its texts in the order of their columns.
pub fn passage(encoder: &Encoder, context: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(text) = context.cast::<PyString>() {
        return Ok(well_formed(text)?.to_str()?.trim().into());
    }
    let mut texts = Vec::new();
    if let Some(cells) = as_dict(context)? {
        visit(encoder, &cells, "", 0, &mut |name, field, value| {
            let rank = match (field, encoder.schema()) {
                (Field::Untyped, _) => None,
                (Field::Column(at), Some(schema)) => match schema.columns()[at].kind {
                    ColumnKind::Text | ColumnKind::RareText => Some(at),
                    _ => return Ok(()),
                },
                _ => return Ok(()),
            };
            with_cell(name, value, |cell| {
                let text = cell.spelled().unwrap_or_default();
                if !text.is_empty() && (rank.is_some() || cell.is_prose()) {
                    texts.push((rank, name.to_owned(), text.into_owned()));
                }
                Ok(())
            })
        })?;
    }
    texts.sort_unstable();
    let texts: Vec<_> = texts.into_iter().map(|(.., text)| text).collect();
    Ok(texts.join("\n"))
}

/// Any mapping, a named tuple, a dataclass, a row of pandas or a frame of one row, as a dict.
fn as_dict<'py>(context: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    if let Ok(cells) = context.cast::<PyDict>() {
        return Ok(Some(cells.clone()));
    }
    let py = context.py();
    let has = |name| context.hasattr(name);
    let cells = if has(intern!(py, "columns"))? {
        if context.len()? != 1 {
            return Err(not_one_row(
                &context.getattr("shape")?.extract::<Vec<usize>>()?,
            ));
        }
        match has(intern!(py, "to_dicts"))? {
            true => context.call_method0("to_dicts")?.get_item(0)?,
            false => context.call_method1("to_dict", ("records",))?.get_item(0)?,
        }
    } else if has(intern!(py, "_asdict"))? {
        context.call_method0("_asdict")?
    } else if has(intern!(py, "__dataclass_fields__"))? {
        py.import("dataclasses")?
            .call_method1("asdict", (context,))?
    } else if context.cast::<PyMapping>().is_ok() || has(intern!(py, "iloc"))? {
        py.get_type::<PyDict>().call1((context,))?
    } else {
        return Ok(None);
    };
    Ok(Some(cells.cast_into()?))
}

/// What one field of a context is to the encoder.
#[derive(Clone, Copy)]
enum Field {
    /// A cell, for an encoder that has no table.
    Untyped,
    /// The table's column at this position.
    Column(usize),
    /// An object whose fields are columns of the table. It is null here, so they are missing.
    NullObject,
    /// Nothing that the table has.
    Unknown,
}

type Visitor<'a> = dyn FnMut(&str, Field, &Bound<'_, PyAny>) -> PyResult<()> + 'a;

/// Calls `take` for each field, except columns that are left out. Nested names are joined by dots.
fn visit(
    encoder: &Encoder,
    cells: &Bound<'_, PyDict>,
    prefix: &str,
    depth: usize,
    take: &mut Visitor<'_>,
) -> PyResult<()> {
    if prefix.len() > MAX_PREFIX {
        return Err(PyValueError::new_err(format!(
            "context holds a dict whose name has {} bytes; the limit is {MAX_PREFIX}",
            prefix.len()
        )));
    }
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err(format!(
            "context nests more than {MAX_DEPTH} dicts deep"
        )));
    }
    // A copy, since converting a value may run code, and another thread may change the dict then.
    for (key, value) in cells.copy()?.iter() {
        let key = well_formed(&key.str()?)?;
        let joined;
        let name = match prefix {
            "" => key.to_str()?,
            _ => {
                joined = format!("{prefix}.{}", key.to_str()?);
                &joined
            }
        };
        let Some(schema) = encoder.schema() else {
            match value.cast::<PyDict>() {
                Ok(inner) => visit(encoder, inner, name, depth + 1, take)?,
                Err(_) => take(name, Field::Untyped, &value)?,
            }
            continue;
        };
        let is_object = !schema.fields_of(name).is_empty();
        if is_object && let Some(inner) = as_object(&value)? {
            visit(encoder, &inner, name, depth + 1, take)?;
            continue;
        }
        match schema.find(name) {
            Some(at) if schema.uses(at) => take(name, Field::Column(at), &value)?,
            _ if is_object && is_null(&value) => take(name, Field::NullObject, &value)?,
            // A CSV reader makes a blank name of a separator at the end of the header.
            None if !name.is_empty() => take(name, Field::Unknown, &value)?,
            _ => {}
        }
    }
    Ok(())
}

/// A record, or text that spells one as a CSV file would.
fn as_object<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    match value.cast::<PyString>() {
        Ok(text) => Ok(literal(text, false)?.cast_into().ok()),
        Err(_) => as_dict(value),
    }
}

fn is_null(value: &Bound<'_, PyAny>) -> bool {
    with_cell("", value, |cell| {
        Ok(cell.spelled().is_some_and(|text| is_missing_name(&text)))
    })
    .unwrap_or(false)
}

fn encode_dict(encoder: &Encoder, cells: &Bound<'_, PyDict>, out: &mut RowBuf) -> PyResult<()> {
    // `{3: 0.5}` is a sparse vector.
    let is_index =
        |key: Bound<'_, PyAny>| !key.is_instance_of::<PyString>() && key.extract::<i64>().is_ok();
    if encoder.schema().is_none() && cells.keys().iter().all(is_index) {
        let indices = listed_values(encoder, &cells.keys())?;
        let values = listed_values(encoder, &cells.values())?;
        return encoder
            .vector(None, entries(&indices, &values), out)
            .or_raise();
    }
    let mut row = encoder.row().or_raise()?;
    let (mut has_known, mut unknown) = (false, None);
    visit(encoder, cells, "", 0, &mut |name, field, value| {
        has_known |= !matches!(field, Field::Unknown);
        match field {
            Field::Untyped => {
                with_cell(name, value, |cell| row.set_untyped(name, cell).or_raise())?
            }
            Field::Column(at) => {
                with_cell(name, value, |cell| row.set_column(at, cell).or_raise())?
            }
            Field::NullObject => {}
            Field::Unknown => _ = unknown.get_or_insert_with(|| name.to_owned()),
        }
        Ok(())
    })?;
    if let Some(name) = unknown.filter(|_| !has_known) {
        return Err(encoder.no_known_column(&name)).or_raise();
    }
    out.clear();
    row.finish(out).or_raise()
}

fn encode_dense(encoder: &Encoder, values: Vec<f64>, out: &mut RowBuf) -> PyResult<()> {
    encoder.dense(&values, out).or_raise()
}

fn array_values(array: &Bound<'_, PyUntypedArray>) -> PyResult<Vec<f64>> {
    let py = array.py();
    // What lies under a mask is no value.
    if !array.is_exact_instance_of::<PyUntypedArray>() && array.hasattr(intern!(py, "mask"))? {
        let filled = array
            .call_method1("astype", ("f8",))?
            .call_method1("filled", (f64::NAN,))?;
        return numbers(filled.cast()?);
    }
    numbers(array)
}

fn listed_values(encoder: &Encoder, list: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    let mut values = Vec::with_capacity(list.len()?);
    for item in list.try_iter()? {
        let item = item?;
        values.push(match item.extract() {
            Ok(value) => value,
            Err(_) if item.is_instance_of::<PyInt>() => f64::INFINITY,
            Err(_) => {
                let (kind, expects) = (item.get_type().name()?, encoder.expects());
                return Err(PyTypeError::new_err(format!(
                    "context holds a {kind} where a vector holds numbers; expected {expects}"
                )));
            }
        });
    }
    Ok(values)
}

fn encode_sparse(encoder: &Encoder, row: &Bound<'_, PyAny>, out: &mut RowBuf) -> PyResult<()> {
    let py = row.py();
    let array = |of: &Bound<'_, PyAny>, name| numbers(of.getattr(name)?.cast()?);
    let shape = row.getattr(intern!(py, "shape"))?.cast_into::<PyTuple>()?;
    let (width, axis) = match shape.len() {
        1 => (shape.extract::<(usize,)>()?.0, 0),
        _ => match shape.extract() {
            Ok((1, width)) => (width, 1),
            Ok((width, 1)) => (width, 0),
            _ => return Err(not_one_row(&shape.extract::<Vec<usize>>()?)),
        },
    };
    let format = row.getattr(intern!(py, "format"))?;
    let (mut indices, values);
    if axis + 1 == shape.len() && format.cast::<PyString>()?.to_str()? == "csr" {
        (indices, values) = (
            array(row, intern!(py, "indices"))?,
            array(row, intern!(py, "data"))?,
        );
        // The arrays may have room past the row's end.
        let stored = array(row, intern!(py, "indptr"))?.last().copied();
        indices.truncate(stored.unwrap_or(0.0) as usize);
    } else {
        let row = row.call_method0(intern!(py, "tocoo"))?;
        indices = numbers(row.getattr(intern!(py, "coords"))?.get_item(axis)?.cast()?)?;
        values = array(&row, intern!(py, "data"))?;
    }
    encoder
        .vector(Some(width), entries(&indices, &values), out)
        .or_raise()
}

fn entries(indices: &[f64], values: &[f64]) -> impl Iterator<Item = (i64, f64)> {
    std::iter::zip(indices, values).map(|(&index, &value)| (index as i64, value))
}
