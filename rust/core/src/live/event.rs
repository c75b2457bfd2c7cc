//! The changes that a live bandit goes through.
//!
//! An event names actions and decisions as the caller does, and holds the result of every draw.
//! So it can be stored, and applied again to a copy of the bandit or to another one.
//! `cbhf.events` has a Python class for each kind, with the same fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Limits;
use crate::round::{Accounts, Decision, Ids, Name, Selection};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// In seconds on the bandit's clock.
    pub time: f64,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    Decided(Decided),
    Advised(Advised),
    Rewarded(Rewarded),
    Expired(Expired),
    /// The caller said what a waiting question costs.
    Charged {
        id: Name,
        amount: f64,
    },
    /// The addressee gave no answer. Unless it was passed on, the question was withdrawn.
    Declined {
        id: Name,
        passed_to: Option<String>,
    },
    AccountsSet {
        accounts: Accounts,
    },
    ExpertsSet {
        experts: BTreeMap<String, Profile>,
    },
    /// All but the `keep` newest open decisions lost their features, since no rewards were coming.
    FeaturesDropped {
        keep: usize,
    },
    /// Every open decision was closed, and all ids and the time were forgotten.
    OpenForgotten,
    ActionAdded {
        action: Name,
    },
    ActionRemoved {
        action: Name,
    },
    ActionRenamed {
        action: Name,
        to: Name,
    },
    ActionsMerged {
        actions: Vec<Name>,
        into: Name,
    },
    Retracted(Selection),
    /// Any earlier answer to the decision was retracted, and this one given instead.
    AnswerChanged(Advised),
    Erased {
        ids: Ids,
    },
    LimitsSet(Limits),
    LearningSet {
        enabled: bool,
    },
}

/// A decision was made. Its features and any candidates travel beside the event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decided {
    pub id: Name,
    /// The caller chose the id.
    pub given_id: bool,
    pub allowed: Option<Vec<Name>>,
    /// The addressee of its question, where experts have prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expert: Option<String>,
    /// Every place and its probability, if the caller asked for more than the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Vec<Name>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Vec<f64>>,
    #[serde(flatten)]
    pub decision: Decision<Name>,
}

/// An expert answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advised {
    pub id: Name,
    pub expert: String,
    pub actions: Vec<Name>,
    pub rejected: Vec<Name>,
    /// The action that the caller was handed because of the answer.
    pub led_to: Option<Name>,
    /// The expert who was asked next, to check this answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_to: Option<String>,
}

/// What an expert's answer costs, and the actions to which a specialist is limited.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    pub price: f64,
    pub actions: Option<Vec<Name>>,
}

/// A reward came.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rewarded {
    pub id: Name,
    pub reward: f64,
    pub played: Name,
    /// Further actions that were shown, with their rewards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<(Name, f64)>,
    /// The right action, if the caller learned it along with the reward.
    pub correct: Option<Name>,
}

/// A decision stopped waiting for the answer to its `question`, or its `reward`, or both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expired {
    pub id: Name,
    pub question: bool,
    pub reward: bool,
    /// The default reward, if it was given one.
    pub default: Option<f64>,
}

impl Change {
    /// Only these move the bandit's time. So an operator can set a bandit up today, and then give
    /// it the decisions of last week.
    pub(super) fn is_step_of_round(&self) -> bool {
        matches!(
            self,
            Self::Decided(_)
                | Self::Advised(_)
                | Self::Rewarded(_)
                | Self::Expired(_)
                | Self::Charged { .. }
                | Self::Declined { .. }
        )
    }

    /// Whether applying it can take time in proportion to all the examples or open decisions.
    pub fn may_take_long(&self) -> bool {
        matches!(
            self,
            Self::ActionsMerged { .. }
                | Self::Retracted(_)
                | Self::AnswerChanged(_)
                | Self::Erased { .. }
                | Self::OpenForgotten
        )
    }

    /// The actions that a step of a round refers to, each with the argument that gave it.
    pub(super) fn actions(&self) -> impl Iterator<Item = (&'static str, &Name)> {
        let (one, none) = (std::slice::from_ref, ("", &[][..]));
        let (lists, others) = match self {
            Self::Decided(decided) => (
                [
                    ("decision", one(&decided.decision.action)),
                    ("allowed", decided.allowed.as_deref().unwrap_or_default()),
                    ("ranking", decided.ranking.as_deref().unwrap_or_default()),
                ],
                &[][..],
            ),
            Self::Advised(advised) | Self::AnswerChanged(advised) => (
                [
                    ("actions", &advised.actions[..]),
                    ("rejected", &advised.rejected),
                    ("led_to", advised.led_to.as_slice()),
                ],
                &[][..],
            ),
            Self::Rewarded(rewarded) => (
                [
                    ("played", one(&rewarded.played)),
                    ("correct", rewarded.correct.as_slice()),
                    none,
                ],
                &rewarded.others[..],
            ),
            _ => ([none; 3], &[][..]),
        };
        let listed = lists.into_iter();
        let listed = listed.flat_map(|(argument, names)| names.iter().map(move |x| (argument, x)));
        listed.chain(others.iter().map(|other| ("reward", &other.0)))
    }
}

/// Which events a bandit keeps for its caller. Keeping none is fastest.
#[derive(Clone, Copy, Debug, Default)]
pub enum Recording {
    #[default]
    Nothing,
    Expiries,
    Everything,
}

impl Recording {
    pub(super) fn wants(self, change: &Change) -> bool {
        match self {
            Self::Nothing => false,
            Self::Expiries => matches!(change, Change::Expired(_)),
            Self::Everything => true,
        }
    }
}
