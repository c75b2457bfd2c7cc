//! The experts who can be asked, with their prices and records, and the choice of whom to ask.
//!
//! Let u be the *doubt*: the probability that the action in hand is wrong. Asking an expert who
//! errs with the probability e(u) gains u − e(u) right decisions. If a mistake costs V, the
//! question is worth V (u − e(u)) − price, plus the option of passing a doubtful answer on.
//! The question goes to the expert for whom that is largest.

mod member;
mod question;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use member::Member;
pub use question::{Heard, Question};

/// Where no gate sets the cost of a mistake, it is this many times the highest price. So the
/// dearest expert is asked where they more likely than not put a mistake right.
const MISTAKE_IN_PRICES: f64 = 2.0;
/// An expert's nth answer is audited for this share of a mistake's cost, over √n, on average.
const AUDIT_OUTLAY: f64 = 0.2;
/// The highest probability of such an audit.
const MOST_AUDITED: f64 = 0.1;
/// No audit takes more than this share of the money that is left.
const DEAREST_AUDIT: f64 = 0.05;

/// What a right decision is worth, and how much money there is.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub mistake_cost: f64,
    pub left: f64,
}

/// The best expert for one question.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    /// The expert's place in the panel.
    pub place: usize,
    /// The question's worth, in money. It is negative if the answer would not earn its price.
    pub worth: f64,
    /// The price, plus what passing the answer on is expected to cost.
    pub cost: f64,
}

/// The experts, cheapest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Panel {
    members: Vec<Member>,
    /// All the money spent, also on experts who are no longer listed.
    total: f64,
}

/// What `stats` shows of the money.
#[derive(Serialize)]
pub struct Spending<'a> {
    total: f64,
    left: Option<f64>,
    always_asking: f64,
    experts: BTreeMap<&'a str, member::Report>,
}

impl Panel {
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    pub fn member_mut(&mut self, name: &str) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.name == name)
    }

    /// Replaces the list. An expert who stays on it keeps their record.
    pub fn set(&mut self, mut members: Vec<Member>) {
        members.sort_by(|a, b| a.price.total_cmp(&b.price));
        let mut prices: Vec<f64> = members.iter().map(|member| member.price).collect();
        prices.dedup();
        for member in &mut members {
            member.tier = prices.iter().filter(|&&price| price > member.price).count();
            member.take_over_record(self.member_mut(&member.name));
        }
        self.members = members;
    }

    /// Takes the total and the listed experts' records from another bandit's panel.
    pub fn take_over(&mut self, mut earlier: Self) {
        self.total = earlier.total;
        for member in &mut self.members {
            member.take_over_record(earlier.member_mut(&member.name));
        }
    }

    /// The terms under a gate that counts questions, and not money.
    pub fn default_terms(&self) -> Terms {
        let dearest = self.members.last().map_or(0.0, |member| member.price);
        Terms {
            mistake_cost: (MISTAKE_IN_PRICES * dearest).max(f64::MIN_POSITIVE),
            left: f64::INFINITY,
        }
    }

    /// Books a cost, which is negative for a refund, and a change in the number of questions.
    pub fn book(&mut self, expert: &str, cost: f64, questions: i64) {
        self.total += cost;
        if let Some(member) = self.member_mut(expert) {
            member.book(cost, questions);
        }
    }

    /// The choice of an expert under these terms, for any number of questions.
    pub fn market(&self, terms: Terms) -> Market<'_> {
        let passing_on = |member: &Member| {
            member.per_doubt(|doubt| {
                let dearer = self.members.iter().filter(|next| {
                    next.price > member.price && next.price <= terms.left && next.actions.is_none()
                });
                let offers = dearer.map(|next| [next.worth(doubt, terms), next.price]);
                offers.fold(
                    [0.0; 2],
                    |best, one| if one[0] > best[0] { one } else { best },
                )
            })
        };
        Market {
            members: &self.members,
            terms,
            passing_on: self.members.iter().map(passing_on).collect(),
        }
    }

    /// The expert who is to audit an answer about `action`, if `draw` picks it for an audit.
    /// The audits go mostly to the answers whose `doubt` makes a check tell the most.
    pub fn auditor(
        &self,
        of: &Member,
        action: u32,
        doubt: f64,
        terms: Terms,
        draw: f64,
    ) -> Option<&Member> {
        let auditor = self.members.iter().rev().find(|member| {
            member.price > of.price
                && member.price <= DEAREST_AUDIT * terms.left
                && member.covers(action)
        })?;
        let outlay = AUDIT_OUTLAY * terms.mistake_cost / (of.questions().max(1) as f64).sqrt();
        let probability = of.relative_information(doubt) * outlay / auditor.price;
        (draw < probability.min(MOST_AUDITED)).then_some(auditor)
    }

    /// A specialist in any of the actions `from` becomes one in `into`.
    pub fn merge_actions(&mut self, from: &[u32], into: u32) {
        for actions in self.members.iter_mut().flat_map(|one| &mut one.actions) {
            if actions.iter().any(|action| from.contains(action)) && !actions.contains(&into) {
                actions.push(into);
            }
        }
    }

    /// `None` where no expert has a price.
    pub fn spending(&self, decisions: u64, left: Option<f64>) -> Option<Spending<'_>> {
        let most_asked = self.members.iter().max_by_key(|one| one.questions())?;
        let reports = self.members.iter().map(|one| (&*one.name, one.report()));
        Some(Spending {
            total: self.total.max(0.0),
            left,
            always_asking: most_asked.mean_cost() * decisions as f64,
            experts: reports.collect(),
        })
    }
}

/// A [`Panel`] under some [`Terms`].
pub struct Market<'a> {
    members: &'a [Member],
    terms: Terms,
    /// For each expert, the worth and the cost of passing their answers on, per unit of doubt.
    passing_on: Vec<[f64; 2]>,
}

impl Market<'_> {
    /// The best offer for a question about `action`, among the experts who can be paid and whom
    /// `may_ask` admits.
    pub fn best(
        &self,
        doubt: f64,
        action: u32,
        may_ask: impl Fn(&Member) -> bool,
    ) -> Option<Offer> {
        let able = self.members.iter().enumerate().filter(|(_, member)| {
            member.price <= self.terms.left && member.covers(action) && may_ask(member)
        });
        let offers = able.map(|(place, member)| {
            let [worth, cost] = self.passing_on[place];
            Offer {
                place,
                worth: member.worth(doubt, self.terms) + doubt * worth,
                cost: member.price + doubt * cost,
            }
        });
        offers.max_by(|a, b| a.worth.total_cmp(&b.worth))
    }
}
