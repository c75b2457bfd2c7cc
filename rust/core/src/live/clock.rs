//! Protection against a clock that is briefly wrong.
//!
//! One reading from next year would expire every open decision, and teach each one's default
//! reward. So a reading that jumps is ignored until the next one confirms it.

/// A clock that goes back by at most this many seconds counts as standing still.
const MAX_STEP_BACK: f64 = 3600.0;
/// A step forward of at most this many seconds is taken for idle time, whatever the deadlines.
const MAX_IDLE: f64 = 30.0 * 86_400.0;

/// The bandit's time after an event at `time`, given that it was `before` until then.
pub fn advance(before: f64, time: f64) -> f64 {
    if time < before - MAX_STEP_BACK {
        time
    } else {
        before.max(time)
    }
}

/// The recent readings of a clock. They are not saved: any time may pass while a bandit is on disk.
#[derive(Default)]
pub struct ClockFilter {
    believed: Option<f64>,
    doubted: Option<f64>,
}

impl ClockFilter {
    /// `Ok(reading)` if the reading is believed, and otherwise `Err` of the last one that was.
    pub fn read(&mut self, reading: f64, longest_deadline: f64) -> Result<f64, f64> {
        let steps = -MAX_STEP_BACK..=MAX_IDLE.max(2.0 * longest_deadline);
        let follows = |earlier: f64| steps.contains(&(reading - earlier));
        // Two jumps forward in a row confirm each other: the bandit is just seldom called.
        let confirms = |believed: f64, doubted: f64| {
            follows(doubted) || (believed < doubted && doubted < reading)
        };
        match (self.believed, self.doubted.take()) {
            (Some(believed), doubted)
                if !follows(believed) && !doubted.is_some_and(|d| confirms(believed, d)) =>
            {
                self.doubted = Some(reading);
                Err(believed)
            }
            _ => Ok(*self.believed.insert(reading)),
        }
    }
}
