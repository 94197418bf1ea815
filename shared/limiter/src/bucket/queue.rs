//! The requests that wait on one bucket in one process.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use weir_rules::{Amounts, Counts, Time};

use super::write::Debited;
use crate::contention::Tally;
use crate::error::Error;
use crate::sync::lock;

#[derive(Default)]
pub(crate) struct Queue {
    /// Held while writing.
    pub turn: tokio::sync::Mutex<()>,
    /// Held during a [probe](super::Probe). It has the instance's number from when the last one passed.
    pub probe: Arc<tokio::sync::Mutex<u64>>,
    pub contention: Tally,
    /// A request that gives up waiting drops its ticket.
    pub waiting: Mutex<Vec<Weak<Ticket>>>,
}

impl Queue {
    /// What the waiting requests ask for, in all.
    pub fn backlog(&self) -> Amounts {
        let mut sum = Amounts::new();
        for ticket in lock(&self.waiting).iter().filter_map(Weak::upgrade) {
            ticket.add_amounts_to(&mut sum);
        }
        sum
    }
}

pub(crate) struct Ticket {
    /// `None` if it only counts usage.
    pub amounts: Option<Amounts>,
    pub counts: Counts,
    /// Of the limits that it goes by.
    pub fingerprint: u32,
    pub now: Time,
    /// Another request has put it in a write.
    pub sent: AtomicBool,
    pub outcome: Mutex<Option<Result<Debited, Error>>>,
}

impl Ticket {
    pub fn add_amounts_to(&self, sum: &mut Amounts) {
        for (unit, amount) in self.amounts.iter().flatten() {
            let total = sum.entry(unit.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
    }
}
