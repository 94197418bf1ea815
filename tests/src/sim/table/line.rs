//! One instance's connection to the table, and what went wrong on it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

/// No call to a healthy table takes longer.
const USUAL_MS: i64 = 20;

/// A call that takes half of a decision's deadline counts as unanswered.
const UNANSWERED_MS: i64 = 500;

/// An instance that has had calls go unanswered waits only a tenth of the deadline.
const IMPATIENT_MS: i64 = 100;

/// No request lasts this long.
const MEMORY_MS: i64 = 5000;

/// One call, whose fate is drawn when it is sent.
#[derive(Clone, Copy)]
pub(super) struct Trip {
    pub sent: i64,
    pub answered: i64,
    /// With a 500 or a broken connection.
    pub failed: bool,
}

/// What the table did to an instance during one request. Each is worse than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::sim) enum Trouble {
    /// Every call was answered promptly, though perhaps with a throttle or a conflict.
    None,
    Slow,
    /// A call failed or went unanswered.
    Down,
}

#[derive(Default)]
pub(in crate::sim) struct Line {
    trips: Mutex<Vec<Trip>>,
    left_unanswered: AtomicBool,
    crashed: AtomicBool,
    crash: Notify,
}

impl Line {
    /// Says whether its reply will overtake that of an earlier call.
    pub(super) fn carry(&self, trip: Trip) -> bool {
        self.left_unanswered
            .fetch_or(trip.answered - trip.sent >= UNANSWERED_MS, Relaxed);
        let mut trips = self.trips.lock().unwrap();
        trips.retain(|earlier| earlier.answered > trip.sent - MEMORY_MS);
        trips.push(trip);
        trips
            .iter()
            .any(|earlier| earlier.sent < trip.sent && earlier.answered > trip.answered)
    }

    /// The worst among the calls that have been out since `began`. Requests share calls, so it does not ask whose.
    pub fn trouble_since(&self, began: i64) -> Trouble {
        let patience = if self.left_unanswered.load(Relaxed) {
            IMPATIENT_MS
        } else {
            UNANSWERED_MS
        };
        let trouble = |trip: &Trip| match trip.answered - trip.sent {
            took if trip.failed || took >= patience => Trouble::Down,
            took if took > USUAL_MS => Trouble::Slow,
            _ => Trouble::None,
        };
        let trips = self.trips.lock().unwrap();
        trips
            .iter()
            .filter(|trip| trip.answered >= began)
            .map(trouble)
            .max()
            .unwrap_or(Trouble::None)
    }

    pub(super) fn crash(&self) {
        self.crashed.store(true, Relaxed);
        self.crash.notify_waiters();
    }

    pub fn has_crashed(&self) -> bool {
        self.crashed.load(Relaxed)
    }

    /// Runs `work`, or drops it where it stands if the instance crashes.
    pub async fn unless_it_crashes<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.crash.notified() => None,
            done = Box::pin(work) => Some(done),
        }
    }
}
