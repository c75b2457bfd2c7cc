//! Everything that is known about one decision.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ActionSet, Name, Request};
use crate::accuracy::Forecast;
use crate::candidates::Candidates;
use crate::data::RowBuf;
use crate::panel::Question;
use crate::policy::Allowed;
use crate::ranking::Ranked;
use crate::state::is_default;

/// What the agent and the gate chose. The action is a number in the round, and a name in events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision<Action = u32> {
    /// How many decisions came before this one.
    pub round: u64,
    pub action: Action,
    /// The policy's probability of the action.
    pub probability: f64,
    /// No allowed action had a smaller probability than this.
    pub floor: f64,
    /// The entropy of the agent's belief, in nats.
    pub entropy: f64,
    /// Whether an expert is to be asked.
    pub ask: bool,
    /// The probability that the action is right.
    #[serde(default)]
    pub confidence: f64,
    /// The question was drawn at random, to measure the accuracy of what is decided alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit: bool,
    /// `None` for a decision that was recorded without it. Checks of that one teach no confidence.
    #[serde(default)]
    pub forecast: Option<Forecast>,
    /// In a proposal, the place in the panel of the expert to ask. Records and events name them.
    #[serde(skip)]
    pub addressee: Option<u16>,
}

impl<Action> Decision<Action> {
    /// The same decision, with its action written in another way.
    pub fn with_action<Other>(&self, action: Other) -> Decision<Other> {
        Decision {
            round: self.round,
            action,
            probability: self.probability,
            floor: self.floor,
            entropy: self.entropy,
            ask: self.ask,
            confidence: self.confidence,
            audit: self.audit,
            forecast: self.forecast,
            addressee: self.addressee,
        }
    }
}

/// The features of a context, and those of any candidates that came with it.
#[derive(Clone, Debug, Default)]
pub struct Features {
    pub row: RowBuf,
    pub candidates: Option<Arc<Candidates>>,
}

/// An expert's answer. Both lists are in ascending order. If both are empty, the expert abstained.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub expert: String,
    pub actions: Vec<u32>,
    pub rejected: Vec<u32>,
}

impl Answer {
    pub fn abstains(&self) -> bool {
        self.actions.is_empty() && self.rejected.is_empty()
    }

    /// Whether the answer is for or against an action; `None` if it says nothing about it.
    pub fn approves(&self, action: u32) -> Option<bool> {
        let says = !self.actions.is_empty() || self.rejected.contains(&action);
        says.then(|| self.actions.contains(&action))
    }
}

/// The action that was taken, and its reward.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Played {
    pub action: u32,
    pub reward: f64,
    /// No reward came in time, and the bandit's `default_reward` stands in for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_default: bool,
}

/// Which parts of a record the agent has been taught, so that none is taught twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    pub context: bool,
    pub outcome: bool,
    /// The total weight with which the answer has been taught.
    pub weight: f32,
    /// The answer's credence when it was last taught.
    pub credence: f32,
}

/// Which parts of a record must never be learned, because they were there while learning was off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub answer: bool,
    pub reward: bool,
}

/// A decision and what has followed it. It is *open* while a reward or an answer is awaited.
///
/// There can be 100,000 of these in a file, so fields at their default value are not saved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// `None` in a simulation, where decisions go by their round alone.
    pub id: Option<Name>,
    /// The caller chose the id, so it is refused if it comes again.
    #[serde(skip_serializing_if = "is_default")]
    pub given_id: bool,
    /// When it was decided, in seconds on the bandit's clock.
    pub time: f64,
    pub decision: Decision,
    #[serde(skip_serializing_if = "is_default")]
    pub row: RowBuf,
    /// `row` has been emptied to save memory, so nothing more can be learned from this record.
    #[serde(skip_serializing_if = "is_default")]
    pub features_dropped: bool,
    /// If the round brought candidates, its actions are positions among them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Arc<Candidates>>,
    /// Every place, if the caller asked for more than the first.
    #[serde(skip_serializing_if = "is_default")]
    pub ranking: Vec<Ranked>,
    /// The context as JSON, to show to the expert. Only an open decision that asked has it.
    #[serde(skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// The same for the candidates.
    #[serde(skip_serializing_if = "is_default")]
    pub candidates_note: Option<String>,
    /// The caller's own restriction, plus any other action that was advised or played; ascending.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed: Option<Vec<u32>>,
    /// Its question has been asked, and is neither answered nor withdrawn.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: bool,
    /// Who has been asked, where experts have prices.
    #[serde(skip_serializing_if = "is_default")]
    pub question: Option<Box<Question>>,
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<Answer>,
    #[serde(skip_serializing_if = "is_default")]
    pub answered_at: Option<f64>,
    /// The action that the answer led to, if the caller was handed one.
    #[serde(skip_serializing_if = "is_default")]
    pub handed: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub played: Option<Played>,
    /// It has stopped waiting for its reward.
    #[serde(skip_serializing_if = "is_default")]
    pub given_up: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: Withheld,
    /// The probability that the answer is right.
    #[serde(skip_serializing_if = "is_default")]
    pub credence: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub learned: Learned,
}

