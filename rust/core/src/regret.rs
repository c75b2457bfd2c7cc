//! The totals of a simulation: its reward, its questions and its regret.

/// Regret, split into the rounds with a question and those without (Seraj et al., Eq. 11).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Regret {
    pub asked: f64,
    pub unasked: f64,
}

impl Regret {
    pub fn add(&mut self, regret: f64, asked: bool) {
        if asked {
            self.asked += regret;
        } else {
            self.unasked += regret;
        }
    }

    pub fn total(&self) -> f64 {
        self.asked + self.unasked
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub rounds: u64,
    pub questions: u64,
    pub earned: f64,
    /// What the optimal policy's actions paid, less what the played ones did.
    pub regret: Regret,
    /// The same difference between their mean rewards, which leaves out the noise.
    pub pseudo_regret: Regret,
}
