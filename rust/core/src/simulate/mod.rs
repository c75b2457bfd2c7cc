//! A simulation is the live bandit, fed from a data set: one loop over the round's transitions.

pub mod held_out;
mod trace;

use std::collections::VecDeque;
use std::time::Instant;

use serde::Deserialize;

pub use trace::{Entry, Trace};

use crate::data::Rows;
use crate::expert::{Expert, Question};
use crate::pulse::Pulse;
use crate::random::{Draws, Stream};
use crate::regret::Ledger;
use crate::round::{Answer, Bandit, Decision, Request, Timing};
use crate::{Result, invalid};

/// Contexts, and the actions that are right for each.
#[derive(Clone, Copy)]
pub struct Labelled<'a> {
    features: Rows<'a>,
    labels: Rows<'a>,
}

impl<'a> Labelled<'a> {
    pub fn new(features: Rows<'a>, labels: Rows<'a>, actions: usize) -> Result<Self> {
        if features.is_empty() || features.len() != labels.len() || labels.width() != actions {
            return Err(invalid!(
                "data: it needs rows, each with labels over {actions} actions"
            ));
        }
        Ok(Self { features, labels })
    }

    pub fn features(&self) -> Rows<'a> {
        self.features
    }

    /// 1 for a right action and otherwise 0 (Seraj et al., Eq. 14).
    fn reward(&self, row: usize, action: u32) -> f64 {
        f64::from(self.labels.row(row).indices.binary_search(&action).is_ok())
    }
}

/// How rewards reach the bandit. The ledger always enters the true 0 or 1.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Rewards {
    /// In rounds.
    pub delay: u64,
    /// The share that ever arrive.
    pub arrive: f64,
    /// The probability that a right action pays.
    pub pays: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Plan {
    pub rounds: u64,
    pub evaluate_every: Option<u64>,
    pub rewards: Rewards,
}

/// Held-out reward after some rounds.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub round: u64,
    pub greedy: f64,
    pub sampled: f64,
}

/// What is on its way to the bandit, as (round decided, content); `None` never arrives.
type Post<T> = VecDeque<(u64, Option<T>)>;

pub struct Simulation<'b> {
    pub bandit: &'b mut Bandit,
    pub ledger: Ledger,
    pub trace: Trace,
    pub curve: Vec<Point>,
    /// Time in the loop, without held-out scoring.
    pub seconds: f64,
    expert: Box<dyn Expert>,
    plan: Plan,
    /// The present pass over the data, and its order of rows.
    pass: Option<u64>,
    order: Vec<usize>,
    upcoming: Vec<usize>,
    decisions: Vec<Decision>,
    answers: Post<Answer>,
    rewards: Post<(u32, f64)>,
}