impl Record {
    pub fn awaits_reward(&self) -> bool {
        self.played.is_none() && !self.given_up
    }

    pub fn is_open(&self) -> bool {
        self.waiting || self.awaits_reward()
    }

    /// The action that was played or, until a reward says so, the last that the caller was handed.
    pub fn action(&self) -> u32 {
        let played = self.played.map(|played| played.action);
        played.or(self.handed).unwrap_or(self.decision.action)
    }

    /// Whether [`action`](Self::action) was taken from the expert's answer.
    pub fn by_expert(&self) -> bool {
        self.handed == Some(self.action())
    }

    /// Whether [`action`](Self::action) is the agent's own draw, with no expert behind it.
    pub fn played_own_choice(&self) -> bool {
        self.action() == self.decision.action && !self.by_expert()
    }

    /// Its context and its candidates, to assess them again.
    pub fn request(&self) -> Request<'_> {
        Request {
            candidates: self.candidates.as_ref(),
            ..self.row.row().into()
        }
    }

    /// The actions that were open to it.
    pub fn choices<'a>(&'a self, actions: &'a ActionSet) -> Allowed<'a> {
        match &self.candidates {
            Some(candidates) => Allowed::All(candidates.len()),
            None => actions.allowed(self.allowed.as_deref()),
        }
    }

    /// The ranking that the caller was handed last, in which an expert's action comes first.
    pub fn shown(&self) -> impl Iterator<Item = u32> {
        let first = self.handed.unwrap_or(self.decision.action);
        let ranked = self.ranking.iter().map(|ranked| ranked.action);
        let shown = [first]
            .into_iter()
            .chain(ranked.filter(move |&a| a != first));
        shown.take(self.ranking.len().max(1))
    }

    /// Where an action was shown, from 0. One that the caller chose counts as first.
    pub fn place_of(&self, action: u32) -> u32 {
        self.shown().position(|a| a == action).unwrap_or(0) as u32
    }

    /// The policy's probability of an action in its place; `None` if an expert or the caller put
    /// it there.
    pub fn probability_of(&self, action: u32) -> Option<f64> {
        if action == self.decision.action {
            return (self.handed != Some(action)).then_some(self.decision.probability);
        }
        let ranked = self.ranking.iter().find(|ranked| ranked.action == action)?;
        self.handed.is_none().then_some(ranked.probability)
    }

    /// Whether the caller was handed the agent's action, and then a different one from the expert.
    pub fn has_two_actions(&self) -> bool {
        self.handed.is_some_and(|a| a != self.decision.action)
    }

    /// Every action that the record mentions, some perhaps more than once.
    pub fn mentioned_actions(&self) -> impl Iterator<Item = u32> {
        let heard = self.question.iter().flat_map(|question| &question.heard);
        let advised = (self.answer.iter())
            .chain(heard.map(|heard| &heard.answer))
            .flat_map(|a| a.actions.iter().chain(&a.rejected));
        let listed = self.allowed.iter().flatten().chain(advised).copied();
        listed
            .chain([self.decision.action, self.action()])
            .chain(self.handed)
            .chain(self.ranking.iter().map(|ranked| ranked.action))
    }

    /// Frees the features and the context, after which nothing more is learned from the record.
    pub(super) fn drop_features(&mut self) {
        (self.row, self.note, self.features_dropped) = (RowBuf::default(), None, true);
        let ids = self.candidates.as_deref().map(Candidates::without_features);
        (self.candidates, self.candidates_note) = (ids.map(Arc::new), None);
    }

    /// Adds actions to `allowed`, because an agent can learn only about the actions listed there.
    pub(super) fn admit(&mut self, actions: &[u32]) {
        if let Some(allowed) = &mut self.allowed {
            allowed.extend(actions);
            allowed.sort();
            allowed.dedup();
        }
    }
}
