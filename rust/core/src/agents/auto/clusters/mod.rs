//! Three learners that model where each action's texts cluster, and so need very few answers.
//!
//! Each learns the texts in which an action was right. It also learns *guesses*: the actions that the
//! agent chose with nobody checking, weighted by its confidence. That is online
//! expectation-maximisation, and is how texts that get no answer and no reward teach something.
//!
//! With embeddings, a fourth score holds back an action that is guessed too often ([`shares`]). On
//! words alone that gains nothing, since naive Bayes already divides by each action's total.

mod centroids;
mod neighbours;
mod shares;
mod words;

use serde::{Deserialize, Serialize};

pub use neighbours::GUESSES_KEPT;

use crate::data::{Row, RowBuf};
use crate::encoder::{embedding_of, has_embedding};
use crate::lesson::{Lesson, Purpose};
use crate::mean::Mean;
use crate::round::{Ids, Name};
use centroids::Centroids;
use neighbours::Neighbours;
use shares::Shares;
use words::{Words, words_of};

/// What a sure guess counts for in a mean, where a right answer counts for 1.
const GUESS_WEIGHT: f32 = 0.3;
/// Naive Bayes gives each text to one action. It is dropped where answers name more than this many.
const MOST_ACTIONS_NAMED: f64 = 1.5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Clusters {
    centroids: Centroids,
    neighbours: Neighbours,
    words: Option<Words>,
    #[serde(default)]
    shares: Shares,
    actions_named: Mean,
    /// They have just been emptied, so lessons that are repeated are new to them.
    is_refilling: bool,
    /// The embedding and the words of the present context. Either may be empty.
    #[serde(skip)]
    embedding: Vec<f32>,
    #[serde(skip)]
    text: RowBuf,
}

impl Clusters {
    pub fn new(reads_words: bool) -> Self {
        Self {
            words: reads_words.then(Words::default),
            ..Self::default()
        }
    }

    /// Whether naive Bayes is in use.
    pub fn read_words(&self) -> bool {
        self.words.as_ref().is_some_and(|words| !words.is_empty())
    }

    /// Whether a context holds anything that they can learn from.
    pub fn can_read(&self, row: Row) -> bool {
        has_embedding(row) || (self.words.is_some() && words_of(row).is_some())
    }

    /// Makes this the context that the other methods are about.
    pub fn look_at(&mut self, row: Row) {
        embedding_of(row, &mut self.embedding);
        // A row leaves out its zeros, and may end in one.
        let width = self.embedding.len().next_multiple_of(32);
        self.embedding.resize(width, 0.0);
        self.text.clear();
        if let Some(text) = self.words.as_ref().and_then(|_| words_of(row)) {
            self.text.indices.extend_from_slice(text.indices);
            self.text.values.extend_from_slice(text.values);
        }
    }

    /// Whether they have anything to say about the present context.
    pub fn have_scores(&self) -> bool {
        !(self.embedding.is_empty() && self.text.indices.is_empty())
    }

    /// Writes each learner's scores for the actions, or none if the context lacks what it reads.
    pub fn score(&self, actions: usize, mut out: [&mut Vec<f32>; 4]) {
        out.iter_mut().for_each(|scores| scores.clear());
        let [cosines, votes, likelihoods, shares] = out;
        if !self.embedding.is_empty() {
            cosines.resize(actions, 0.0);
            votes.resize(actions, 0.0);
            let centre = self.centroids.centre(self.embedding.len());
            self.centroids.cosines(&self.embedding, &centre, cosines);
            self.neighbours.votes(&self.embedding, &centre, votes);
            self.shares.score(shares);
        }
        if let Some(words) = &self.words
            && !self.text.indices.is_empty()
        {
            likelihoods.resize(actions, 0.0);
            words.log_likelihoods(self.text.row(), likelihoods);
        }
    }

    /// Learns the actions that a lesson shows to be right.
    pub fn learn(&mut self, lesson: &Lesson) {
        let is_repeat = lesson.purpose == Purpose::Repeat;
        self.is_refilling &= is_repeat;
        if (is_repeat && !self.is_refilling) || !self.have_scores() {
            return;
        }
        if let Some(advice) = lesson.advice.filter(|advice| advice.weight > 0.0) {
            if lesson.purpose == Purpose::New && !advice.actions.is_empty() {
                (self.actions_named).add(advice.actions.len() as f64, 1.0, 1000.0);
                if self.actions_named.with_prior(1.0, 10.0) > MOST_ACTIONS_NAMED {
                    self.drop_words();
                }
            }
            for &action in advice.actions {
                self.learn_right(action, advice.weight, lesson.id);
            }
        } else if let (None, Some(outcome)) = (lesson.advice, lesson.outcome)
            && lesson.scale.two_valued
            && lesson.scale.is_success(outcome.reward)
        {
            self.learn_right(outcome.action, 1.0, lesson.id);
        }
    }

    fn learn_right(&mut self, action: u32, credence: f32, id: Option<&Name>) {
        if !self.embedding.is_empty() {
            self.neighbours
                .add_right(action, &self.embedding, credence, id);
            self.shares.add_right(action, credence);
        }
        self.add_to_means(action, credence);
    }

    /// Learns an action that is right with this probability, by the agent's own account.
    pub fn learn_guess(&mut self, action: u32, confidence: f32) {
        (self.neighbours).add_guess(action, &self.embedding, confidence);
        if !self.embedding.is_empty() {
            self.shares.add_guess(action, confidence);
        }
        self.add_to_means(action, GUESS_WEIGHT * confidence);
    }

    fn add_to_means(&mut self, action: u32, weight: f32) {
        if !self.embedding.is_empty() && weight > 0.0 {
            self.centroids.add(action, &self.embedding, weight);
        }
        if let Some(words) = &mut self.words {
            words.add(action, self.text.row(), weight);
        }
    }

    /// Switches naive Bayes off for good.
    pub fn drop_words(&mut self) {
        self.words = None;
        self.text.clear();
    }

    /// Whether the embedding of one of these decisions is kept as a right example.
    pub fn keeps(&self, ids: &Ids) -> bool {
        self.neighbours.keeps(ids)
    }

    /// One example cannot be taken out of a mean. So all start again, from the repeats that follow.
    pub fn empty(&mut self) {
        self.shares.empty();
        *self = Self {
            shares: std::mem::take(&mut self.shares),
            is_refilling: true,
            ..Self::new(self.words.is_some())
        };
    }

    pub fn set_actions(&mut self, count: usize) {
        self.shares.set_actions(count);
    }

    pub fn clear_action(&mut self, action: u32) {
        self.shares.clear_action(action);
        self.centroids.clear_action(action);
        self.neighbours.clear_action(action);
        if let Some(words) = &mut self.words {
            words.clear_action(action);
        }
    }
}
