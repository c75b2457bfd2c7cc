//! What callers call an action or a decision.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The name of an action, or the id of a decision. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string or a 64-bit whole number")]
pub enum Name {
    Number(i64),
    Text(Arc<str>),
}

/// The ids of some decisions.
pub type Ids = HashSet<Name>;

/// Whether there is an `id`, and it is one of `ids`.
pub fn is_among(id: &Option<Name>, ids: &Ids) -> bool {
    id.as_ref().is_some_and(|id| ids.contains(id))
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Text(text) => write!(out, "{text:?}"),
        }
    }
}
