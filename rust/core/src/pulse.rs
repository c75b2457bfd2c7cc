//! Long jobs call back now and then, which is how they show progress and answer Ctrl-C.

use std::time::{Duration, Instant};

use crate::Result;

const INTERVAL: Duration = Duration::from_millis(50);

pub struct Pulse<'a> {
    callback: &'a mut (dyn FnMut(u64) -> Result<()> + Send),
    last: Instant,
}

impl<'a> Pulse<'a> {
    /// `callback` is told the rounds done, and stops the job by failing.
    pub fn new(callback: &'a mut (dyn FnMut(u64) -> Result<()> + Send)) -> Self {
        let last = Instant::now();
        Self { callback, last }
    }

    pub fn beat(&mut self, done: u64) -> Result<()> {
        if self.last.elapsed() >= INTERVAL {
            (self.callback)(done)?;
            self.last = Instant::now();
        }
        Ok(())
    }
}
