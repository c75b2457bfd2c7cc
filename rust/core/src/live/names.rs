//! What callers call actions and decisions.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Result, invalid};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Name {
    Number(i64),
    Text(Box<str>),
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Text(text) => write!(out, "{text:?}"),
        }
    }
}

/// The name of every action that there has been, by number. A removed action's name is free again.
#[derive(Default)]
pub struct Actions {
    names: Vec<Name>,
    active: HashMap<Name, u32>,
}

impl Actions {
    pub fn new(names: Vec<Name>, is_active: impl Fn(u32) -> bool) -> Result<Self> {
        let mut active = HashMap::new();
        for (name, action) in names.iter().zip(0..).filter(|named| is_active(named.1)) {
            if active.insert(name.clone(), action).is_some() {
                return Err(invalid!("actions: {name} stands twice"));
            }
        }
        Ok(Self { names, active })
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    pub fn name(&self, action: u32) -> &Name {
        &self.names[action as usize]
    }

    pub fn contains(&self, name: &Name) -> bool {
        self.active.contains_key(name)
    }

    /// The active action of this name; `argument` is for the error.
    pub fn number(&self, name: &Name, argument: &str) -> Result<u32> {
        let unknown = || {
            let loosely = |name: &Name| name.to_string().to_lowercase().replace([' ', '"'], "");
            let wanted = loosely(name);
            let near = self
                .names
                .iter()
                .find(|other| self.contains(other) && loosely(other) == wanted);
            let hint = near.map_or(String::new(), |near| format!(", but there is {near}"));
            invalid!("{argument}: there is no action {name}{hint}")
        };
        self.active.get(name).copied().ok_or_else(unknown)
    }

    /// The same for each of a list.
    pub fn each(&self, names: &[Name], argument: &str) -> Result<Vec<u32>> {
        names
            .iter()
            .map(|name| self.number(name, argument))
            .collect()
    }

    /// The same for a set, rising.
    pub fn numbers(&self, names: &[Name], argument: &str) -> Result<Vec<u32>> {
        let mut numbers = self.each(names, argument)?;
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    pub(super) fn add(&mut self, name: Name) {
        self.active.insert(name.clone(), self.names.len() as u32);
        self.names.push(name);
    }

    pub(super) fn remove(&mut self, name: &Name) {
        self.active.remove(name);
    }
}
