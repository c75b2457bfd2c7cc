//! Teaches lessons about candidates to one or several [`Model`]s.
//!
//! A graded reward measures the merit f of its candidate. A reward of two values is a success with
//! the probability σ(f). Advice compares candidates: it is a success with the probability
//! σ(f − ln Σ exp f_b), where f is the mean merit of those advised, and b runs over the others.
//!
//! The scaling of the features and the rewards is poor at first, and a posterior never forgets. So
//! the first lessons are kept, and are learned afresh each time that their number has grown enough.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::features::Features;
use super::inputs::{Context, Items};
use super::model::{Estimate, Model, Observation, Observed, Scratch, logistic, moderation};
use crate::agents::Usage;
use crate::agents::temperature::Temperature;
use crate::candidates::Candidates;
use crate::data::{Row, RowBuf};
use crate::lesson::{Lesson, Scale};
use crate::random::{Draws, Stream};
use crate::round::{Ids, Name, is_among};
use crate::scaling::FeatureLimits;

/// The numbers of lessons at which all of them are learned afresh.
const WARM_UP: [u64; 7] = [1, 2, 4, 8, 24, 80, 256];
/// A kept lesson holds about this many of its other candidates if it has advice or is the first,
/// and later ever fewer, as a sample for the scaling.
const KEPT_OTHERS: usize = 32;
/// A rival that holds less than this share of some advice is left out of it, to save time.
const LEAST_SHARE: f32 = 0.01;
/// Of longer advice, only this many candidates are learned, evenly spaced.
const MOST_ADVISED: usize = 16;
/// A graded success s is the merit `SLOPE` (s − ½), the logit's tangent at one half.
pub const SLOPE: f32 = 4.0;
/// About the memory of one feature's weights in one model.
const FEATURE_BYTES: usize = 500;

/// A lesson, with positions in its list of candidates.
#[derive(Clone, Serialize, Deserialize)]
struct Case {
    round: Option<u64>,
    id: Option<Name>,
    /// No earlier lesson has shown its context.
    first: bool,
    context: RowBuf,
    candidates: Arc<Candidates>,
    /// The candidate that was shown, its place and its reward.
    shown: Option<(u32, u32, f64)>,
    advised: Vec<u32>,
    rejected: Vec<u32>,
    weight: f32,
}

impl Case {
    fn mentioned(&self) -> impl Iterator<Item = u32> {
        let listed = self.advised.iter().chain(&self.rejected).copied();
        listed.chain(self.shown.map(|shown| shown.0))
    }

    /// Keeps only the candidates at these positions, which rise and hold all that are mentioned.
    fn narrow(&mut self, kept: &[u32]) {
        let listed = self.advised.iter_mut().chain(&mut self.rejected);
        for position in listed.chain(self.shown.as_mut().map(|shown| &mut shown.0)) {
            *position = kept.partition_point(|other| other < position) as u32;
        }
        self.candidates = Arc::new(self.candidates.select(kept));
    }
}

/// How the models of a [`Learner`] learn.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    /// With several models, each learns each lesson with its own random weight.
    pub models: usize,
    /// If given, every reward is a measurement with this noise, and the priors are fixed.
    pub ridge: Option<f32>,
    pub memory_mb: f64,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Learner {
    pub settings: Settings,
    features: Features,
    pub models: Vec<Model>,
    /// The scale of the rewards, as of the last lesson.
    scale: Scale,
    pub lessons: u64,
    first_lessons: Vec<Case>,
    /// It learns from advice how much sharper the belief should be than the variances say.
    #[serde(default)]
    pub temperature: Temperature,
    #[serde(skip)]
    work: Work,
}

#[derive(Default)]
struct Work {
    context: Context,
    items: Items,
    scratch: Scratch,
    /// Each model's estimates in turn.
    estimates: Vec<Estimate>,
    /// The round that `context` was read for, if nothing has been learned since.
    round: Option<u64>,
}

