//! Sparse rows, and the readers that make them from files.

mod rows;

pub use rows::{MAX_ACTIONS, MAX_FEATURES, Row, RowBuf, Rows};
