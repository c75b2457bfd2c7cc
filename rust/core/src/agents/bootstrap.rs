//! Thompson sampling with the online bootstrap (Eckles and Kaptein, 2014).
//!
//! The agent keeps several copies of its model, called *replicates*, each with a logistic regression
//! for every action. Each replicate learns each lesson with its own random weight, so they differ
//! as draws from a posterior would. A round draws one replicate and plays its best action.
//!
//! All replicates agree about an action that has never been tried, so resampling alone might never
//! try it. Replicate n = 1, 2, … therefore plays the action with the largest
//!
//! log-odds + optimism / (n √evidence),
//!
//! where an action's *evidence* counts the lessons about it.

use serde::{Deserialize, Serialize};

use super::logistic::Logistic;
use super::temperature::{Temperature, believe};
use super::{Assessment, Query, RowAgent, advice};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;
use crate::math;
use crate::random::{Draws, Stream};

/// The evidence that a new action starts with, which keeps its bonus finite.
const UNTRIED: f32 = 0.1;
/// What one answer adds to the evidence of every action. A play adds 1 to that of its action.
const LEFT_OUT: f32 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub replicates: usize,
    pub rate: f32,
    pub optimism: f32,
}

#[derive(Serialize, Deserialize)]
pub struct BootstrapTs {
    settings: Settings,
    seed: u64,
    lessons: u64,
    replicates: Logistic,
    /// Each action's evidence, less `UNTRIED`.
    evidence: Vec<f32>,
    temperature: Temperature,
    #[serde(skip)]
    scores: Vec<f32>,
    #[serde(skip)]
    belief: Vec<f32>,
    #[serde(skip)]
    /// 1 / √evidence.
    doubt: Vec<f32>,
}

impl BootstrapTs {
    pub fn new(settings: Settings, seed: u64) -> Self {
        Self {
            replicates: Logistic::new(settings.replicates, settings.rate),
            settings,
            seed,
            lessons: 0,
            evidence: Vec::new(),
            temperature: Temperature::default(),
            scores: Vec::new(),
            belief: Vec::new(),
            doubt: Vec::new(),
        }
    }
}

impl RowAgent for BootstrapTs {
    const PASSES: usize = 3;

    fn untrained(&self) -> Self {
        Self::new(self.settings.clone(), self.seed)
    }

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.replicates.set_actions(count)?;
        self.evidence.resize(count, 0.0);
        Ok(())
    }

    fn clear_action(&mut self, column: u32) {
        self.replicates.clear_action(column as usize);
        self.evidence[column as usize] = 0.0;
    }

    fn feature_bytes(&self, actions: usize) -> usize {
        self.replicates.feature_bytes(actions)
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        math::sigmoid(self.replicates.average(row), out);
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        let (count, sharpness) = (self.settings.replicates, self.temperature.sharpness());
        let logits = self.replicates.predict(query.row);
        self.belief.resize(self.evidence.len(), 0.0);
        self.doubt.clear();
        self.doubt.extend(
            self.evidence
                .iter()
                .map(|lessons| (lessons + UNTRIED).sqrt().recip()),
        );
        out.belief.fill(0.0);
        out.policy.reset(0.0);
        for replicate in 0..count {
            self.scores.clear();
            self.scores
                .extend(logits.chunks_exact(count).map(|action| action[replicate]));
            query.allowed.mask(&mut self.scores);
            believe(&self.scores, sharpness, &mut self.belief);
            math::axpy((count as f32).recip(), &self.belief, &mut out.belief);
            let optimism = self.settings.optimism / (replicate + 1) as f32;
            math::axpy(optimism, &self.doubt, &mut self.scores);
            out.policy.vote(&self.scores, math::max(&self.scores));
        }
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        let scores = self.replicates.prepare(lesson.row)?;
        self.temperature.learn(scores, 1.0, lesson);
        let mut draws = Draws::new(self.seed, Stream::Agent, self.lessons);
        self.lessons += 1;
        // Exponential weights, as in the Bayesian bootstrap: no replicate misses a lesson.
        let draw = |_| -(1.0 - draws.uniform()).ln() as f32;
        let weights: Vec<f32> = (0..self.settings.replicates).map(draw).collect();
        self.replicates
            .learn_advice(lesson, lesson.scale.payoff as f32, &weights);
        if let Some(outcome) = lesson.outcome {
            let (target, importance) = self.replicates.example(lesson, &outcome);
            let examples = weights.iter().map(|weight| (target, weight * importance));
            self.replicates
                .learn_action(lesson.row, outcome.action, examples);
            self.evidence[outcome.action as usize] += 1.0;
        }
        if let Some(advice) = advice::of(lesson).filter(advice::excludes) {
            let share = advice.weight * LEFT_OUT;
            self.evidence
                .iter_mut()
                .for_each(|lessons| *lessons += share);
        }
        Ok(())
    }
}