impl Learner {
    pub fn new(settings: Settings) -> Self {
        let mut learner = Self {
            settings,
            features: Features::fit(&[], &[], FeatureLimits::new(0.0, 1)),
            models: vec![Model::new(settings.ridge.is_none()); settings.models],
            scale: Scale::UNIT,
            lessons: 0,
            first_lessons: Vec::new(),
            temperature: Temperature::default(),
            work: Work::default(),
        };
        learner.learn_afresh();
        learner
    }

    pub fn usage(&self) -> Usage {
        Usage {
            features: Some(self.features.count()),
            memory_full: self.is_full(),
        }
    }

    fn is_full(&self) -> bool {
        let weights: usize = self.models.iter().map(Model::bytes).sum();
        let bytes = weights + 100 * self.features.count();
        bytes as f64 >= 1e6 * self.settings.memory_mb
    }

    fn limits(&self) -> FeatureLimits {
        let memory_mb = self.settings.memory_mb * f64::from(!self.is_full());
        FeatureLimits::new(memory_mb, FEATURE_BYTES * self.models.len())
    }

    fn is_logistic(&self) -> bool {
        self.scale.two_valued && self.settings.ridge.is_none()
    }

    /// Each model's estimates for the candidates, model after model. If a `round` is given and its
    /// lesson comes next, the context is not read again.
    pub fn estimate(
        &mut self,
        context: Row,
        candidates: &Candidates,
        round: Option<u64>,
    ) -> &[Estimate] {
        self.features.read_context(context, &mut self.work.context);
        self.work.round = round;
        self.estimate_in_context(candidates);
        &self.work.estimates
    }

    fn estimate_in_context(&mut self, candidates: &Candidates) {
        let (features, work, all) = (
            &mut self.features,
            &mut self.work,
            0..candidates.len() as u32,
        );
        features.read_candidates(&work.context, (candidates, all), false, &mut work.items);
        work.estimates.clear();
        for model in &self.models {
            let inputs = (&work.context, &work.items, features.columns());
            model.estimate(inputs, &mut work.scratch, &mut work.estimates);
        }
    }

    /// The exact variances of the first model's block in the last estimates.
    pub fn block_variances(&mut self) -> impl Iterator<Item = f32> {
        let (model, work) = (&mut self.models[0], &mut self.work);
        let items = work.items.iter();
        items.map(|item| model.block_variance(&work.context, item, &mut work.scratch))
    }

    /// Each candidate's mean reward in the first place, averaged over the models.
    pub fn scores(&mut self, context: Row, candidates: &Candidates, out: &mut [f32]) {
        self.estimate(context, candidates, None);
        out.fill(0.0);
        for (model, estimates) in self
            .models
            .iter()
            .zip(self.work.estimates.chunks(out.len()))
        {
            for (estimate, out) in estimates.iter().zip(&mut *out) {
                let shrink = moderation(estimate.variance + model.doubt());
                *out += match self.is_logistic() {
                    true => logistic(shrink * estimate.mean),
                    false => 0.5 + estimate.mean / SLOPE,
                } / self.models.len() as f32;
            }
        }
        self.scale.to_rewards(out);
    }

