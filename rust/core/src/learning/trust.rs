//! How far each expert's advice can be believed.
//!
//! An answer is *faithful* with the expert's reliability q, and then names the right actions;
//! otherwise it is a guess. A right action pays with the probability p, the *payoff*, which all
//! experts share. Two things bear on q: whether an answer agrees with what is well established, and
//! the reward that follows it. Poor rewards alone could mean a low q or a low p, so the posterior
//! over both is kept, exactly, on a grid. docs/method.md has the likelihoods.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::lesson::Scale;
use crate::mean::Mean;

/// The grid of reliabilities, and their prior: most experts are good, and a few only guess.
const RELIABILITIES: [f64; 8] = [0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 0.99];
const RELIABILITY_PRIOR: Distribution = [0.02, 0.01, 0.01, 0.02, 0.03, 0.06, 0.25, 0.6];
/// The mean of that prior.
pub const PRIOR_RELIABILITY: f64 = 0.885;
/// The grid of payoffs, and their prior: a right action usually pays, but may do so very seldom.
const PAYOFFS: [f64; 8] = [0.002, 0.015, 0.05, 0.12, 0.3, 0.55, 0.8, 0.995];
const PAYOFF_PRIOR: Distribution = [0.04, 0.04, 0.04, 0.04, 0.04, 0.04, 0.06, 0.7];
/// The probability that a reliability or the payoff is drawn anew between two answers.
const CHANGE_RATE: f64 = 0.002;
/// The most that the agent's own choice is taken to be right.
const MOST_CONFIDENCE: f64 = 0.9;
/// An action that faithful advice left out is right this much less often than it otherwise is.
const OMISSION: f64 = 0.1;
/// How many rewards count towards what advice earns, and towards what the agent, which learns, would.
const EARNS_WINDOW: f64 = 600.0;
const OWN_WINDOW: f64 = 150.0;
/// How many imagined observations a default stands for beside real ones.
const PRIOR_COUNT: f64 = 4.0;
/// After this many checked answers, a faithful expert is expected to have taught the agent something.
const TEACHING_TIME: u64 = 50;
/// How many recent answers are searched for other experts who made the same correction.
const RECENT_ANSWERS: usize = 200;

type Distribution = [f64; 8];

fn mean(values: &[f64; 8], distribution: &Distribution) -> f64 {
    let sum: f64 = values
        .iter()
        .zip(distribution)
        .map(|(value, mass)| value * mass)
        .sum();
    sum / distribution.iter().sum::<f64>()
}

/// Moves a distribution a share of the way to another.
fn blend(distribution: &mut Distribution, other: &Distribution, share: f64) {
    distribution
        .iter_mut()
        .zip(other)
        .for_each(|(mass, other)| *mass += share * (other - *mass));
}

/// Bayes' rule. Returns the probability of the evidence.
fn update(distribution: &mut Distribution, likelihood: impl Fn(usize) -> f64) -> f64 {
    distribution
        .iter_mut()
        .enumerate()
        .for_each(|(place, mass)| *mass *= likelihood(place));
    let total: f64 = distribution.iter().sum();
    distribution.iter_mut().for_each(|mass| *mass /= total);
    total
}

/// An answer that names at least one action, beside the agent's own choice.
#[derive(Clone, Copy, Debug)]
pub struct Hearing<'a> {
    pub expert: &'a str,
    pub actions: &'a [u32],
    pub own: u32,
    /// A cautious estimate of the probability that the agent's own choice is right.
    pub confidence: f64,
    /// The share of the allowed actions that the answer names, which is a guess's chance.
    pub breadth: f64,
}

impl Hearing<'_> {
    pub fn agrees(&self) -> bool {
        self.actions.contains(&self.own)
    }

    fn chance(&self) -> f64 {
        self.breadth.min(0.99)
    }

    fn own_is_right(&self) -> f64 {
        self.confidence.min(MOST_CONFIDENCE).max(self.chance())
    }

    /// The probability that a given action other than the agent's choice is right.
    fn other_is_right(&self, own_is_right: f64) -> f64 {
        (1.0 - own_is_right) * self.chance() / (1.0 - self.chance())
    }

    /// The probability of the answer if it is faithful, over that if it is a guess.
    fn ratio(&self, own_is_right: f64) -> f64 {
        let named = if self.agrees() {
            own_is_right
        } else {
            self.other_is_right(own_is_right)
        };
        named / self.chance()
    }
}

