//! The requests that wait on one bucket in one process.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, Weak};

use weir_rules::{Amounts, Counts, Time};

use super::write::Debited;
use crate::contention::Tally;
use crate::error::Error;

#[derive(Default)]
pub(crate) struct Queue {
    /// Held while writing.
    pub turn: tokio::sync::Mutex<()>,
    pub contention: Tally,
    /// A request that gives up waiting drops its ticket.
    pub waiting: Mutex<Vec<Weak<Ticket>>>,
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
