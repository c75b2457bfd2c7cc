//! Saving and loading state, as MessagePack with named fields.
//!
//! A saved structure may change like this, and older files still open:
//! - a new field is marked `#[serde(default)]`;
//! - a field that is gone is ignored;
//! - a renamed field is marked `#[serde(alias = "old_name")]`.
//!
//! Files from before this encoding are converted by [`migration`].

pub mod migration;
pub mod packed;

use std::cell::Cell;
use std::io::{Read, Write};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result, invalid};

thread_local! {
    /// The error behind a failed [`read`]. Serde's own errors can carry only text.
    static CAUSE: Cell<Option<Error>> = const { Cell::new(None) };
}

/// Appends one value to a stream, without building a copy of it in memory.
pub fn write<T: Serialize + ?Sized>(mut out: &mut dyn Write, state: &T) -> Result<()> {
    rmp_serde::encode::write_named(&mut out, state)
        .map_err(|error| invalid!("the state cannot be saved: {error}"))
}

/// Reads the next value of a stream, and nothing beyond it.
pub fn read<T: DeserializeOwned>(input: &mut dyn Read) -> Result<T> {
    rmp_serde::from_read(input).map_err(|error| {
        let damaged = || invalid!("the saved state is damaged: {error}");
        CAUSE.take().unwrap_or_else(damaged)
    })
}

/// Fails a `Deserialize` implementation so that [`read`] returns `error` with its type intact.
pub fn fail_with<E: serde::de::Error>(error: Error) -> E {
    let reported = E::custom(&error);
    CAUSE.set(Some(error));
    reported
}

/// [`write`] for a small state.
pub fn to_bytes<T: Serialize + ?Sized>(state: &T) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write(&mut bytes, state)?;
    Ok(bytes)
}

pub fn from_bytes<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<T> {
    read(&mut bytes)
}

/// Lets serde leave out a field that has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a built-in part's settings, which its recipe has checked and written as JSON.
pub fn settings<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| invalid!("settings: {error}"))
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| invalid!("{error}"))
}
