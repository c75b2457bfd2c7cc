//! Making a decision, and assessing a context without making one.

use std::sync::Arc;

use super::{ActionSet, Bandit, Decision, Parts, Record, State};
use crate::accuracy::{Calibrator, Forecast, Signals, familiarity, top_action};
use crate::agents::{Agent, Assessment, Query, shared};
use crate::candidates::Candidates;
use crate::data::Row;
use crate::gate::{Gate, GateInput, GateProgress};
use crate::policy::Allowed;
use crate::random::{Draws, Stream};
use crate::ranking::{Ranked, Rankings};
use crate::{Result, invalid, math};

/// A long batch is assessed in parts of at most this many rows × actions, to bound its memory.
const MAX_BELIEFS: usize = 1 << 20;

/// One context to decide.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub row: Row<'a>,
    /// Active actions, in ascending order and not empty; `None` allows all.
    pub allowed: Option<&'a [u32]>,
    /// For a bandit that has no actions: those of this round.
    pub candidates: Option<&'a Arc<Candidates>>,
    /// How many places to fill; at least 1.
    pub top: usize,
    /// False if the caller cannot take a question now.
    pub may_ask: bool,
}

impl<'a> From<Row<'a>> for Request<'a> {
    fn from(row: Row<'a>) -> Self {
        Self {
            row,
            allowed: None,
            candidates: None,
            top: 1,
            may_ask: true,
        }
    }
}

/// A decision that has not been recorded yet, with its ranking if one was asked for.
pub type Proposal = (Decision, Vec<Ranked>);

impl State {
    /// How many actions a request's assessment covers, allowed or not.
    fn width(&self, request: &Request) -> usize {
        (request.candidates).map_or(self.actions.total(), |candidates| candidates.len())
    }

    /// Asks the agent about each request, reusing the buffers in `out`.
    ///
    /// `first_round` is `None` if nothing is being decided.
    pub(super) fn ask_agent<'a>(
        &mut self,
        agent: &mut dyn Agent,
        requests: &[Request],
        first_round: Option<u64>,
        out: &'a mut Vec<Assessment>,
    ) -> Result<&'a mut [Assessment]> {
        if out.len() < requests.len() {
            out.resize_with(requests.len(), Assessment::default);
        }
        let out = &mut out[..requests.len()];
        for (one, request) in out.iter_mut().zip(requests) {
            if request.candidates.is_some() && !self.actions.per_round {
                return Err(shared::has_actions());
            }
            one.belief.resize(self.width(request), 0.0);
        }
        let query = |place: usize| Query {
            row: requests[place].row,
            allowed: allowed(&self.actions, &requests[place]),
            candidates: requests[place].candidates,
            round: first_round.map(|round| round + place as u64),
        };
        match requests.len() {
            1 => self.learning.assess(agent, &[query(0)], out)?,
            count => {
                self.learning
                    .assess(agent, &(0..count).map(query).collect::<Vec<_>>(), out)?
            }
        }
        if out.iter().any(|one| one.policy.choices.is_empty()) {
            let round = self.counts.decisions;
            return Err(invalid!(
                "the agent's scores are not finite in round {round}"
            ));
        }
        Ok(out)
    }

    /// The agent's assessments, revised for the fallback and for a gate that forbids exploring.
    fn assess<'a>(
        &mut self,
        parts: &mut Parts,
        requests: &[Request],
        first_round: Option<u64>,
        out: &'a mut Vec<Assessment>,
    ) -> Result<&'a [Assessment]> {
        let out = self.ask_agent(&mut *parts.agent, requests, first_round, out)?;
        for (request, assessment) in requests.iter().zip(&mut *out) {
            if let Some(fallback) = &self.fallback
                && self.actions.is_active(fallback.action)
                && (request.allowed).is_none_or(|only| only.contains(&fallback.action))
            {
                fallback.revise(assessment);
            }
            if parts.gate.target().is_some() {
                let Assessment { belief, policy, .. } = assessment;
                policy.reset(0.0);
                policy.vote(belief, math::max(belief));
            }
        }
        Ok(out)
    }

    /// Draws one round's action, and lets the gate say whether to ask or to audit.
    fn choose(
        &self,
        gate: &mut dyn Gate,
        request: &Request,
        assessment: &Assessment,
        round: u64,
        progress: GateProgress,
    ) -> Result<Proposal> {
        let Assessment { belief, policy, .. } = assessment;
        let draws = |stream| Draws::new(self.seed, stream, round);
        let allowed = allowed(&self.actions, request);
        let (action, probability) = policy.draw(allowed, &mut draws(Stream::Action));
        let (mut ranking, mut floor) = (Vec::new(), policy.floor(allowed));
        if request.top > 1 {
            let rankings = Rankings::new(assessment, allowed);
            let first = Ranked {
                action,
                probability,
            };
            let is_uniform = policy.is_uniform(&mut draws(Stream::Action));
            ranking = rankings.draw(first, is_uniform, request.top, &mut draws(Stream::Ranking));
            floor = rankings.floor();
        }
        let judge = |action| {
            let signals = Signals::new(belief, action, assessment.familiarity);
            (signals, self.monitor.calibrator.confidence(&signals))
        };
        let (signals, confidence) = judge(action);
        let (top_signals, top_confidence) = match belief[action as usize] == math::max(belief) {
            true => (signals, confidence),
            false => judge(top_action(belief)),
        };
        let last_change = self.learning.last_change;
        let input = GateInput {
            row: request.row,
            belief,
            entropy: entropy(belief, allowed),
            signals: top_signals,
            confidence: top_confidence,
            monitor: &self.monitor,
            panel: &self.panel,
            progress,
            calm: round - last_change,
            fitted: self.fitted.rows * u64::from(self.fitted.round >= last_change),
            lessons: self.counts.answers + self.counts.rewards + self.fitted.rows,
            draw: draws(Stream::Gate).uniform(),
        };
        let wants_to_ask = gate.ask(&input)?;
        let audit_probability = match !wants_to_ask && request.may_ask {
            true => gate.audit_probability(&input),
            false => 0.0,
        };
        let audit = audit_probability > 0.0 && draws(Stream::Audit).uniform() < audit_probability;
        let mut ask = audit || (wants_to_ask && request.may_ask);
        let mut addressee = None;
        if ask && !self.panel.members().is_empty() {
            let offer = input.offer(self.terms(gate, &progress), audit);
            (ask, addressee) = (offer.is_some(), offer.map(|offer| offer.place as u16));
        }
        let decision = Decision {
            round,
            action,
            probability,
            floor,
            entropy: input.entropy,
            ask,
            confidence,
            audit: audit && ask,
            addressee,
            forecast: Some(Forecast {
                signals,
                audit_probability: audit_probability as f32,
            }),
        };
        Ok((decision, ranking))
    }
}

