//! What callers were told.

use std::fmt;

use weir_limiter::{Error, Settled};
use weir_rules::{Decision, Time};

use super::ask::{Ask, Charge, HOME, Meter};
use super::model::{Limit, NEVER, name};
use super::table::Trouble;

/// Left out of traces, since the signing key does not come from the seed.
#[derive(Clone, PartialEq)]
pub(super) struct Lease(pub String);

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A limit that a request did not fit.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Exceeded {
    pub entity: String,
    pub resource: String,
    pub name: String,
    pub locked_until: Option<i64>,
}

impl Exceeded {
    fn all(decision: &Decision) -> Vec<Self> {
        let exceeded = decision.limits.iter().filter(|status| status.exceeded);
        exceeded
            .map(|status| Self {
                entity: status.entity.to_string(),
                resource: status.resource.to_string(),
                name: status.name.to_string(),
                locked_until: status.locked_until.map(Time::millis),
            })
            .collect()
    }

    pub fn is_on(&self, (entity, resource, _): Meter) -> bool {
        self.entity == entity && self.resource == resource
    }
}

#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Admitted {
        lease: Lease,
        replayed: bool,
        /// The shadow limits that were not charged.
        waived: Vec<Exceeded>,
    },
    /// Admitted unchecked, as `on_unavailable: allow` permits.
    Degraded,
    Refused {
        /// `NEVER` if only a top-up can help.
        retry_at: i64,
        by: Vec<Exceeded>,
    },
    Amended {
        replayed: bool,
    },
    /// A renewal came too late.
    HoldEnded,
    Failed(Error),
    /// The instance crashed, or none was free.
    Lost,
}

impl From<Result<Decision, Error>> for Outcome {
    fn from(answer: Result<Decision, Error>) -> Self {
        match answer {
            Ok(Decision { degraded: true, .. }) => Self::Degraded,
            Ok(admission) if admission.allowed => Self::Admitted {
                waived: Exceeded::all(&admission),
                lease: Lease(admission.lease.unwrap_or_default()),
                replayed: admission.replayed,
            },
            Ok(refusal) => Self::Refused {
                retry_at: refusal.checked_at.millis() + refusal.retry_after_ms as i64,
                by: Exceeded::all(&refusal),
            },
            Err(Error::UsedUp(..) | Error::ExceedsCapacity(_)) => Self::Refused {
                retry_at: NEVER,
                by: vec![],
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
    pub waived: Vec<Exceeded>,
    pub basis: Basis,
    pub began: i64,
    pub ended: i64,
}

impl Bill {
    /// Its charges to the story's limit at this position.
    pub fn charges_to(&self, position: usize, limit: &Limit) -> impl Iterator<Item = &Charge> {
        let name = name(position);
        let unit = limit.unit;
        self.charges.iter().filter(move |charge| {
            let waives = |waived: &Exceeded| waived.name == name && waived.is_on(charge.meter);
            charge.meter.2 == unit && charge.meter.0 != HOME && !self.waived.iter().any(waives)
        })
    }
}

/// One lease's life, as its holder knows it.
#[derive(Clone, Debug)]
pub(super) struct Tenure {
    pub admission: Bill,
    /// When it first asked for the acquire, or for the last renewal that it got.
    pub started: i64,
    /// The last answer to its acquire or to a renewal.
    pub answered: i64,
    /// That answer said that the hold had ended.
    pub was_late: bool,
    /// When it first tried to settle or release.
    pub let_go: Option<i64>,
}

/// A lock that a refusal showed.
#[derive(Clone, Debug)]
pub(super) struct Lock {
    pub limit: Exceeded,
    pub first_shown: i64,
    /// From when it is known to have been on every shard.
    pub stored: Option<i64>,
}
