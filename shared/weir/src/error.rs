use std::fmt;

use crate::{Limit, ParseAmountError};

/// Why there is no decision. Its text names the cause, and its [`kind`](Error::kind) is what to match on.
///
/// If a call to DynamoDB was refused or failed, [`source`](std::error::Error::source) gives the SDK's own error.
/// There is none when the table was throttling, or the deadline passed first.
///
/// ```
/// use weir::{ErrorKind, Request};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), weir::Error> {
/// # let policy = "limits: { tpm: { unit: tokens, rate: 1000/min } }";
/// # let limiter = weir::testing::limiter(policy, weir::SystemClock).await?;
///
/// let request = Request::new("ada", "chat").consume("tokens", 5000);
/// let advice = match limiter.acquire(&request).await {
///     Ok(_) => "there is a decision",
///     Err(error) => match error.kind() {
///         ErrorKind::ExceedsCapacity => "ask for less",
///         ErrorKind::Unavailable => "try again",
///         _ => return Err(error),
///     },
/// };
/// assert_eq!(advice, "ask for less");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Error(pub(crate) weir_limiter::Error);

/// The kinds of [`Error`]: one for each [`code`](Error::code). A later release may add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An id, an amount, a setting or another argument is malformed or out of range.
    InvalidRequest,
    /// The policy does not name a unit of the request.
    UnknownUnit,
    /// No limit applies to the request.
    NoPolicy,
    /// A limit can never hold this much, so waiting cannot help.
    ExceedsCapacity,
    /// The entity or an ancestor is disabled or blocked.
    Disabled,
    /// The lease is altered, from another namespace, or signed by a revoked key.
    InvalidLease,
    /// The lease was not settled in time, so its estimate stands as the charge. From a renewal, it can also mean
    /// that only a concurrency slot is lost: the lease can then still be settled.
    LeaseExpired,
    /// The lease was settled before: with other totals, or before this renewal.
    AlreadySettled,
    /// The idempotency key was used for another request.
    KeyReused,
    /// The same request is still being served. Repeat it shortly.
    InProgress,
    /// The table is down, throttling or contended. The same call can succeed later.
    Unavailable,
    /// The table, a permission or the credentials are missing, or a stored item is unreadable.
    Internal,
    /// A quota that never resets cannot cover the request. Waiting cannot help, but a top-up can.
    UsedUp,
}

impl Error {
    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        use weir_limiter::Error as Inner;
        match self.0 {
            Inner::InvalidRequest(_) => ErrorKind::InvalidRequest,
            Inner::UnknownUnit(_) => ErrorKind::UnknownUnit,
            Inner::NoPolicy { .. } | Inner::NotPublic(_) => ErrorKind::NoPolicy,
            Inner::ExceedsCapacity(_) => ErrorKind::ExceedsCapacity,
            Inner::UsedUp(..) => ErrorKind::UsedUp,
            Inner::Disabled(_) => ErrorKind::Disabled,
            Inner::InvalidLease => ErrorKind::InvalidLease,
            Inner::LeaseExpired(_) | Inner::HoldEnded(_) => ErrorKind::LeaseExpired,
            Inner::AlreadySettled => ErrorKind::AlreadySettled,
            Inner::KeyReused => ErrorKind::KeyReused,
            Inner::InProgress => ErrorKind::InProgress,
            Inner::Overloaded(_) | Inner::Unavailable(_) => ErrorKind::Unavailable,
            Inner::Internal(_) => ErrorKind::Internal,
        }
    }

    /// The `code` that the HTTP API gives for it, such as `exceeds-capacity`, `disabled` or `unavailable`.
    pub fn code(&self) -> &'static str {
        weir_reply::error_code(&self.0).as_str()
    }

    /// The status that the HTTP API gives for it. After a 503, the same call can succeed.
    pub fn status(&self) -> u16 {
        weir_reply::error_code(&self.0).status()
    }

    /// For the kind [`UsedUp`](ErrorKind::UsedUp), every limit of every bucket involved. Otherwise it is empty.
    ///
    /// ```
    /// use weir::{ErrorKind, Request};
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), weir::Error> {
    /// # let policy = "limits: { trial: { unit: images, capacity: 10, reset: never } }";
    /// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
    ///
    /// // The trial is ten images, ever.
    /// let request = Request::new("ada", "draw").consume("images", 8);
    /// assert!(limiter.acquire(&request).await?.is_allowed());
    ///
    /// let error = limiter.acquire(&request).await.unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::UsedUp);
    /// assert_eq!(error.limits()[0].remaining, 2);
    /// # Ok(())
    /// # }
    /// ```
    pub fn limits(&self) -> Vec<Limit> {
        match &self.0 {
            weir_limiter::Error::UsedUp(_, refusal) => {
                refusal.limits.iter().map(Limit::of).collect()
            }
            _ => vec![],
        }
    }

    pub(crate) fn new(cause: impl Into<weir_limiter::Error>) -> Self {
        Self(cause.into())
    }
}

impl From<ParseAmountError> for Error {
    fn from(error: ParseAmountError) -> Self {
        Self::new(error.0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}
