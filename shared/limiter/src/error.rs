use weir_rules::{Decision, Id, Invalid, LimitStatus, Name, Namespace, Time};
use weir_store::{Cause, StoreError};

/// Why there is no decision. "Not yet" is a decision, never an error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    InvalidRequest(#[from] Invalid),
    #[error("the unit {0:?} is not in the policy: name it in a limit, or list it under `units`")]
    UnknownUnit(Name),
    #[error("no limit applies to {entity:?} on {resource:?} in namespace {namespace:?}")]
    NoPolicy {
        namespace: Namespace,
        entity: Id,
        resource: Id,
    },
    #[error("{0:?} is not a public resource")]
    NotPublic(Id),
    /// Names the limit that will never hold the request.
    #[error("{0}")]
    ExceedsCapacity(String),
    /// A quota that never resets cannot cover the request. The decision has every limit's figures.
    #[error("{0}")]
    UsedUp(String, Box<Decision>),
    /// Names the entity or block that forbids the request.
    #[error("{0}")]
    Disabled(String),
    #[error("the lease was not issued in this namespace, or its key has been revoked")]
    InvalidLease,
    #[error("the lease expired at {0}, so its estimate stands as the charge")]
    LeaseExpired(Time),
    #[error("the lease's hold on limit {0:?} has ended, so it cannot be renewed")]
    HoldEnded(Name),
    #[error("the lease is already settled")]
    AlreadySettled,
    #[error("this Idempotency-Key was used with another body")]
    KeyReused,
    #[error("the same request is still being served")]
    InProgress,
    /// The table answers, but is throttling or contended. Never a reason to admit.
    #[error("{0}")]
    Overloaded(String),
    /// The table fails or does not answer.
    #[error(transparent)]
    Unavailable(Cause),
    /// Missing permissions or table, or stored data that cannot be used.
    #[error(transparent)]
    Internal(Cause),
}

impl Error {
    pub(crate) fn never_fits(status: &LimitStatus) -> Self {
        if status.exceeded
            && status.requested <= status.capacity.saturating_add(status.credits.unwrap_or(0))
        {
            return Self::ExceedsCapacity(used_up(status));
        }
        let requested = status.quantity(status.requested);
        Self::ExceedsCapacity(format!(
            "{} can never hold {requested} {}",
            naming(status),
            status.unit
        ))
    }

    pub(crate) fn used_up(status: &LimitStatus, refusal: Decision) -> Self {
        Self::UsedUp(used_up(status), Box::new(refusal))
    }

    /// Whether it is a limit's answer to the request.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::ExceedsCapacity(_) | Self::UsedUp(..))
    }
}

fn naming(
    LimitStatus {
        name,
        entity,
        resource,
        ..
    }: &LimitStatus,
) -> String {
    format!("limit {name:?} of {entity:?} on {resource:?}")
}

fn used_up(status: &LimitStatus) -> String {
    let remaining = status.quantity(status.remaining);
    let requested = status.quantity(status.requested);
    format!(
        "{} is used up and does not refill: it has {remaining} {} left, for {requested} asked",
        naming(status),
        status.unit
    )
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Throttled { .. }
            | StoreError::ThrottledInTransaction
            | StoreError::Conflict => Self::Overloaded(error.to_string()),
            StoreError::Unreachable(_) | StoreError::Unknown(_) => Self::Unavailable(error.into()),
            StoreError::Rejected(_) | StoreError::Corrupt(_) => Self::Internal(error.into()),
        }
    }
}
