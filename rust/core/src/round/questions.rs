//! Questions that have an addressee and a price: booking them, and passing them on.

use serde::{Deserialize, Serialize};

use super::{Answer, Bandit, Record};
use crate::accuracy::Signals;
use crate::panel::{Heard, Member, Panel, Question, Terms};
use crate::random::{Draws, Stream};
use crate::{Result, refused};

/// What has been spent, and on whom. It outlives the model, so that a new one cannot spend it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accounts {
    panel: Panel,
    /// The state of the gate, if that counts money.
    gate: Option<Vec<u8>>,
}

impl Bandit {
    pub fn panel(&self) -> &Panel {
        &self.state.panel
    }

    pub fn set_experts(&mut self, members: Vec<Member>) {
        self.state.panel.set(members);
    }

    pub(super) fn gate_counts_money(&self) -> bool {
        let progress = self.state.gate_progress(self.round(), self.state.now);
        self.parts.gate.terms(&progress).is_some()
    }

    pub fn accounts(&self) -> Result<Accounts> {
        let gate = self.gate_counts_money().then(|| self.parts.gate.save());
        Ok(Accounts {
            panel: self.state.panel.clone(),
            gate: gate.transpose()?,
        })
    }

    pub fn set_accounts(&mut self, accounts: &Accounts) -> Result<()> {
        if let Some(state) = accounts.gate.as_ref().filter(|_| self.gate_counts_money()) {
            self.parts.gate.restore(state)?;
        }
        self.state.panel.take_over(accounts.panel.clone());
        Ok(())
    }

    /// The expert for whose answer this round waits, if experts have prices.
    pub fn addressee(&self, round: u64) -> Option<&str> {
        let record = self.state.open.get(&round).filter(|one| one.waiting)?;
        record.question.as_deref().map(Question::addressee)
    }

    fn terms(&self, now: f64) -> Terms {
        let progress = self.state.gate_progress(self.round(), now);
        self.state.terms(&*self.parts.gate, &progress)
    }

    /// The expert to whom a waiting question should go after this answer or, given none, after its
    /// addressee has declined it. This changes nothing.
    pub fn next_addressee(
        &mut self,
        round: u64,
        answer: Option<&Answer>,
        now: f64,
    ) -> Result<Option<String>> {
        let Some(record) = self
            .addressee(round)
            .map(|_| self.state.open[&round].clone())
        else {
            return Ok(None);
        };
        let mut question = record.question.clone().unwrap_or_default();
        if answer.is_some_and(|answer| !self.counts_for_addressee(&question, answer)) {
            return Ok(None);
        }
        let new = answer.map_or(Ok(None), |answer| self.hear(&record, answer))?;
        let is_answered = new.is_some();
        question.heard.extend(new);

        let (panel, terms) = (self.panel(), self.terms(now));
        let (doubt, action, source) = self.in_hand(&record, &question);
        // An answer is only ever checked by somebody dearer.
        let least = source.map_or(-1.0, |member| member.price);
        let may_ask = |one: &Member| one.price > least && !question.asked.contains(&one.name);
        let offer = panel.market(terms).best(doubt, action, may_ask);
        let worthwhile = offer.filter(|offer| offer.worth > 0.0);
        let audit = || {
            let mut draws = Draws::new(self.state.seed, Stream::Audit, round);
            // The round's first draw decided on the audit of the bandit's own action.
            let draw = std::iter::repeat_with(|| draws.uniform()).nth(question.asked.len())?;
            let auditor =
                panel.auditor(source.filter(|_| is_answered)?, action, doubt, terms, draw);
            auditor.filter(|auditor| may_ask(auditor))
        };
        let next = worthwhile.map(|offer| &panel.members()[offer.place]);
        Ok(next.or_else(audit).map(|member| member.name.clone()))
    }

    /// The best action so far, the probability that it is wrong, and the expert who gave it.
    fn in_hand(&self, record: &Record, question: &Question) -> (f64, u32, Option<&Member>) {
        let own = (
            1.0 - record.decision.confidence,
            record.decision.action,
            None,
        );
        let answered = question.heard.last().and_then(|heard| {
            let member = self.panel().member(&heard.addressee)?;
            let doubt = member.doubt(heard.log_odds);
            Some((doubt, *heard.answer.actions.first()?, Some(member)))
        });
        answered.unwrap_or(own)
    }

    /// A name that is not listed is that of somebody in the addressee's team.
    fn counts_for_addressee(&self, question: &Question, answer: &Answer) -> bool {
        answer.expert == question.addressee() || self.panel().member(&answer.expert).is_none()
    }

