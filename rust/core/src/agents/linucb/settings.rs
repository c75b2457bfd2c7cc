//! LinUCB's settings. The Python recipe documents and checks them.

use serde::{Deserialize, Serialize};

use crate::scaling::Scaling;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub alpha: f64,
    pub ridge: f64,
    pub scale: bool,
    pub memory_mb: f64,
}

impl Settings {
    pub fn scaling(&self) -> Scaling {
        if self.scale {
            Scaling::Unit
        } else {
            Scaling::None
        }
    }

    /// Whether α and the prior mean may adapt to the size of the rewards. A user who sets `alpha`
    /// or turns `scale` off gets the textbook formula, whatever the rewards.
    pub(super) fn may_follow_rewards(&self) -> bool {
        self.scale && self.alpha == 1.0
    }
}
