//! Which customer pays for which stretch of an entity's usage.

use std::ops::Range;

use weir_rules::{Id, Time};

use crate::family::Family;
use crate::period::Period;

/// Whose statements are wanted, and for when.
pub struct Billed<'a> {
    pub family: &'a Family,
    /// `None` for every top-level entity.
    pub customer: Option<&'a Id>,
    pub period: Period,
    pub now: Time,
}

/// Within a customer's period, a stretch in which an entity was the customer's.
pub struct Share<'a> {
    pub customer: &'a Id,
    pub span: Range<Time>,
}

impl<'a> Billed<'a> {
    pub fn period_of(&self, customer: &Id) -> Range<Time> {
        self.period.of(&self.family.billing(customer), self.now)
    }

    /// The customers that get a statement even if it is empty.
    pub fn always_listed(&self) -> Vec<Id> {
        match self.customer {
            Some(customer) => vec![customer.clone()],
            None => {
                let begun = |id: &&Id| self.period_of(id).start <= self.now;
                self.family.top_level().filter(begun).cloned().collect()
            }
        }
    }

    /// In order. They never overlap, since at any time an entity has one chain of ancestors.
    pub fn shares_of(&self, entity: &'a Id) -> Vec<Share<'a>> {
        let mut shares: Vec<Share> = vec![];
        let mut from = Time::default();
        while from < Time::END {
            let to = self.family.next_move(entity, from);
            if let Some(customer) = self.payer(entity, from) {
                match shares.last_mut() {
                    Some(last) if last.customer == customer && last.span.end == from => {
                        last.span.end = to;
                    }
                    _ => shares.push(Share {
                        customer,
                        span: from..to,
                    }),
                }
            }
            from = to;
        }
        shares.retain_mut(|Share { customer, span }| {
            let period = self.period_of(customer);
            *span = span.start.max(period.start)..span.end.min(period.end);
            !span.is_empty() && span.start <= self.now
        });
        shares
    }

    fn payer(&self, entity: &'a Id, at: Time) -> Option<&'a Id> {
        let mut chain = self.family.chain_at(entity, at);
        match self.customer {
            Some(customer) => chain.find(|link| *link == customer),
            None => chain.last(),
        }
    }
}
