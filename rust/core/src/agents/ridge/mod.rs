//! Baselines that share LinUCB's ridge regression, and differ from it only in how they explore.

mod epsilon_greedy;
mod lints;
mod squarecb;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::linucb::{self, LinUcb};
use super::{Assessment, Query, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::policy::{Allowed, Policy};
use crate::random::{Draws, Stream};
use crate::scaling::Scaling;
pub use epsilon_greedy::EpsilonGreedy;
pub use lints::LinTs;
pub use squarecb::SquareCb;

/// A rule that turns the regression's predictions for one context into a policy.
pub trait Exploration: Clone + Serialize + DeserializeOwned + Send + Sync {
    /// Fills `policy`, which starts empty.
    fn fill(&self, predictions: &mut Predictions, policy: &mut Policy);
}

/// The regression's view of one context. Rewards are in units of a success less a failure.
pub struct Predictions<'a> {
    model: &'a mut LinUcb,
    pub allowed: Allowed<'a>,
    /// The number of contexts learned from so far.
    pub examples: u64,
    /// Random draws that change with each lesson, so that looking at a policy does not change it.
    pub draws: Draws,
}

impl Predictions<'_> {
    /// The action's predicted reward, zᵀA⁻¹b.
    pub fn mean(&self, action: u32) -> f64 {
        self.model.scaled_mean(action)
    }

    /// √(zᵀA⁻¹z), to which the standard error of that prediction is proportional.
    pub fn width(&mut self, action: u32) -> f64 {
        self.model.width(action)
    }

    /// The allowed actions with the highest predicted reward. A tie goes to the least known ones,
    /// since an action that has only failed is predicted at 0, just as an untried one is.
    pub fn best(&mut self) -> Vec<u32> {
        let means = self.allowed.iter().map(|action| self.mean(action));
        let highest = means.fold(f64::NEG_INFINITY, f64::max);
        let mut best: Vec<u32> = self.allowed.iter().collect();
        best.retain(|&action| self.mean(action) == highest);
        if best.len() > 1 {
            let widest = best
                .iter()
                .map(|&action| self.width(action))
                .fold(0.0, f64::max);
            best.retain(|&action| self.width(action) == widest);
        }
        best
    }
}

#[derive(Deserialize)]
pub struct Settings<E> {
    ridge: f64,
    scale: bool,
    memory_mb: f64,
    #[serde(flatten)]
    exploration: E,
}

impl<E> Settings<E> {
    /// LinUCB's default α is kept, because the model then adapts to the size of the rewards.
    fn of_model(&self) -> linucb::Settings {
        linucb::Settings {
            alpha: 1.0,
            ridge: self.ridge,
            scale: self.scale,
            memory_mb: self.memory_mb,
        }
    }

    pub fn scaling(&self) -> Scaling {
        self.of_model().scaling()
    }
}

/// One ridge regression for each action. Its scores and its belief are those of LinUCB.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Ridge<E: Exploration> {
    exploration: E,
    model: LinUcb,
    seed: u64,
    lessons: u64,
    examples: u64,
}

impl<E: Exploration> Ridge<E> {
    pub fn new(settings: Settings<E>, seed: u64) -> Self {
        Self::around(LinUcb::new(settings.of_model()), settings.exploration, seed)
    }

    fn around(model: LinUcb, exploration: E, seed: u64) -> Self {
        Self {
            exploration,
            model,
            seed,
            lessons: 0,
            examples: 0,
        }
    }
}

impl<E: Exploration> RowAgent for Ridge<E> {
    fn untrained(&self) -> Self {
        Self::around(self.model.untrained(), self.exploration.clone(), self.seed)
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.model.set_actions(count)
    }

    fn clear_action(&mut self, column: u32) {
        self.model.clear_action(column);
    }

    fn feature_bytes(&self, actions: usize) -> usize {
        self.model.feature_bytes(actions)
    }

    fn is_full(&self) -> bool {
        self.model.is_full()
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        self.model.scores(row, out);
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        self.model.assess(query, out);
        out.policy.reset(0.0);
        let mut predictions = Predictions {
            model: &mut self.model,
            allowed: query.allowed,
            examples: self.examples,
            draws: Draws::new(self.seed, Stream::Agent, self.lessons),
        };
        self.exploration.fill(&mut predictions, &mut out.policy);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        self.model.learn(lesson)?;
        self.lessons += 1;
        self.examples += u64::from(lesson.first);
        Ok(())
    }
}