    /// An answer to a record's question beside the agent's belief, if it names an action.
    fn hear(&mut self, record: &Record, answer: &Answer) -> Result<Option<Heard>> {
        let Some(question) = record
            .question
            .as_ref()
            .filter(|_| !answer.actions.is_empty())
        else {
            return Ok(None);
        };
        let requests = [record.request()];
        let log_odds = self.look(&requests)?.next().map_or(0.0, |look| {
            let belief = &look.assessment.belief;
            let each = answer
                .actions
                .iter()
                .filter(|&&a| (a as usize) < belief.len());
            each.map(|&action| Signals::new(belief, action, None).log_odds)
                .fold(-10.0, f32::max)
        });
        let addressee = match self.counts_for_addressee(question, answer) {
            true => question.addressee(),
            false => &answer.expert,
        };
        Ok(Some(Heard {
            addressee: addressee.into(),
            answer: answer.clone(),
            time: self.state.now,
            log_odds,
        }))
    }

    /// Enters an answer in its expert's record, and lets it check the answers before it.
    pub(super) fn note_answer(&mut self, record: &mut Record, answer: &Answer) -> Result<()> {
        let new = self.hear(record, answer)?;
        let Some(mut question) = record.question.take() else {
            return Ok(());
        };
        let (doubt, ..) = self.in_hand(record, &question);
        self.check_heard(&mut question, |action| answer.approves(action));
        if let Some(new) = new {
            if let Some(member) = self.state.panel.member_mut(&new.addressee) {
                member.answered(doubt, new.log_odds);
                question.doubt = member.doubt(new.log_odds);
            }
            question.heard.push(new);
        }
        record.question = Some(question);
        Ok(())
    }

    /// Checks and removes each answer about which `is_right` has a verdict.
    pub(super) fn check_heard(
        &mut self,
        question: &mut Question,
        is_right: impl Fn(u32) -> Option<bool>,
    ) {
        question.heard.retain(|heard| {
            let verdict = heard
                .answer
                .actions
                .iter()
                .filter_map(|&a| is_right(a))
                .max();
            if let Some((member, right)) =
                self.state.panel.member_mut(&heard.addressee).zip(verdict)
            {
                member.checked(heard.log_odds, right);
            }
            verdict.is_none()
        });
    }

    /// Addresses a record's question to an expert, and books their price.
    pub(super) fn address(&mut self, record: &mut Record, expert: &str) {
        let question = record.question.get_or_insert_default();
        question.asked.push(expert.into());
        (question.cost, question.booked_at, question.is_charged) = (0.0, self.state.now, false);
        let price = self.panel().member(expert).map_or(0.0, |one| one.price);
        self.book(question, price, 1);
    }

    /// Sets the cost of a question. It moves to the present time, at which the money is spent.
    fn book(&mut self, question: &mut Question, cost: f64, questions: i64) {
        let state = &mut self.state;
        (state.panel).book(question.addressee(), cost - question.cost, questions);
        self.parts.gate.spent(question.booked_at, -question.cost);
        self.parts.gate.spent(state.now, cost);
        (question.cost, question.booked_at) = (cost, state.now);
    }

    /// The addressee has given no answer. What the caller charged for the attempt stays spent,
    /// and then still counts as a question to that expert.
    pub(super) fn refund(&mut self, question: &mut Question) {
        let cost = question.cost * f64::from(question.is_charged);
        self.book(question, cost, -i64::from(cost == 0.0));
    }

    /// Refuses a cost for a waiting question that would pass the gate's cap.
    pub fn check_affordable(&self, record: &Record, cost: f64, now: f64) -> Result<()> {
        let counts = |one: &&Question| self.parts.gate.still_counts(one.booked_at, now);
        let booked = record
            .question
            .as_deref()
            .filter(counts)
            .map_or(0.0, |one| one.cost);
        let most = booked + self.terms(now).left;
        match cost <= most {
            true => Ok(()),
            false => Err(refused!(
                OverBudget,
                "amount: {cost} would pass the spending cap, which leaves {most} for this question"
            )),
        }
    }

    /// Sets what a waiting question costs, in place of the addressee's price.
    pub fn charge(&mut self, round: u64, cost: f64) -> Result<()> {
        self.transition(round, |bandit, record| {
            if let Some(question) = &mut record.question {
                question.is_charged = true;
                bandit.book(question, cost, 0);
            }
            Ok(())
        })
    }

    /// Passes a waiting question to the `next` expert, after an answer or, given none, a refusal.
    /// `handed` is the action that the caller was handed in the meantime.
    pub fn pass_on(
        &mut self,
        round: u64,
        answer: Option<&Answer>,
        handed: Option<u32>,
        next: &str,
    ) -> Result<()> {
        self.transition(round, |bandit, record| {
            record.handed = handed.or(record.handed);
            match (answer, &mut record.question) {
                (Some(answer), _) => bandit.note_answer(record, answer)?,
                (None, Some(question)) => bandit.refund(question),
                (None, None) => {}
            }
            bandit.address(record, next);
            Ok(())
        })
    }
}
