//! A table's columns, read in place through Arrow's C interface.

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{Array, BooleanArray, Float64Array, LargeListArray, StringViewArray};
use cbhf_core::encoder::{self as core, Cell, DateOrder, Decimal};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

type Parsed<'py> = Option<Bound<'py, PyArray1<f64>>>;

/// The cells of a column, or the items of its lists.
enum Scalars {
    Numbers(Float64Array),
    Flags(BooleanArray),
    Texts(StringViewArray),
}

impl Scalars {
    fn of(array: &dyn Array) -> Option<Self> {
        (array.as_primitive_opt().cloned().map(Self::Numbers))
            .or_else(|| array.as_boolean_opt().cloned().map(Self::Flags))
            .or_else(|| array.as_string_view_opt().cloned().map(Self::Texts))
    }

    #[inline(always)]
    fn cell(&self, at: usize) -> Cell<'_> {
        match self {
            Self::Numbers(all) if all.is_valid(at) && !all.value(at).is_nan() => {
                Cell::Number(all.value(at))
            }
            Self::Flags(all) if all.is_valid(at) => Cell::Flag(all.value(at)),
            Self::Texts(all) if all.is_valid(at) => Cell::Text(all.value(at)),
            _ => Cell::Missing,
        }
    }
}

#[pyclass(frozen, module = "cbhf._core")]
pub struct Cells {
    scalars: Scalars,
    lists: Option<Box<LargeListArray>>,
    rows: usize,
}

impl Cells {
    fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.rows).filter_map(|row| match (&self.scalars, &self.lists) {
            (Scalars::Texts(all), None) if all.is_valid(row) => Some(all.value(row)),
            _ => None,
        })
    }
}

impl core::Cells for Cells {
    fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn with<T>(&self, row: usize, take: impl FnOnce(Cell<'_>) -> T) -> T {
        let items: Vec<_>;
        take(match &self.lists {
            None => self.scalars.cell(row),
            Some(lists) if lists.is_null(row) => Cell::Missing,
            Some(lists) => {
                let span = lists.value_offsets()[row]..lists.value_offsets()[row + 1];
                items = span.map(|at| self.scalars.cell(at as usize)).collect();
                Cell::List(&items)
            }
        })
    }
}

#[pymethods]
impl Cells {
    /// `column` is a polars series in one chunk: of float64, booleans, strings, or lists of those.
    #[new]
    fn new(column: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = column.call_method0(intern!(column.py(), "__arrow_c_stream__"))?;
        let stream = (capsule.cast::<PyCapsule>()?).pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: by Arrow's protocol, a capsule of this name holds a valid stream for us to take.
        let chunks = unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) }
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| PyTypeError::new_err(error.to_string()))?;
        let unfit = || PyTypeError::new_err("column must be one chunk of floats, flags or strings");
        let [array] = &chunks[..] else {
            return Err(unfit());
        };
        let lists = array.as_list_opt::<i64>();
        Ok(Self {
            scalars: Scalars::of(lists.map_or(array, |lists| lists.values())).ok_or_else(unfit)?,
            lists: lists.cloned().map(Box::new),
            rows: array.len(),
        })
    }

    /// Whether no text is empty or has outer spaces.
    fn is_trimmed(&self) -> bool {
        (self.texts()).all(|text| !text.is_empty() && core::trimmed(text).len() == text.len())
    }

    /// Whether any text is digits such as `007`.
    fn has_leading_zeros(&self) -> bool {
        self.texts().any(core::has_leading_zero)
    }

    fn numbers<'py>(
        &self,
        py: Python<'py>,
        unit: &str,
        comma: bool,
        most_strays: usize,
    ) -> Parsed<'py> {
        let decimal = [Decimal::Point, Decimal::Comma][usize::from(comma)];
        let values = py.detach(|| core::Cells::numbers(self, decimal, unit, most_strays))?;
        Some(values.into_pyarray(py))
    }

    fn flags<'py>(&self, py: Python<'py>) -> Parsed<'py> {
        Some(core::Cells::flags(self, usize::MAX)?.into_pyarray(py))
    }

    fn days<'py>(&self, py: Python<'py>, month_first: bool, most_strays: usize) -> Parsed<'py> {
        let order = [DateOrder::Dmy, DateOrder::Mdy][usize::from(month_first)];
        let values = py.detach(|| core::Cells::days(self, order, most_strays))?;
        Some(values.into_pyarray(py))
    }
}

/// The fields of [`core::Survey`], in order.
#[pyfunction]
pub fn survey(values: PyReadonlyArray1<'_, f64>) -> PyResult<(usize, usize, f64, f64, bool)> {
    let found = core::Survey::of(values.as_slice()?);
    Ok((
        found.missing,
        found.strays,
        found.low,
        found.high,
        found.whole,
    ))
}
