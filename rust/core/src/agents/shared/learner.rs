//! Teaches lessons about candidates to one or several [`Model`]s.
//!
//! A graded reward measures the merit f of its candidate a. A reward of two values is a success
//! with the probability
//!
//! σ(f_a − γ ln Σ_{b ≠ a} exp f_b + the weights of its place).
//!
//! The *rivalry* γ is learned. At 0 each candidate succeeds on its own, as with clicks. At 1 this
//! is a softmax: one candidate is right, and its success speaks against the others. Advice always
//! compares candidates, so it is learned with γ = 1.
//!
//! The scaling of the features and the rewards is poor at first, and a posterior never forgets. So
//! the first lessons are kept, and are learned afresh each time that their number doubles.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::features::{Context, Features, Items};
use super::model::{Estimate, Model, Observation, Observed, Scratch, logistic, moderation};
use super::tune;
use crate::agents::Usage;
use crate::candidates::Candidates;
use crate::data::{Row, RowBuf};
use crate::lesson::{Lesson, Scale};
use crate::random::{Draws, Stream};
use crate::scaling::FeatureLimits;

/// How many lessons are kept, to be learned afresh. It must be a power of two.
const WARM_UP: u64 = 512;
/// The most rivals that a kept lesson holds, and the most candidates that the scaling learns from.
const KEPT_RIVALS: usize = 20;
/// A rival that holds less than this share of a lesson is left out of it, to save time.
const LEAST_SHARE: f32 = 0.04;
/// Of longer advice, only this many candidates are learned, evenly spaced.
const MOST_ADVISED: usize = 16;
/// A graded success s is the merit `SLOPE` (s − ½), the logit's tangent at one half.
pub const SLOPE: f32 = 4.0;
/// About the memory of one feature's weights in one model.
const FEATURE_BYTES: usize = 1000;

/// A lesson, with positions in its list of candidates.
#[derive(Clone, Serialize, Deserialize)]
struct Case {
    round: Option<u64>,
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
    lessons: u64,
    first_lessons: Vec<Case>,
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
    /// The round and the candidates that `estimates` are for, if a lesson may use them.
    estimated: Option<(u64, Arc<Candidates>)>,
}

/// ln Σ exp f over the candidates that `is_rival` picks; `None` if it picks none.
fn rivals_merit(estimates: &[Estimate], is_rival: impl Fn(u32) -> bool) -> Option<f32> {
    let rivals = || (0..).zip(estimates).filter(|x| is_rival(x.0));
    let most = rivals().map(|x| x.1.mean).reduce(f32::max)?;
    Some(most + rivals().map(|x| (x.1.mean - most).exp()).sum::<f32>().ln())
}

impl Learner {
    pub fn new(settings: Settings) -> Self {
        let mut learner = Self {
            settings,
            features: Features::default(),
            models: vec![Model::new(settings.ridge.is_none()); settings.models],
            scale: Scale::UNIT,
            lessons: 0,
            first_lessons: Vec::new(),
            work: Work::default(),
        };
        learner.learn_afresh();
        learner
    }

