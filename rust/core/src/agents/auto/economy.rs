//! Switches off a learner that costs much and adds next to nothing.

use super::Auto;

/// A learner counts as expensive ("dear") from this many multiplications for each context.
const DEAR: usize = 50_000;
/// The numbers of landmarks at which the kernel is judged on any data.
const TRIAL: std::ops::Range<usize> = 1000..1500;
/// On words alone, a kernel that costs this many times `DEAR` is switched off whatever it adds.
const HIGHEST_PRICE: f32 = 8.0;
/// A dear kernel must add this many nats to the log-likelihood of a lesson.
const LEAST_KERNEL_GAIN: f32 = 0.02;

impl Auto {
    /// Whether the kernel is on trial, and adds too little for what it costs.
    ///
    /// On words alone it is nearly a linear model, so it is judged as soon as it is dear. Numbers
    /// can take many examples to show a curve, and there it stays if it does most of the work.
    /// Beside an embedding its cost does not matter. Once the trial is over it stays for good,
    /// since a model in use must not suddenly lose a part.
    fn kernel_is_idle(&self) -> bool {
        let Some(kernel) = &self.kernel else {
            return false;
        };
        let (landmarks, metric) = (kernel.len(), kernel.metric());
        let price = kernel.cost() as f32 / DEAR as f32;
        let has_begun = landmarks >= TRIAL.start || (price > 1.0 && !metric.has_numbers());
        let least_gain = match price > HIGHEST_PRICE && !metric.has_numbers() {
            true => f32::INFINITY,
            false => price.max(1.0) * LEAST_KERNEL_GAIN,
        };
        (has_begun && landmarks < TRIAL.end && !metric.has_embedding())
            && self.pool.kernel_gain() < least_gain
            && match &self.value {
                Some(value) if self.value_leads() => value.kernel_gain() < least_gain,
                _ => !metric.has_numbers() || self.pool.weights()[0] > 0.5,
            }
    }

    /// `features` is the length of the present row.
    pub(super) fn switch_off_dear_learners(&mut self, features: usize) {
        if self.softmax.is_some() && self.kernel_is_idle() {
            self.kernel = None;
        }
        // Without rewards, lessons are too scarce to judge the words by, and their cost hardly counts.
        if self.kernel.is_none()
            && self.unit.is_some()
            && self.clusters.read_words()
            && self.pool.kernel_gain() < LEAST_KERNEL_GAIN
        {
            self.clusters.drop_words();
        }
        if self.lead.value_has_lost() && features * self.actions > DEAR / 20 {
            self.value = None;
        }
    }
}
