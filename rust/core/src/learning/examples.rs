//! The evidence that the bandit has learned from, in a store of bounded size.
//!
//! Agents replay it so that the order of lessons matters little, and are rebuilt from it when some
//! of it is taken back or the world changes.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::Result;
use crate::candidates::Candidates;
use crate::data::RowBuf;
use crate::lesson::{Advice, Lesson, Outcome, Purpose, Scale};
use crate::round::{ActionSet, Name, Record};
use crate::state::is_default;

/// Who said which actions are right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// The row is the action's own name or description.
    Name,
    /// A labelled row given to `fit`.
    Fit,
    /// The `correct` action that came with a reward.
    Correction,
    Expert {
        name: Box<str>,
        time: f64,
    },
}

/// [`Advice`], owned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub source: Source,
    pub actions: Vec<u32>,
    pub rejected: Vec<u32>,
    pub credence: f32,
    pub complete: bool,
}

impl Label {
    pub fn of(advice: Advice, source: Source) -> Self {
        let Advice {
            credence, complete, ..
        } = advice;
        Self {
            source,
            actions: advice.actions.to_vec(),
            rejected: advice.rejected.to_vec(),
            credence,
            complete,
        }
    }
}

/// A context, and what is known of its actions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Example {
    pub row: RowBuf,
    /// The decision's own restriction, if it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Arc<Candidates>>,
    /// `None` for a row of a data set or a log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Name>,
    /// How many decisions had been made when the context came, its own included.
    pub decisions: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Box<Label>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Where the outcome's action stood in a ranking, from 0.
    #[serde(skip_serializing_if = "is_default")]
    pub place: u32,
    /// It holds a further reward of a round that has an example of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub is_extra: bool,
    /// The outcome is a failure that may be due to an outage, so the agent has not learned it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_withheld: bool,
    /// What to show a person for this context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<Box<str>>,
}

impl Example {
    /// The context of a record, with nothing known of its actions.
    pub(super) fn of_round(record: &Record) -> Self {
        Self {
            row: record.row.clone(),
            allowed: record.allowed.clone(),
            candidates: record.candidates.clone(),
            round: Some(record.decision.round),
            id: record.id.clone(),
            decisions: record.decision.round + 1,
            note: record.note.as_deref().map(Box::from),
            ..Self::default()
        }
    }

    pub fn is_name(&self) -> bool {
        self.label
            .as_ref()
            .is_some_and(|label| label.source == Source::Name)
    }

    pub(super) fn teach(&self, scope: &mut Scope, scale: Scale, first: bool) -> Result<()> {
        let lesson = self.lesson(scope.actions, scale, first);
        lesson.map_or(Ok(()), |lesson| scope.agent.learn(&lesson))
    }

    /// All of the example as one lesson, for the `first` time or again. There is none if the
    /// actions that it is about have been removed.
    pub(super) fn lesson<'a>(
        &'a self,
        actions: &'a ActionSet,
        scale: Scale,
        first: bool,
    ) -> Option<Lesson<'a>> {
        let any_active = |listed: &[u32]| {
            listed.is_empty() || listed.iter().any(|&action| actions.is_active(action))
        };
        let outcome = self
            .outcome
            .filter(|outcome| !self.is_withheld && actions.is_active(outcome.action));
        let label = self
            .label
            .as_deref()
            .filter(|label| any_active(&label.actions));
        let has_content = (outcome.is_some() || label.is_some())
            && self.allowed.as_deref().is_none_or(any_active);
        has_content.then(|| Lesson {
            row: self.row.row(),
            allowed: self.allowed.as_deref().or(actions.active()),
            candidates: self.candidates.as_ref(),
            place: self.place,
            round: self.round.filter(|_| first),
            id: self.id.as_ref(),
            first: first && !self.is_name(),
            outcome,
            advice: label.map(|label| Advice {
                actions: &label.actions,
                rejected: &label.rejected,
                weight: label.credence,
                credence: label.credence,
                complete: label.complete,
            }),
            scale,
            purpose: match first {
                true if self.is_name() => Purpose::Name,
                true => Purpose::New,
                false => Purpose::Repeat,
            },
        })
    }

    /// Says of the action `new` all that it said in favour of `old`.
    pub(super) fn replace_action(&mut self, old: u32, new: u32) {
        let replace = |actions: &mut Vec<u32>| {
            actions
                .iter_mut()
                .filter(|action| **action == old)
                .for_each(|action| *action = new);
            actions.sort_unstable();
            actions.dedup();
        };
        self.allowed.iter_mut().for_each(replace);
        if let Some(label) = &mut self.label {
            replace(&mut label.actions);
            // That one part of a merged action is wrong does not make the whole wrong.
            label.rejected.retain(|action| ![old, new].contains(action));
        }
        if let Some(outcome) = self
            .outcome
            .as_mut()
            .filter(|outcome| outcome.action == old)
        {
            outcome.action = new;
        }
    }

    fn bytes(&self) -> usize {
        let allowed = self.allowed.as_ref().map_or(0, Vec::len);
        let label = self.label.as_ref().map_or(0, |label| {
            size_of::<Label>() + 4 * (label.actions.len() + label.rejected.len())
        });
        size_of::<Self>()
            + 8 * self.row.indices.len()
            + 4 * allowed
            + self.candidates.as_deref().map_or(0, Candidates::bytes)
            + label
            + self.note.as_ref().map_or(0, |note| note.len())
    }

    /// Examples are grouped by their first action, and by whether a label or a reward gave it.
    fn group(&self) -> (u32, bool) {
        match (&self.label, self.outcome) {
            (Some(label), _) => (
                label.actions.first().map_or(u32::MAX, |&action| action),
                true,
            ),
            (None, outcome) => (outcome.map_or(u32::MAX, |outcome| outcome.action), false),
        }
    }
}

