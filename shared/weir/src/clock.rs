use std::sync::Arc;
use std::time::{Duration, SystemTime};

use weir_rules::Time;

/// The time that limits refill by, and that quotas reset and leases expire by.
///
/// Everything that shares a table must agree on it closely, so use another than [`SystemClock`] only if it is better,
/// or in a test. Deadlines and pauses between retries go by the `tokio` runtime instead.
pub trait Clock: Send + Sync + 'static {
    /// The time now. It is called several times for each decision, so it should be quick.
    fn now(&self) -> SystemTime;
}

impl<C: Clock + ?Sized> Clock for Arc<C> {
    fn now(&self) -> SystemTime {
        C::now(self)
    }
}

/// The operating system's clock, which a limiter uses unless it is given another.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

pub(crate) fn system_time(time: Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(time.millis().unsigned_abs())
}

/// A [`Clock`] as the inner limiter reads it.
pub(crate) struct ClockAdapter<C>(pub C);

impl<C: Clock> weir_limiter::Clock for ClockAdapter<C> {
    fn now(&self) -> Time {
        let since_epoch = self.0.now().duration_since(SystemTime::UNIX_EPOCH);
        let millis = since_epoch.unwrap_or_default().as_millis();
        Time::from_millis(millis.try_into().unwrap_or(i64::MAX))
    }
}
