//! The parts of a bandit, from Python: a built-in's (name, settings as JSON), or an adapter from
//! `cbhf._parts.adapters` around the user's object.

mod agent;
pub mod batch;
mod candidate_agent;
mod others;

use cbhf_core::agents::{Agent, shared};
use cbhf_core::expert::Expert;
use cbhf_core::gate::Gate;
use cbhf_core::round::Parts;
use cbhf_core::{agents, expert, feedback, gate};
use pyo3::prelude::*;

use crate::error::OrRaise;
pub use agent::{Mailbox, PythonAgent, Table};
use candidate_agent::PythonCandidateAgent;
use others::PythonPart;

#[derive(FromPyObject)]
pub enum Part {
    BuiltIn(String, String),
    Python(Py<PyAny>),
}

impl Part {
    pub fn built_in_name(&self) -> Option<&str> {
        match self {
            Self::BuiltIn(name, _) => Some(name),
            Self::Python(_) => None,
        }
    }

    pub fn into_gate(self) -> PyResult<Box<dyn Gate>> {
        match self {
            Self::BuiltIn(name, json) => gate::build(&name, &json).or_raise(),
            Self::Python(adapter) => Ok(Box::new(PythonPart(adapter))),
        }
    }

    pub fn into_expert(self) -> PyResult<Box<dyn Expert>> {
        match self {
            Self::BuiltIn(name, json) => expert::build(&name, &json).or_raise(),
            Self::Python(adapter) => Ok(Box::new(PythonPart(adapter))),
        }
    }

    pub fn into_feedback(self) -> PyResult<Box<dyn feedback::Feedback>> {
        match self {
            Self::BuiltIn(name, json) => feedback::build(&name, &json).or_raise(),
            Self::Python(adapter) => Ok(Box::new(PythonPart(adapter))),
        }
    }
}

/// An agent, or one for candidates and whether those are fixed actions with features.
#[derive(FromPyObject)]
pub enum AgentPart {
    Shared(Part, bool),
    Plain(Part),
}

impl AgentPart {
    pub fn built_in_name(&self) -> Option<&str> {
        let (Self::Shared(part, _) | Self::Plain(part)) = self;
        part.built_in_name()
    }

    fn into_agent(self, py: Python, seed: u64) -> PyResult<Box<dyn Agent>> {
        Ok(match self {
            Self::Plain(Part::BuiltIn(name, json)) => {
                agents::build(&name, &json, seed).or_raise()?
            }
            Self::Plain(Part::Python(adapter)) => {
                Box::new(PythonAgent::new(adapter.into_bound(py))?)
            }
            Self::Shared(Part::BuiltIn(name, json), false) => {
                shared::build(&name, &json, seed).or_raise()?
            }
            Self::Shared(Part::Python(adapter), false) => {
                Box::new(PythonCandidateAgent::new(adapter))
            }
            Self::Shared(part, true) => Box::new(shared::Described::new(
                Self::Shared(part, false).into_agent(py, seed)?,
            )),
        })
    }
}

/// The agent, the gate and the feedback.
pub type GivenParts = (AgentPart, Part, Part);

pub fn build(py: Python, (agent, gate, feedback): GivenParts, seed: u64) -> PyResult<Parts> {
    Ok(Parts {
        agent: agent.into_agent(py, seed)?,
        gate: gate.into_gate()?,
        feedback: feedback.into_feedback()?,
    })
}
