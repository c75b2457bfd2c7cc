//! Turns what happens in a round into lessons for the agent.
//!
//! The round keeps the records and the counts, and reports each change here after making it.

mod challenge;
mod change;
mod detector;
mod examples;
mod fit;
mod guesses;
mod levels;
mod ranking;
mod rebuild;
mod similar;
mod trust;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

pub use examples::{Example, Label, Source};
pub use fit::Logged;
pub use ranking::LoggedCandidates;
pub use trust::posterior_from_earnings;

use crate::Result;
use crate::agents::{Agent, Learners, Recovery, Replays};
use crate::feedback::{Evidence, Feedback};
use crate::lesson::{Advice, Lesson, Outcome, Purpose, Scale};
use crate::random::{Draws, Stream};
use crate::round::{ActionSet, Counts, Played, Record};
use challenge::Challenge;
use detector::{Cusum, RewardWatch};
use examples::Examples;
use guesses::Unchecked;
pub use levels::Levels;
use trust::{Check, Hearing, Report, Trust};

/// The most that the stored examples take.
const STORE_BYTES: usize = 32_000_000;

/// The parts of the bandit that [`Learning`] may use during one call.
pub struct Scope<'a> {
    pub agent: &'a mut dyn Agent,
    pub feedback: &'a dyn Feedback,
    pub actions: &'a ActionSet,
    /// These already include the change that is being reported.
    pub counts: &'a Counts,
    pub seed: u64,
    /// The time of the change, in seconds on the bandit's clock.
    pub now: f64,
}

/// All that the bandit has learned, apart from the agent's own model.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Learning {
    levels: Levels,
    trust: Trust,
    examples: Examples,
    /// The examples from before the last change of the world, in case that is taken back.
    superseded: Examples,
    /// The latest contexts in which the agent has learned its own choice, and the last such choice.
    unchecked: VecDeque<Unchecked>,
    last_guess: Option<u32>,
    /// The agent has learned from more than the examples: the store has been full, or the bandit
    /// comes from a file that had none.
    has_dropped_examples: bool,
    predates_examples: bool,
    /// Rows learned from data sets and logs, and examples replayed.
    fitted: u64,
    replays: u64,
    /// How many answers have come for decisions whose record was gone.
    stand_in_rounds: u64,
    /// Rewards have once shown an expert to be guessing.
    has_exposed_guesses: bool,
    watch: RewardWatch,
    /// The test of whether experts disagree with what the agent is sure of.
    dissent: Cusum,
    challenge: Option<Box<Challenge>>,
    /// The round from which evidence counts.
    world_began: u64,
    /// If answers alone showed the last change: the earlier `world_began`, and the round of the proof.
    change_by_answers: Option<(u64, u64)>,
    /// The round in which the world last seemed to change, or an action was added.
    pub last_change: u64,
    /// How many suspected changes were confirmed, and how many were not.
    pub changes: u64,
    false_alarms: u64,
}

/// The figures that [`Learning`] adds to the bandit's statistics.
#[derive(Serialize)]
pub struct LearningStats<'a> {
    pub changes: u64,
    pub false_alarms: u64,
    pub change_suspected: bool,
    pub examples: usize,
    pub learners: Option<Learners>,
    pub experts: BTreeMap<&'a str, Report>,
}

/// A record's answer as [`Trust`] needs it, if it names an action.
fn hearing<'a>(record: &'a Record, actions: &ActionSet) -> Option<Hearing<'a>> {
    let answer = record
        .answer
        .as_ref()
        .filter(|answer| !answer.actions.is_empty())?;
    Some(Hearing {
        expert: &answer.expert,
        actions: &answer.actions,
        own: record.decision.action,
        // The largest probability of a distribution is at least e to the minus its entropy.
        confidence: (-record.decision.entropy).exp(),
        breadth: answer.actions.len() as f64 / record.choices(actions).count() as f64,
    })
}

impl Learning {
    /// The record has been given its answer. A `belated` one came after the record had closed.
    pub fn advised(&mut self, scope: &mut Scope, record: &mut Record, belated: bool) -> Result<()> {
        if let Some(answer) = &record.answer {
            self.trust.answered(&answer.expert);
            let hearing = hearing(record, scope.actions);
            let credence = hearing.map(|hearing| self.trust.hear(&hearing));
            if let Some(hearing) = hearing {
                self.watch_answer(scope, record.decision.round, &hearing)?;
            }
            record.credence = credence.unwrap_or_else(|| self.trust.reliability(&answer.expert));
            // Trust rules out a guess, but an expert who tries can err too.
            record.credence *= 1.0 - record.question.as_ref().map_or(0.0, |one| one.doubt);
        }
        self.check(scope, record)?;
        self.teach(scope, record, belated)
    }

