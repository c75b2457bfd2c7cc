//! A contest between the agent and a fresh one that knows only what came since a suspected change.
//!
//! Whenever a lesson shows a right action, each side scores if that was its best action beforehand.
//! This is a sequential sign test. Failures score nothing, so an outage cannot unseat the agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::trust::PRIOR_RELIABILITY;
use crate::Result;
use crate::agents::{self, Agent, Assessment, Auto, Query, Scaled};
use crate::data::Row;
use crate::lesson::{Advice, Lesson};
use crate::math;
use crate::policy::Allowed;

/// A side wins with this lead. At odds of 2 to 1 for each point, that is about 8 nats.
const WINNING_LEAD: f64 = 12.0;
/// The agent stays if so many points have been played for and nobody has won.
const MOST_POINTS: u32 = 1000;
/// More successes of one action in a row than this are a new state of affairs.
const LONGEST_BURST: u32 = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Winner {
    Agent,
    Challenger,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Challenge {
    pub challenger: Scaled<Auto>,
    /// The round from which the world may be different.
    pub onset: u64,
    /// Rewards have fallen. If not, it is only the experts who disagree with the agent.
    pub by_rewards: bool,
    /// Some action has succeeded since the alarm.
    pub has_paid: bool,
    lead: f64,
    points: u32,
    /// The last right action that a reward showed, and how many times in a row it has.
    run: (u32, u32),
    /// The last two actions that were shown to be right.
    last_right: [Option<u32>; 2],
    /// The first action of each expert's last answer.
    last_answers: BTreeMap<String, u32>,
}

/// An agent's best allowed action; of several, the first.
pub fn best_action(
    agent: &mut dyn Agent,
    row: Row,
    allowed: Allowed,
    actions: usize,
) -> Result<u32> {
    let mut scores = vec![0.0; actions];
    agent.scores(&[row], &mut scores)?;
    allowed.mask(&mut scores);
    let top = math::max(&scores);
    Ok(scores.iter().position(|&score| score == top).unwrap_or(0) as u32)
}

impl Challenge {
    pub fn new(onset: u64, by_rewards: bool, actions: usize) -> Result<Self> {
        let mut challenger = agents::challenger();
        challenger.set_actions(actions)?;
        Ok(Self {
            challenger,
            onset,
            by_rewards,
            has_paid: false,
            lead: 0.0,
            points: 0,
            run: (0, 0),
            last_right: [None; 2],
            last_answers: BTreeMap::new(),
        })
    }

    /// Scores a lesson that neither side has learned yet. `expert` gave its advice, if it has any.
    ///
    /// A challenger wins any burst of one action by sheer recency. So a lesson counts only if its
    /// action is neither of the last two that were right, nor its expert's last answer; or if
    /// rewards have shown that action so often in a row that this is no burst.
    pub fn score(
        &mut self,
        agent: &mut dyn Agent,
        lesson: &Lesson,
        expert: Option<&str>,
        actions: usize,
    ) -> Result<()> {
        let success = lesson
            .outcome
            .filter(|outcome| lesson.scale.is_success(outcome.reward));
        let answer = lesson
            .advice
            .filter(|advice| !advice.actions.is_empty())
            .zip(expert);
        if let Some(outcome) = success {
            self.has_paid = true;
            self.run = (
                outcome.action,
                if self.run.0 == outcome.action {
                    self.run.1 + 1
                } else {
                    1
                },
            );
        }
        let (right, is_repeated) = match (answer, &success) {
            _ if !lesson.first => return Ok(()),
            (Some((advice, expert)), _) => {
                let last = self.last_answers.insert(expert.into(), advice.actions[0]);
                (advice.actions, last == Some(advice.actions[0]))
            }
            (None, Some(outcome)) => (std::slice::from_ref(&outcome.action), false),
            (None, None) => return Ok(()),
        };
        let is_burst = is_repeated || self.last_right.contains(&Some(right[0]));
        self.last_right = [Some(right[0]), self.last_right[0]];
        self.points += 1;
        if is_burst && self.run.1 <= LONGEST_BURST {
            return Ok(());
        }
        let is_right = |side: &mut dyn Agent| {
            best_action(
                side,
                lesson.row,
                Allowed::new(lesson.allowed, actions),
                actions,
            )
            .map(|best| f64::from(right.contains(&best)))
        };
        self.lead += is_right(&mut self.challenger)? - is_right(agent)?;
        Ok(())
    }

    /// Trust is judged against the agent, which may be the one that is wrong. So the challenger
    /// takes every new answer as it would a stranger's.
    pub fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let is_new = |_: &Advice| lesson.first && lesson.outcome.is_none();
        let weight = PRIOR_RELIABILITY as f32;
        let advice = lesson.advice.filter(is_new).map(|advice| Advice {
            weight,
            credence: weight,
            ..advice
        });
        self.challenger.learn(&Lesson {
            advice: advice.or(lesson.advice),
            ..*lesson
        })
    }

    pub fn winner(&self) -> Option<Winner> {
        match self.lead {
            lead if lead >= WINNING_LEAD => Some(Winner::Challenger),
            lead if lead <= -WINNING_LEAD || self.points >= MOST_POINTS => Some(Winner::Agent),
            _ => None,
        }
    }

    /// Gives the challenger a share of the agent's policy and belief. An agent that is wrong
    /// everywhere would otherwise never play a right action, and no lesson would show one.
    pub fn share_play(
        &mut self,
        share: f32,
        queries: &[Query],
        out: &mut [Assessment],
    ) -> Result<()> {
        for (query, out) in queries.iter().zip(out) {
            let mut other = [out.clone()];
            self.challenger.assess(&[*query], &mut other)?;
            let [other] = other;
            math::scale(1.0 - share, &mut out.belief);
            math::axpy(share, &other.belief, &mut out.belief);
            out.policy
                .choices
                .iter_mut()
                .for_each(|choice| choice.1 *= 1.0 - share);
            out.policy.choices.extend(
                other
                    .policy
                    .choices
                    .iter()
                    .map(|choice| (choice.0, share * choice.1)),
            );
        }
        Ok(())
    }
}
