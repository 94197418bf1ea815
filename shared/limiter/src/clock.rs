use std::time::{SystemTime, UNIX_EPOCH};

use weir_rules::Time;

/// The time that buckets and caches go by. Deadlines and pauses go by the runtime's own.
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        let elapsed = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Time::from_millis(elapsed.as_millis() as i64)
    }
}
