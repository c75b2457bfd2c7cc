//! Decisions that wait too long, or are too many.

use serde::{Deserialize, Serialize};

use super::{Book, Live, Name};
use crate::Result;
use crate::round::Played;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub max_open: usize,
    /// Seconds after which a decision stops waiting for its reward.
    pub reward_after: Option<f64>,
    /// The reward that it is then given.
    pub default_reward: Option<f64>,
    /// Seconds after which a question is withdrawn.
    pub answer_within: Option<f64>,
}

/// What a decision stopped waiting for.
#[derive(Clone, Debug)]
pub struct Expired {
    pub id: Name,
    pub question: bool,
    pub reward: bool,
    /// The default reward, if it was given.
    pub default: Option<f64>,
}

impl Live {
    /// Moves the clock, never backwards, and expires whatever is overdue.
    pub fn tick(&mut self, now: f64) -> Result<()> {
        self.book.now = self.book.now.max(now);
        let limits = self.book.limits;
        while let Some(round) = self.next_overdue(0, limits.answer_within) {
            self.stop_waiting(round, true, false, None)?;
        }
        while let Some(round) = self.next_overdue(1, limits.reward_after) {
            self.stop_waiting(round, false, true, limits.default_reward)?;
        }
        self.forget_old();
        Ok(())
    }

    /// Tickets are in order of time, so each deadline needs only a cursor.
    fn next_overdue(&mut self, cursor: usize, limit: Option<f64>) -> Option<u64> {
        let (limit, book) = (limit?, &mut self.book);
        let (&round, ticket) = book.tickets.open().range(book.cursors[cursor]..).next()?;
        (book.now - ticket.time >= limit).then(|| {
            book.cursors[cursor] = round + 1;
            round
        })
    }

    /// Expires the oldest decisions until at `most` so many are open. Their time has not run out, so
    /// their silence says nothing and they get no default reward.
    pub(super) fn make_room(&mut self, most: usize) -> Result<()> {
        while self.book.tickets.open().len() > most {
            let oldest = self.book.tickets.open().keys().next().copied();
            self.stop_waiting(oldest.unwrap_or_default(), true, true, None)?;
        }
        self.forget_old();
        Ok(())
    }

    /// Withdraws a decision's question and, with `reward`, closes it altogether.
    pub fn expire(&mut self, id: &Name, reward: bool) -> Result<()> {
        self.stop_waiting(self.book.tickets.round(id)?, true, reward, None)
    }

    /// Closes every open decision, and forgets the ids and the time.
    pub fn forget_open(&mut self) -> Result<()> {
        let reported = self.expired.len();
        self.make_room(0)?;
        self.expired.truncate(reported);
        self.book = Book::new(self.book.limits);
        self.closed.clear();
        self.bandit.flush()
    }

    fn stop_waiting(
        &mut self,
        round: u64,
        question: bool,
        reward: bool,
        default: Option<f64>,
    ) -> Result<()> {
        let record = &self.bandit.open()[&round];
        let (question, reward) = (question && record.waiting, reward && record.awaits_reward());
        // Where the caller was handed two actions, nobody knows which of them the silence is about.
        let default = default.filter(|_| reward && !record.has_two_actions());
        let action = record.action();
        if question || reward {
            let id = self.book.tickets.open()[&round].id.clone();
            self.expired.push(Expired {
                id,
                question,
                reward,
                default,
            });
        }
        self.transition(|bandit| match default {
            Some(reward) => bandit.take_reward(
                round,
                Played {
                    action,
                    reward,
                    is_default: true,
                },
                None,
            ),
            None => bandit.expire(round, question, reward),
        })
    }
}
