//! Which of the two views has predicted recent lessons better, as a log-likelihood ratio.

use serde::{Deserialize, Serialize};

use crate::mean::Mean;

/// About this many recent lessons count towards the lead, and towards the recalibration.
const WINDOW: f32 = 3000.0;
const RECALIBRATION_WINDOW: f64 = 500.0;
/// The view that suits the rewards, by whether they take two values, starts this many nats ahead.
const HEAD_START: f32 = 3.0;
/// The choice view assumes more, so it pays this many nats for each reward, and loses a tie.
const CHOICE_PENALTY: f32 = 0.003;
/// A view that is this many nats behind has lost.
const DECISIVE: f32 = 50.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lead {
    /// By how much the choice view is ahead.
    nats: f32,
    /// The moments of a regression of the reward on the choice view's prediction.
    prediction: Mean,
    reward: Mean,
    variance: Mean,
    covariance: Mean,
}

impl Lead {
    pub fn favours_value(&self, two_valued: bool) -> bool {
        self.nats + if two_valued { HEAD_START } else { -HEAD_START } < 0.0
    }

    pub fn value_has_lost(&self) -> bool {
        self.nats > DECISIVE
    }

    fn add(&mut self, nats: f32) {
        self.nats = (self.nats * (1.0 - WINDOW.recip()) + nats).max(-DECISIVE);
    }

    /// Takes each view's chance of having chosen an advised action. Where only one of them did,
    /// that counts as odds of 2 to 1 for it.
    pub fn judge_advice(&mut self, choice: f32, value: f32, weight: f32) {
        self.add(weight * (choice - value) * std::f32::consts::LN_2);
    }

    /// Takes a reward and each view's prediction of it, with normal errors of variance `noise`.
    ///
    /// Only the ranking of the actions matters. So the choice view, which does not model the size
    /// of rewards, is judged after a linear regression has put its predictions on their scale.
    pub fn judge_reward(&mut self, reward: f32, choice: f32, value: f32, noise: f32) {
        let (prediction, earned) = (f64::from(choice), f64::from(reward));
        let (excess, gain) = (
            prediction - self.prediction.value,
            earned - self.reward.value,
        );
        let sum = |mean: &Mean| mean.value * mean.weight + 0.25;
        let choice_error = (gain - excess * sum(&self.covariance) / sum(&self.variance)) as f32;
        let nats = ((reward - value).powi(2) - choice_error.powi(2)) / (2.0 * noise);
        self.add(nats.clamp(-2.0, 2.0) - CHOICE_PENALTY);
        self.prediction.add(prediction, 1.0, RECALIBRATION_WINDOW);
        self.reward.add(earned, 1.0, RECALIBRATION_WINDOW);
        self.variance
            .add(excess * excess, 1.0, RECALIBRATION_WINDOW);
        self.covariance
            .add(excess * gain, 1.0, RECALIBRATION_WINDOW);
    }
}
