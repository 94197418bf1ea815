//! A scenario, as data. Its waits are gone: each step knows its time.

use std::collections::BTreeMap;

use serde_json::Value;
use weir_api::{AcquireBody, Amount, BlockBody, ErrorCode, ResetBody, TopUpBody, UnitAmounts};
use weir_document::At;
use weir_rules::{Id, Name, Period, Time};

/// Steps that run in order, on a table of their own.
#[derive(Debug)]
pub struct Scenario {
    pub name: String,
    /// Where its name stands.
    pub line: usize,
    pub(crate) start: Time,
    pub(crate) steps: Vec<Placed<Step>>,
}

/// A value, and where the file has it.
#[derive(Debug)]
pub(crate) struct Placed<T> {
    pub value: T,
    pub line: usize,
    pub column: usize,
}

impl<T> Placed<T> {
    pub fn new(at: &At, value: T) -> Self {
        let (line, column) = at.line_and_column();
        Self {
            value,
            line,
            column,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Step {
    pub at: Time,
    pub action: Action,
    /// Its `Idempotency-Key`.
    pub key: Option<http::HeaderValue>,
    /// The codes that it may be refused with: one, or those that share a status.
    pub refused: Option<Placed<Vec<ErrorCode>>>,
}

#[derive(Debug)]
pub(crate) enum Action {
    Acquire(Box<Acquire>),
    Record(AcquireBody, Repeat),
    /// Each of the leases that go by this name.
    OnLeases(String, LeaseCall),
    TopUp(TopUpBody),
    Reset(ResetBody),
    Block(BlockBody),
    Unblock(BlockBody),
    /// A merge patch of an entity's record.
    Edit(Id, Value),
    Balance(Balance),
}

#[derive(Debug)]
pub(crate) struct Acquire {
    pub body: AcquireBody,
    pub repeat: Repeat,
    /// The name of the leases that it gets.
    pub lease: Option<String>,
    pub admitted: Placed<u32>,
    pub by: Option<Placed<Name>>,
    pub retry_after: Option<Placed<Period>>,
    /// How many of the admitted requests exceed each soft or shadow limit.
    pub exceeded: BTreeMap<Name, Placed<u32>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeat {
    pub times: u32,
    pub every_ms: i64,
}

impl Repeat {
    /// When the request with this index is sent, counting from 0.
    pub fn time_of(self, index: u32, start: Time) -> Time {
        start + self.every_ms * i64::from(index)
    }
}

#[derive(Debug)]
pub(crate) enum LeaseCall {
    Settle(UnitAmounts),
    Release,
    Renew,
}

#[derive(Debug)]
pub(crate) struct Balance {
    pub entity: Id,
    pub resource: Option<Id>,
    pub remaining: BTreeMap<Name, Placed<Amount>>,
    pub credits: BTreeMap<Name, Placed<Amount>>,
}
