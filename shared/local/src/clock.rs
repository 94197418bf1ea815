use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use weir_limiter::Clock;
use weir_rules::Time;

/// A clock that stands still until it is told to move.
#[derive(Debug)]
pub struct ManualClock(AtomicI64);

impl ManualClock {
    pub fn new(start: Time) -> Self {
        Self(start.millis().into())
    }

    pub fn advance(&self, millis: i64) {
        self.0.update(SeqCst, SeqCst, |now| {
            (Time::from_millis(now) + millis).millis()
        });
    }

    pub fn set(&self, time: Time) {
        self.0.store(time.millis(), SeqCst);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Time {
        Time::from_millis(self.0.load(SeqCst))
    }
}
