//! The clock of `weir dev`, which can be moved ahead.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use weir_limiter::{Clock, SystemClock};
use weir_local::ManualClock;
use weir_rules::Time;

pub struct DevClock {
    base: Arc<dyn Clock>,
    is_manual: bool,
    ahead_ms: AtomicI64,
}

impl DevClock {
    /// It stands at `manual_time`, or else runs with the system's.
    pub fn new(manual_time: Option<Time>) -> Self {
        Self {
            base: match manual_time {
                Some(time) => Arc::new(ManualClock::new(time)),
                None => Arc::new(SystemClock),
            },
            is_manual: manual_time.is_some(),
            ahead_ms: AtomicI64::new(0),
        }
    }

    /// Where it stands, unless it runs.
    pub fn manual_time(&self) -> Option<Time> {
        self.is_manual.then(|| self.now())
    }

    /// How far it runs ahead of the system's. A manual clock does not run.
    pub fn lead_ms(&self) -> u64 {
        match self.is_manual {
            true => 0,
            false => self.ahead_ms.load(SeqCst).unsigned_abs(),
        }
    }

    /// Gives the new time. If that would be past the end of time, nothing moves.
    pub fn advance(&self, millis: u64) -> Option<Time> {
        let base = self.base.now();
        let further = |ahead: i64| {
            let ahead = ahead.checked_add_unsigned(millis)?;
            (base + ahead < Time::END).then_some(ahead)
        };
        self.ahead_ms.try_update(SeqCst, SeqCst, further).ok()?;
        Some(self.now())
    }
}

impl Clock for DevClock {
    fn now(&self) -> Time {
        self.base.now() + self.ahead_ms.load(SeqCst)
    }
}
