//! The bytes that a part's state is saved as. Their layout is part of the bandit file's version.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, invalid};

pub fn to_bytes<T: Serialize + ?Sized>(state: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(state).map_err(|error| invalid!("the state cannot be saved: {error}"))
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(from_front(bytes)?.0)
}

/// Reads a built-in part's settings, which its recipe has checked and written as JSON.
pub fn settings<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| invalid!("settings: {error}"))
}

/// Reads a state from the front of `bytes`, and gives what follows it too.
pub fn from_front<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8])> {
    postcard::take_from_bytes(bytes)
        .map_err(|error| invalid!("the saved state is damaged: {error}"))
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| invalid!("{error}"))
}
