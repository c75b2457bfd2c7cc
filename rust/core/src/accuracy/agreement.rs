//! How often two experts give the same answer about the same context.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::estimate::{Estimate, Sample};

/// How many contexts are remembered with their last answer, and how many comparisons are kept.
const REMEMBERED: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Opinion {
    expert: String,
    actions: Vec<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Agreement {
    /// The hashes of the contexts, oldest first. They stand apart so that a search is quick.
    contexts: VecDeque<u64>,
    opinions: VecDeque<Opinion>,
    /// For each comparison, whether the two answers had an action in common.
    agreed: VecDeque<bool>,
}

impl Agreement {
    /// Compares an answer with the last one about this context, if another expert gave that.
    pub fn answered(&mut self, context: u64, expert: &str, actions: &[u32]) {
        let known = self.contexts.iter().rposition(|&other| other == context);
        if let Some(earlier) = known.map(|place| &self.opinions[place])
            && earlier.expert != expert
        {
            let agreed = actions.iter().any(|one| earlier.actions.contains(one));
            super::push_bounded(&mut self.agreed, agreed, REMEMBERED);
        }
        let (expert, actions) = (expert.to_owned(), actions.to_vec());
        super::push_bounded(&mut self.contexts, context, REMEMBERED);
        super::push_bounded(&mut self.opinions, Opinion { expert, actions }, REMEMBERED);
    }

    pub fn actions_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.opinions.iter_mut().flat_map(|one| &mut one.actions)
    }

    pub fn estimate(&self) -> Option<Estimate> {
        let mut sample = Sample::default();
        self.agreed.iter().for_each(|&one| sample.add(one, 1.0));
        sample.estimate()
    }
}
