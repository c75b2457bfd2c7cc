//! A simulation is the live bandit, fed from a data set: one loop over the round's transitions.

pub mod held_out;
mod problem;
mod trace;

use std::collections::VecDeque;
use std::time::Instant;

use serde::Deserialize;

pub use problem::{Offers, Payoff, Problem, RewardTable};
pub use trace::{Entry, Trace};

use crate::Result;
use crate::expert::{Expert, Question};
use crate::pulse::Pulse;
use crate::random::{Draws, Stream};
use crate::regret::Totals;
use crate::round::{Answer, Bandit, Decision, Proposal, Request, Timing};

/// How rewards reach the bandit. The totals always count the true reward.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Rewards {
    /// How many rounds late a reward arrives.
    pub delay: u64,
    /// The share that ever arrive.
    pub arrive: f64,
    /// The probability that a reward is paid, and not replaced by 0.
    pub pays: f64,
    /// What the bandit is given for a reward of 0.
    pub low: f64,
    /// What the bandit is given for a reward of 1.
    pub high: f64,
}

impl Rewards {
    /// What the bandit is told of a true reward, or `None` if it never hears of it.
    fn observed(&self, reward: f64, draws: &mut Draws) -> Option<f64> {
        let paid = if draws.uniform() < self.pays {
            reward
        } else {
            0.0
        };
        (draws.uniform() < self.arrive).then_some(self.low * (1.0 - paid) + self.high * paid)
    }
}

/// The order of the rows in each pass over the data.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Shuffled,
    File,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Plan {
    pub rounds: u64,
    pub evaluate_every: Option<u64>,
    pub rewards: Rewards,
    pub order: Order,
}

/// Held-out reward after some rounds.
#[derive(Clone, Copy, Debug)]
pub struct Evaluation {
    pub round: u64,
    pub greedy: f64,
    pub sampled: f64,
}

/// An answer or a reward on its way to the bandit.
struct Delayed<T> {
    /// The round at whose end it arrives.
    due: u64,
    /// The round that it is about.
    round: u64,
    /// `None` if it is lost, in which case the bandit stops waiting when it is due.
    content: Option<T>,
}

/// Delayed items, in the order in which they arrive.
struct InTransit<T>(VecDeque<Delayed<T>>);

impl<T> InTransit<T> {
    fn send(&mut self, round: u64, delay: u64, content: Option<T>) {
        let due = round.saturating_add(delay);
        let place = self.0.partition_point(|item| item.due <= due);
        self.0.insert(
            place,
            Delayed {
                due,
                round,
                content,
            },
        );
    }

    fn arrived(&mut self, now: u64) -> Option<Delayed<T>> {
        self.0.front().filter(|item| item.due <= now)?;
        self.0.pop_front()
    }
}

pub struct Simulation<'b> {
    pub bandit: &'b mut Bandit,
    pub totals: Totals,
    pub trace: Trace,
    pub curve: Vec<Evaluation>,
    /// Time in the loop, without held-out scoring.
    pub seconds: f64,
    expert: Box<dyn Expert>,
    plan: Plan,
    /// The present pass over the data, and its order of rows.
    pass: Option<u64>,
    order: Vec<usize>,
    upcoming: Vec<usize>,
    decisions: Vec<Proposal>,
    answers: InTransit<Answer>,
    rewards: InTransit<(u32, f64)>,
}

impl<'b> Simulation<'b> {
    /// `bandit` must not have decided anything yet.
    pub fn new(bandit: &'b mut Bandit, expert: Box<dyn Expert>, plan: Plan) -> Result<Self> {
        Ok(Self {
            bandit,
            totals: Totals::default(),
            trace: Trace::for_rounds(plan.rounds)?,
            curve: Vec::new(),
            seconds: 0.0,
            expert,
            plan,
            pass: None,
            order: Vec::new(),
            upcoming: Vec::new(),
            decisions: Vec::new(),
            answers: InTransit(VecDeque::new()),
            rewards: InTransit(VecDeque::new()),
        })
    }

    pub fn is_done(&self) -> bool {
        self.bandit.round() >= self.plan.rounds
    }

