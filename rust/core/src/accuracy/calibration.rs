//! Confidence: the probability that an action is right, learned from checks of earlier decisions.
//!
//! Most checks are answers to questions that the gate chose, so they are no random sample. But the
//! gate chooses by the belief, and the model conditions on the belief, so that choice does not bias
//! it. The choice only leaves the confident end with few checks. Audits supply those, and the
//! model has slopes of its own there, so that they are not outvoted.
//!
//! Audits are few, so the prior matters. There are two regressions, one from a narrow prior that
//! suits the default agent and one from a wide prior that suits any. The checks choose between them.

use serde::{Deserialize, Serialize};

use super::logistic::{BayesianLogistic, Inputs, Prior};
use crate::gate::top_two;

/// Beliefs are clipped this far from 0 and 1, beyond which their differences mean nothing.
const CLIP: f32 = 1e-4;
/// Before any check, confidence equals the belief, except that it rises only half as fast above a
/// belief of 0.97. The entries follow [`Signals::inputs`].
const WIDE_PRIOR: Prior = [
    (0.0, 1.0),
    (1.0, 0.3),
    (0.0, 0.2),
    (0.0, 0.2),
    (-0.5, 0.2),
    (0.0, 0.4),
    (0.0, 1.0),
    (0.0, 0.0),
];
/// What is usual for an agent with a kernel, whose belief is already fitted to its lessons. The means
/// were fitted to runs on the development sets, as docs/confidence.md describes.
const NARROW_PRIOR: Prior = [
    (-0.2, 0.3),
    (0.9, 0.1),
    (0.1, 0.1),
    (-0.3, 0.1),
    (0.0, 0.1),
    (0.4, 0.15),
    (0.6, 0.5),
    (0.45, 0.05),
];
/// The log-odds in favour of the narrow prior start here, and stay within twice this of 0.
const NARROW_ODDS: f64 = 3.0;
/// The share of the prior's variance by which the weights drift while the agent's experience grows
/// by a factor of e. An agent changes quickly at first, and then ever more slowly.
const DRIFT: f64 = 0.3;
/// What a check that the gate chose counts for. Such checks are many, and crowd in one narrow band
/// of beliefs. Where the model's shape is a little off, they would bend it everywhere else.
const CHOSEN_WEIGHT: f64 = 0.3;
/// Past this many lessons the drift slows no further, since the world keeps changing too.
const MATURE: f64 = 5000.0;
/// The test for a sudden change looks for odds of being right that are this many times off.
const CHANGED_ODDS: f64 = 4.0;
/// The log-likelihood ratio at which it fires. That is by chance less than once in e⁸ checks.
const CHANGE_EVIDENCE: f64 = 8.0;

/// What the agent's assessment says about one action, from which its confidence is predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signals {
    /// The log-odds of the belief in the action.
    pub log_odds: f32,
    /// −ln of the strongest rival's share of the remaining belief. It is 0 with one rival, and
    /// large where the remaining belief is spread thinly.
    pub spread: f32,
    /// The kernel's familiarity or, from an agent without one, the largest belief.
    pub familiarity: f32,
    #[serde(default)]
    pub has_kernel: bool,
}

impl Signals {
    pub fn new(belief: &[f32], action: u32, familiarity: Option<f32>) -> Self {
        let (own, (first, second)) = (belief[action as usize], top_two(belief));
        let rival = if own == first { second } else { first };
        let rest = (1.0 - own).max(CLIP);
        Self {
            log_odds: (own.max(CLIP) / rest).ln(),
            spread: (rest / rival.clamp(CLIP, rest)).ln(),
            familiarity: familiarity.unwrap_or(first),
            has_kernel: familiarity.is_some(),
        }
    }

    /// An intercept, a piecewise linear function of the log-odds, the two other signals, and a
    /// product which says that a sure belief is worth more in a familiar context.
    pub fn inputs(&self) -> Inputs {
        let log_odds = f64::from(self.log_odds);
        let familiarity = 2.0 * f64::from(self.familiarity) - 1.0;
        [
            1.0,
            log_odds,
            log_odds.min(0.0),
            (log_odds - 1.5).max(0.0),
            (log_odds - 3.5).max(0.0),
            f64::from(self.spread),
            familiarity,
            familiarity * log_odds.max(0.0),
        ]
    }
}

/// How a decision came to be checked.
#[derive(Clone, Copy)]
pub enum Sampling {
    /// It was drawn at random, or nearly all are checked.
    Fair,
    /// The gate asked about it for being unsure.
    Chosen,
}

/// Turns [`Signals`] into confidence.
#[derive(Clone, Serialize, Deserialize)]
pub struct Calibrator {
    #[serde(alias = "model")]
    wide: BayesianLogistic,
    #[serde(default = "narrow_model")]
    narrow: BayesianLogistic,
    /// The posterior log-odds of the narrow prior against the wide one.
    #[serde(default)]
    narrow_odds: f64,
    /// Checks and fitted rows since the last sudden change.
    lessons: f64,
    /// CUSUM statistics for the odds of being right having fallen, and having risen.
    change_evidence: [f64; 2],
}

fn narrow_model() -> BayesianLogistic {
    BayesianLogistic::new(&NARROW_PRIOR)
}

