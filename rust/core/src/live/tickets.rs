//! The id and the time of each open decision.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::Name;
use crate::{Result, invalid};

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub id: Name,
    /// The caller chose the id.
    pub given: bool,
    pub time: f64,
    /// What to show the expert, while there is a question.
    pub note: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tickets {
    open: BTreeMap<u64, Ticket>,
    /// The callers' ids that closed last, oldest first. They are refused if they come again.
    closed: VecDeque<Name>,
    #[serde(skip)]
    rounds: HashMap<Name, u64>,
    #[serde(skip)]
    is_closed: HashSet<Name>,
}

impl Tickets {
    /// Builds the indexes, which are not saved.
    pub fn indexed(mut self) -> Self {
        self.rounds = self.open.iter().map(|(&r, t)| (t.id.clone(), r)).collect();
        self.is_closed = self.closed.iter().cloned().collect();
        self
    }

    pub fn open(&self) -> &BTreeMap<u64, Ticket> {
        &self.open
    }

    pub fn round(&self, id: &Name) -> Result<u64> {
        let unknown =
            || invalid!("id: no decision {id} is open; it is unknown, complete or expired");
        self.rounds.get(id).copied().ok_or_else(unknown)
    }

    pub fn is_used(&self, id: &Name) -> bool {
        self.rounds.contains_key(id) || self.is_closed.contains(id)
    }

    pub fn insert(&mut self, round: u64, ticket: Ticket) {
        self.rounds.insert(ticket.id.clone(), round);
        self.open.insert(round, ticket);
    }

    pub fn annotate(&mut self, round: u64, note: String) {
        self.open.entry(round).and_modify(|t| t.note = Some(note));
    }

    /// Closes a ticket and gives its id. Keeps up to `remember` of the callers' closed ids.
    pub fn close(&mut self, round: u64, remember: usize) -> Option<Name> {
        let ticket = self.open.remove(&round)?;
        self.rounds.remove(&ticket.id);
        if ticket.given {
            self.is_closed.insert(ticket.id.clone());
            self.closed.push_back(ticket.id.clone());
            for oldest in self
                .closed
                .drain(..self.closed.len().saturating_sub(remember))
            {
                self.is_closed.remove(&oldest);
            }
        }
        Some(ticket.id)
    }
}
