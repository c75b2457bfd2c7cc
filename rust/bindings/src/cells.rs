//! A table's columns, read in place through Arrow's C interface.

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, LargeListArray, StringViewArray};
use cbhf_core::encoder::{self as core, Cell, DateOrder, Decimal, Survey};
use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// The cells of a column, or the items of its lists.
#[derive(Clone)]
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

/// One column: floats, booleans, strings, or lists of those.
#[pyclass(frozen, module = "cbhf._core")]
#[derive(Clone)]
pub struct Cells {
    scalars: Scalars,
    lists: Option<Box<LargeListArray>>,
    rows: usize,
}

impl Cells {
    fn of(array: &dyn Array) -> PyResult<Self> {
        let lists = array.as_list_opt::<i64>();
        let scalars = Scalars::of(lists.map_or(array, |lists| lists.values()));
        Ok(Self {
            scalars: scalars.ok_or_else(unfit)?,
            lists: lists.cloned().map(Box::new),
            rows: array.len(),
        })
    }

    /// Whether no cell is NaN, empty text, or text with outer spaces.
    fn is_tidy(&self) -> bool {
        let is_trimmed = |text: &str| !text.is_empty() && core::trimmed(text).len() == text.len();
        match &self.scalars {
            // A fold has no early exit, and so compiles to vector code.
            Scalars::Numbers(all) => all.values().iter().fold(true, |ok, x| ok & !x.is_nan()),
            Scalars::Texts(all) => {
                (0..all.len()).all(|at| is_trimmed(all.value(at)) || all.is_null(at))
            }
            Scalars::Flags(_) => true,
        }
    }
}

/// A column that is known to hold text, so that the loop over its cells need not ask.
struct Texts<'a>(&'a StringViewArray);

