use std::time::{Duration, SystemTime};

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
    /// The capacity in force.
    pub capacity: u64,
    /// Rounded down, and negative in debt. It is an estimate when a sharded bucket has admitted the request.
    pub remaining: i64,
    /// The request did not fit. A soft limit can be exceeded by a request that is allowed.
    pub exceeded: bool,
    /// When a quota's period ends.
    pub resets_at: Option<SystemTime>,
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

    /// Every limit of every bucket involved.
    pub fn limits(&self) -> Vec<Limit> {
        let limit = |standing: &weir_rules::LimitStatus| Limit {
            entity: standing.entity.to_string(),
            resource: standing.resource.to_string(),
            name: standing.name.to_string(),
            unit: standing.unit.to_string(),
            capacity: standing.capacity,
            remaining: standing.remaining,
            exceeded: standing.exceeded,
            resets_at: standing.resets_at.map(|at| {
                SystemTime::UNIX_EPOCH + Duration::from_millis(at.millis().unsigned_abs())
            }),
        };
        self.0.limits.iter().map(limit).collect()
    }
}