/// The reward that followed an answer.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    pub played: u32,
    pub success: f64,
    /// The action was drawn from the advice.
    pub followed: bool,
}

/// One expert's record. The means are of successes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Standing {
    answers: u64,
    checked: u64,
    earns: Mean,
    own: Mean,
    /// For each payoff of the grid, the posterior over the reliabilities.
    #[serde(default)]
    posterior: Option<[Distribution; 8]>,
}

impl Standing {
    fn start_again(&mut self) {
        *self = Self {
            answers: self.answers,
            checked: self.checked,
            ..Self::default()
        };
    }
}

/// For each payoff, the posterior over the reliabilities of an expert of whom only this is known:
/// advice that named this share of the actions had this mean success in `checks` plays.
pub fn posterior_from_earnings(success: f64, checks: f64, breadth: f64) -> [Distribution; 8] {
    let success = success.clamp(0.0, 1.0);
    PAYOFFS.map(|payoff| {
        let chances = RELIABILITIES.map(|q| payoff * (q + (1.0 - q) * breadth.max(1e-6)));
        let logs = chances.map(|p| checks * (success * p.ln() + (1.0 - success) * (1.0 - p).ln()));
        let (top, mut posterior) = (logs.into_iter().fold(f64::MIN, f64::max), RELIABILITY_PRIOR);
        update(&mut posterior, |q| (logs[q] - top).exp());
        posterior
    })
}

/// What `stats` shows of one expert. Rewards are in the caller's units.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub answers: u64,
    pub checked: u64,
    pub trust: f64,
    pub earns: Option<f64>,
    pub agent_earns: Option<f64>,
    pub followed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    experts: BTreeMap<String, Standing>,
    /// The success of all the agent's own plays, asked or not.
    own: Mean,
    /// The posterior over the payoffs from the answers alone, and with the agent's plays too.
    payoffs_by_answers: Distribution,
    payoffs: Distribution,
    /// Where a newcomer starts: between the prior and the experts who answered last.
    newcomer: [Distribution; 8],
    /// The last answers, as (expert, the agent's choice, the first action advised).
    recent: VecDeque<(Box<str>, u32, u32)>,
    own_plays: u64,
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            experts: BTreeMap::new(),
            own: Mean::default(),
            payoffs_by_answers: PAYOFF_PRIOR,
            payoffs: PAYOFF_PRIOR,
            newcomer: [RELIABILITY_PRIOR; 8],
            recent: VecDeque::new(),
            own_plays: 0,
        }
    }
}

impl Trust {
    pub fn answered(&mut self, expert: &str) {
        match self.experts.get_mut(expert) {
            Some(standing) => standing.answers += 1,
            None => self.experts.entry(expert.into()).or_default().answers = 1,
        }
    }

    pub fn own_play(&mut self, success: f64) {
        self.own.add(success, 1.0, EARNS_WINDOW);
        self.own_plays += 1;
        if self.own_plays.is_multiple_of(64) || self.own_plays < 64 {
            self.weigh_payoffs();
        }
    }

    /// Nobody earns more than a right action does. So a payoff below the success s of the agent's
    /// n plays has the likelihood exp(−n KL(s ‖ payoff)), where any other has 1.
    fn weigh_payoffs(&mut self) {
        let success = self.own.value.clamp(1e-9, PAYOFFS[7]);
        let divergence = |p: f64| {
            success * (success / p).ln() + (1.0 - success) * ((1.0 - success) / (1.0 - p)).ln()
        };
        self.payoffs = self.payoffs_by_answers;
        update(&mut self.payoffs, |place| match PAYOFFS[place] {
            payoff if payoff < success => (-self.own.weight * divergence(payoff)).exp(),
            _ => 1.0,
        });
    }

