//! How far each expert's advice can be believed, judged by the rewards that follow it.
//!
//! The model: advice is right with the expert's *reliability*, and otherwise no better than chance;
//! a right action pays with the *payoff*. What advice earns shows only their product. They are told
//! apart by the rounds in which agent and expert agree, since two who agree are seldom both wrong.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::lesson::Scale;
use crate::mean::Mean;

/// Checks that count towards what advice earns, and towards what the agent, which learns, would.
const EARNS_WINDOW: f64 = 600.0;
const OWN_WINDOW: f64 = 150.0;
/// The reliability of experts of whom nothing is known, and how many checks that is worth.
const PRIOR: (f64, f64) = (0.9, 12.0);
/// What a wider record is worth in one expert's: the pool's reliability, or all the agent's plays.
const PRIOR_CHECKS: f64 = 4.0;
/// Checks before an expert can be taken for guessing, and before that is the likelier cause.
const HEARING: f64 = 30.0;
const PATIENCE: f64 = 150.0;
/// Until then, the successes of the agent's own that must show that rewards can be had.
const WITNESSES: f64 = 3.0;

/// One answer, and the reward that followed it.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    pub success: f64,
    /// The advice held the action that was played.
    pub played: bool,
    /// The advice held the agent's own choice.
    pub agreed: bool,
    /// The agent's own choice was played.
    pub own: bool,
    /// The share of the allowed actions that the advice held.
    pub breadth: f64,
}

/// One expert's record. Means are of successes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Standing {
    answers: u64,
    checked: u64,
    earns: Mean,
    own: Mean,
    breadth: Mean,
    /// How often the advice held the agent's own choice.
    agreement: Mean,
}

impl Standing {
    fn check(&mut self, check: &Check, followed: bool, payoff: f64) {
        let paid = check.success.clamp(0.0, 1.0);
        // An action that paid is known to be right, so it shows whether the other party was.
        let implied = if check.agreed { payoff } else { 0.0 };
        if followed {
            self.earns.add(check.success, 1.0, EARNS_WINDOW);
            self.own.add(implied, paid, OWN_WINDOW);
        } else {
            let implied = if check.played { payoff } else { 0.0 };
            self.earns.add(implied, paid, EARNS_WINDOW);
            if check.own {
                self.own.add(check.success, 1.0, OWN_WINDOW);
            }
        }
        self.breadth.add(check.breadth, 1.0, EARNS_WINDOW);
        self.agreement
            .add(f64::from(check.agreed), 1.0, EARNS_WINDOW);
        self.checked += u64::from(check.played || paid > 0.0);
    }

    fn reliability(&self, payoff: f64, (prior, checks): (f64, f64)) -> f64 {
        let chance = self.breadth.value.min(0.9);
        let seen = Mean {
            value: (self.earns.value / payoff - chance) / (1.0 - chance),
            // Where a right action seldom pays, a check says that much less.
            weight: self.earns.weight * payoff,
        };
        seen.with_prior(prior, checks).clamp(0.0, 0.99)
    }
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trust {
    experts: BTreeMap<String, Standing>,
    /// All experts as one: where a newcomer starts.
    pool: Standing,
    /// The pool has been taken for guessing at some time.
    exposed: bool,
    /// The success of actions on which agent and expert agreed.
    agreed: Mean,
    /// The success of all the agent's own plays, asked or not.
    own: Mean,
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
    }

    /// Records the outcome of an answer; `followed` says that the action was drawn from it.
    pub fn check(&mut self, expert: &str, check: &Check, followed: bool) {
        if check.agreed && check.own {
            self.agreed.add(check.success, 1.0, EARNS_WINDOW);
        }
        let payoff = self.payoffs().1;
        self.pool.check(check, followed, payoff);
        if let Some(standing) = self.experts.get_mut(expert) {
            standing.check(check, followed, payoff);
        }
    }

    /// The success of agreed actions; and the same without the agreements that were only two wrong
    /// guesses meeting by chance. Nobody earns more than a right action does.
    fn payoffs(&self) -> (f64, f64) {
        let Standing {
            earns,
            own,
            breadth,
            agreement,
            ..
        } = &self.pool;
        let least = self.own.value.max(earns.value).max(1e-4);
        let agreed = self.agreed.with_prior(1.0, 0.5).max(least).min(1.0);
        let both_wrong = (1.0 - earns.value / agreed).max(0.0) * (1.0 - own.value).max(0.0);
        let chance = breadth.value * both_wrong / agreement.with_prior(1.0, 1.0);
        (agreed, (agreed / (1.0 - chance.min(0.8))).min(1.0))
    }