impl<'b> Simulation<'b> {
    /// `bandit` must not have decided anything yet.
    pub fn new(bandit: &'b mut Bandit, expert: Box<dyn Expert>, plan: Plan) -> Result<Self> {
        Ok(Self {
            bandit,
            ledger: Ledger::default(),
            trace: Trace::for_rounds(plan.rounds)?,
            curve: Vec::new(),
            seconds: 0.0,
            expert,
            plan,
            pass: None,
            order: Vec::new(),
            upcoming: Vec::new(),
            decisions: Vec::new(),
            answers: Post::new(),
            rewards: Post::new(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.bandit.round() >= self.plan.rounds
    }

    /// The rows that the next [`step`](Self::step) will decide. Each pass has a fresh shuffle.
    pub fn upcoming(&mut self, train: &Labelled) -> &[usize] {
        let (first, rows) = (self.bandit.round(), train.features.len() as u64);
        self.upcoming.clear();
        for round in first..self.plan.rounds.min(first + self.bandit.window() as u64) {
            let pass = round / rows;
            if self.pass.replace(pass) != Some(pass) {
                let mut draws = Draws::new(self.bandit.seed(), Stream::Order, pass);
                self.order = draws.permutation(rows as usize);
            }
            let ahead = &self.order[(round % rows) as usize..];
            self.upcoming.push(ahead[0]);
            // Shuffled rows come from all over memory.
            if let [_, _, soon, _, later, ..] = *ahead {
                train.features.prefetch(soon, later);
                train.labels.prefetch(soon, later);
            }
        }
        &self.upcoming
    }

    /// Plays one window of rounds. After the last, what has not arrived expires.
    pub fn step(&mut self, train: &Labelled) -> Result<()> {
        self.upcoming(train);
        let request = |&row: &usize| Request::from(train.features.row(row));
        self.decisions.clear();
        match &self.upcoming[..] {
            [row] => self
                .bandit
                .decide(&[request(row)], 0.0, &mut self.decisions)?,
            rows => {
                let requests: Vec<Request> = rows.iter().map(request).collect();
                self.bandit.decide(&requests, 0.0, &mut self.decisions)?;
            }
        }
        for place in 0..self.decisions.len() {
            let decision = self.decisions[place];
            self.play(train, self.upcoming[place], decision)?;
            self.deliver(decision.round)?;
        }
        if self.is_done() {
            self.bandit.expire_all()?;
        }
        self.bandit.flush()
    }

    /// Whether the last step passed a multiple of `evaluate_every`, or ended such a run.
    pub fn is_due_for_scoring(&self) -> bool {
        let scored = self.curve.last().map_or(0, |point| point.round);
        let passed = |every| self.bandit.round() / every > scored / every || self.is_done();
        self.plan.evaluate_every.is_some_and(passed)
    }

    /// Adds a point to the curve of held-out reward.
    pub fn score(&mut self, test: &Labelled, pulse: &mut Pulse) -> Result<()> {
        self.curve.push(Point {
            round: self.bandit.round(),
            greedy: held_out::greedy(test, self.bandit, pulse)?,
            sampled: held_out::sampled(test, self.bandit, pulse)?,
        });
        Ok(())
    }

    /// The held-out reward of the agent's best action, once the run is over.
    pub fn held_out(&mut self, test: &Labelled, pulse: &mut Pulse) -> Result<f64> {
        match self.curve.last() {
            Some(last) => Ok(last.greedy),
            None => held_out::greedy(test, self.bandit, pulse),
        }
    }

    /// Plays every round.
    pub fn run(
        &mut self,
        train: &Labelled,
        test: Option<&Labelled>,
        pulse: &mut Pulse,
    ) -> Result<()> {
        while !self.is_done() {
            let (started, from) = (Instant::now(), self.bandit.round());
            // Reading the clock costs a few per cent of a fast round, so it is read for several.
            loop {
                self.step(train)?;
                if self.bandit.round() >= from + 16 || self.is_done() || self.is_due_for_scoring() {
                    break;
                }
            }
            self.seconds += started.elapsed().as_secs_f64();
            if let Some(test) = test.filter(|_| self.is_due_for_scoring()) {
                self.score(test, pulse)?;
            }
            pulse.beat(self.bandit.round())?;
        }
        Ok(())
    }

    fn play(&mut self, train: &Labelled, row: usize, decision: Decision) -> Result<()> {
        let (seed, round, labels) = (self.bandit.seed(), decision.round, train.labels);
        let mut handed = None;
        if decision.ask {
            let answer = self.expert.answer(&Question {
                seed,
                round,
                row,
                labels,
            })?;
            answer
                .iter()
                .for_each(|a| self.trace.answer(round, &a.actions));
            match answer {
                Some(answer) if self.expert.delay() == 0 => {
                    handed = self.bandit.advise(round, answer, Timing::InTime)?;
                }
                late => self.answers.push_back((round, late)),
            }
        }
        let played = handed.unwrap_or(decision.action);
        let reward = train.reward(row, played);
        let best = f64::from(!labels.row(row).indices.is_empty());
        let regret = self.ledger.enter(best, reward, decision.ask);
        self.trace.entries.push(Entry {
            row: row as u32,
            decision,
            played,
            by_expert: handed.is_some(),
            reward: reward as f32,
            regret: regret as f32,
        });

        let Rewards {
            arrive,
            pays,
            low,
            high,
            ..
        } = self.plan.rewards;
        let mut draws = Draws::new(seed, Stream::Reward, round);
        let paid = if draws.uniform() < pays * reward {
            high
        } else {
            low
        };
        let arriving = (draws.uniform() < arrive).then_some((played, paid));
        self.rewards.push_back((round, arriving));
        Ok(())
    }

    /// Hands over what is due by the end of round `now`.
    fn deliver(&mut self, now: u64) -> Result<()> {
        fn due<T>(post: &mut Post<T>, delay: u64, now: u64) -> Option<(u64, Option<T>)> {
            post.front().filter(|item| now - item.0 >= delay)?;
            post.pop_front()
        }
        while let Some((round, answer)) = due(&mut self.answers, self.expert.delay(), now) {
            match answer {
                Some(answer) => self.bandit.advise(round, answer, Timing::Late).map(drop)?,
                None => self.bandit.expire(round, true, false)?,
            }
        }
        while let Some((round, reward)) = due(&mut self.rewards, self.plan.rewards.delay, now) {
            match reward {
                Some((played, reward)) => self.bandit.reward(round, played, reward, None)?,
                None => self.bandit.expire(round, false, true)?,
            }
        }
        Ok(())
    }
}
