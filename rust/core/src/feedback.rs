//! Feedback turns advice into the action played and the lesson learned.

use serde::Deserialize;

use crate::random::Draws;
use crate::state::settings;
use crate::{Result, invalid};

/// Advice that has come in time to change the action.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    /// The agent's own choice.
    pub own: u32,
    /// The advised actions that are allowed.
    pub actions: &'a [u32],
    pub rejected: &'a [u32],
    /// The expert's advice has earned less than the agent's own choices.
    pub proved_worse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Play {
    Own,
    Advised(u32),
    /// The agent's choice among the actions that were not rejected.
    Another,
}

/// What is known of a round so far.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    /// A question is out, and may yet be answered.
    pub waiting: bool,
    pub rewarded: bool,
    /// Nothing more will arrive.
    pub closed: bool,
    /// The answer came after the decision had closed, and any reward had been learned.
    pub belated: bool,
    /// The action was drawn from the advice.
    pub followed: bool,
    /// Whether the advice holds the action; `None` without advice.
    pub approved: Option<bool>,
    /// The probability that the advice is right.
    pub credence: f64,
}

/// What should have been learned of a round by now. The round sees that each piece is learned once.
#[derive(Clone, Copy, Debug)]
pub struct Teaching {
    /// What to add to the reward before it is learned; `None` holds the reward back for now.
    pub penalty: Option<f64>,
    /// The weight of the advice, in [0, 1].
    pub advice: f64,
}

pub trait Feedback: Send + Sync {
    fn play(&self, offer: &Offer, draws: &mut Draws) -> Result<Play>;

    fn teach(&self, evidence: &Evidence) -> Result<Teaching>;
}

pub fn build(name: &str, json: &str) -> Result<Box<dyn Feedback>> {
    Ok(match name {
        "ar" => Box::new(Ar),
        "rm" => Box::new(settings::<Rm>(json)?),
        "teach" => Box::new(settings::<Teach>(json)?),
        _ => return Err(invalid!("feedback: there is none named {name}")),
    })
}

fn uniformly(offer: &Offer, draws: &mut Draws) -> Play {
    match offer.actions {
        [] if offer.rejected.contains(&offer.own) => Play::Another,
        [] => Play::Own,
        actions => Play::Advised(actions[draws.below(actions.len())]),
    }
}

/// Action recommendation (Seraj et al., Eq. 2 to 4): play uniformly from the advice.
///
/// The agent learns that action and its reward. Advice that no reward will stand in for, because
/// it was not played or the reward never came, is learned at face value.
pub struct Ar;

impl Feedback for Ar {
    fn play(&self, offer: &Offer, draws: &mut Draws) -> Result<Play> {
        Ok(uniformly(offer, draws))
    }

    fn teach(&self, evidence: &Evidence) -> Result<Teaching> {
        let unpaid = evidence.closed && !evidence.rewarded;
        Ok(Teaching {
            penalty: Some(0.0),
            advice: f64::from(!evidence.followed || unpaid),
        })
    }
}

/// Reward manipulation (Eq. 5 and 6): keep the agent's action, and penalise it if not advised.
///
/// The reward waits for the answer, so that the two are learned as one sum. Advice that has no
/// reward to change is learned at face value.
#[derive(Deserialize)]
pub struct Rm {
    penalty: f64,
}

impl Feedback for Rm {
    fn play(&self, _: &Offer, _: &mut Draws) -> Result<Play> {
        Ok(Play::Own)
    }

    fn teach(&self, evidence: &Evidence) -> Result<Teaching> {
        let penalty = match evidence.approved {
            Some(false) => self.penalty,
            _ => 0.0,
        };
        Ok(Teaching {
            penalty: (!evidence.waiting).then_some(penalty),
            advice: f64::from(evidence.belated || (evidence.closed && !evidence.rewarded)),
        })
    }
}

/// Play from the advice unless the expert has proved worse, and learn all of it, as far as trusted.
#[derive(Deserialize)]
pub struct Teach {
    trust: bool,
    /// How often a worse expert is still followed, so that one who improves is noticed.
    probe: f64,
}

impl Feedback for Teach {
    fn play(&self, offer: &Offer, draws: &mut Draws) -> Result<Play> {
        let doubted = self.trust && offer.proved_worse;
        Ok(if doubted && draws.uniform() >= self.probe {
            Play::Own
        } else if offer.actions.contains(&offer.own) {
            Play::Advised(offer.own)
        } else {
            uniformly(offer, draws)
        })
    }

    fn teach(&self, evidence: &Evidence) -> Result<Teaching> {
        Ok(Teaching {
            penalty: Some(0.0),
            advice: if self.trust { evidence.credence } else { 1.0 },
        })
    }
}
