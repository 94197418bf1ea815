use std::time::Duration;

use weir_rules::{Invalid, Policy};

use crate::Error;

/// The longest that `WEIR_DEADLINE_MS` can give, too.
const MAX_DEADLINE: Duration = Duration::from_millis(u32::MAX as u64);

/// What a limiter goes by besides the policy. The values are checked when the limiter is built.
///
/// ```
/// use std::time::Duration;
/// use weir::{OnUnavailable, Settings};
///
/// let settings = Settings::default()
///     .deadline(Duration::from_millis(250))
///     .on_unavailable(OnUnavailable::Allow)
///     .default_limit("100/min", 20);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    inner: weir_limiter::Settings,
    /// A rate and a capacity that are not checked yet.
    default_limit: Option<(String, u64)>,
}

/// What to answer while the table is down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnUnavailable {
    /// An error of the kind [`Unavailable`](crate::ErrorKind::Unavailable).
    Block,
    /// An admission that [is degraded](crate::Decision::is_degraded).
    Allow,
}

impl Settings {
    /// The defaults, changed by the variables that the stack's functions read: `WEIR_DEADLINE_MS`,
    /// `WEIR_ON_UNAVAILABLE`, `WEIR_DEFAULT_RATE` and `WEIR_DEFAULT_CAPACITY`.
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self {
            inner: weir_limiter::Settings::from_env().map_err(Error::new)?,
            default_limit: None,
        })
    }

    /// The longest that a decision may take, with its retries: a second unless set, and a millisecond at least.
    #[must_use]
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.inner.deadline = deadline;
        self
    }

    /// What to answer while the table is down, if the policy does not say or was never read. It blocks unless set.
    #[must_use]
    pub fn on_unavailable(mut self, answer: OnUnavailable) -> Self {
        self.inner.on_unavailable = match answer {
            OnUnavailable::Block => weir_rules::OnUnavailable::Block,
            OnUnavailable::Allow => weir_rules::OnUnavailable::Allow,
        };
        self
    }

    /// The limit on requests that namespace `default` has until a policy is applied: `0.5/s` and 10 unless set.
    ///
    /// `rate` is written as in a policy. Give the stack's own values, since its functions charge the same buckets.
    #[must_use]
    pub fn default_limit(mut self, rate: &str, capacity: u64) -> Self {
        self.default_limit = Some((rate.to_owned(), capacity));
        self
    }

    pub(crate) fn checked(self) -> Result<weir_limiter::Settings, Invalid> {
        let mut settings = self.inner;
        if !(Duration::from_millis(1)..=MAX_DEADLINE).contains(&settings.deadline) {
            return Err(Invalid(format!(
                "the deadline is {:?}, and must be from 1 ms to 49 days",
                settings.deadline
            )));
        }
        if let Some((rate, capacity)) = self.default_limit {
            settings.default_policy = rate
                .parse()
                .and_then(|rate| Policy::deployment_default(rate, capacity))
                .map_err(|cause| Invalid(format!("the default limit: {cause}")))?;
        }
        Ok(settings)
    }
}