    /// Judges an answer by the agent's choice and by other experts. Returns the probability that it
    /// is faithful.
    pub fn hear(&mut self, hearing: &Hearing) -> f64 {
        let ratio = self.ratio(hearing);
        self.recent
            .push_back((hearing.expert.into(), hearing.own, hearing.actions[0]));
        self.recent
            .drain(..self.recent.len().saturating_sub(RECENT_ANSWERS));
        blend(&mut self.payoffs_by_answers, &PAYOFF_PRIOR, CHANGE_RATE);
        self.posterior(hearing.expert)
            .iter_mut()
            .for_each(|row| blend(row, &RELIABILITY_PRIOR, CHANGE_RATE));
        let credence = self.weigh(hearing.expert, |_| (ratio, 1.0), 1.0);
        let posterior = *self.posterior(hearing.expert);
        for (newcomer, row) in self.newcomer.iter_mut().zip(&posterior) {
            blend(newcomer, row, 0.02);
            blend(newcomer, &RELIABILITY_PRIOR, 0.02);
        }
        credence
    }

    /// [`Hearing::ratio`], raised where other experts have lately corrected the same choice of the
    /// agent's in the same way.
    fn ratio(&self, hearing: &Hearing) -> f64 {
        let others = self
            .recent
            .iter()
            .filter(|answer| answer.1 == hearing.own && *answer.0 != *hearing.expert);
        let alike = others
            .clone()
            .filter(|answer| !hearing.agrees() && hearing.actions.contains(&answer.2));
        let share = alike.count() as f64 / (others.count() as f64 + PRIOR_COUNT);
        hearing
            .ratio(hearing.own_is_right())
            .max(share / hearing.chance())
    }

    /// Judges an answer, which has been heard, by its reward. Returns the probability that it is
    /// faithful.
    pub fn check(&mut self, hearing: &Hearing, check: &Check, rewards_differ: bool) -> f64 {
        let (paid, counted) = (check.success.clamp(0.0, 1.0), self.ratio(hearing));
        // Advice that earns what a guess would may only mean a poor payoff. But an agent that has
        // been taught faithfully for a while beats chance, and one that is taught guesses never does.
        let checked = self
            .experts
            .get(hearing.expert)
            .map_or(0, |standing| standing.checked);
        let taught =
            hearing.chance() + (2.0 * hearing.chance()).min(0.1 * (1.0 - hearing.chance()));
        let confidence = hearing
            .confidence
            .max(if checked > TEACHING_TIME { taught } else { 0.0 });
        let hearing = &Hearing {
            confidence,
            ..*hearing
        };
        let ratio = self.ratio(hearing);
        let (own_is_right, was_advised) = (
            hearing.own_is_right(),
            hearing.actions.contains(&check.played),
        );
        let was_own = check.played == hearing.own;
        let is_right = if was_own {
            own_is_right
        } else {
            hearing.other_is_right(own_is_right)
        };
        let is_right_if_faithful = if was_advised {
            1.0
        } else {
            OMISSION * is_right
        };
        let credence = self.weigh(
            hearing.expert,
            |payoff| {
                let outcome = |is_right: f64| {
                    paid * payoff * is_right + (1.0 - paid) * (1.0 - payoff * is_right)
                };
                // An expert may answer only after a failure. So where the agent's choice was played
                // against the advice, the outcome is taken as given, and not as evidence.
                let given = if was_own && !was_advised {
                    outcome(is_right)
                } else {
                    1.0
                };
                (
                    ratio * outcome(is_right_if_faithful) / given,
                    outcome(is_right) / given,
                )
            },
            counted,
        );
        let payoff = self.payoff();
        if let Some(standing) = self
            .experts
            .get_mut(hearing.expert)
            .filter(|_| rewards_differ)
        {
            // An action that paid is known to be right, so it shows whether the other party was.
            let implied = |named: bool| if named { payoff } else { 0.0 };
            if check.followed {
                standing.earns.add(check.success, 1.0, EARNS_WINDOW);
                standing
                    .own
                    .add(implied(hearing.agrees()), paid, OWN_WINDOW);
            } else {
                standing.earns.add(implied(was_advised), paid, EARNS_WINDOW);
                standing
                    .own
                    .add(check.success, f64::from(was_own), OWN_WINDOW);
            }
            standing.checked += u64::from(was_advised || paid > 0.0);
        }
        credence
    }

