//! What callers were told.

use std::fmt;

use weir_limiter::{Error, Settled};
use weir_rules::Decision;

use super::ask::{Ask, Charge};
use super::table::Trouble;

/// Left out of traces, since the signing key does not come from the seed.
#[derive(Clone, PartialEq)]
pub(super) struct Lease(pub String);

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Admitted {
        lease: Lease,
        replayed: bool,
    },
    /// Admitted unchecked, as `on_unavailable: allow` permits.
    Degraded,
    Refused {
        retry_at: i64,
    },
    Amended {
        replayed: bool,
    },
    Failed(Error),
    /// The instance crashed, or none was free.
    Lost,
}

impl From<Result<Decision, Error>> for Outcome {
    fn from(answer: Result<Decision, Error>) -> Self {
        match answer {
            Ok(Decision { degraded: true, .. }) => Self::Degraded,
            Ok(Decision {
                allowed: true,
                lease,
                replayed,
                ..
            }) => Self::Admitted {
                lease: Lease(lease.unwrap_or_default()),
                replayed,
            },
            Ok(refusal) => Self::Refused {
                retry_at: refusal.checked_at.millis() + refusal.retry_after_ms as i64,
            },
            Err(error) => Self::Failed(error),
        }
    }
}

impl From<Result<Settled, Error>> for Outcome {
    fn from(answer: Result<Settled, Error>) -> Self {
        answer.map_or_else(Self::Failed, |Settled { replayed }| Self::Amended {
            replayed,
        })
    }
}

/// One try at a call as its caller saw it, in true time.
#[derive(Clone, Debug)]
pub(super) struct Attempt {
    pub ask: Ask,
    /// `None` if no instance was free.
    pub instance: Option<usize>,
    pub trouble: Trouble,
    pub began: i64,
    pub ended: i64,
    pub outcome: Outcome,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        matches!(
            self.outcome,
            Outcome::Admitted { .. } | Outcome::Amended { .. }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    Admitted,
    /// Settled, released or recorded.
    Amended,
    /// The caller cannot tell whether it was charged.
    Unknown,
}

/// What a caller's answers say that it was charged, at some time from its first try to its last answer.
#[derive(Clone, Debug)]
pub(super) struct Bill {
    pub charges: Vec<Charge>,
    pub basis: Basis,
    pub began: i64,
    pub ended: i64,
}