/// A queue of examples, oldest first.
///
/// When it is full the oldest example goes, unless its group holds less than half an even share of
/// the store: then it rejoins the queue. So answers outlast plain rewards, and rare actions stay.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<Example>")]
pub struct Examples {
    queue: VecDeque<Example>,
    index: Index,
}

impl Serialize for Examples {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        self.queue.serialize(serializer)
    }
}

#[derive(Clone, Default)]
struct Index {
    bytes: usize,
    groups: FxHashMap<(u32, bool), usize>,
    /// How many examples have left the front of the queue.
    departed: usize,
    /// For each round, `departed` + the place in the queue of the example that it may still add to.
    rounds: FxHashMap<u64, usize>,
}

impl Index {
    fn count(&mut self, example: &Example) {
        self.bytes += example.bytes();
        *self.groups.entry(example.group()).or_default() += 1;
    }

    /// Returns how many examples are left in its group.
    fn discount(&mut self, example: &Example) -> usize {
        self.bytes -= example.bytes();
        let left = self.groups.get_mut(&example.group()).map_or(0, |count| {
            *count -= 1;
            *count
        });
        if left == 0 {
            self.groups.remove(&example.group());
        }
        left
    }
}

impl From<Vec<Example>> for Examples {
    fn from(examples: Vec<Example>) -> Self {
        let mut store = Self::default();
        examples.into_iter().for_each(|example| store.push(example));
        store
    }
}

impl Examples {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn bytes(&self) -> usize {
        self.index.bytes
    }

    pub fn get(&self, place: usize) -> &Example {
        &self.queue[place]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Example> {
        self.queue.iter()
    }

    pub fn push(&mut self, example: Example) {
        self.index.count(&example);
        let is_correction = example
            .label
            .as_ref()
            .is_some_and(|label| label.source == Source::Correction);
        if let Some(round) = example
            .round
            .filter(|_| !is_correction && !example.is_extra)
        {
            self.index
                .rounds
                .insert(round, self.index.departed + self.queue.len());
        }
        self.queue.push_back(example);
    }

    /// Changes a round's example. Returns false if the store has none.
    pub fn revise(&mut self, round: u64, change: impl FnOnce(&mut Example)) -> bool {
        let Some(&number) = self.index.rounds.get(&round) else {
            return false;
        };
        let example = &mut self.queue[number - self.index.departed];
        self.index.discount(example);
        change(example);
        self.index.count(example);
        true
    }

    /// Lets `change` alter every example, and keeps those that still hold something.
    pub fn revise_all(&mut self, change: impl FnMut(&mut Example)) {
        let mut examples = Vec::from(std::mem::take(self).queue);
        examples.iter_mut().for_each(change);
        examples.retain(|example| example.label.is_some() || example.outcome.is_some());
        *self = examples.into();
    }

    /// Takes out the examples that satisfy `condition`.
    pub fn split_off(&mut self, condition: impl Fn(&Example) -> bool) -> Self {
        let (taken, kept): (Vec<_>, Vec<_>) =
            std::mem::take(self).queue.into_iter().partition(condition);
        *self = kept.into();
        taken.into()
    }

    pub fn append(&mut self, later: Self) {
        later
            .queue
            .into_iter()
            .for_each(|example| self.push(example));
    }

    pub fn shrink_to(&mut self, bytes: usize, actions: &ActionSet) {
        while self.index.bytes > bytes
            && let Some(oldest) = self.queue.pop_front()
        {
            let left = self.index.discount(&oldest);
            if let Some(round) = oldest
                .round
                .filter(|round| self.index.rounds.get(round) == Some(&self.index.departed))
            {
                self.index.rounds.remove(&round);
            }
            self.index.departed += 1;
            let is_scarce = 2 * (left + 1) * (self.index.groups.len() + 1) <= self.queue.len();
            if is_scarce && actions.is_active(oldest.group().0) {
                self.push(oldest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewarded(round: u64, action: u32) -> Example {
        let outcome = Outcome {
            action,
            reward: 1.0,
            probability: None,
            approved: None,
        };
        Example {
            round: Some(round),
            outcome: Some(outcome),
            ..Example::default()
        }
    }

    #[test]
    fn a_full_store_keeps_a_rare_action_and_the_newest_of_the_rest() {
        let actions: ActionSet = serde_json::from_str(r#"{"total": 2, "active": null}"#).unwrap();
        let (mut store, most) = (Examples::default(), 100 * size_of::<Example>());
        for round in 0..5000 {
            store.push(rewarded(round, u32::from(round < 5)));
            store.shrink_to(most, &actions);
        }
        let mut rounds: Vec<u64> = store.iter().filter_map(|example| example.round).collect();
        rounds.sort_unstable();
        assert_eq!(rounds, (0..5).chain(4905..5000).collect::<Vec<_>>());
        assert!(store.revise(3, |example| assert_eq!(example.round, Some(3))));
        assert!(!store.revise(100, |_| ()));
    }
}
