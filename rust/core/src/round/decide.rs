//! The first transition, and the looks at a context that change nothing.

use super::{Bandit, Decision, Record, State};
use crate::agents::{Agent, Assessment, Query};
use crate::data::Row;
use crate::gate::{Moment, Term};
use crate::policy::Allowed;
use crate::random::{Draws, Stream};
use crate::{Result, invalid, math};

/// A long batch is assessed in parts of about this many beliefs, so that its memory stays small.
const BELIEFS: usize = 1 << 20;

/// One context to decide.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub row: Row<'a>,
    /// Active actions, rising and not empty; `None` allows all.
    pub allowed: Option<&'a [u32]>,
    /// False where no question can be taken now.
    pub may_ask: bool,
    /// An earlier outcome to apply again, in place of the draw and the gate's word.
    pub recorded: Option<Decision>,
}

impl<'a> From<Row<'a>> for Request<'a> {
    fn from(row: Row<'a>) -> Self {
        Self {
            row,
            allowed: None,
            may_ask: true,
            recorded: None,
        }
    }
}

impl State {
    fn assess<'a>(
        &self,
        agent: &mut dyn Agent,
        requests: &[Request],
        first_round: Option<u64>,
        out: &'a mut Vec<Assessment>,
    ) -> Result<&'a [Assessment]> {
        if out.len() < requests.len() {
            out.resize_with(requests.len(), Assessment::default);
        }
        let out = &mut out[..requests.len()];
        out.iter_mut()
            .for_each(|one| one.belief.resize(self.actions.total(), 0.0));
        let query = |place: usize| Query {
            row: requests[place].row,
            allowed: self.actions.allowed(requests[place].allowed),
            round: first_round.map(|round| round + place as u64),
        };
        match requests.len() {
            1 => agent.assess(&[query(0)], out)?,
            count => agent.assess(&(0..count).map(query).collect::<Vec<_>>(), out)?,
        }
        if out.iter().any(|one| one.policy.choices.is_empty()) {
            let round = self.counts.decisions;
            return Err(invalid!(
                "the agent's scores are not finite in round {round}"
            ));
        }
        Ok(out)
    }
}

/// Rounding can put a uniform belief above ln(allowed), where a threshold must never ask.
fn entropy(belief: &[f32], allowed: Allowed) -> f64 {
    math::entropy(belief).clamp(0.0, (allowed.count() as f64).ln())
}

/// What the agent makes of one context.
pub struct Look<'a> {
    pub assessment: &'a Assessment,
    pub allowed: Allowed<'a>,
}

impl Look<'_> {
    pub fn entropy(&self) -> f64 {
        entropy(&self.assessment.belief, self.allowed)
    }

    pub fn probabilities(&self, out: &mut [f64]) {
        self.assessment.policy.probabilities(self.allowed, out);
    }
}

impl Bandit {
    /// Chooses for the rounds from `first` on, recording nothing. `spent` counts their questions.
    fn propose(
        &mut self,
        requests: &[Request],
        first: u64,
        now: f64,
        spent: &mut u64,
        out: &mut Vec<Decision>,
    ) -> Result<()> {
        let Self { parts, state, .. } = self;
        let assessments = state.assess(
            &mut *parts.agent,
            requests,
            Some(first),
            &mut self.assessments,
        )?;
        for ((request, Assessment { belief, policy }), round) in
            requests.iter().zip(assessments).zip(first..)
        {
            let allowed = state.actions.allowed(request.allowed);
            let entropy = entropy(belief, allowed);
            let wanted = parts.gate.ask(&Moment {
                row: request.row,
                belief,
                entropy,
                term: Term {
                    spent: *spent,
                    ..state.term(round, now)
                },
                calm: round - state.learning.last_change,
                draw: Draws::new(state.seed, Stream::Gate, round).uniform(),
            })?;
            let decision = request.recorded.unwrap_or_else(|| {
                let mut draws = Draws::new(state.seed, Stream::Action, round);
                let (action, probability) = policy.draw(allowed, &mut draws);
                let (floor, ask) = (policy.floor(allowed), wanted && request.may_ask);
                Decision {
                    round,
                    action,
                    probability,
                    floor,
                    entropy,
                    ask,
                }
            });
            *spent += u64::from(decision.ask);
            out.push(Decision { round, ..decision });
        }
        Ok(())
    }

    /// Decides some rounds, and appends the decisions to `out`. A window asks the agent once.
    pub fn decide(
        &mut self,
        requests: &[Request],
        now: f64,
        out: &mut Vec<Decision>,
    ) -> Result<()> {
        let (mut spent, from) = (self.state.tenure.spent, out.len());
        for part in requests.chunks(self.window().max(BELIEFS / self.actions())) {
            let first = self.round() + (out.len() - from) as u64;
            self.propose(part, first, now, &mut spent, out)?;
        }
        let state = &mut self.state;
        // Nothing is recorded until here, so a part that fails leaves no half-made decision.
        for (request, &decision) in requests.iter().zip(&out[from..]) {
            let record = Record {
                decision,
                time: now,
                row: request.row.into(),
                allowed: request.allowed.map(<[u32]>::to_vec),
                waiting: decision.ask,
                answer: None,
                handed: None,
                played: None,
                given_up: false,
                credence: 0.0,
                learned: Default::default(),
            };
            state.open.insert(decision.round, Box::new(record));
            if decision.ask {
                state.waiting.insert(decision.round);
            }
        }
        state.counts.decisions += requests.len() as u64;
        state.counts.questions += spent - state.tenure.spent;
        state.tenure.spent = spent;
        for decision in &out[from..] {
            self.transition(decision.round, |bandit, record| {
                let (learning, mut scope) = bandit.learning();
                learning.decided(&mut scope, record)
            })?;
        }
        Ok(())
    }

    /// The belief and the policy for each request, with nothing decided.
    pub fn look<'a>(
        &'a mut self,
        requests: &'a [Request],
    ) -> Result<impl Iterator<Item = Look<'a>>> {
        let state = &self.state;
        let assessments = state.assess(
            &mut *self.parts.agent,
            requests,
            None,
            &mut self.assessments,
        )?;
        let looks = requests.iter().zip(assessments);
        Ok(looks.map(|(request, assessment)| Look {
            assessment,
            allowed: state.actions.allowed(request.allowed),
        }))
    }

    /// The agent's estimates, a row of `actions()` after another.
    pub fn scores(&mut self, rows: &[Row], out: &mut Vec<f32>) -> Result<()> {
        out.resize(rows.len() * self.actions(), 0.0);
        self.parts.agent.scores(rows, out)
    }

    /// The allowed action with the highest of these scores; of several, the first.
    pub fn best(&self, scores: &[f32], allowed: Option<&[u32]>) -> u32 {
        let allowed = self.state.actions.allowed(allowed);
        let score = |action: u32| scores[action as usize];
        let most = match allowed {
            Allowed::All(_) => math::max(scores),
            Allowed::Only(_) => allowed.iter().map(score).fold(f32::MIN, f32::max),
        };
        let best = allowed.iter().find(|&action| score(action) == most);
        best.unwrap_or(allowed.nth(0))
    }
}