    pub fn learn(&mut self, lesson: &Lesson, candidates: &Arc<Candidates>) {
        let advice = lesson.advice.filter(|advice| advice.weight > 0.0);
        let case = Case {
            round: lesson.round,
            id: lesson.id.cloned(),
            first: lesson.first,
            context: lesson.row.into(),
            candidates: candidates.clone(),
            shown: (lesson.outcome).map(|outcome| (outcome.action, lesson.place, outcome.reward)),
            advised: advice.map_or(Vec::new(), |advice| advice.actions.to_vec()),
            rejected: advice.map_or(Vec::new(), |advice| advice.rejected.to_vec()),
            weight: advice.map_or(0.0, |advice| advice.weight),
        };
        if case.mentioned().next().is_none() {
            return;
        }
        if !case.advised.is_empty() {
            self.estimate(lesson.row, candidates, lesson.round);
            let estimates = &self.work.estimates[..candidates.len()];
            let merits: Vec<f32> = estimates.iter().map(|estimate| estimate.mean).collect();
            let unit = self.models[0].sharpness(estimates).recip();
            self.temperature
                .learn_from_full_advice(&merits, unit.into(), lesson);
        }
        self.scale = lesson.scale;
        self.lessons += 1;
        if !WARM_UP.contains(&self.lessons) {
            self.teach(&case, self.lessons, true);
        }
        if self.lessons <= WARM_UP[WARM_UP.len() - 1] {
            self.keep(case);
        }
        if WARM_UP.contains(&self.lessons) {
            self.learn_afresh();
        }
    }

    /// Gives every weight its prior variance back, so that the models learn quickly again.
    pub fn unsettle(&mut self) {
        self.models.iter_mut().for_each(Model::unsettle);
    }

    /// Whether a kept lesson is from one of these decisions.
    pub fn keeps(&self, ids: &Ids) -> bool {
        self.first_lessons
            .iter()
            .any(|case| is_among(&case.id, ids))
    }

    /// Drops the kept lessons of these decisions.
    pub fn forget(&mut self, ids: &Ids) {
        self.first_lessons.retain(|case| !is_among(&case.id, ids));
    }

    fn keep(&mut self, mut case: Case) {
        let (count, lessons) = (case.candidates.len(), self.lessons as usize);
        let others = if case.weight > 0.0 {
            KEPT_OTHERS
        } else {
            KEPT_OTHERS.div_ceil(lessons)
        };
        let others = (lessons..lessons + others).map(|at| (at % count) as u32);
        case.narrow(&distinct(case.mentioned().chain(others)));
        self.first_lessons.push(case);
    }

    fn learn_afresh(&mut self) {
        let cases = std::mem::take(&mut self.first_lessons);
        let contexts: Vec<Row> = cases.iter().map(|case| case.context.row()).collect();
        let candidates: Vec<Row> = cases
            .iter()
            .flat_map(|case| case.candidates.rows())
            .collect();
        let limits = FeatureLimits::new(self.settings.memory_mb, FEATURE_BYTES * self.models.len());
        self.features = Features::fit(&contexts, &candidates, limits);
        let shape = self.features.block_shape();
        (self.models.iter_mut()).for_each(|model| model.start_again(shape));
        self.work.round = None;
        (1..)
            .zip(&cases)
            .for_each(|(number, case)| self.teach(case, number, false));
        if self.lessons < WARM_UP[WARM_UP.len() - 1] {
            self.first_lessons = cases;
        }
    }

    /// Teaches every model a lesson. Its `number` decides the random weights. If it `is_new`, the
    /// scaling learns from it too.
    fn teach(&mut self, case: &Case, number: u64, is_new: bool) {
        let (limits, count) = (self.limits(), case.candidates.len());
        let (features, work, row) = (&mut self.features, &mut self.work, case.context.row());
        if work
            .round
            .take()
            .is_none_or(|round| case.round != Some(round))
        {
            features.read_context(row, &mut work.context);
        }
        features.observe_context((row, &mut work.context), is_new && case.first, limits);
        // The candidates that were chosen are no fair sample, so the scaling takes them in turn.
        if is_new {
            let row = case.candidates.row((number % count as u64) as u32);
            features.observe_candidate(row, true, limits);
        }
        for position in distinct(case.mentioned()) {
            features.observe_candidate(case.candidates.row(position), false, limits);
            if let Some(id) = case.candidates.id(position) {
                features.observe_id(id, limits.most > 0);
            }
        }
        if case.weight > 0.0 {
            self.estimate_in_context(&case.candidates);
        }
        let estimates = std::mem::take(&mut self.work.estimates);
        let mut draws = Draws::new(self.settings.seed, Stream::Agent, number);
        for model in 0..self.models.len() {
            // Exponential weights, as in the Bayesian bootstrap: no model misses a lesson.
            let weight = match self.models.len() {
                1 => 1.0,
                _ => -(1.0 - draws.uniform()).ln() as f32,
            };
            if case.weight > 0.0 {
                let estimates = &estimates[model * count..][..count];
                self.teach_advice(model, case, estimates, weight * case.weight);
            }
            self.teach_reward(model, case, weight);
        }
        self.work.estimates = estimates;
    }