impl Default for Calibrator {
    fn default() -> Self {
        Self {
            wide: BayesianLogistic::new(&WIDE_PRIOR),
            narrow: narrow_model(),
            narrow_odds: NARROW_ODDS,
            lessons: 0.0,
            change_evidence: [0.0; 2],
        }
    }
}

impl Calibrator {
    pub fn confidence(&self, signals: &Signals) -> f64 {
        self.model(signals).mean_probability(&signals.inputs())
    }

    /// The regression that judges these signals.
    pub fn model(&self, signals: &Signals) -> &BayesianLogistic {
        match signals.has_kernel && self.narrow_odds > 0.0 {
            true => &self.narrow,
            false => &self.wide,
        }
    }

    /// Learns whether an action with these signals turned out to be right.
    pub fn learn(&mut self, signals: &Signals, right: bool, sampling: Sampling) {
        let inputs = signals.inputs();
        let p = self.model(signals).probability(&inputs);
        for (evidence, odds) in
            (self.change_evidence.iter_mut()).zip([1.0 / CHANGED_ODDS, CHANGED_ODDS])
        {
            let ratio = if right { odds } else { 1.0 } / (1.0 - p + odds * p);
            *evidence = (*evidence + ratio.ln()).max(0.0);
        }
        if self
            .change_evidence
            .iter()
            .any(|&sum| sum > CHANGE_EVIDENCE)
        {
            self.reopen();
        }
        self.age(1);
        let power = match sampling {
            Sampling::Fair => 1.0,
            Sampling::Chosen => CHOSEN_WEIGHT,
        };
        let likelihood = self.wide.learn(&inputs, right, power);
        if signals.has_kernel {
            let ratio = self.narrow.learn(&inputs, right, power) / likelihood;
            let most = 2.0 * NARROW_ODDS;
            self.narrow_odds = (self.narrow_odds + ratio.ln()).clamp(-most, most);
        }
    }

    /// Makes the weights as uncertain as at the start, so that the next checks decide them.
    fn reopen(&mut self) {
        (self.lessons, self.change_evidence) = (0.0, [0.0; 2]);
        self.wide.forget(1.0, &WIDE_PRIOR);
        (self.narrow, self.narrow_odds) = (narrow_model(), -NARROW_ODDS);
    }

    /// Allows for the agent having learned this many more lessons.
    pub fn age(&mut self, lessons: usize) {
        self.lessons += lessons as f64;
        let growth = lessons as f64 / self.lessons.clamp(1.0, MATURE);
        let share = (DRIFT * growth).min(1.0);
        for (model, prior) in [
            (&mut self.wide, &WIDE_PRIOR),
            (&mut self.narrow, &NARROW_PRIOR),
        ] {
            model.revert(share, prior);
            model.forget(share, prior);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accuracy::logistic::sigmoid;
    use crate::random::{Draws, Stream};

    fn signals(belief: f64) -> Signals {
        Signals::new(&[belief as f32, 1.0 - belief as f32], 0, Some(0.5))
    }

    #[test]
    fn checks_of_the_unsure_and_a_few_audits_calibrate_an_overconfident_agent() {
        let (mut calibrator, mut draws) = (Calibrator::default(), Draws::new(0, Stream::Gate, 0));
        let truth = |log_odds: f64| sigmoid(0.4 * log_odds);
        for _ in 0..20_000 {
            let log_odds = 8.0 * draws.uniform();
            if log_odds < 1.0 || draws.uniform() < 0.03 {
                calibrator.learn(
                    &signals(sigmoid(log_odds)),
                    draws.uniform() < truth(log_odds),
                    if log_odds < 1.0 {
                        Sampling::Chosen
                    } else {
                        Sampling::Fair
                    },
                );
            }
        }
        // The belief itself is off by 0.11 on average at these three points.
        let errors = [0.5, 3.0, 6.0].map(|log_odds| {
            (calibrator.confidence(&signals(sigmoid(log_odds))) - truth(log_odds)).abs()
        });
        assert!(errors.iter().sum::<f64>() / 3.0 < 0.05, "{errors:?}");
    }

    #[test]
    fn the_narrow_prior_needs_a_kernel_and_gives_way_to_checks_that_contradict_it() {
        let mut calibrator = Calibrator::default();
        let is_narrow = |calibrator: &Calibrator, signals| {
            std::ptr::eq(calibrator.model(&signals), &calibrator.narrow)
        };
        assert!(is_narrow(&calibrator, signals(0.9)));
        assert!(!is_narrow(&calibrator, Signals::new(&[0.9, 0.1], 0, None)));
        (0..60).for_each(|check| calibrator.learn(&signals(0.99), check % 2 == 0, Sampling::Fair));
        assert!(!is_narrow(&calibrator, signals(0.99)));
        assert!((calibrator.confidence(&signals(0.99)) - 0.5).abs() < 0.1);
    }

    #[test]
    fn a_long_good_record_is_given_up_after_a_few_mistakes_in_a_row() {
        let mut calibrator = Calibrator::default();
        (0..10_000)
            .for_each(|check| calibrator.learn(&signals(0.95), check % 20 != 0, Sampling::Fair));
        assert!(calibrator.confidence(&signals(0.95)) > 0.94);
        (0..20).for_each(|_| calibrator.learn(&signals(0.95), false, Sampling::Fair));
        assert!(calibrator.confidence(&signals(0.95)) < 0.3);
    }
}
