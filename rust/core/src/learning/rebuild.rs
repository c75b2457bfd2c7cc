//! Taking evidence back, and deriving the agent again from what is left.

use std::collections::HashSet;

use super::fit::in_shuffled_passes;
use super::{Example, Label, Learning, Scope, Source};
use crate::agents::{Recovery, View};
use crate::lesson::{Lesson, Outcome, Purpose};
use crate::pulse::Pulse;
use crate::round::{Answer, Features, Ids, Name, is_among};
use crate::{Error, Result, invalid};

/// Stand-in rounds, for decisions whose own is no longer known, start here. No real one gets so far.
const FIRST_STAND_IN_ROUND: u64 = 1 << 62;

impl Learning {
    /// Unlearns the answers that `is_selected` picks by decision, expert and time, and returns
    /// their rounds. The rewards of those rounds stay.
    pub fn retract(
        &mut self,
        scope: &mut Scope,
        is_selected: impl Fn(Option<&Name>, &str, f64) -> bool,
    ) -> Result<Vec<u64>> {
        self.check_unlearnable(scope, true)?;
        let (mut rounds, mut ids, mut experts) = (Vec::new(), Ids::new(), HashSet::new());
        let answers_for_change = self.answers_for_change();
        self.revise_examples(|example| {
            if let Some(Source::Expert { name, time }) =
                example.label.as_ref().map(|label| &label.source)
                && is_selected(example.id.as_ref(), name, *time)
            {
                experts.insert(name.clone());
                rounds.extend(example.round);
                ids.extend(example.id.clone());
                example.label = None;
                example
                    .outcome
                    .iter_mut()
                    .for_each(|outcome| outcome.approved = None);
            }
        });
        if rounds.is_empty() {
            return Ok(rounds);
        }
        experts.iter().for_each(|expert| self.trust.forget(expert));
        (self.challenge, self.dissent) = Default::default();
        if 2 * self.answers_for_change() < answers_for_change {
            self.take_change_back();
            self.rebuild(scope)?;
        } else {
            self.unlearn(scope, &ids)?;
        }
        Ok(rounds)
    }

    /// Removes the contexts of these decisions wherever they are kept, and unlearns them if the
    /// agent can. Returns whether there were any.
    pub fn erase(&mut self, scope: &mut Scope, ids: &Ids) -> Result<bool> {
        let mut was_kept = scope.agent.keeps(ids);
        self.revise_examples(|example| {
            if is_among(&example.id, ids) {
                (example.label, example.outcome, was_kept) = (None, None, true);
            }
        });
        let unchecked = self.unchecked.len();
        self.unchecked.retain(|one| !is_among(&one.id, ids));
        if !was_kept && self.unchecked.len() == unchecked {
            return Ok(false);
        }
        self.challenge = None;
        match self.check_unlearnable(scope, true) {
            Ok(()) => self.unlearn(scope, ids)?,
            Err(_) => scope.agent.forget(ids)?,
        }
        Ok(true)
    }

    /// Gives the action `into` all that is known of the actions `from`.
    pub fn merge_actions(&mut self, scope: &mut Scope, from: &[u32], into: u32) -> Result<()> {
        self.check_unlearnable(scope, false)?;
        for &action in from.iter().filter(|&&action| action != into) {
            self.revise_examples(|example| example.replace_action(action, into));
        }
        // That one part failed does not make the whole a failure, if failure means being wrong.
        let scale = self.scale();
        let part_failed = |outcome: &mut Outcome| {
            outcome.action == into && scale.two_valued && !scale.is_success(outcome.reward)
        };
        if scope
            .agent
            .learners()
            .is_none_or(|learners| learners.view == View::Choice)
        {
            self.revise_examples(|example| {
                example.outcome.take_if(part_failed);
            });
        }
        self.challenge = None;
        self.rebuild(scope)
    }

    /// The features of a decision whose example is still stored.
    pub fn features_of(&self, id: &Name) -> Option<Features> {
        // An example of a reward alone has kept only one of its round's candidates.
        let is_whole = |example: &Example| example.candidates.is_none() || example.label.is_some();
        let is_own = |example: &&Example| example.id.as_ref() == Some(id) && is_whole(example);
        self.examples.iter().rfind(is_own).map(|example| Features {
            row: example.row.clone(),
            candidates: example.candidates.clone(),
        })
    }