    pub fn usage(&self) -> Usage {
        if std::env::var("CBHF_DEBUG").is_ok() {
            eprintln!("{}", self.models[0].debug());
        }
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
    /// lesson comes next, they are not worked out again.
    pub fn estimate(
        &mut self,
        context: Row,
        candidates: &Arc<Candidates>,
        round: Option<u64>,
    ) -> &[Estimate] {
        let Self { features, work, .. } = self;
        features.read_context(context, &mut work.context);
        work.items.clear();
        for position in 0..candidates.len() as u32 {
            let candidate = (&**candidates, position);
            features.read_candidate(&work.context, candidate, false, &mut work.items);
        }
        work.estimates.clear();
        for model in &self.models {
            let inputs = (&work.context, &work.items, features.columns());
            model.estimate(inputs, &mut work.scratch, &mut work.estimates);
        }
        work.estimated = round.map(|round| (round, candidates.clone()));
        &work.estimates
    }

    /// The variances that the first model's block adds to the last estimates.
    pub fn block_variances(&mut self) -> impl Iterator<Item = f32> {
        let (model, work) = (&mut self.models[0], &mut self.work);
        let items = work.items.iter();
        items.map(|item| model.block_variance(&work.context, item, &mut work.scratch))
    }

    /// Each candidate's mean reward in the first place, averaged over the models.
    pub fn scores(&mut self, context: Row, candidates: &Arc<Candidates>, out: &mut [f32]) {
        self.estimate(context, candidates, None);
        out.fill(0.0);
        for (model, estimates) in self
            .models
            .iter()
            .zip(self.work.estimates.chunks(out.len()))
        {
            // The best candidate's rivals are summed apart, as a subtraction would round them away.
            let by_mean =
                |a: &(u32, &Estimate), b: &(u32, &Estimate)| a.1.mean.total_cmp(&b.1.mean);
            let best = (0..).zip(estimates).max_by(by_mean).map_or(0, |x| x.0);
            let all = rivals_merit(estimates, |_| true).unwrap_or(0.0);
            // All get one variance, so that the scores are in the order of the merits.
            let shrink = moderation(estimates[best as usize].variance + model.doubt());
            for ((position, estimate), out) in (0..).zip(estimates).zip(&mut *out) {
                let rivals = match position == best {
                    true => rivals_merit(estimates, |other| other != best),
                    false => Some(all + (-(estimate.mean - all).exp()).ln_1p()),
                };
                *out += match self.is_logistic() {
                    true => logistic(shrink * (estimate.mean + model.offset(0, rivals))),
                    false => 0.5 + estimate.mean / SLOPE,
                } / self.models.len() as f32;
            }
        }
        self.scale.to_rewards(out);
    }

    pub fn learn(&mut self, lesson: &Lesson, candidates: &Arc<Candidates>) {
        let advice = lesson.advice.filter(|advice| advice.weight > 0.0);
        let mut case = Case {
            round: lesson.round,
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
        if let Some((position, 1.., _)) = case.shown.filter(|_| advice.is_none()) {
            case.narrow(&[position]);
        }
        self.scale = lesson.scale;
        self.lessons += 1;
        self.teach(&case, self.lessons);
        self.follow_scaling(&case, lesson.first);
        if self.lessons <= WARM_UP {
            self.keep(case);
            if self.lessons.is_power_of_two() {
                self.learn_afresh();
            }
            if self.lessons == WARM_UP {
                self.first_lessons = Vec::new();
            }
        }
        self.work.estimated = None;
    }

    /// Gives every weight its prior variance back, so that the models learn quickly again.
    pub fn unsettle(&mut self) {
        self.models.iter_mut().for_each(Model::unsettle);
        self.work.estimated = None;
    }

    /// Drops the kept lessons of these rounds.
    pub fn forget(&mut self, rounds: &[u64]) {
        (self.first_lessons).retain(|case| case.round.is_none_or(|round| !rounds.contains(&round)));
    }

    /// Lets the scaling learn from the context, and from candidates that are taken in turn, since
    /// those that were chosen are no fair sample.
    fn follow_scaling(&mut self, case: &Case, is_new_context: bool) {
        let (limits, count) = (self.limits(), case.candidates.len());
        let taken = if self.lessons <= WARM_UP {
            KEPT_RIVALS
        } else {
            1
        };
        if is_new_context {
            (self.features).observe_context(case.context.row(), true, limits);
        }
        for turn in 0..taken.min(count) {
            let position = (self.lessons as usize * taken + turn) % count;
            let row = case.candidates.row(position as u32);
            self.features.observe_candidate(row, true, limits);
        }
    }

    /// Keeps a lesson that has just been taught, with its strongest rivals.
    fn keep(&mut self, mut case: Case) {
        let count = case.candidates.len();
        if count > KEPT_RIVALS {
            let mean = |position: &u32| self.work.estimates[*position as usize].mean;
            let mut kept: Vec<u32> = (0..count as u32).collect();
            kept.sort_by(|a, b| mean(b).total_cmp(&mean(a)));
            kept.truncate(KEPT_RIVALS);
            kept.extend(case.mentioned());
            kept.sort_unstable();
            kept.dedup();
            case.narrow(&kept);
        }
        self.first_lessons.push(case);
    }

    fn learn_afresh(&mut self) {
        self.features.start_again();
        let shape = self.features.block_shape();
        (self.models.iter_mut()).for_each(|model| model.start_again(shape));
        let cases = std::mem::take(&mut self.first_lessons);
        (1..)
            .zip(&cases)
            .for_each(|(number, case)| self.teach(case, number));
        self.first_lessons = cases;
    }

    /// Teaches every model a lesson. Its `number` decides the random weights.
    fn teach(&mut self, case: &Case, number: u64) {
        let is_estimated = self
            .work
            .estimated
            .take()
            .is_some_and(|(round, candidates)| {
                case.round == Some(round) && Arc::ptr_eq(&candidates, &case.candidates)
            });
        if !is_estimated {
            self.estimate(case.context.row(), &case.candidates, None);
        }
        let limits = self.limits();
        let (features, work) = (&mut self.features, &mut self.work);
        features.observe_context(case.context.row(), false, limits);
        features.read_context(case.context.row(), &mut work.context);
        for position in case.mentioned() {
            features.observe_candidate(case.candidates.row(position), false, limits);
        }
        let mut mentioned: Vec<u32> = case.mentioned().collect();
        mentioned.sort_unstable();
        mentioned.dedup();
        for id in mentioned.iter().filter_map(|&at| case.candidates.id(at)) {
            features.observe_id(id, limits.most > 0);
        }
        let estimates = std::mem::take(&mut work.estimates);
        let mut draws = Draws::new(self.settings.seed, Stream::Agent, number);
        for (model, estimates) in estimates.chunks(case.candidates.len()).enumerate() {
            // Exponential weights, as in the Bayesian bootstrap: no model misses a lesson.
            let weight = match self.models.len() {
                1 => 1.0,
                _ => -(1.0 - draws.uniform()).ln() as f32,
            };
            self.teach_reward(model, case, estimates, weight);
            self.teach_advice(model, case, estimates, weight * case.weight);
        }
        self.work.estimates = estimates;
    }

    fn teach_reward(&mut self, model: usize, case: &Case, estimates: &[Estimate], weight: f32) {
        let Some((shown, place, reward)) = case.shown else {
            return;
        };
        let success = self.scale.success(reward) as f32;
        let is_rival = |other| other != shown && place == 0;
        let (observed, rivals) = match self.is_logistic() {
            true => (
                Observed::Success(success.clamp(0.0, 1.0)),
                rivals_merit(estimates, is_rival),
            ),
            false => (
                Observed::Measured(SLOPE * (success - 0.5), self.settings.ridge),
                None,
            ),
        };
        let observation = Observation {
            observed,
            weight,
            predicted: estimates[shown as usize].mean + self.models[model].offset(place, rivals),
            setting: Some((place, rivals)),
        };
        let rivalry = rivals.map_or(0.0, |_| self.models[model].rivalry());
        let shares = shares(estimates, is_rival, rivals, rivalry);
        self.observe(model, case, (shown, rivalry, &shares), observation);
    }

    /// Each advised candidate beats all that are not advised. If none is, each rejected one loses
    /// to all that are not rejected.
    fn teach_advice(&mut self, model: usize, case: &Case, estimates: &[Estimate], weight: f32) {
        let (listed, success) = match case.advised.is_empty() {
            false => (&case.advised, 1.0),
            true => (&case.rejected, 0.0),
        };
        let is_rival = |other| !listed.is_empty() && listed.binary_search(&other).is_err();
        let Some(rivals) = rivals_merit(estimates, is_rival) else {
            return;
        };
        let shares = shares(estimates, is_rival, Some(rivals), 1.0);
        for &position in listed.iter().step_by(listed.len().div_ceil(MOST_ADVISED)) {
            let observation = Observation {
                observed: Observed::Success(success),
                weight,
                predicted: estimates[position as usize].mean - rivals,
                setting: None,
            };
            self.observe(model, case, (position, 1.0, &shares), observation);
        }
    }

    /// Teaches an observation of one candidate's merit, less its rivals' by their shares.
    fn observe(
        &mut self,
        model: usize,
        case: &Case,
        (position, rivalry, shares): (u32, f32, &[(u32, f32)]),
        observation: Observation,
    ) {
        let may_grow = !self.is_full();
        let Self { features, work, .. } = self;
        let rivals = shares.iter().map(|&(rival, share)| (rival, -share));
        let (positions, factors): (Vec<_>, Vec<_>) = rivals.chain([(position, 1.0)]).unzip();
        work.items.clear();
        for position in positions {
            let candidate = (&*case.candidates, position);
            features.read_candidate(&work.context, candidate, true, &mut work.items);
        }
        work.items.combine(&factors);
        work.items.set_constant(1.0 - rivalry);
        let inputs = (&work.context, &work.items, features.columns());
        self.models[model].learn(inputs, observation, may_grow, &mut work.scratch);
    }
}

/// The rivals that matter, each with `rivalry` times its share of the softmax over all of them.
/// `total` is their [`rivals_merit`].
fn shares(
    estimates: &[Estimate],
    is_rival: impl Fn(u32) -> bool,
    total: Option<f32>,
    rivalry: f32,
) -> Vec<(u32, f32)> {
    let least = total.map_or(f32::INFINITY, |total| {
        total + (tune(13, LEAST_SHARE) / rivalry).ln()
    });
    let strong = (0..)
        .zip(estimates)
        .filter(|x| x.1.mean >= least && is_rival(x.0));
    strong
        .map(|(rival, estimate)| (rival, tune(13, LEAST_SHARE) * (estimate.mean - least).exp()))
        .collect()
}