impl core::Cells for Texts<'_> {
    fn rows(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn with<T>(&self, row: usize, take: impl FnOnce(Cell<'_>) -> T) -> T {
        match self.0.is_valid(row) {
            true => take(Cell::Text(self.0.value(row))),
            false => take(Cell::Missing),
        }
    }

    fn floats(&self) -> Option<&[f64]> {
        None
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

    fn floats(&self) -> Option<&[f64]> {
        match (&self.scalars, &self.lists) {
            (Scalars::Numbers(all), None) if all.null_count() == 0 => Some(all.values()),
            _ => None,
        }
    }
}

#[pymethods]
impl Cells {
    /// `column` is a polars series in one chunk.
    #[new]
    fn new(column: &Bound<'_, PyAny>) -> PyResult<Self> {
        match &chunks(column)?[..] {
            [array] => Self::of(array),
            _ => Err(unfit()),
        }
    }

    /// Whether any text is digits such as `007`.
    fn has_leading_zeros(&self) -> bool {
        matches!(&self.scalars, Scalars::Texts(all) if all.iter().flatten().any(core::has_leading_zero))
    }

    fn numbers(
        &self,
        py: Python<'_>,
        unit: &str,
        comma: bool,
        most_strays: usize,
    ) -> Option<ParsedColumn> {
        let decimal = [Decimal::Point, Decimal::Comma][usize::from(comma)];
        py.detach(|| numbers(std::slice::from_ref(self), decimal, unit, most_strays))
    }

    fn days(&self, py: Python<'_>, month_first: bool, most_strays: usize) -> Option<ParsedColumn> {
        let order = [DateOrder::Dmy, DateOrder::Mdy][usize::from(month_first)];
        py.detach(|| core::Cells::days(self, order, most_strays).map(ParsedColumn::new))
    }

    fn flags(&self) -> Option<ParsedColumn> {
        core::Cells::flags(self, usize::MAX).map(ParsedColumn::new)
    }
}

/// A column as floats, with NaN for missing cells and infinity for strays, and a survey of them.
#[pyclass(frozen, module = "cbhf._core")]
#[derive(Clone)]
pub struct ParsedColumn {
    array: Float64Array,
    #[pyo3(get)]
    missing: usize,
    #[pyo3(get)]
    strays: usize,
    #[pyo3(get)]
    finite: usize,
    #[pyo3(get)]
    low: f64,
    #[pyo3(get)]
    high: f64,
    #[pyo3(get)]
    whole: bool,
}

impl ParsedColumn {
    fn new(values: impl Into<Float64Array>) -> Self {
        let array = values.into();
        let Survey {
            missing,
            strays,
            low,
            high,
            whole,
        } = Survey::of(array.values());
        let finite = array.len() - missing - strays;
        Self {
            array,
            missing,
            strays,
            finite,
            low,
            high,
            whole,
        }
    }
}

#[pymethods]
impl ParsedColumn {
    /// A copy of the values.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.array.values())
    }

    /// The values as the encoder takes them, without a copy.
    #[getter]
    fn cells(&self) -> Cells {
        let scalars = Scalars::Numbers(self.array.clone());
        Cells {
            scalars,
            lists: None,
            rows: self.array.len(),
        }
    }

    /// The first finite value, or 0 if there is none.
    #[getter]
    fn first(&self) -> f64 {
        let mut values = self.array.values().iter().copied();
        values.find(|value| value.is_finite()).unwrap_or(0.0)
    }

    /// The share of distinct values among `size` or more that are evenly spread over the column.
    fn variety(&self, size: usize) -> f64 {
        let sample = self
            .array
            .values()
            .iter()
            .step_by((self.array.len() / size.max(1)).max(1));
        let mut bits: Vec<_> = sample.map(|value| value.to_bits()).collect();
        bits.sort_unstable();
        bits.chunk_by(u64::eq).count() as f64 / bits.len().max(1) as f64
    }
}

/// The numbers in the chunks of one column, unless a chunk has more strays than `most_strays`.
fn numbers(
    chunks: &[Cells],
    decimal: Decimal,
    unit: &str,
    most_strays: usize,
) -> Option<ParsedColumn> {
    if let [
        Cells {
            scalars: Scalars::Numbers(all),
            lists: None,
            ..
        },
    ] = chunks
        && all.null_count() == 0
    {
        return Some(ParsedColumn::new(all.clone()));
    }
    let rows: usize = chunks.iter().map(|chunk| chunk.rows).sum();
    let mut values = Vec::new();
    for chunk in chunks {
        let part = match (&chunk.scalars, &chunk.lists) {
            (Scalars::Texts(all), None) => {
                core::Cells::numbers(&Texts(all), decimal, unit, most_strays)
            }
            _ => core::Cells::numbers(chunk, decimal, unit, most_strays),
        }?;
        if chunks.len() == 1 {
            return Some(ParsedColumn::new(part));
        }
        values.reserve_exact(rows - values.len());
        values.extend(part);
    }
    Some(ParsedColumn::new(values))
}

/// For each column of a frame of floats and strings, its numbers with a decimal point and with a
/// decimal comma. Each is `None` if a text does not fit it. Floats give the first alone.
#[pyfunction]
fn frame_numbers(frame: &Bound<'_, PyAny>) -> PyResult<Vec<[Option<ParsedColumn>; 2]>> {
    let columns = columns(frame)?;
    let both = |chunks: &Vec<Cells>| {
        let is_text = matches!(
            chunks.first(),
            Some(Cells {
                scalars: Scalars::Texts(_),
                ..
            })
        );
        let with = |decimal| numbers(chunks, decimal, "", if is_text { 0 } else { usize::MAX });
        [
            with(Decimal::Point),
            is_text.then(|| with(Decimal::Comma)).flatten(),
        ]
    };
    Ok(frame.py().detach(|| columns.iter().map(both).collect()))
}

/// For each column of a frame of floats and strings, whether it has no NaN and no text to trim.
#[pyfunction]
fn frame_is_tidy(frame: &Bound<'_, PyAny>) -> PyResult<Vec<bool>> {
    let is_tidy = |chunks: &Vec<Cells>| chunks.iter().all(Cells::is_tidy);
    Ok(columns(frame)?.iter().map(is_tidy).collect())
}

/// The chunks of each column of a polars frame. One call for all is what makes wide tables fast.
fn columns(frame: &Bound<'_, PyAny>) -> PyResult<Vec<Vec<Cells>>> {
    let mut columns = vec![Vec::new(); frame.getattr(intern!(frame.py(), "width"))?.extract()?];
    if columns.is_empty() {
        return Ok(columns);
    }
    for batch in chunks(frame)? {
        let arrays = batch.as_struct_opt().ok_or_else(unfit)?.columns();
        for (column, array) in columns.iter_mut().zip(arrays) {
            column.push(Cells::of(array)?);
        }
    }
    Ok(columns)
}

fn chunks(source: &Bound<'_, PyAny>) -> PyResult<Vec<ArrayRef>> {
    let capsule = source.call_method0(intern!(source.py(), "__arrow_c_stream__"))?;
    let stream = (capsule.cast::<PyCapsule>()?).pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's protocol, a capsule of this name holds a valid stream for us to take.
    unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) }
        .and_then(Iterator::collect)
        .map_err(|error| PyTypeError::new_err(error.to_string()))
}

fn unfit() -> PyErr {
    PyTypeError::new_err("column must be one chunk of floats, booleans or strings")
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Cells>()?;
    module.add_class::<ParsedColumn>()?;
    module.add_function(wrap_pyfunction!(frame_numbers, module)?)?;
    module.add_function(wrap_pyfunction!(frame_is_tidy, module)?)
}