/// The actions open to a request.
fn allowed<'a>(actions: &'a ActionSet, request: &Request<'a>) -> Allowed<'a> {
    match request.candidates {
        Some(candidates) => Allowed::new(request.allowed, candidates.len()),
        None => actions.allowed(request.allowed),
    }
}

/// The entropy of a belief, in nats. It takes time in proportion to the allowed actions.
///
/// The result is clamped, because rounding can put a uniform belief above ln(allowed), and an
/// entropy gate with that threshold must never ask.
fn entropy(belief: &[f32], allowed: Allowed) -> f64 {
    let entropy = match allowed {
        Allowed::Only(actions) if 2 * actions.len() < belief.len() => math::entropy(
            &actions
                .iter()
                .map(|&a| belief[a as usize])
                .collect::<Vec<_>>(),
        ),
        _ => math::entropy(belief),
    };
    entropy.clamp(0.0, (allowed.count() as f64).ln())
}

/// The agent's assessment of one context, with the actions that were allowed.
pub struct Look<'a> {
    pub assessment: &'a Assessment,
    pub allowed: Allowed<'a>,
    calibrator: &'a Calibrator,
}

impl Look<'_> {
    /// The probability that this action is right.
    pub fn confidence(&self, action: u32) -> f64 {
        let signals = Signals::new(&self.assessment.belief, action, self.assessment.familiarity);
        self.calibrator.confidence(&signals)
    }

    pub fn familiarity(&self) -> f32 {
        familiarity(self.assessment)
    }

    pub fn entropy(&self) -> f64 {
        entropy(&self.assessment.belief, self.allowed)
    }

    /// Each action's probability of taking this place of a ranking, from 0.
    pub fn probabilities(&self, place: usize, out: &mut [f64]) {
        match place {
            0 => self.assessment.policy.probabilities(self.allowed, out),
            _ => Rankings::new(self.assessment, self.allowed).probabilities(place, out),
        }
    }
}

