//! The `live` and `round` blocks of versions 1 and 2: decisions, counts, and trust in experts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::{Mean, Row, read_positional};
use crate::Result;
use crate::learning::posterior_from_earnings;
use crate::state::write;

/// Writes today's state of the live layer, and then that of the round.
pub fn upgrade(live: &[u8], round: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let ((names, mut book), rest): ((Vec<Name>, Book), _) = read_positional(live)?;
    // Version 1 ends before the closed decisions.
    let closed: Vec<(Name, Record)> = match rest {
        [] => Vec::new(),
        _ => read_positional(rest)?.0,
    };
    let (old, _): (OldRound, _) = read_positional(round)?;

    // The time of a closed decision was not saved. The latest that it can have been is now.
    let closed = closed.into_iter().map(|(id, record)| {
        let ticket = Ticket {
            id,
            given_id: false,
            time: book.now,
            note: None,
        };
        TicketedRecord::new(ticket, record)
    });
    let live = NewLive {
        names: NewNames {
            by_number: (0..).zip(names).collect(),
        },
        limits: book.limits,
        closed: closed.collect(),
        used_ids: book.used_ids,
        last_reward: (old.counts.rewards > 0).then_some(old.counts.decisions),
    };
    write(out, &live)?;

    let open = old.open.into_iter().filter_map(|(round, record)| {
        Some((
            round,
            TicketedRecord::new(book.tickets.remove(&round)?, record),
        ))
    });
    let predates_examples = old.fitted + old.counts.answers + old.counts.rewards > 0;
    let round = NewRound {
        seed: old.seed,
        now: book.now,
        actions: old.actions,
        open: open.collect(),
        gate_period: old.gate_period,
        counts: old.counts,
        learning: NewLearning {
            levels: old.levels,
            watch: old.watch,
            trust: old.trust.with_posteriors(),
            predates_examples,
            fitted: old.fitted,
            last_change: old.last_change,
            changes: old.changes,
        },
        reward_checksum: f64::NAN,
        recent_reward: old.recent_reward,
        recent_unrewarded: old.recent_unrewarded,
    };
    write(out, &round)
}

// What has been regrouped since.

#[derive(Serialize)]
struct NewLive {
    names: NewNames,
    limits: Limits,
    closed: Vec<TicketedRecord>,
    used_ids: Vec<Name>,
    last_reward: Option<u64>,
}

#[derive(Serialize)]
struct NewNames {
    by_number: BTreeMap<u32, Name>,
}

#[derive(Serialize)]
struct NewRound {
    seed: u64,
    now: f64,
    actions: ActionSet,
    open: BTreeMap<u64, TicketedRecord>,
    gate_period: GatePeriod,
    counts: Counts,
    learning: NewLearning,
    reward_checksum: f64,
    recent_reward: Mean,
    recent_unrewarded: Mean,
}

#[derive(Serialize)]
struct NewLearning {
    levels: Levels,
    watch: Watch,
    trust: Trust,
    predates_examples: bool,
    fitted: u64,
    last_change: u64,
    changes: u64,
}

#[derive(Serialize)]
struct TicketedRecord {
    #[serde(flatten)]
    ticket: Ticket,
    #[serde(flatten)]
    record: Record,
    answered_at: Option<f64>,
}

impl TicketedRecord {
    /// The time of an answer was not saved, so that of its decision stands in for it.
    fn new(ticket: Ticket, record: Record) -> Self {
        let answered_at = record.answer.is_some().then_some(ticket.time);
        Self {
            ticket,
            record,
            answered_at,
        }
    }
}

// The frozen structures.

#[derive(Deserialize)]
enum Name {
    Number(i64),
    Text(String),
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
        }
    }
}

#[derive(Deserialize)]
struct Book {
    limits: Limits,
    tickets: BTreeMap<u64, Ticket>,
    used_ids: Vec<Name>,
    now: f64,
    _cursors: [u64; 2],
}

#[derive(Deserialize)]
struct OldRound {
    seed: u64,
    actions: ActionSet,
    open: BTreeMap<u64, Record>,
    gate_period: GatePeriod,
    last_change: u64,
    counts: Counts,
    changes: u64,
    levels: Levels,
    watch: Watch,
    trust: Trust,
    fitted: u64,
    _seen: Seen,
    recent_reward: Mean,
    recent_unrewarded: Mean,
}

#[derive(Serialize, Deserialize)]
struct Limits {
    max_open: usize,
    reward_after: Option<f64>,
    default_reward: Option<f64>,
    answer_within: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Ticket {
    id: Name,
    given_id: bool,
    time: f64,
    note: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ActionSet {
    total: usize,
    active: Option<Vec<u32>>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    decision: Decision,
    row: Row,
    allowed: Option<Vec<u32>>,
    waiting: bool,
    answer: Option<Answer>,
    handed: Option<u32>,
    played: Option<Played>,
    given_up: bool,
    credence: f64,
    learned: Learned,
}

#[derive(Serialize, Deserialize)]
struct Decision {
    round: u64,
    action: u32,
    probability: f64,
    floor: f64,
    entropy: f64,
    ask: bool,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    expert: String,
    actions: Vec<u32>,
    rejected: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Played {
    action: u32,
    reward: f64,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    context: bool,
    outcome: bool,
    weight: f32,
    credence: f32,
}

#[derive(Serialize, Deserialize)]
struct GatePeriod {
    start: u64,
    horizon: Option<u64>,
    spent: u64,
}

#[derive(Serialize, Deserialize)]
struct Counts {
    decisions: u64,
    questions: u64,
    answers: u64,
    rewards: u64,
    expired: u64,
    expired_questions: u64,
}

#[derive(Serialize, Deserialize)]
struct Levels {
    all: Mean,
    low: Mean,
    high: Mean,
}

#[derive(Serialize, Deserialize)]
struct Watch {
    success: Mean,
    evidence: f64,
}

#[derive(Serialize, Deserialize)]
struct Trust {
    experts: BTreeMap<String, Standing>,
    pool: Standing,
    exposed: bool,
    agreed: Mean,
    own: Mean,
}

#[derive(Serialize, Deserialize)]
struct Standing {
    answers: u64,
    checked: u64,
    earns: Mean,
    own: Mean,
    breadth: Mean,
    agreement: Mean,
    #[serde(skip_deserializing)]
    posterior: [[f64; 8]; 8],
}

impl Trust {
    /// An expert's reliability used to follow from what their advice earned. Now it is a posterior.
    fn with_posteriors(mut self) -> Self {
        for standing in self.experts.values_mut() {
            let Standing { earns, breadth, .. } = standing;
            standing.posterior = posterior_from_earnings(earns.value, earns.weight, breadth.value);
        }
        self
    }
}

#[derive(Serialize, Deserialize)]
struct Seen {
    offered: u64,
    kept: Vec<Sighting>,
}

#[derive(Serialize, Deserialize)]
struct Sighting {
    round: u64,
    key: u64,
    action: u32,
    probability: f64,
    rank: f64,
}
