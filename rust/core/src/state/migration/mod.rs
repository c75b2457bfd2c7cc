//! Converts bandit files of versions 1 and 2 to today's encoding.
//!
//! Those files are in postcard, which stores fields by position and without names. So this module
//! keeps frozen copies of the structures as they were then. Each is read from postcard and written
//! again with named fields, and the result is loaded like any other file.
//!
//! The order and the types of the frozen fields must never change. Their names may, to follow a
//! field that has been renamed.

mod agents;
mod encoder;
mod rounds;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

pub use encoder::upgrade_encoder;

use super::{to_bytes, write};
use crate::{Result, invalid};

/// The core's blocks of an old file.
pub struct OldFile<'a> {
    pub live: &'a [u8],
    pub round: &'a [u8],
    pub agent: &'a [u8],
    pub gate: &'a [u8],
    /// The name of the agent if it is built into the core, and `None` if it is written in Python.
    pub agent_name: Option<&'a str>,
    pub gate_name: Option<&'a str>,
}

/// Gives the stream that [`crate::live::Live::restore`] reads.
pub fn upgrade(old: &OldFile) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    rounds::upgrade(old.live, old.round, &mut out)?;
    let gate = match old.gate_name {
        Some("budget") => to_bytes(&read_positional::<BudgetAccount>(old.gate)?.0)?,
        _ => old.gate.to_vec(),
    };
    write(&mut out, Bytes::new(&gate))?;
    agents::upgrade(old.agent_name, old.agent, &mut out)?;
    Ok(out)
}

/// Reads a postcard value from the front of `bytes`, and also gives the bytes that follow it.
fn read_positional<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    postcard::take_from_bytes(bytes)
        .map_err(|error| invalid!("the saved state is damaged: {error}"))
}

#[derive(Serialize, Deserialize)]
struct Mean {
    value: f64,
    weight: f64,
}

#[derive(Serialize, Deserialize)]
struct Row {
    indices: Vec<u32>,
    values: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct BudgetAccount {
    granted: f64,
    income: Mean,
    last: f64,
    recent: Vec<f32>,
}
