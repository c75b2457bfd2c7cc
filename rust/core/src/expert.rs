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
    /// How many actions the row has. Only with candidates does that differ from row to row.
    pub actions: usize,
    /// The action that the agent would play.
    pub proposal: u32,
}

impl Question<'_> {
    /// The draws that decide what an expert answers. They depend on the seed and the round alone.
    pub fn draws(&self) -> Draws {
        Draws::new(self.seed, Stream::Expert, self.round)
    }
}

pub trait Expert: Send + Sync {
    /// The answer, or `None` if none will come.
    fn answer(&mut self, question: &Question) -> Result<Option<Answer>>;

    /// How many rounds the answer to this question takes.
    fn delay(&self, _question: &Question) -> u64 {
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
    /// A quality for each row, which replaces `quality`.
    by_row: Option<Vec<f64>>,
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
            ..
        } = question;
        if Draws::new(seed, Stream::Answer, round).uniform() >= self.answers {
            return Ok(None);
        }
        let mut draws = question.draws();
        let by_row = self
            .by_row
            .as_ref()
            .and_then(|qualities| qualities.get(row));
        let quality = *by_row.unwrap_or(&self.quality);
        let truth = labels.row(row).indices;
        let actions = match self.mistakes {
            _ if draws.uniform() < quality => truth.to_vec(),
            Mistakes::Random => distinct(truth.len(), question.actions, &mut draws),
            Mistakes::Plausible => {
                let other = (row + 1 + draws.below(labels.len() - 1)) % labels.len();
                let named = labels.row(other).indices.iter().copied();
                named.filter(|&a| (a as usize) < question.actions).collect()
            }
        };
        Ok(Some(Answer {
            expert: UNNAMED.into(),
            actions,
            rejected: Vec::new(),
        }))
    }

    fn delay(&self, _question: &Question) -> u64 {
        self.delay
    }
}

/// Draws `count` different numbers below `limit`, in increasing order (Floyd's algorithm).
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
        let mut draws = question.draws();
        let logged = self.answers.get(question.row);
        Ok(logged.and_then(|logged| logged.get(draws.below(logged.len())).cloned()))
    }
}

/// Several named experts. Each question goes to one of them, drawn uniformly.
pub struct Panel(Vec<(String, Box<dyn Expert>)>);

impl Panel {
    pub fn new(members: Vec<(String, Box<dyn Expert>)>) -> Result<Self> {
        if members.is_empty() {
            return Err(invalid!("expert: a panel needs at least one member"));
        }
        Ok(Self(members))
    }

    fn addressee(&self, question: &Question) -> usize {
        let mut draws = Draws::new(question.seed, Stream::Answer, question.round);
        draws.bits(); // The first draw decides whether the member answers at all.
        draws.below(self.0.len())
    }
}

impl Expert for Panel {
    fn answer(&mut self, question: &Question) -> Result<Option<Answer>> {
        let place = self.addressee(question);
        let (name, member) = &mut self.0[place];
        Ok(member.answer(question)?.map(|answer| Answer {
            expert: name.clone(),
            ..answer
        }))
    }

    fn delay(&self, question: &Question) -> u64 {
        self.0[self.addressee(question)].1.delay(question)
    }
}
