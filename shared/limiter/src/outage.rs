//! Keeps a long outage from costing every caller its whole deadline.
//!
//! Once the table has left a few calls unanswered, a call waits only briefly for its first reply. Any reply ends
//! that, so the first call after the outage is served as usual.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;

/// So many deadlines must pass without a reply to any call.
const SILENT_CALLS: u32 = 2;

/// One call in so many deadlines' time still waits in full, in case the table is only slow.
const PROBE_EVERY: u32 = 5;

#[derive(Default)]
pub(crate) struct Outage(Mutex<Silence>);

#[derive(Default)]
struct Silence {
    /// When the table was first asked something after its last reply.
    since: Option<Instant>,
    /// How many calls have waited out their deadline.
    calls: u32,
    last_full_wait: Option<Instant>,
}

impl Outage {
    fn lock(&self) -> MutexGuard<'_, Silence> {
        crate::sync::lock(&self.0)
    }

    pub fn asked(&self) {
        self.lock().since.get_or_insert_with(Instant::now);
    }

    /// How long the table has left every call of this instance unanswered.
    pub fn silence(&self) -> Duration {
        self.lock()
            .since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn heard(&self) {
        *self.lock() = Silence::default();
    }

    pub fn timed_out(&self) {
        let mut silence = self.lock();
        silence.calls = silence.calls.saturating_add(1);
        silence.last_full_wait = Some(Instant::now());
    }

    /// Whether a call that has waited briefly should give up now.
    pub fn gives_up(&self, deadline: Duration) -> bool {
        let mut silence = self.lock();
        let probe_due = silence
            .last_full_wait
            .is_some_and(|last| last.elapsed() >= deadline * PROBE_EVERY);
        if probe_due {
            silence.last_full_wait = Some(Instant::now());
        }
        silence.calls >= SILENT_CALLS && !probe_due
    }
}