    fn teach_reward(&mut self, model: usize, case: &Case, weight: f32) {
        let Some((shown, place, reward)) = case.shown else {
            return;
        };
        let success = self.scale.success(reward) as f32;
        let observed = match self.is_logistic() {
            true => Observed::Success(success.clamp(0.0, 1.0)),
            false => Observed::Measured(SLOPE * (success - 0.5), self.settings.ridge),
        };
        let observation = Observation {
            observed,
            weight,
            place,
            predicted: None,
        };
        self.observe(model, case, (&[shown], &[1.0], 1.0), observation);
    }

    /// The mean of the advised candidates beats all that are not advised. If none is, the mean of
    /// the rejected ones loses to all that are not rejected. An answer is one observation, however
    /// many it names: a step for each, from one prediction, would overshoot.
    fn teach_advice(&mut self, model: usize, case: &Case, estimates: &[Estimate], weight: f32) {
        let (listed, success) = match case.advised.is_empty() {
            false => (&case.advised, 1.0),
            true => (&case.rejected, 0.0),
        };
        let merits = (0..).zip(estimates.iter().map(|estimate| estimate.mean));
        let rivals = merits.filter(|(position, _)| listed.binary_search(position).is_err());
        let best = rivals.clone().map(|rival| rival.1).reduce(f32::max);
        let Some(best) = best.filter(|_| !listed.is_empty()) else {
            return;
        };
        let total = best + rivals.clone().map(|x| (x.1 - best).exp()).sum::<f32>().ln();
        // The gradient of `total` is the rivals' features, weighted by their shares of the softmax.
        let shares = rivals.map(|(position, merit)| (position, -(merit - total).exp()));
        let shares = shares.filter(|share| -share.1 >= LEAST_SHARE);
        let own = listed.iter().step_by(listed.len().div_ceil(MOST_ADVISED));
        let share = (own.len() as f32).recip();
        let merit: f32 = own.clone().map(|&at| estimates[at as usize].mean).sum();
        let (positions, factors): (Vec<_>, Vec<_>) =
            own.map(|&at| (at, share)).chain(shares).unzip();
        let observation = Observation {
            observed: Observed::Success(success),
            weight,
            place: 0,
            predicted: Some(share * merit - total),
        };
        self.observe(model, case, (&positions, &factors, 0.0), observation);
    }

    /// Teaches an observation of a sum of merits, given the candidates' positions, their factors,
    /// and the factor of what all candidates have in common.
    fn observe(
        &mut self,
        model: usize,
        case: &Case,
        (positions, factors, constant): (&[u32], &[f32], f32),
        observation: Observation,
    ) {
        let may_grow = !self.is_full();
        let (features, work) = (&mut self.features, &mut self.work);
        let candidates = (&*case.candidates, positions.iter().copied());
        features.read_candidates(&work.context, candidates, true, &mut work.items);
        work.items.combine(factors, constant);
        let inputs = (&work.context, &work.items, features.columns());
        self.models[model].learn(inputs, observation, may_grow, &mut work.scratch);
    }
}

/// The positions in ascending order, each once.
fn distinct(positions: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut positions: Vec<u32> = positions.collect();
    positions.sort_unstable();
    positions.dedup();
    positions
}
