//! A stored example of the kernel learner, and what it says of each action's value.

use serde::{Deserialize, Serialize};

use super::regression::Interval;
use crate::data::RowBuf;
use crate::policy::Allowed;
use crate::round::Name;

/// What a round has shown, in the kernel learner's terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Finding {
    /// These actions are right, and the other allowed ones are wrong.
    Right(Vec<u32>),
    /// These actions are wrong. If that leaves just one, it is right.
    Wrong(Vec<u32>),
    /// This action earned this much, which says nothing of the others.
    Earned { action: u32, value: f32 },
}

/// A finding, and how far it can be believed, from 0 to 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub finding: Finding,
    pub weight: f32,
}

impl Finding {
    pub fn intervals(&self, allowed: Allowed, out: &mut [Interval]) {
        out.fill(Interval::ANY);
        let mut set = |action: u32, interval| out[action as usize] = interval;
        match self {
            Self::Right(actions) => {
                allowed
                    .iter()
                    .for_each(|action| set(action, Interval::WRONG));
                actions
                    .iter()
                    .for_each(|&action| set(action, Interval::RIGHT));
            }
            Self::Wrong(actions) => {
                if allowed.count() == actions.len() + 1 {
                    allowed
                        .iter()
                        .for_each(|action| set(action, Interval::RIGHT));
                }
                actions
                    .iter()
                    .for_each(|&action| set(action, Interval::WRONG));
            }
            &Self::Earned { action, value } => set(action, Interval::exactly(value)),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landmark {
    pub row: RowBuf,
    /// The round that it comes from. A later lesson of that round revises it.
    pub round: Option<u64>,
    /// The id of that round's decision.
    pub id: Option<Name>,
    /// It is an action's name, and so no sample of the contexts.
    pub is_name: bool,
    /// It names a right action, so an action that is added later starts as wrong here.
    pub is_labelled: bool,
    /// The credence of the advice that it follows; 0 if it follows a reward.
    pub credence: f32,
    /// The round's reward, kept in case the advice is discredited later.
    pub outcome: Option<Observation>,
}