    /// Stores and learns an answer to a decision of which only the id and the features are known.
    pub fn advised_without_record(
        &mut self,
        scope: &mut Scope,
        id: &Name,
        Features { row, candidates }: Features,
        answer: &Answer,
    ) -> Result<()> {
        self.trust.answered(&answer.expert);
        if answer.abstains() {
            return Ok(());
        }
        self.stand_in_rounds += 1;
        let label = Label {
            source: Source::Expert {
                name: answer.expert.as_str().into(),
                time: scope.now,
            },
            actions: answer.actions.clone(),
            rejected: answer.rejected.clone(),
            credence: self.trust.reliability(&answer.expert) as f32,
            complete: false,
        };
        let example = Example {
            row,
            candidates,
            round: Some(FIRST_STAND_IN_ROUND + self.stand_in_rounds),
            id: Some(id.clone()),
            decisions: scope.counts.decisions,
            label: Some(Box::new(label)),
            ..Example::default()
        };
        example.teach(scope, self.scale(), true)?;
        self.store(scope, example);
        self.replay(scope)
    }

    /// Refuses where deriving the agent from the examples would lose what it knows.
    fn check_unlearnable(&self, scope: &Scope, may_repair: bool) -> Result<()> {
        let is_repaired = may_repair && scope.agent.recovery() == Recovery::Challenge;
        let reason = match scope.agent.recovery() {
            Recovery::Unsettle => "it is written in Python, and cannot be rebuilt from examples",
            _ if self.predates_examples => {
                "it learned before cbhf 0.3.0, which is the first to keep examples"
            }
            Recovery::Rebuild if self.has_dropped_examples && !is_repaired => {
                "it has learned from more examples than are kept"
            }
            _ => return Ok(()),
        };
        Err(invalid!(
            "this agent cannot unlearn: {reason}. Train a new bandit"
        ))
    }

    /// Makes the agent as it would be without what these decisions no longer hold.
    ///
    /// Once the store has dropped examples, the weights know more than it does. Then they are not
    /// rebuilt but repaired, by passes over the examples that are left.
    fn unlearn(&mut self, scope: &mut Scope, ids: &Ids) -> Result<()> {
        if !self.has_dropped_examples {
            return self.rebuild(scope);
        }
        scope.agent.forget(ids)?;
        self.teach_examples(scope, false)
    }

    /// Lets go of an expert's answers, which have turned out to be guesses.
    pub(super) fn discredit(&mut self, scope: &mut Scope, expert: &str) -> Result<()> {
        let has_all_examples = !self.has_dropped_examples && !self.predates_examples;
        if scope.agent.recovery() != Recovery::Challenge || !has_all_examples {
            scope.agent.unsettle();
            return Ok(());
        }
        self.revise_examples(|example| {
            if let Some(label) = &mut example.label
                && matches!(&label.source, Source::Expert { name, .. } if **name == *expert)
            {
                label.credence = 0.0;
            }
        });
        self.rebuild(scope)
    }

    pub(super) fn revise_examples(&mut self, mut change: impl FnMut(&mut Example)) {
        self.examples.revise_all(&mut change);
        self.superseded.revise_all(change);
    }

    /// Makes the agent forget everything, and teaches it the stored examples as `fit` would.
    pub(super) fn rebuild(&mut self, scope: &mut Scope) -> Result<()> {
        if !scope.agent.reset() {
            return Err(Error::Memory(
                "there is no memory to rebuild the agent in".into(),
            ));
        }
        self.teach_examples(scope, true)
    }

    fn teach_examples(&self, scope: &mut Scope, are_new: bool) -> Result<()> {
        let (examples, scale) = (&self.examples, self.scale());
        in_shuffled_passes(
            scope,
            examples.len(),
            &mut Pulse::new(&mut |_| Ok(())),
            |scope, place, first| examples.get(place).teach(scope, scale, first && are_new),
        )?;
        scope.agent.take_replays();
        self.guess_again(scope)
    }

    /// Gives the stored rewards again to an agent that has dropped them for their scale.
    pub(super) fn follow_scale(&self, scope: &mut Scope) -> Result<()> {
        let scale = self.scale();
        if scope.agent.rescale(scale) {
            let lessons = self
                .examples
                .iter()
                .filter_map(|example| example.lesson(scope.actions, scale, false));
            for lesson in lessons.filter(|lesson| lesson.outcome.is_some()) {
                scope.agent.learn(&Lesson {
                    advice: None,
                    purpose: Purpose::Rescale,
                    ..lesson
                })?;
            }
        }
        Ok(())
    }
}
