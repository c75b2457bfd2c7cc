//! NumPy vectors of any numeric type or stride, read in place.

use numpy::{
    PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

/// The items of a vector, a 1 × n or an n × 1 array, as f64. Integers are exact up to 2⁵³, far
/// past any valid index.
pub fn numbers(array: &Bound<'_, PyUntypedArray>) -> PyResult<Vec<f64>> {
    let (count, stride) = match (array.shape(), array.strides()) {
        (&[count], &[stride]) | (&[1, count], &[_, stride]) | (&[count, 1], &[stride, _]) => {
            (count, stride)
        }
        (shape, _) => return Err(not_one_row(shape)),
    };
    let dtype = array.dtype();
    macro_rules! read {
        ($item:ty) => {{
            // SAFETY: NumPy holds `count` items of this type, `stride` bytes apart. We are
            // attached to the interpreter and run no Python code here, so the buffer stays put.
            unsafe {
                let first = array.cast_unchecked::<PyArrayDyn<u8>>().data();
                let read = |at: usize, stride: isize| {
                    let item = first.offset(at as isize * stride).cast::<$item>();
                    item.read_unaligned() as f64
                };
                // With the stride known as a constant, the loop compiles to vector code.
                const PACKED: isize = size_of::<$item>() as isize;
                Ok(match stride {
                    PACKED => (0..count).map(|at| read(at, PACKED)).collect(),
                    _ => (0..count).map(|at| read(at, stride)).collect(),
                })
            }
        }};
    }
    let swapped = dtype.is_native_byteorder() == Some(false);
    match (dtype.kind(), dtype.itemsize(), swapped) {
        (b'f', 4, false) => read!(f32),
        (b'f', 8, false) => read!(f64),
        (b'i', 4, false) => read!(i32),
        (b'i', 8, false) => read!(i64),
        (b'u' | b'b', 1, _) => read!(u8),
        (b'f' | b'i' | b'u' | b'O', ..) => {
            let plain = array
                .call_method1(intern!(array.py(), "astype"), ("=f8",))
                .map_err(|cause| {
                    PyValueError::new_err(format!("context must hold finite numbers ({cause})"))
                })?;
            numbers(plain.cast()?)
        }
        _ => Err(PyTypeError::new_err(format!(
            "context must hold numbers, not {dtype}"
        ))),
    }
}

pub fn not_one_row(shape: &[usize]) -> PyErr {
    PyValueError::new_err(format!("context must be one row; its shape is {shape:?}"))
}
