//! Agents score actions for a context and learn from lessons. They know no gate and no expert.

mod advice;
mod auto;
mod bootstrap;
mod columns;
mod kernel;
mod linucb;
mod logistic;
mod ridge;
mod scaled;
pub mod shared;
mod softmax;
mod tamer;
mod temperature;
#[cfg(test)]
mod tests;

use std::io::{Read, Write};
use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

pub use auto::{Auto, GUESSES_KEPT, Learners, View};
pub use kernel::{Metric, Point};
pub use scaled::Scaled;

use crate::candidates::Candidates;
use crate::data::Row;
use crate::lesson::{Lesson, Scale};
use crate::math::Weights;
use crate::policy::{Allowed, Policy};
use crate::round::Ids;
use crate::scaling::Scaling;
use crate::state::settings;
use crate::{Result, invalid};

/// A fresh built-in agent, from its name and its settings as JSON.
pub fn build(name: &str, json: &str, seed: u64) -> Result<Box<dyn Agent>> {
    fn scaled(
        json: &str,
        scaling: Scaling,
        agent: impl RowAgent + 'static,
    ) -> Result<Box<dyn Agent>> {
        Ok(Box::new(
            Scaled::new(scaling, agent).within(settings(json)?),
        ))
    }
    fn on_ridge<E: ridge::Exploration + 'static>(json: &str, seed: u64) -> Result<Box<dyn Agent>> {
        let settings: ridge::Settings<E> = settings(json)?;
        scaled(json, settings.scaling(), ridge::Ridge::new(settings, seed))
    }
    let agent = match name {
        "auto" => scaled(json, Scaling::Running, Auto::new(settings(json)?, true)),
        "kernel" => scaled(json, Scaling::Running, Auto::new(settings(json)?, false)),
        "softmax" => scaled(
            json,
            Scaling::Running,
            softmax::Softmax::new(settings(json)?),
        ),
        "linucb" => {
            let settings: linucb::Settings = settings(json)?;
            scaled(json, settings.scaling(), linucb::LinUcb::new(settings))
        }
        "diagonal-linucb" => {
            let settings: linucb::Settings = settings(json)?;
            scaled(
                json,
                settings.scaling(),
                linucb::DiagonalLinUcb::new(settings),
            )
        }
        "epsilon-greedy" => on_ridge::<ridge::EpsilonGreedy>(json, seed),
        "lints" => on_ridge::<ridge::LinTs>(json, seed),
        "squarecb" => on_ridge::<ridge::SquareCb>(json, seed),
        "bootstrap-ts" => scaled(
            json,
            Scaling::Running,
            bootstrap::BootstrapTs::new(settings(json)?, seed),
        ),
        "tamer" => scaled(json, Scaling::Running, tamer::Tamer::new(settings(json)?)),
        _ => Err(invalid!("agent: there is none named {name}")),
    };
    Ok(Box::new(columns::ReusedColumns::new(agent?)))
}

/// How large an agent's model has become. These figures are part of the bandit's statistics.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    /// How many features have weights, if the agent knows.
    pub features: Option<usize>,
    /// The model has reached its memory limit. It goes on learning, but ignores new features.
    pub memory_full: bool,
}

/// The agent that contests a suspected change of the world: `auto`, with few landmarks.
pub fn challenger() -> Scaled<Auto> {
    Scaled::new(
        Scaling::Running,
        Auto::new(auto::Settings::CHALLENGER, true),
    )
}

/// How an agent recovers when what it has learned no longer holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recovery {
    /// It cannot be rebuilt from examples. After a lasting fall in reward it gets `unsettle`.
    Unsettle,
    /// It can be rebuilt, but plays as its textbook says, so no challenger ever takes its place.
    Rebuild,
    /// It can be rebuilt, and is when a challenger shows that the world has changed.
    Challenge,
}

/// An agent's wish to learn `count` examples again, drawn from the newest `among`.
#[derive(Clone, Copy, Default)]
pub struct Replays {
    pub count: usize,
    pub among: usize,
}

/// A context to assess.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub row: Row<'a>,
    pub allowed: Allowed<'a>,
    /// If the round brings candidates, actions are positions among them, and all are allowed.
    pub candidates: Option<&'a Arc<Candidates>>,
    /// The round being decided; `None` for a look that must leave no trace.
    pub round: Option<u64>,
}

/// An agent's view of one context. The buffers are used again, so an agent overwrites both.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    /// Each action's probability of being the best; 0 where it is not allowed.
    pub belief: Vec<f32>,
    pub policy: Policy,
    /// From 0 to 1, and low for a context unlike any example; `None` if the agent cannot tell.
    pub familiarity: Option<f32>,
}

/// What the round asks of an agent. Actions are numbered from 0 and never renumbered.
pub trait Agent: Send + Sync {
    /// How many rounds the agent wants to decide at a time.
    fn window(&self) -> usize {
        1
    }

    /// How many passes over a data set or a log `fit` makes.
    fn passes(&self) -> usize {
        1
    }

