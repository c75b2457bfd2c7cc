//! The regret ledger.

/// Regret is the best reward that a row offers minus the reward earned. It splits exactly into
/// the rounds with a question and those without (Seraj et al., Eq. 11).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ledger {
    pub rounds: u64,
    pub questions: u64,
    pub earned: f64,
    pub asked: f64,
    pub unasked: f64,
}

impl Ledger {
    /// Enters one round, and gives its regret.
    pub fn enter(&mut self, best: f64, earned: f64, asked: bool) -> f64 {
        let regret = best - earned;
        self.rounds += 1;
        self.questions += u64::from(asked);
        self.earned += earned;
        *(if asked {
            &mut self.asked
        } else {
            &mut self.unasked
        }) += regret;
        regret
    }

    pub fn regret(&self) -> f64 {
        self.asked + self.unasked
    }
}