    /// The record has been given its reward, and perhaps the `correct` action along with it.
    pub fn rewarded(
        &mut self,
        scope: &mut Scope,
        record: &mut Record,
        correct: Option<u32>,
    ) -> Result<()> {
        let Some(Played { reward, .. }) = record.played else {
            return Ok(());
        };
        self.levels.observe(reward);
        self.follow_scale(scope)?;
        self.watch_reward(scope, record)?;
        self.check(scope, record)?;
        // The outcome is learned first, while the agent still believes what it played on.
        self.teach(scope, record, false)?;
        if let Some(action) = correct {
            let lesson = Lesson {
                row: record.row.row(),
                allowed: scope.actions.active(),
                candidates: record.candidates.as_ref(),
                place: 0,
                round: Some(record.decision.round),
                id: record.id.as_ref(),
                first: !std::mem::replace(&mut record.learned.context, true),
                outcome: None,
                advice: Some(Advice::sure(std::slice::from_ref(&action))),
                scale: self.scale(),
                purpose: Purpose::New,
            };
            self.learn_in_round(scope, record, &lesson, || Source::Correction)?;
        }
        Ok(())
    }

    /// The record has stopped waiting for its answer, its reward or both.
    pub fn expired(&mut self, scope: &mut Scope, record: &mut Record) -> Result<()> {
        if record.given_up {
            self.watch_reward(scope, record)?;
        }
        self.teach(scope, record, false)
    }

    /// The bandit is about to grow to `total` actions. If this fails, it does not grow.
    pub fn adding_actions(&mut self, scope: &mut Scope, total: usize) -> Result<()> {
        self.challenge
            .iter_mut()
            .try_for_each(|challenge| challenge.challenger.set_actions(total))?;
        scope.agent.set_actions(total)?;
        self.last_change = scope.counts.decisions;
        Ok(())
    }

    /// An action has been taken out of use.
    pub fn action_removed(&mut self, scope: &mut Scope, action: u32) -> Result<()> {
        scope.agent.remove_action(action);
        Ok(())
    }

    /// Whether this expert's advice has earned less than the agent's own choices.
    pub fn proved_worse(&self, expert: &str) -> bool {
        self.trust.proved_worse(expert)
    }