    /// Whether `fit_log` adds the imagined rounds of [`crate::logs::Prior`].
    fn takes_prior(&self) -> bool {
        false
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// Whether it has no actions of its own, since every query and lesson brings candidates.
    fn takes_candidates(&self) -> bool {
        false
    }

    /// Gives an action its features, if the agent is one that uses them.
    fn describe_action(&mut self, _action: u32, _features: Row) {}

    /// Grows to `count` actions.
    fn set_actions(&mut self, count: usize) -> Result<()>;

    /// Reports that `action` will never be allowed or taught again, so its weights can be reused.
    fn remove_action(&mut self, _action: u32) {}

    /// Forgets all that was learned about one action, which is then like one that was just added.
    /// Every built-in agent must implement this: its column is handed to the next new action.
    fn clear_action(&mut self, _column: u32) {}

    /// Forgets all that was learned, and keeps the settings and the actions.
    /// Returns false, with nothing changed, if the agent cannot do so.
    fn reset(&mut self) -> bool {
        false
    }

    /// Every action's estimate for each row, with no bonus or draw, row after row.
    fn scores(&mut self, rows: &[Row], out: &mut [f32]) -> Result<()>;

    /// The same for the candidates of one context.
    fn score_candidates(&mut self, _: Row, _: &Arc<Candidates>, _out: &mut [f32]) -> Result<()> {
        Err(shared::has_actions())
    }

    fn assess(&mut self, queries: &[Query], out: &mut [Assessment]) -> Result<()>;

    fn learn(&mut self, lesson: &Lesson) -> Result<()>;

    /// Shows it a choice of its own that nobody checks, which is right with this probability.
    /// Returns whether it learns from such choices.
    fn learn_guess(&mut self, _: Row, _action: u32, _confidence: f32) -> bool {
        false
    }

    /// Ends a batch of lessons, for an agent that gathers them.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// What was learned may not hold: rewards have fallen for good, or the advice was guesswork.
    fn unsettle(&mut self) {}

    fn recovery(&self) -> Recovery {
        Recovery::Unsettle
    }

    /// The replays that it has come to want since it was last asked.
    fn take_replays(&mut self) -> Replays {
        Replays::default()
    }

    /// Whether it keeps the context of any of these decisions as an example of its own. It may do
    /// so for longer than the store does.
    fn keeps(&self, _ids: &Ids) -> bool {
        false
    }

    /// Drops whatever it keeps of these decisions.
    fn forget(&mut self, _ids: &Ids) -> Result<()> {
        Ok(())
    }

    /// Tells it the present scale of the rewards. If it has dropped what it held on a very
    /// different one, it returns true, and is given the stored rewards again.
    fn rescale(&mut self, _scale: Scale) -> bool {
        false
    }

    /// The learners of an agent that has several.
    fn learners(&self) -> Option<Learners> {
        None
    }

    /// The agent itself, for a driver that knows its type, as a stack of runs does.
    fn as_any(&mut self) -> Option<&mut dyn std::any::Any> {
        None
    }

    /// Appends the agent's state to a stream, with [`crate::state::write`].
    fn save(&self, out: &mut dyn Write) -> Result<()>;

    /// Reads what `save` wrote, and nothing beyond it.
    fn restore(&mut self, input: &mut dyn Read) -> Result<()>;
}

/// The mathematics of a built-in agent, a scaled row at a time.
///
/// Features arrive numbered from 0 in the order in which lessons first showed them, and not
/// sorted within a row. An index past those learned so far is a feature never seen.
/// `scores` and `assess` take `&mut self` only for scratch space: they must not change what the
/// agent does later.
pub trait RowAgent: Serialize + DeserializeOwned + Send + Sync {
    /// How many passes over a data set or a log `fit` makes.
    const PASSES: usize = 1;
    const RECOVERY: Recovery = Recovery::Rebuild;

    /// An agent with the same settings that has no actions and has learned nothing.
    fn untrained(&self) -> Self;

    fn set_actions(&mut self, count: usize) -> Result<()>;

    /// See [`Agent::clear_action`].
    fn clear_action(&mut self, column: u32);

    /// The memory that the agent takes for each feature when it has this many actions.
    fn feature_bytes(&self, actions: usize) -> usize {
        Weights::row_bytes(actions)
    }

    /// Whether something other than its features' weights has used up the agent's memory.
    fn is_full(&self) -> bool {
        false
    }

    fn scores(&mut self, row: Row, out: &mut [f32]);

    fn assess(&mut self, query: &Query, out: &mut Assessment);

    fn learn(&mut self, lesson: &Lesson) -> Result<()>;

    /// A new context begins. Until the next call, every row that it is given is this one, scaled.
    fn look_at(&mut self, _unscaled: Row) -> Result<()> {
        Ok(())
    }

    /// See [`Agent::learn_guess`]. This row is not scaled.
    fn learn_guess(&mut self, _unscaled: Row, _action: u32, _confidence: f32) -> bool {
        false
    }

    /// See [`Agent::take_replays`].
    fn take_replays(&mut self) -> Replays {
        Replays::default()
    }

    /// See [`Agent::keeps`].
    fn keeps(&self, _ids: &Ids) -> bool {
        false
    }

    /// See [`Agent::forget`].
    fn forget(&mut self, _ids: &Ids) -> Result<()> {
        Ok(())
    }

    /// See [`Agent::rescale`].
    fn rescale(&mut self, _scale: Scale) -> bool {
        false
    }

    /// See [`Agent::learners`].
    fn learners(&self) -> Option<Learners> {
        None
    }
}
