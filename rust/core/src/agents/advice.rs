//! What a lesson's advice says to agents that fit one regression for each action.

use crate::lesson::{Advice, Lesson};

/// The lesson's advice, where it has any to learn.
pub fn of<'a>(lesson: &Lesson<'a>) -> Option<Advice<'a>> {
    lesson.advice.filter(|advice| advice.weight > 0.0)
}

/// Whether the advice counts against the actions that it leaves out. A bare rejection does not.
pub fn excludes(advice: &Advice) -> bool {
    advice.complete || !advice.actions.is_empty()
}