    pub fn stats(&self, agent: &dyn Agent) -> LearningStats<'_> {
        LearningStats {
            changes: self.changes,
            false_alarms: self.false_alarms,
            change_suspected: self.challenge.is_some(),
            examples: self.examples.len(),
            learners: agent.learners(),
            experts: self.trust.report(self.scale()),
        }
    }

    fn scale(&self) -> Scale {
        self.levels.scale(self.trust.payoff())
    }

    /// Whether most decisions get a reward that says something.
    fn is_rewarded(&self, scope: &Scope) -> bool {
        self.levels.known() && 2 * scope.counts.rewards > scope.counts.decisions
    }

    /// Once a round has both advice and a reward, judges the one by the other.
    fn check(&mut self, scope: &mut Scope, record: &mut Record) -> Result<()> {
        let Some((hearing, played)) = hearing(record, scope.actions).zip(record.played) else {
            return Ok(());
        };
        let success = self.scale().success(played.reward);
        // During an outage good advice fails too.
        if success < 0.5 && self.may_be_outage() {
            return Ok(());
        }
        let check = Check {
            played: played.action,
            success,
            followed: record.by_expert(),
        };
        let credence = self.trust.check(&hearing, &check, self.levels.known());
        // The first answers were taken on trust. If they turn out to be guesses, and are much of what
        // the agent knows, it does better to let go of them.
        let relied_on_answers = scope.counts.rewards + self.fitted < 10 * scope.counts.answers;
        if !self.has_exposed_guesses && self.trust.is_guessing(hearing.expert) {
            self.has_exposed_guesses = true;
            if relied_on_answers {
                self.discredit(scope, hearing.expert)?;
            }
        }
        record.credence = credence;
        Ok(())
    }

    /// Teaches whatever the feedback says is due and the agent has not had yet.
    fn teach(&mut self, scope: &mut Scope, record: &mut Record, belated: bool) -> Result<()> {
        let answer = record.answer.as_ref().filter(|answer| !answer.abstains());
        let approved = answer.and_then(|answer| answer.approves(record.action()));
        let teaching = scope.feedback.teach(&Evidence {
            waiting: record.waiting,
            rewarded: record.played.is_some(),
            closed: !record.is_open(),
            belated,
            followed: record.by_expert() && approved.is_some(),
            approved,
            credence: record.credence,
        })?;
        let (decision, had) = (record.decision, record.learned);

        let due = record
            .played
            .filter(|played| !had.outcome && scope.actions.is_active(played.action));
        let outcome = due
            .zip(teaching.penalty)
            .map(|(Played { action, reward, .. }, penalty)| Outcome {
                action,
                reward: reward + penalty,
                probability: record.probability_of(action),
                approved,
            });

        let credence = teaching.advice as f32;
        let active = |actions: &[u32]| -> Vec<u32> {
            actions
                .iter()
                .copied()
                .filter(|&a| scope.actions.is_active(a))
                .collect()
        };
        let revised = answer.filter(|_| credence != had.credence);
        let lists = revised.map(|answer| (active(&answer.actions), active(&answer.rejected)));
        let advice = lists.as_ref().map(|(actions, rejected)| Advice {
            actions,
            rejected,
            weight: (credence - had.weight).max(0.0),
            credence,
            complete: false,
        });

        if outcome.is_none() && advice.is_none() {
            return Ok(());
        }
        record.learned.context = true;
        record.learned.outcome |= outcome.is_some();
        if advice.is_some() {
            record.learned.weight = had.weight.max(credence);
            record.learned.credence = credence;
        }
        let lesson = Lesson {
            row: record.row.row(),
            allowed: record.allowed.as_deref().or(scope.actions.active()),
            candidates: record.candidates.as_ref(),
            place: record.place_of(record.action()),
            round: Some(decision.round),
            id: record.id.as_ref(),
            first: !had.context,
            outcome,
            advice,
            scale: self.scale(),
            purpose: Purpose::New,
        };
        let source = || {
            let name = record
                .answer
                .as_ref()
                .map_or("", |answer| &answer.expert)
                .into();
            Source::Expert {
                name,
                time: record.answered_at.unwrap_or(record.time),
            }
        };
        self.learn_in_round(scope, record, &lesson, source)
    }

    /// Stores a round's lesson, and has it learned. `source` tells where its advice is from.
    fn learn_in_round(
        &mut self,
        scope: &mut Scope,
        record: &Record,
        lesson: &Lesson,
        source: impl FnOnce() -> Source,
    ) -> Result<()> {
        let round = record.decision.round;
        if round < self.world_began {
            return Ok(());
        }
        let mut label = lesson
            .advice
            .map(|advice| Box::new(Label::of(advice, source())));
        let is_correction = label
            .as_ref()
            .is_some_and(|label| label.source == Source::Correction);
        let is_withheld = self.withholds(lesson);
        // An agent that cannot be rebuilt has no use for stored rewards.
        let outcome = lesson
            .outcome
            .filter(|_| scope.agent.recovery() != Recovery::Unsettle);
        if label.is_some() || outcome.is_some() {
            let revise = |example: &mut Example| {
                example.label = label.take().or(example.label.take());
                example.outcome = example.outcome.or(outcome);
                example.is_withheld |= is_withheld;
                example.place = example.place.max(lesson.place);
                example.allowed.clone_from(&record.allowed);
                example.widen(record);
            };
            if lesson.first || is_correction || !self.examples.revise(round, revise) {
                let example = Example {
                    label,
                    outcome,
                    place: lesson.place,
                    is_withheld,
                    ..Example::of_round(record)
                };
                self.store(scope, example.narrowed());
            }
        }
        self.hold_contest(scope, record, lesson)?;
        if !is_withheld || lesson.advice.is_some() {
            let outcome = lesson.outcome.filter(|_| !is_withheld);
            scope.agent.learn(&Lesson { outcome, ..*lesson })?;
            self.replay(scope)?;
        }
        self.end_contest(scope)
    }

    fn store(&mut self, scope: &Scope, example: Example) {
        let most = match scope.agent.recovery() {
            Recovery::Unsettle => STORE_BYTES / 16,
            _ => STORE_BYTES,
        };
        self.examples.push(example);
        self.superseded
            .shrink_to(most.saturating_sub(self.examples.bytes()), scope.actions);
        self.has_dropped_examples |= self.examples.bytes() > most;
        self.examples.shrink_to(most, scope.actions);
    }

    /// Gives the agent as many stored examples again as it asks for.
    fn replay(&mut self, scope: &mut Scope) -> Result<()> {
        let Replays { count, among } = scope.agent.take_replays();
        self.replay_examples(scope, count, among)
    }

    /// Teaches `count` examples again, drawn from the newest `among`.
    fn replay_examples(&mut self, scope: &mut Scope, count: usize, among: usize) -> Result<()> {
        let (stored, among) = (self.examples.len(), among.min(self.examples.len()));
        for _ in 0..if among > 0 { count } else { 0 } {
            self.replays += 1;
            let mut draws = Draws::new(scope.seed, Stream::Agent, self.replays);
            let mut draw = || self.examples.get(stored - 1 - draws.below(among));
            // Rewards that are all alike rank nothing, so they must not crowd the labels out.
            let is_useful = |example: &&Example| example.label.is_some() || self.levels.known();
            let Some(example) = std::iter::repeat_with(&mut draw).take(10).find(is_useful) else {
                continue;
            };
            example.teach(scope, self.scale(), false)?;
        }
        Ok(())
    }
}