impl Bandit {
    /// Draws an action and consults the gate for each of the next rounds, and appends to `out`.
    ///
    /// Nothing is recorded until [`open_record`](Self::open_record), so an agent or a gate that
    /// fails leaves no half-made decision. Only the gate, and a recurrent agent, remember the call.
    pub fn propose(
        &mut self,
        requests: &[Request],
        now: f64,
        out: &mut Vec<Proposal>,
    ) -> Result<()> {
        let widths = requests.iter().map(|request| self.state.width(request));
        let part_size = self.window().max(MAX_BELIEFS / widths.fold(1, usize::max));
        let Self {
            parts,
            state,
            assessments,
            ..
        } = self;
        let (mut round, mut spent) = (state.counts.decisions, state.gate_period.spent);
        let mut promised = 0.0;
        for part in requests.chunks(part_size) {
            let assessed = state.assess(parts, part, Some(round), assessments)?;
            for (request, assessment) in part.iter().zip(assessed) {
                let progress = GateProgress {
                    spent,
                    promised,
                    ..state.gate_progress(round, now)
                };
                let (decision, ranking) =
                    state.choose(&mut *parts.gate, request, assessment, round, progress)?;
                out.push((decision, ranking));
                spent += u64::from(decision.ask);
                let price = |place| state.panel.members()[usize::from(place)].price;
                promised += decision.addressee.map_or(0.0, price);
                round += 1;
            }
        }
        Ok(())
    }

    /// Records a decision as that of the next round, at the present time.
    pub fn open_record(&mut self, mut record: Box<Record>, addressee: Option<&str>) {
        if let Some(expert) = addressee.filter(|_| record.decision.ask) {
            self.address(&mut record, expert);
        }
        let (state, ask) = (&mut self.state, record.decision.ask);
        let round = state.counts.decisions;
        (record.decision.round, record.time, record.waiting) = (round, state.now, ask);
        state.counts.decisions += 1;
        state.monitor.decided(&record.decision);
        if ask {
            state.waiting.insert(round);
            state.counts.questions += 1;
            state.gate_period.spent += 1;
        }
        if !state.frozen {
            let (learning, mut scope) = self.learning();
            learning.decided(&mut scope, &record);
        }
        self.state.open.insert(round, record);
    }

    /// [`propose`](Self::propose) and [`open_record`](Self::open_record) in one call.
    pub fn decide(
        &mut self,
        requests: &[Request],
        now: f64,
        out: &mut Vec<Proposal>,
    ) -> Result<()> {
        let first = out.len();
        self.propose(requests, now, out)?;
        self.set_time(now);
        for (request, (decision, ranking)) in requests.iter().zip(&out[first..]) {
            let record = Box::new(Record {
                decision: *decision,
                ranking: ranking.clone(),
                row: request.row.into(),
                candidates: request.candidates.cloned(),
                allowed: request.allowed.map(<[u32]>::to_vec),
                ..Record::default()
            });
            self.open_record(record, None);
        }
        Ok(())
    }

    /// The belief and the policy for each request, with nothing decided.
    pub fn look<'a>(
        &'a mut self,
        requests: &'a [Request],
    ) -> Result<impl Iterator<Item = Look<'a>>> {
        let state = &mut self.state;
        let assessments = state.assess(&mut self.parts, requests, None, &mut self.assessments)?;
        let looks = requests.iter().zip(assessments);
        Ok(looks.map(|(request, assessment)| Look {
            assessment,
            allowed: allowed(&state.actions, request),
            calibrator: &state.monitor.calibrator,
        }))
    }

    /// The agent's estimates for every action or candidate of each request in turn.
    pub fn scores(&mut self, requests: &[Request], out: &mut Vec<f32>) -> Result<()> {
        let agent = &mut self.parts.agent;
        if requests.iter().all(|request| request.candidates.is_none()) {
            let rows: Vec<Row> = requests.iter().map(|request| request.row).collect();
            out.resize(rows.len() * self.state.actions.total(), 0.0);
            return agent.scores(&rows, out);
        }
        out.clear();
        for request in requests {
            let (candidates, start) = (shared::required(request.candidates)?, out.len());
            out.resize(start + candidates.len(), 0.0);
            agent.score_candidates(request.row, candidates, &mut out[start..])?;
        }
        Ok(())
    }

    /// The best allowed action of each request, given their [`scores`](Self::scores). Of several
    /// with the highest score, it is the first.
    pub fn best<'a>(
        &'a self,
        requests: &'a [Request],
        mut scores: &'a [f32],
    ) -> impl Iterator<Item = u32> {
        requests.iter().map(move |request| {
            let own;
            (own, scores) = scores.split_at(self.state.width(request));
            best(own, allowed(&self.state.actions, request))
        })
    }
}

fn best(scores: &[f32], allowed: Allowed) -> u32 {
    let score = |action: u32| scores[action as usize];
    let most = match allowed {
        Allowed::All(_) => math::max(scores),
        Allowed::Only(_) => allowed.iter().map(score).fold(f32::MIN, f32::max),
    };
    let best = allowed.iter().find(|&action| score(action) == most);
    best.unwrap_or(allowed.nth(0))
}