    /// The mean success of a right action.
    ///
    /// Too high a figure would discredit a good expert, from whom the agent would then never learn
    /// enough to show the error. So the higher one holds only once the agent outdoes the experts.
    pub fn payoff(&self) -> f64 {
        let (cautious, corrected) = self.payoffs();
        if self.lead(&self.pool) > 2.0 {
            corrected
        } else {
            cautious
        }
    }

    /// By how many standard errors the agent's plays, asked or not, have outdone this advice.
    fn lead(&self, Standing { earns, .. }: &Standing) -> f64 {
        let variance = self.own.value.max(earns.value).max(1e-4);
        (self.own.value - earns.value)
            / (variance / self.own.weight + variance / earns.weight).sqrt()
    }

    /// Whether nothing sets this advice apart from guessing.
    ///
    /// Poor earnings alone may only mean a poor payoff. But an agent comes to agree with an expert
    /// who knows something, whatever the rewards, and with one who guesses it never does.
    fn guesses(&self, standing: &Standing) -> bool {
        let Mean {
            value: breadth,
            weight: checks,
        } = standing.breadth;
        let by_chance = |errors: f64| breadth + errors * (breadth / checks).sqrt();
        let (agreement, lead) = if checks > PATIENCE {
            (2.5, -2.0)
        } else {
            (1.0, 0.5)
        };
        // One who only corrects failures never agrees either, but no reward has spoken against them.
        checks > HEARING
            && (checks > PATIENCE || self.own.value * self.own.weight >= WITNESSES)
            && standing.earns.weight > HEARING / 2.0
            && standing.earns.value < by_chance(2.5)
            && standing.agreement.value < by_chance(agreement)
            && self.lead(standing) > lead
    }

    /// The first time that all the advice so far looks like guessing, how many answers that is.
    pub fn expose(&mut self) -> Option<f64> {
        let now = !self.exposed && self.guesses(&self.pool);
        self.exposed |= now;
        now.then_some(self.pool.breadth.weight)
    }

    /// The probability that this expert's next answer is right.
    pub fn reliability(&self, expert: &str) -> f64 {
        let of = |standing: &Standing, prior| {
            let payoff = if self.guesses(standing) {
                1.0
            } else {
                self.payoff()
            };
            standing.reliability(payoff, prior)
        };
        let pooled = of(&self.pool, PRIOR);
        self.experts
            .get(expert)
            .map_or(pooled, |standing| of(standing, (pooled, PRIOR_CHECKS)))
    }

    /// The probability that an answer is right, given what followed it (Bayes' rule).
    pub fn credence(&self, expert: &str, check: &Check) -> f64 {
        let (prior, payoff) = (self.reliability(expert), self.payoff());
        let paid = check.success.clamp(0.0, 1.0);
        let posterior = |if_right: f64, if_wrong: f64| {
            prior * if_right / (prior * if_right + (1.0 - prior) * if_wrong)
        };
        if !check.played {
            // Another action paid. Several may be right, so that is strong evidence but no proof.
            return paid * posterior(0.1, 1.0) + (1.0 - paid) * prior;
        }
        let luck = match check.own {
            true => self.pool.own.value,
            false => payoff * check.breadth,
        };
        let luck = luck.clamp(0.02 * payoff, 0.9 * payoff);
        paid * posterior(payoff, luck) + (1.0 - paid) * posterior(1.0 - payoff, 1.0 - luck)
    }

    /// Whether the advice has earned less than the agent's own choice, by two standard errors,
    /// or no more than guessing would.
    pub fn proved_worse(&self, expert: &str) -> bool {
        let Some(standing) = self.experts.get(expert) else {
            return false;
        };
        let Standing { earns, own, .. } = standing;
        // Advice that never pays says nothing of the agent, so start from its other rounds.
        // The gate picks the hard ones; hence the half.
        let own_weight = own.weight + PRIOR_CHECKS;
        let own = own.with_prior(self.own.value / 2.0, PRIOR_CHECKS);
        let variance = |rate: f64| rate.clamp(0.0, 1.0) * (1.0 - rate.clamp(0.0, 0.9));
        let error = (variance(own) / earns.weight + variance(earns.value) / own_weight).sqrt();
        earns.value + 2.0 * error < own || self.guesses(standing)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twenty_failures_count_as_one_where_a_right_action_pays_one_time_in_twenty() {
        let failed = |weight| Standing {
            earns: Mean { value: 0.0, weight },
            ..Standing::default()
        };
        let (rare, sure) = (
            failed(20.0).reliability(0.05, (0.9, 4.0)),
            failed(1.0).reliability(1.0, (0.9, 4.0)),
        );
        assert!((rare - 0.72).abs() < 1e-9 && (sure - 0.72).abs() < 1e-9);
    }
}