    fn posterior(&mut self, expert: &str) -> &mut [Distribution; 8] {
        match self.experts.get_mut(expert) {
            Some(standing) => standing.posterior.get_or_insert(self.newcomer),
            None => &mut self.newcomer,
        }
    }

    /// Takes in evidence whose `likelihoods`, for a payoff, are those if the answer is faithful and
    /// if it is a guess. `counted` is the ratio of the two that was taken in when it was heard.
    fn weigh(
        &mut self,
        expert: &str,
        likelihoods: impl Fn(f64) -> (f64, f64),
        counted: f64,
    ) -> f64 {
        let (mut evidence, mut credences) = ([0.0; 8], [0.0; 8]);
        for (place, row) in self.posterior(expert).iter_mut().enumerate() {
            let (faithful, guess) = likelihoods(PAYOFFS[place]);
            let either = RELIABILITIES.map(|q| q * faithful + (1.0 - q) * guess);
            evidence[place] = update(row, |q| {
                either[q] / (1.0 + RELIABILITIES[q] * (counted - 1.0))
            });
            credences[place] = mean(
                &std::array::from_fn(|q| RELIABILITIES[q] * faithful / either[q]),
                row,
            );
        }
        update(&mut self.payoffs_by_answers, |place| evidence[place]);
        self.weigh_payoffs();
        mean(&credences, &self.payoffs)
    }

    /// Forgets how reliable everybody has seemed, since they were judged against a world that is gone.
    pub fn start_again(&mut self) {
        let mut experts = std::mem::take(self).experts;
        experts.values_mut().for_each(Standing::start_again);
        self.experts = experts;
    }

    /// Forgets an expert's record, some of which has been taken back.
    pub fn forget(&mut self, expert: &str) {
        self.experts
            .get_mut(expert)
            .into_iter()
            .for_each(Standing::start_again);
        self.recent.retain(|answer| *answer.0 != *expert);
        self.newcomer = [RELIABILITY_PRIOR; 8];
    }

    /// The mean success of a right action.
    pub fn payoff(&self) -> f64 {
        (mean(&PAYOFFS, &self.payoffs) / PAYOFFS[7]).min(1.0)
    }

    /// The probability that this expert's next answer is faithful.
    pub fn reliability(&self, expert: &str) -> f64 {
        let posterior = self
            .experts
            .get(expert)
            .and_then(|standing| standing.posterior.as_ref());
        let reliabilities = posterior
            .unwrap_or(&self.newcomer)
            .map(|row| mean(&RELIABILITIES, &row));
        mean(&reliabilities, &self.payoffs)
    }

    pub fn is_guessing(&self, expert: &str) -> bool {
        self.reliability(expert) < RELIABILITIES[1] / 2.0
    }

    /// Whether the expert seems only to guess, or their advice has earned less than the agent's own
    /// choice by two standard errors.
    pub fn proved_worse(&self, expert: &str) -> bool {
        let Some(Standing { earns, own, .. }) = self.experts.get(expert) else {
            return false;
        };
        // Advice that never pays says nothing of the agent, so start from its other rounds.
        // The gate picks the hard ones; hence the half.
        let own_weight = own.weight + PRIOR_COUNT;
        let own = own.with_prior(self.own.value / 2.0, PRIOR_COUNT);
        let variance = |rate: f64| rate.clamp(0.0, 1.0) * (1.0 - rate.clamp(0.0, 0.9));
        let error = (variance(own) / earns.weight + variance(earns.value) / own_weight).sqrt();
        earns.value + 2.0 * error < own || self.is_guessing(expert)
    }

    pub fn report(&self, scale: Scale) -> BTreeMap<&str, Report> {
        let reward = |mean: &Mean| mean.get().map(|success| scale.reward(success));
        let reports = self.experts.iter().map(|(name, standing)| {
            let report = Report {
                answers: standing.answers,
                checked: standing.checked,
                trust: self.reliability(name),
                earns: reward(&standing.earns),
                agent_earns: reward(&standing.own),
                followed: !self.proved_worse(name),
            };
            (name.as_str(), report)
        });
        reports.collect()
    }
}
