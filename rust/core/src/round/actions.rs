//! The numbers of the actions in use.

use serde::{Deserialize, Serialize};

use crate::policy::Allowed;

/// Actions are numbered from 0 in the order in which they were added. No number is used twice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActionSet {
    /// How many actions have ever been added, removed ones included.
    total: usize,
    /// The actions in use, in ascending order; `None` until one has been removed.
    active: Option<Vec<u32>>,
    /// There are no actions here, since each round brings its own candidates.
    #[serde(default, skip_serializing_if = "crate::state::is_default")]
    pub(super) per_round: bool,
}

impl ActionSet {
    /// How many actions have ever been added, removed ones included.
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn is_active(&self, action: u32) -> bool {
        match &self.active {
            Some(active) => active.binary_search(&action).is_ok(),
            None => (action as usize) < self.total || self.per_round,
        }
    }

    /// The actions in use, in ascending order; `None` if that is every action.
    pub fn active(&self) -> Option<&[u32]> {
        self.active.as_deref()
    }

    /// The actions open to a decision: its own restriction if it has one, else all that are in use.
    pub fn allowed<'a>(&'a self, restriction: Option<&'a [u32]>) -> Allowed<'a> {
        Allowed::new(restriction.or(self.active()), self.total)
    }

    pub(super) fn grow_to(&mut self, total: usize) {
        if let Some(active) = &mut self.active {
            active.extend(self.total as u32..total as u32);
        }
        self.total = total;
    }

    pub(super) fn remove(&mut self, action: u32) {
        let all = 0..self.total as u32;
        let active = self.active.get_or_insert_with(|| all.collect());
        if let Ok(place) = active.binary_search(&action) {
            active.remove(place);
        }
    }
}
