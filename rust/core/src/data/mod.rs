//! Sparse rows, and the readers that make them from files.

pub mod arff;
mod csr;
mod cursor;
pub mod libsvm;
mod lines;
mod rows;
pub mod vw;
pub mod xc;

pub use csr::{Csr, Labelled, MAX_VALUES};
pub use lines::MAX_LINE_BYTES;
pub use rows::{MAX_ACTIONS, MAX_FEATURES, Row, RowBuf, Rows};
