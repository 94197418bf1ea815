//! One quota with credit, kept in the plainest way: every token is taken from a named source as it is spent.

use std::collections::BTreeMap;

use super::limit::Reset;

/// The expiry of credit that has none.
pub(in crate::sim) const NEVER: i64 = i64::MAX;

#[derive(Clone, Copy, Debug)]
enum Source {
    /// Of the period with this number.
    Allowance(u32),
    /// That expires then.
    Credit(i64),
}

/// What a charge took, in the order spent.
pub(in crate::sim) struct Drawn(Vec<(Source, i64)>);

/// What has become of all the credit.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::sim) struct Books {
    pub added: i64,
    pub spent: i64,
    pub expired: i64,
    pub taken_back: i64,
}

#[derive(Clone, Debug)]
pub(in crate::sim) struct Purse {
    capacity: i64,
    reset: Option<Reset>,
    period: u32,
    period_ends: i64,
    /// What is left of the period's own.
    allowance: i64,
    debt: i64,
    /// What is left, by its expiry.
    credit: BTreeMap<i64, i64>,
    pub books: Books,
}

impl Purse {
    pub fn new(capacity: u64, reset: Option<Reset>, now: i64) -> Self {
        Self {
            capacity: capacity as i64,
            reset,
            period: 0,
            period_ends: reset.map_or(NEVER, |reset| reset.period_at(now).end),
            allowance: capacity as i64,
            debt: 0,
            credit: BTreeMap::new(),
            books: Books::default(),
        }
    }

    pub fn credit(&self) -> i64 {
        self.credit.values().sum()
    }

    pub fn remaining(&self) -> i64 {
        self.allowance + self.credit() - self.debt
    }

    /// When it next changes by itself.
    pub fn next_edge(&self) -> i64 {
        self.credit.keys().copied().fold(self.period_ends, i64::min)
    }

    /// Whether whatever it admits, in this period or the next, comes out of credit that never expires.
    pub fn has_one_source(&self) -> bool {
        self.capacity == 0 && self.allowance == 0 && self.credit.keys().eq([&NEVER])
    }

    pub fn advance_to(&mut self, now: i64) {
        let lasting = self.credit.split_off(&(now + 1));
        self.books.expired += self.credit();
        self.credit = lasting;
        if let Some(reset) = self.reset.filter(|_| now >= self.period_ends) {
            self.period_ends = reset.period_at(now).end;
            self.start_afresh();
        }
    }

    /// Neither what was unused nor debt carries over.
    pub fn start_afresh(&mut self) {
        self.period += 1;
        self.allowance = self.capacity;
        self.debt = 0;
    }

    /// What expires first goes first. What nothing covers is debt.
    pub fn spend(&mut self, mut amount: i64) -> Drawn {
        let mut sources =
            Vec::from_iter(self.credit.keys().map(|expires| Source::Credit(*expires)));
        sources.insert(
            self.credit.range(..self.period_ends).count(),
            Source::Allowance(self.period),
        );
        let mut drawn = vec![];
        for source in sources {
            let left = match source {
                Source::Allowance(_) => self.allowance,
                Source::Credit(expires) => self.credit[&expires],
            };
            let taken = amount.min(left);
            self.give(source, -taken);
            amount -= taken;
            drawn.push((source, taken));
        }
        self.debt += amount;
        Drawn(drawn)
    }

    /// What was spent last comes back first.
    pub fn refund(&mut self, drawn: Drawn, mut amount: i64) {
        for (source, taken) in drawn.0.into_iter().rev() {
            let returned = amount.min(taken);
            self.give(source, returned);
            amount -= returned;
        }
    }

    /// A source that has ended gets nothing.
    fn give(&mut self, source: Source, amount: i64) {
        match source {
            Source::Allowance(period) if period == self.period => self.allowance += amount,
            Source::Allowance(_) => {}
            Source::Credit(expires) => {
                self.books.spent -= amount;
                match self.credit.get_mut(&expires) {
                    Some(left) => *left += amount,
                    None => self.books.expired += amount,
                }
            }
        }
    }

    /// With no expiry, it lasts until the reset and is not credit.
    pub fn top_up(&mut self, amount: i64, expires: Option<i64>) {
        match expires {
            Some(expires) => {
                *self.credit.entry(expires).or_default() += amount;
                self.books.added += amount;
            }
            None => self.allowance += amount,
        }
        let debt = std::mem::take(&mut self.debt);
        self.spend(debt);
    }

    pub fn raise_capacity(&mut self, by: i64) {
        self.capacity += by;
        self.top_up(by, None);
    }

    /// What lasts longest goes first. It is booked in full, so the books fail if less was left.
    pub fn take_back(&mut self, mut amount: i64) {
        self.books.taken_back += amount;
        for left in self.credit.values_mut().rev() {
            let taken = amount.min(*left);
            *left -= taken;
            amount -= taken;
        }
    }
}
