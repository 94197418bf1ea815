use std::time::{Duration, SystemTime};

use weir_rules::LimitStatus;

use crate::Amount;
use crate::clock::system_time;

/// "Yes" or "not yet". "Never" is an [`Error`](crate::Error).
///
/// ```
/// use weir::Request;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), weir::Error> {
/// # let policy = "limits: { tpm: { unit: tokens, rate: 1000/min } }";
/// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
///
/// let decision = limiter.acquire(&Request::new("ada", "chat").consume("tokens", 400)).await?;
/// assert!(decision.is_allowed());
///
/// let limit = &decision.limits()[0];
/// assert_eq!(limit.name, "tpm");
/// assert_eq!(limit.capacity, 1000);
/// assert_eq!(limit.remaining, 600);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a refusal is a decision too"]
pub struct Decision(pub(crate) weir_rules::Decision);

/// Where one limit stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// Whose bucket it is in: the request's entity or an ancestor.
    pub entity: String,
    /// The request's resource, or one that it counts toward.
    pub resource: String,
    /// Its name in the policy.
    pub name: String,
    /// What it counts.
    pub unit: String,
    /// The capacity in force, rounded down to whole units.
    pub capacity: u64,
    /// In whole units, rounded down, and negative in debt. It is an estimate when a sharded bucket has admitted the request.
    pub remaining: i64,
    /// The request did not fit. A soft or shadow limit can be exceeded by a request that is allowed.
    pub exceeded: bool,
    /// When a quota's period ends.
    pub resets_at: Option<SystemTime>,
    /// `capacity`, with its unit's decimal places.
    pub exact_capacity: Amount,
    /// `remaining`, with its unit's decimal places.
    pub exact_remaining: Amount,
    /// On a quota that has credit or never resets: the part of `exact_remaining` that is credit.
    pub credits: Option<Amount>,
    /// It is on trial: it never refuses, and is not charged for a request that does not fit.
    pub shadow: bool,
    /// While it is locked out, when that ends.
    pub locked_until: Option<SystemTime>,
}

impl Limit {
    pub(crate) fn of(status: &LimitStatus) -> Self {
        let capacity = status.quantity(status.capacity);
        let remaining = status.quantity(status.remaining);
        Self {
            entity: status.entity.to_string(),
            resource: status.resource.to_string(),
            name: status.name.to_string(),
            unit: status.unit.to_string(),
            // There are no more whole units than steps, so both fit.
            capacity: capacity.floor() as u64,
            remaining: remaining.floor() as i64,
            exceeded: status.exceeded,
            resets_at: status.resets_at.map(system_time),
            exact_capacity: Amount(capacity),
            exact_remaining: Amount(remaining),
            credits: status.credits.map(|steps| Amount(status.quantity(steps))),
            shadow: status.shadow,
            locked_until: status.locked_until.map(system_time),
        }
    }
}

impl Decision {
    /// Whether the request was admitted or, for a check, would be.
    pub fn is_allowed(&self) -> bool {
        self.0.allowed
    }

    /// Admitted unchecked and uncharged, because the table is down and the policy allows that.
    pub fn is_degraded(&self) -> bool {
        self.0.degraded
    }

    /// The answer to an earlier request with the same idempotency key.
    pub fn is_replayed(&self) -> bool {
        self.0.replayed
    }

    /// How long until the request fits, if nobody else draws. Zero if it is allowed.
    pub fn retry_after(&self) -> Duration {
        Duration::from_millis(self.0.retry_after_ms)
    }

    /// Settles or releases what was charged, in any process or over HTTP. `None` if nothing was.
    pub fn lease(&self) -> Option<&str> {
        self.0.lease.as_deref()
    }

    /// When the lease can no longer be settled or renewed.
    pub fn lease_expires_at(&self) -> Option<SystemTime> {
        self.0.lease_expires_at.map(system_time)
    }

    /// When the first of the lease's concurrency slots is lost, unless it is [renewed](crate::Limiter::renew).
    /// `None` if it holds none.
    pub fn holds_end_at(&self) -> Option<SystemTime> {
        self.0.holds_end_at.map(system_time)
    }

    /// Every limit of every bucket involved.
    pub fn limits(&self) -> Vec<Limit> {
        self.0.limits.iter().map(Limit::of).collect()
    }
}
