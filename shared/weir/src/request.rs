use weir_limiter::AcquireOptions;
use weir_rules::Invalid;

use crate::amount::{Amount, quantities};

/// What an entity wants to spend of a resource. Its ids and amounts are checked when it is used.
///
/// ```
/// use weir::Request;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), weir::Error> {
/// # let policy = "limits: { tpm: { unit: tokens, rate: 1000/min } }";
/// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
///
/// // A key and its team both pay, or neither does. A repeat with the same key is not charged again.
/// let request = Request::new("key-1", "chat")
///     .consume("tokens", 500)
///     .also(Request::new("team-a", "chat").consume("tokens", 500))
///     .idempotency_key("order-17");
/// assert!(!limiter.acquire(&request).await?.is_replayed());
/// assert!(limiter.acquire(&request).await?.is_replayed());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Request {
    entity: String,
    resource: String,
    consume: Vec<(String, Amount)>,
    also: Vec<Request>,
    lease_ttl: Option<std::time::Duration>,
    idempotency_key: Option<String>,
}

impl Request {
    /// Spends one of the unit `requests`.
    pub fn new(entity: impl Into<String>, resource: impl Into<String>) -> Self {
        Self {
            entity: entity.into(),
            resource: resource.into(),
            consume: vec![],
            also: vec![],
            lease_ttl: None,
            idempotency_key: None,
        }
    }

    /// Sets the amount of a unit, which may be `requests`. It is in whole units, also where the unit has `decimals`.
    #[must_use]
    pub fn consume(self, unit: impl Into<String>, amount: u64) -> Self {
        self.consume_exact(unit, amount.into())
    }

    /// [`Request::consume`] with a decimal [`Amount`].
    #[must_use]
    pub fn consume_exact(mut self, unit: impl Into<String>, amount: Amount) -> Self {
        self.consume.push((unit.into(), amount));
        self
    }

    /// Adds another request, and any added to it: all are admitted or none is. Only the outer request's lease time
    /// and idempotency key count.
    #[must_use]
    pub fn also(mut self, mut other: Request) -> Self {
        let nested = std::mem::take(&mut other.also);
        self.also.extend([other].into_iter().chain(nested));
        self
    }

    /// How long the lease can be settled for, rounded up to seconds: 7 days at most. Unless set, it is an hour or
    /// any longer `timeout` of its slots.
    #[must_use]
    pub fn lease_ttl(self, ttl: std::time::Duration) -> Self {
        Self {
            lease_ttl: Some(ttl),
            ..self
        }
    }

    /// For 24 hours, a repeat with the same key gets the first answer again and is not charged.
    #[must_use]
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self {
            idempotency_key: Some(key.into()),
            ..self
        }
    }

    pub(crate) fn entity(&self) -> &str {
        &self.entity
    }

    pub(crate) fn checked(&self) -> Result<Vec<weir_rules::Request>, Invalid> {
        let check = |request: &Self| {
            let consume = quantities(&request.consume)?;
            Ok(weir_rules::Request::of(
                request.entity.parse()?,
                request.resource.parse()?,
                consume,
            ))
        };
        [self].into_iter().chain(&self.also).map(check).collect()
    }

    pub(crate) fn options(&self) -> AcquireOptions<'_> {
        AcquireOptions {
            lease_ttl_s: self.lease_ttl.map(|ttl| {
                ttl.as_secs()
                    .saturating_add((ttl.subsec_nanos() > 0).into())
            }),
            idempotency_key: self.idempotency_key.as_deref().map(str::as_bytes),
        }
    }
}
