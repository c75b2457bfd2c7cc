//! The bandit as a program meets it, with named actions, ids and a clock.
//!
//! Every change takes the same three steps, each in a file of its own:
//! 1. `requests` and `expiry` work out what is to happen, as an [`Event`];
//! 2. `check` refuses an event that breaks a rule, before anything has changed;
//! 3. `apply` changes the state.
//!
//! An event that was stored earlier enters at the second step, through [`Live::apply`].

mod apply;
mod check;
mod clock;
mod corrections;
mod event;
mod expiry;
mod names;
mod requests;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io::{Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::round::Name;
pub use check::Source;
pub use event::{Advised, Change, Decided, Event, Expired, Profile, Recording, Rewarded};
pub use expiry::Limits;
pub use names::{ActionNames, Naming};

use crate::candidates::Candidates;
use crate::round::{Bandit, Decision, Parts, Record};
use crate::{Result, state};
use clock::ClockFilter;

/// All that is saved of this layer.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    names: ActionNames,
    limits: Limits,
    /// The decisions that closed last, oldest first. They can still be answered.
    closed: VecDeque<Box<Record>>,
    /// The callers' own ids that closed last, oldest first. They are refused if they come again.
    used_ids: VecDeque<Name>,
    /// How many decisions had been made when the latest reward came.
    last_reward: Option<u64>,
    /// The size of the features that have been kept since the latest reward.
    unrewarded_bytes: usize,
}

/// A decision and its ranking, by name. The ranking is empty unless the caller asked for one.
pub struct Choice {
    pub decision: Decision<Name>,
    pub ranking: Vec<(Name, f64)>,
}

pub struct Live {
    pub bandit: Bandit,
    /// The start of every id made here. It is not saved, so no load, copy or fork repeats an id.
    pub prefix: String,
    pub recording: Recording,
    /// The recorded events of requests, oldest first, until the caller takes them.
    pub events: Vec<Event>,
    /// What the user should be warned of, until the caller takes it.
    pub warnings: Vec<String>,
    saved: Saved,
    clock: ClockFilter,
    /// The round of each open decision, by its id.
    rounds: HashMap<Name, u64>,
    /// An index of `saved.used_ids`.
    used_ids: HashSet<Name>,
    /// No decision before this round awaits a reward, so the search for overdue ones starts here.
    first_awaiting_reward: u64,
}

impl Live {
    /// `bandit` must have one action for each name, and no open decision.
    pub fn new(bandit: Bandit, names: Vec<Name>, limits: Limits) -> Result<Self> {
        let names = ActionNames::new(names);
        Self::assemble(
            bandit,
            Saved {
                names,
                limits,
                ..Saved::default()
            },
        )
    }

    fn assemble(bandit: Bandit, mut saved: Saved) -> Result<Self> {
        saved.names.build_index(|action| bandit.is_active(action))?;
        let open = bandit.open().iter();
        Ok(Self {
            rounds: open
                .filter_map(|(&round, record)| Some((record.id.clone()?, round)))
                .collect(),
            used_ids: saved.used_ids.iter().cloned().collect(),
            bandit,
            saved,
            prefix: String::new(),
            recording: Recording::Nothing,
            events: Vec::new(),
            warnings: Vec::new(),
            clock: ClockFilter::default(),
            first_awaiting_reward: 0,
        })
    }

    /// Writes this layer's state, followed by what [`Bandit::save`] writes.
    pub fn save(&self, out: &mut dyn Write) -> Result<()> {
        state::write(out, &self.saved)?;
        self.bandit.save(out)
    }

    /// Puts what `save` wrote into fresh parts.
    pub fn restore(parts: Parts, input: &mut dyn Read) -> Result<Self> {
        let saved = state::read(input)?;
        Self::assemble(Bandit::restore(parts, input)?, saved)
    }

    pub fn actions(&self) -> &ActionNames {
        &self.saved.names
    }

    /// The names in a round that has these candidates, or none.
    pub fn naming<'a>(&'a self, candidates: Option<&'a Arc<Candidates>>) -> Naming<'a> {
        let actions = self.actions();
        Naming {
            actions,
            candidates,
        }
    }

    fn naming_in<'a>(&'a self, record: &'a Record) -> Naming<'a> {
        self.naming(record.candidates.as_ref())
    }

    /// What was decided in a record.
    pub fn choice(&self, record: &Record) -> Choice {
        let name = |action| self.naming_in(record).name(action);
        let ranking = record.ranking.iter();
        Choice {
            decision: record.decision.with_action(name(record.decision.action)),
            ranking: ranking.map(|x| (name(x.action), x.probability)).collect(),
        }
    }

    /// The experts who have prices.
    pub fn experts(&self) -> BTreeMap<&str, Profile> {
        let profiles = self.bandit.panel().members().iter().map(|member| {
            let actions = member.actions.as_ref().map(|actions| {
                let active = actions.iter().filter(|&&a| self.bandit.is_active(a));
                active.map(|&action| self.actions().name(action)).collect()
            });
            let price = member.price;
            (&*member.name, Profile { price, actions })
        });
        profiles.collect()
    }

    /// The decisions that wait for an answer, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = &Record> {
        let waiting = self.bandit.waiting().iter();
        waiting.map(|round| &*self.bandit.open()[round])
    }

    /// The decision with this id, if it waits for an answer.
    pub fn question(&self, id: &Name) -> Option<&Record> {
        self.find_open(id).ok().filter(|record| record.waiting)
    }

    /// Turns a reading of the clock into the time of a request.
    pub fn read_clock(&mut self, reading: f64) -> f64 {
        let longest_deadline = self.saved.limits.longest_deadline();
        let time = self.clock.read(reading, longest_deadline).unwrap_or_else(|believed| {
            let hours = (reading - believed) / 3600.0;
            self.warnings.push(format!(
                "the clock jumped by {hours:+.0} hours, which is ignored unless its next reading agrees"
            ));
            believed
        });
        clock::advance(self.bandit.time(), time)
    }

    /// Believes the next reading, whatever it is. Call this when the clock is replaced.
    pub fn trust_clock(&mut self) {
        self.clock = ClockFilter::default();
    }
}
