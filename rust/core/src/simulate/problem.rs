//! The rows that a simulation plays, and what each action earns on each of them.

use std::ops::Range;
use std::sync::Arc;

use crate::candidates::Candidates;
use crate::data::Rows;
use crate::round::Request;
use crate::{Result, invalid};

/// Real-valued rewards. Both tables have one for each action or candidate, row after row.
#[derive(Clone, Copy)]
pub struct RewardTable<'a> {
    /// Each action's expected reward.
    pub means: &'a [f64],
    /// The reward that it pays, noise included.
    pub paid: &'a [f64],
}

/// The candidates of each row.
#[derive(Clone, Default)]
pub struct Offers {
    rounds: Vec<Arc<Candidates>>,
    /// How many candidates there are up to each row, that one included.
    ends: Vec<usize>,
}

impl Offers {
    pub fn push(&mut self, candidates: Candidates) {
        self.ends.push(self.total() + candidates.len());
        self.rounds.push(Arc::new(candidates));
    }

    pub fn rounds(&self) -> &[Arc<Candidates>] {
        &self.rounds
    }

    fn total(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }
}

/// What one action earns on one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Payoff {
    pub mean: f64,
    pub paid: f64,
}

impl Payoff {
    fn certain(right: bool) -> Self {
        let reward = f64::from(right);
        Self {
            mean: reward,
            paid: reward,
        }
    }
}

/// Contexts with their right actions, which are the ones that an expert names.
///
/// Without a table, a right action earns 1 and any other 0 (Seraj et al., Eq. 14).
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    features: Rows<'a>,
    labels: Rows<'a>,
    table: Option<RewardTable<'a>>,
    offers: Option<&'a Offers>,
}

impl<'a> Problem<'a> {
    pub fn new(
        features: Rows<'a>,
        labels: Rows<'a>,
        table: Option<RewardTable<'a>>,
        offers: Option<&'a Offers>,
        actions: usize,
    ) -> Result<Self> {
        let cells = offers.map_or(features.len() * actions, Offers::total);
        let table_fits = table.is_none_or(|t| t.means.len() == cells && t.paid.len() == cells);
        let labels_fit = features.len() == labels.len()
            && offers.map_or(labels.width() == actions, |offers| {
                let mut each = offers.rounds.iter().zip(labels.iter());
                offers.rounds.len() == labels.len()
                    && each.all(|(all, best)| best.width() <= all.len())
            });
        if features.is_empty() || !labels_fit || !table_fits {
            return Err(invalid!(
                "data: it needs rows, each with labels or rewards for {actions} actions"
            ));
        }
        Ok(Self {
            features,
            labels,
            table,
            offers,
        })
    }

    pub fn features(&self) -> Rows<'a> {
        self.features
    }

    pub fn labels(&self) -> Rows<'a> {
        self.labels
    }

    pub fn request(&self, row: usize) -> Request<'a> {
        Request {
            candidates: self.offers.map(|offers| &offers.rounds[row]),
            ..self.features.row(row).into()
        }
    }

    /// Where a row's actions or candidates stand in the tables.
    pub fn cells(&self, row: usize) -> Range<usize> {
        match self.offers {
            Some(Offers { rounds, ends }) => ends[row] - rounds[row].len()..ends[row],
            None => row * self.labels.width()..(row + 1) * self.labels.width(),
        }
    }

    pub fn payoff(&self, row: usize, action: u32) -> Payoff {
        let Some(RewardTable { means, paid }) = self.table else {
            return Payoff::certain(self.labels.row(row).indices.binary_search(&action).is_ok());
        };
        let cell = self.cells(row).start + action as usize;
        Payoff {
            mean: means[cell],
            paid: paid[cell],
        }
    }

    /// The payoff of the optimal policy, which knows the means but not the noise.
    /// Where `played` has the highest mean too, the optimal policy is taken to play it.
    pub fn optimal_payoff(&self, row: usize, played: u32) -> Payoff {
        if self.table.is_none() {
            return Payoff::certain(!self.labels.row(row).indices.is_empty());
        }
        let payoffs = (0..self.cells(row).len() as u32).map(|action| self.payoff(row, action));
        let better = |best: Payoff, next: Payoff| if next.mean > best.mean { next } else { best };
        payoffs.fold(self.payoff(row, played), better)
    }

    /// The expected reward of an action that is drawn with these probabilities.
    pub fn expected_reward(&self, row: usize, probabilities: &[f64]) -> f64 {
        let weighted = |action: u32| probabilities[action as usize] * self.payoff(row, action).mean;
        match self.table {
            Some(_) => (0..self.cells(row).len() as u32).map(weighted).sum(),
            None => {
                let right = self.labels.row(row).indices.iter();
                right.map(|&action| probabilities[action as usize]).sum()
            }
        }
    }
}