    /// The rows that the next [`step`](Self::step) will decide.
    pub fn upcoming(&mut self, train: &Problem) -> &[usize] {
        let (first, rows) = (self.bandit.round(), train.features().len() as u64);
        self.upcoming.clear();
        for round in first..self.plan.rounds.min(first + self.bandit.window() as u64) {
            let pass = round / rows;
            if self.pass.replace(pass) != Some(pass) {
                let mut draws = Draws::new(self.bandit.seed(), Stream::Order, pass);
                self.order = match self.plan.order {
                    Order::Shuffled => draws.permutation(rows as usize),
                    Order::File => (0..rows as usize).collect(),
                };
            }
            let ahead = &self.order[(round % rows) as usize..];
            self.upcoming.push(ahead[0]);
            // Shuffled rows lie all over memory, so the next ones are fetched early.
            if let [_, _, soon, _, later, ..] = *ahead {
                train.features().prefetch(soon, later);
                train.labels().prefetch(soon, later);
            }
        }
        &self.upcoming
    }

    /// Plays one window of rounds. After the last, what has not arrived expires.
    pub fn step(&mut self, train: &Problem) -> Result<()> {
        self.upcoming(train);
        let request = |&row: &usize| train.request(row);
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
            let decision = self.decisions[place].0;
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
    pub fn score(&mut self, test: &Problem, pulse: &mut Pulse) -> Result<()> {
        self.curve.push(Evaluation {
            round: self.bandit.round(),
            greedy: held_out::greedy(test, self.bandit, pulse)?,
            sampled: held_out::sampled(test, self.bandit, pulse)?,
        });
        Ok(())
    }

    /// The held-out reward of the agent's best action, once the run is over.
    pub fn held_out(&mut self, test: &Problem, pulse: &mut Pulse) -> Result<f64> {
        match self.curve.last() {
            Some(last) => Ok(last.greedy),
            None => held_out::greedy(test, self.bandit, pulse),
        }
    }

    /// Plays every round.
    pub fn run(
        &mut self,
        train: &Problem,
        test: Option<&Problem>,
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

    /// Asks the expert if the gate said so, plays an action, and sends its reward on its way.
    fn play(&mut self, train: &Problem, row: usize, decision: Decision) -> Result<()> {
        let (seed, round) = (self.bandit.seed(), decision.round);
        let mut advised = None;
        if decision.ask {
            advised = self.ask(&Question {
                seed,
                round,
                row,
                labels: train.labels(),
                actions: train.cells(row).len(),
                proposal: decision.action,
            })?;
        }
        let played = advised.unwrap_or(decision.action);
        let (earned, optimal) = (train.payoff(row, played), train.optimal_payoff(row, played));
        let entry = Entry {
            row: row as u32,
            decision,
            played,
            by_expert: advised.is_some(),
            reward: earned.paid,
            regret: optimal.paid - earned.paid,
            pseudo_regret: optimal.mean - earned.mean,
        };
        self.totals.rounds += 1;
        self.totals.questions += u64::from(decision.ask);
        self.totals.earned += entry.reward;
        self.totals.regret.add(entry.regret, decision.ask);
        self.totals
            .pseudo_regret
            .add(entry.pseudo_regret, decision.ask);
        self.trace.entries.push(entry);

        let rewards = self.plan.rewards;
        let observed = rewards.observed(earned.paid, &mut Draws::new(seed, Stream::Reward, round));
        self.rewards.send(
            round,
            rewards.delay,
            observed.map(|reward| (played, reward)),
        );
        Ok(())
    }

    /// Returns the action to play in place of the agent's, if an answer in time calls for one.
    fn ask(&mut self, question: &Question) -> Result<Option<u32>> {
        let (round, delay) = (question.round, self.expert.delay(question));
        let answer = self.expert.answer(question)?;
        if let Some(answer) = &answer {
            self.trace.answer(round, &answer.actions);
        }
        match answer {
            Some(answer) if delay == 0 => self.bandit.advise(round, answer, Timing::InTime),
            late_or_lost => {
                self.answers.send(round, delay, late_or_lost);
                Ok(None)
            }
        }
    }

    /// Gives the bandit the answers and the rewards that are due by the end of round `now`.
    fn deliver(&mut self, now: u64) -> Result<()> {
        while let Some(Delayed { round, content, .. }) = self.answers.arrived(now) {
            match content {
                Some(answer) => self.bandit.advise(round, answer, Timing::Late).map(drop)?,
                None => self.bandit.expire(round, true, false)?,
            }
        }
        while let Some(Delayed { round, content, .. }) = self.rewards.arrived(now) {
            match content {
                Some((played, reward)) => self.bandit.reward(round, played, reward, None)?,
                None => self.bandit.expire(round, false, true)?,
            }
        }
        Ok(())
    }
}
