//! The encoder as versions 1 and 2 saved it.

use serde::{Deserialize, Serialize};

use super::read_positional;
use crate::{Result, state};

/// Gives today's JSON for an old encoder, which keeps the first version of the rules for features.
pub fn upgrade_encoder(bytes: &[u8]) -> Result<String> {
    let (input, _): (Input, _) = read_positional(bytes)?;
    state::json(&serde_json::json!({"version": "one", "input": input}))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Any,
    Vectors(usize),
    Table(Vec<Column>),
}

#[derive(Serialize, Deserialize)]
struct Column {
    name: String,
    kind: ColumnKind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ColumnKind {
    Number {
        decimal: Decimal,
        unit: String,
        origin: f64,
    },
    Date {
        order: DateOrder,
        origin: f64,
    },
    Category,
    Text,
    List,
    Ignored,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decimal {
    Point,
    Comma,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DateOrder {
    Dmy,
    Mdy,
}
