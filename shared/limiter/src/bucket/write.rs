//! A write to a bucket, before and after it is sent.

use weir_rules::{Debits, State};
use weir_store::{StoreError, Write};

/// Keeps a write's expression under DynamoDB's 4 KB, however many units its requests name between them.
pub(crate) const MAX_UNITS: usize = 32;

/// A write, and what it rests on.
pub(crate) struct PlannedWrite {
    pub write: Write,
    /// The state that `debits` are counted in.
    pub state: State,
    pub debits: Debits,
    /// The item's version in the view.
    pub version: Option<u64>,
}

impl PlannedWrite {
    /// `None` for the root.
    pub fn shard(&self) -> Option<u8> {
        self.write.item.shard
    }

    /// The state that the write leaves, if the view was right.
    pub fn outcome(&self) -> State {
        self.state.debited(&self.debits, self.write.at)
    }

    pub fn part(&self) -> Part {
        Part {
            shard: self.shard(),
            state: self.state.clone(),
            debits: self.debits,
        }
    }
}

pub(crate) enum Sent {
    /// With the state that it left.
    Applied(Box<State>),
    /// Its condition failed. The view now has the item that it failed on.
    Refused,
    /// Throttled or in conflict, and surely not applied.
    Blocked(StoreError),
}

/// What one write took from one item.
#[derive(Clone)]
pub(crate) struct Part {
    pub shard: Option<u8>,
    pub state: State,
    pub debits: Debits,
}

/// A charge on one bucket. It is one write unless it is split over shards. Only the last write adds to the usage
/// counters, so a charge that fails halfway counts nothing.
#[derive(Default)]
pub(crate) struct Debited {
    /// The writes that have applied.
    pub applied: Vec<Part>,
    /// Those that are left for a transaction, or for the caller to send.
    pub pending: Vec<PlannedWrite>,
    /// Once all have applied, the state that the last one left.
    pub after: Option<State>,
}

impl Debited {
    /// The part that counts usage.
    pub fn last(&self) -> Option<Part> {
        self.pending
            .last()
            .map(PlannedWrite::part)
            .or_else(|| self.applied.last().cloned())
    }
}
