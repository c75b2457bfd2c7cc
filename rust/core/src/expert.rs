//! The experts of a simulation. They see the labels; the agent never does.

use serde::Deserialize;

use crate::data::Rows;
use crate::random::{Draws, Stream};
use crate::round::Answer;
use crate::state::settings;
use crate::{Result, invalid};

/// The name that an expert goes by in `stats` where none is given.
pub const UNNAMED: &str = "expert";

/// A question about one row of the data.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub seed: u64,
    pub round: u64,
    pub row: usize,
    pub labels: Rows<'a>,
}

pub trait Expert: Send + Sync {
    /// The answer, or `None` if none will come.
    fn answer(&mut self, question: &Question) -> Result<Option<Answer>>;

    /// How many rounds an answer takes.
    fn delay(&self) -> u64 {
        0
    }
}

pub fn build(name: &str, json: &str) -> Result<Box<dyn Expert>> {
    Ok(match name {
        "simulated" => Box::new(settings::<Simulated>(json)?),
        "recorded" => Box::new(settings::<Recorded>(json)?),
        _ => return Err(invalid!("expert: there is none named {name}")),
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mistakes {
    /// As many actions as the row has labels, drawn uniformly.
    Random,
    /// Another row's labels.
    Plausible,
}

/// Gives the row's labels with probability `quality`, and otherwise a mistake (Seraj et al., 3.4).
#[derive(Deserialize)]
pub struct Simulated {
    quality: f64,
    mistakes: Mistakes,
    delay: u64,
    /// The share of questions that get an answer.
    answers: f64,
}

impl Expert for Simulated {
    fn answer(&mut self, question: &Question) -> Result<Option<Answer>> {
        let &Question {
            seed,
            round,
            row,
            labels,
        } = question;
        if Draws::new(seed, Stream::Answer, round).uniform() >= self.answers {
            return Ok(None);
        }
        let mut draws = Draws::new(seed, Stream::Expert, round);
        let truth = labels.row(row).indices;
        let actions = match self.mistakes {
            _ if draws.uniform() < self.quality => truth.to_vec(),
            Mistakes::Random => distinct(truth.len(), labels.width(), &mut draws),
            Mistakes::Plausible => {
                let other = (row + 1 + draws.below(labels.len() - 1)) % labels.len();
                labels.row(other).indices.to_vec()
            }
        };
        Ok(Some(Answer {
            expert: UNNAMED.into(),
            actions,
            rejected: Vec::new(),
        }))
    }

    fn delay(&self) -> u64 {
        self.delay
    }
}

/// `count` different numbers below `limit`, rising (Floyd's algorithm).
fn distinct(count: usize, limit: usize, draws: &mut Draws) -> Vec<u32> {
    let mut chosen = Vec::with_capacity(count);
    for top in limit - count..limit {
        let drawn = draws.below(top + 1) as u32;
        match chosen.binary_search(&drawn) {
            Ok(_) => chosen.push(top as u32),
            Err(place) => chosen.insert(place, drawn),
        }
    }
    chosen
}

/// Replays real answers: of those logged for a row, one drawn uniformly.
#[derive(Deserialize)]
pub struct Recorded {
    /// The answers for each row.
    answers: Vec<Vec<Answer>>,
}

impl Expert for Recorded {
    fn answer(&mut self, question: &Question) -> Result<Option<Answer>> {
        let mut draws = Draws::new(question.seed, Stream::Expert, question.round);
        let logged = self.answers.get(question.row);
        Ok(logged.and_then(|logged| logged.get(draws.below(logged.len())).cloned()))
    }
}
