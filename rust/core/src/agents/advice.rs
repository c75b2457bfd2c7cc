//! How the agents that fit one regression for each action read a lesson's advice.

use crate::lesson::{Advice, Lesson};

/// The lesson's advice, unless it has none or its weight is 0.
pub fn of<'a>(lesson: &Lesson<'a>) -> Option<Advice<'a>> {
    lesson.advice.filter(|advice| advice.weight > 0.0)
}

/// Whether the advice implies that the actions it does not name are wrong. An answer that only
/// rejects some actions says nothing about the others.
pub fn excludes(advice: &Advice) -> bool {
    advice.complete || !advice.actions.is_empty()
}
