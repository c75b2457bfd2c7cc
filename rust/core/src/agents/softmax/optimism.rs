//! Exploration for a belief: a bonus on the logits of actions of which little is known.

use serde::{Deserialize, Serialize};

use crate::lesson::Lesson;
use crate::math;
use crate::policy::Policy;

/// What an action's count n gains from a success, from advice and from any play.
const SUCCESS_COUNT: f32 = 1.0;
const ADVICE_COUNT: f32 = 0.4;
const PLAY_COUNT: f32 = 0.1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Optimism {
    /// 1 / √(1 + n) for each action.
    pub novelty: Vec<f32>,
    /// Whether a round has ever had a reward. Without rewards, trying an action teaches nothing.
    pub has_rewards: bool,
}

impl Optimism {
    pub fn set_actions(&mut self, count: usize) {
        self.novelty.resize(count, self.newcomer());
    }

    pub fn clear_action(&mut self, action: u32) {
        self.novelty[action as usize] = self.newcomer();
    }

    /// An action that is added later is as novel as a typical one, but at least a third as novel
    /// as the first ones were. So it is tried where the agent is unsure, and not everywhere.
    fn newcomer(&self) -> f32 {
        let total: f32 = self.novelty.iter().take(1000).sum();
        ((total + 1e-3) / (self.novelty.len().min(1000) as f32 + 1e-3)).max(1.0 / 3.0)
    }

    pub fn learn(&mut self, lesson: &Lesson) {
        let mut count = |action: u32, more: f32| {
            let novelty = &mut self.novelty[action as usize];
            *novelty /= (1.0 + more * *novelty * *novelty).sqrt();
        };
        if let Some(advice) = lesson.advice {
            advice
                .actions
                .iter()
                .for_each(|&action| count(action, ADVICE_COUNT * advice.weight));
            advice
                .rejected
                .iter()
                .for_each(|&action| count(action, PLAY_COUNT * advice.weight));
        }
        if let Some(outcome) = lesson.outcome {
            let success = lesson.scale.success(outcome.reward).clamp(0.0, 1.0) as f32;
            count(outcome.action, PLAY_COUNT + SUCCESS_COUNT * success);
            self.has_rewards = true;
        }
    }

    /// Votes for the action with the highest logit + `strength` × novelty. It overwrites `masked`.
    pub fn choose(&self, strength: f32, masked: &mut [f32], policy: &mut Policy) {
        if self.has_rewards {
            math::axpy(strength, &self.novelty, masked);
        }
        policy.vote(masked, math::max(masked));
    }
}
