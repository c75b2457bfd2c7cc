//! What a user can set, as the recipe has checked it.

use serde::{Deserialize, Serialize};

use crate::scaling::Scaling;
use crate::{Error, Result};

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

    /// Whoever sets `alpha`, or turns `scale` off, gets the formula whatever the rewards.
    pub(super) fn may_follow_rewards(&self) -> bool {
        self.scale && self.alpha == 1.0
    }

    /// Refuses a model whose `tables` and `matrices`, in bytes, would pass the cap.
    pub(super) fn check_memory(&self, tables: f64, matrices: f64) -> Result<()> {
        let (needed, cap) = ((tables + matrices) / 1e6, self.memory_mb);
        if needed <= cap {
            return Ok(());
        }
        let other = if tables / 1e6 <= cap {
            ", or use the agent diagonal-linucb"
        } else {
            ""
        };
        let needed = needed.ceil();
        Err(Error::Memory(format!(
            "LinUCB would need {needed} MB, above memory_mb={cap}. Raise that{other}"
        )))
    }
}
