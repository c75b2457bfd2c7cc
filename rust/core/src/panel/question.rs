//! The way of one question from expert to expert.

use serde::{Deserialize, Serialize};

use crate::round::Answer;

/// An answer that named actions, with what is needed to judge it later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    /// The member of the panel for whom it counts.
    pub addressee: String,
    pub answer: Answer,
    pub time: f64,
    /// The log-odds of the agent's belief in the answer.
    pub log_odds: f32,
}

/// A question that has an addressee.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// Everybody who has been asked. The last is the addressee.
    pub asked: Vec<String>,
    /// What has been booked for the addressee's answer, and when.
    pub cost: f64,
    pub booked_at: f64,
    /// The caller has said what it costs, so that is not refunded.
    pub is_charged: bool,
    /// The answers that have not been checked yet, oldest first. While the question waits, the last
    /// is held back from the agent. It is learned only if no better one comes.
    pub heard: Vec<Heard>,
    /// The probability that the last answer is wrong, by its expert's record.
    #[serde(default)]
    pub doubt: f64,
}

impl Question {
    pub fn addressee(&self) -> &str {
        self.asked.last().map_or("", String::as_str)
    }
}
