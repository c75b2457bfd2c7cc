//! The table between the names of actions and their numbers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::candidates::Candidates;
use crate::round::Name;
use crate::{Result, refused};

/// The names of the actions in use, and of the removed ones that a kept decision still mentions.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionNames {
    by_number: BTreeMap<u32, Name>,
    /// Earlier names of renamed or merged actions. They go on working, for late rewards and answers.
    aliases: BTreeMap<Name, u32>,
    /// The present names of the actions in use. This index is rebuilt on loading.
    #[serde(skip)]
    active: FxHashMap<Name, u32>,
}

impl ActionNames {
    pub(super) fn new(names: Vec<Name>) -> Self {
        let by_number = (0..).zip(names).collect();
        Self {
            by_number,
            ..Self::default()
        }
    }

    pub(super) fn build_index(&mut self, is_active: impl Fn(u32) -> bool) -> Result<()> {
        for (&action, name) in self.by_number.iter().filter(|(a, _)| is_active(**a)) {
            if self.active.insert(name.clone(), action).is_some() {
                return Err(refused!(DuplicateAction, "actions: {name} is listed twice"));
            }
        }
        Ok(())
    }

    /// An action's name. That of a removed action is forgotten once no decision mentions it.
    pub fn name(&self, action: u32) -> Name {
        let name = self.by_number.get(&action).cloned();
        name.unwrap_or_else(|| Name::Text("(removed)".into()))
    }

    pub fn names(&self, actions: &[u32]) -> Vec<Name> {
        actions.iter().map(|&action| self.name(action)).collect()
    }

    /// The action in use that has this name, or had it before it was renamed.
    pub(super) fn find(&self, name: &Name) -> Option<u32> {
        self.active
            .get(name)
            .or_else(|| self.aliases.get(name))
            .copied()
    }

    pub(super) fn find_by_present_name(&self, name: &Name) -> Option<u32> {
        self.active.get(name).copied()
    }

    /// Like [`find`](Self::find), but failing that, the last removed action of this name.
    pub(super) fn find_even_removed(&self, name: &Name) -> Option<u32> {
        let removed = || self.by_number.iter().rfind(|(_, other)| *other == name);
        self.find(name)
            .or_else(|| removed().map(|(&action, _)| action))
    }

    /// The action in use that `name` stands for. The error names the `argument` that gave it.
    pub fn number(&self, name: &Name, argument: &str) -> Result<u32> {
        self.find(name).ok_or_else(|| {
            let loosely = |name: &Name| name.to_string().to_lowercase().replace([' ', '"'], "");
            let wanted = loosely(name);
            let near = self
                .active
                .keys()
                .filter(|other| loosely(other) == wanted)
                .min();
            let hint = near.map_or(String::new(), |near| format!(", but there is {near}"));
            refused!(UnknownAction, "{argument}: there is no action {name}{hint}")
        })
    }

    /// [`number`](Self::number) for each name, in the same order.
    pub fn each(&self, names: &[Name], argument: &str) -> Result<Vec<u32>> {
        names
            .iter()
            .map(|name| self.number(name, argument))
            .collect()
    }

    /// [`number`](Self::number) for each name, in ascending order and without repeats.
    pub fn numbers(&self, names: &[Name], argument: &str) -> Result<Vec<u32>> {
        self.each(names, argument).map(ascending)
    }

    /// Refuses a name that an action in use has now.
    pub(super) fn check_free(&self, name: &Name, argument: &str) -> Result<()> {
        match self.active.contains_key(name) {
            true => Err(refused!(
                DuplicateAction,
                "{argument}: {name} is there already"
            )),
            false => Ok(()),
        }
    }

    /// Names an action in use. If it had a name before, that becomes an alias.
    pub(super) fn set(&mut self, action: u32, name: Name) {
        self.aliases.remove(&name);
        self.active.insert(name.clone(), action);
        if let Some(earlier) = self.by_number.insert(action, name) {
            self.active.remove(&earlier);
            self.aliases.insert(earlier, action);
        }
    }

    /// Makes the names and the aliases of the actions `from` aliases of the action `into`.
    pub(super) fn merge(&mut self, from: &[u32], into: u32) {
        for target in self
            .aliases
            .values_mut()
            .filter(|target| from.contains(target))
        {
            *target = into;
        }
        for name in from
            .iter()
            .filter_map(|action| self.by_number.remove(action))
        {
            self.active.remove(&name);
            self.aliases.insert(name, into);
        }
    }

    /// Frees the name and the aliases of an action that has been removed.
    pub(super) fn release(&mut self, action: u32) {
        self.active.remove(&self.name(action));
        self.aliases.retain(|_, target| *target != action);
    }

    /// Forgets the names of removed actions, except those that are `mentioned`.
    pub(super) fn prune(&mut self, mentioned: &HashSet<u32>) {
        self.by_number.retain(|action, name| {
            self.active.get(name) == Some(action) || mentioned.contains(action)
        });
    }
}

/// What the actions of one round are called: by the ids of its candidates, or by the bandit's names.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub actions: &'a ActionNames,
    pub candidates: Option<&'a Arc<Candidates>>,
}

impl Naming<'_> {
    pub fn name(self, action: u32) -> Name {
        match self.candidates {
            Some(candidates) => candidates.name(action),
            None => self.actions.name(action),
        }
    }

    /// The candidate, or the action in use. The error names the `argument` that gave it.
    pub(super) fn number(self, name: &Name, argument: &str) -> Result<u32> {
        match self.candidates {
            Some(candidates) => candidates.position(name, argument),
            None => self.actions.number(name, argument),
        }
    }

    /// The number of an action that a checked event names. It may be a removed one.
    pub(super) fn recorded(self, name: &Name) -> Result<u32> {
        match self.actions.find_even_removed(name) {
            Some(action) => Ok(action),
            None => self.number(name, "action"),
        }
    }

    /// [`recorded`](Self::recorded) for each name, in ascending order and without repeats.
    pub(super) fn all_recorded(self, names: &[Name]) -> Result<Vec<u32>> {
        let numbers = names.iter().map(|name| self.recorded(name));
        numbers.collect::<Result<_>>().map(ascending)
    }
}

pub(super) fn ascending(mut actions: Vec<u32>) -> Vec<u32> {
    actions.sort_unstable();
    actions.dedup();
    actions
}
