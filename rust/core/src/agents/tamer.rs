//! TAMER (Knox and Stone, 2009): a model of the human's approval, beside one of the reward.
//!
//! Each is a logistic regression for every action. The action whose two log-odds have the highest
//! mean is played.

use serde::{Deserialize, Serialize};

use super::logistic::{Logistic, sigmoid, success};
use super::temperature::{Temperature, believe};
use super::{Assessment, Query, RowAgent};
use crate::Result;
use crate::data::Row;
use crate::lesson::Lesson;

const REWARD: usize = 0;
const APPROVAL: usize = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub rate: f32,
}

#[derive(Serialize, Deserialize)]
pub struct Tamer {
    models: Logistic,
    temperature: Temperature,
    #[serde(skip)]
    scores: Vec<f32>,
}

impl Tamer {
    pub fn new(settings: Settings) -> Self {
        Self {
            models: Logistic::new(2, settings.rate),
            temperature: Temperature::new(1.0),
            scores: Vec::new(),
        }
    }

    fn average(&mut self) {
        self.scores.resize(self.models.actions(), 0.0);
        self.models.average(&mut self.scores);
    }
}

impl RowAgent for Tamer {
    const PASSES: usize = 3;

    fn set_actions(&mut self, count: usize) -> Result<()> {
        self.models.set_actions(count)
    }

    fn scores(&mut self, row: Row, out: &mut [f32]) {
        self.models.predict(row);
        self.models.average(out);
        out.iter_mut().for_each(|score| *score = sigmoid(*score));
    }

    fn assess(&mut self, query: &Query, out: &mut Assessment) {
        self.models.predict(query.row);
        self.average();
        query.allowed.mask(&mut self.scores);
        let best = believe(&self.scores, self.temperature.sharpness(), &mut out.belief);
        out.policy.reset(0.0);
        out.policy.vote(&self.scores, best);
    }

    fn learn(&mut self, lesson: &Lesson) -> Result<()> {
        self.models.begin(lesson.row)?;
        if lesson.round.is_some() || lesson.first {
            self.average();
            self.temperature.learn(&self.scores, 1.0, lesson);
        }
        if let Some(outcome) = lesson.outcome {
            let target = success(lesson, outcome.reward);
            self.models.add(REWARD, outcome.action, target, 1.0);
            if let Some(approved) = outcome.approved {
                self.models
                    .add(APPROVAL, outcome.action, f32::from(approved), 1.0);
            }
        }
        self.models.add_advice(APPROVAL, lesson, 1.0, 1.0);
        self.models.finish(lesson.row);
        Ok(())
    }
}
