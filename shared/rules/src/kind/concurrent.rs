//! Concurrency limits: what a lease takes, it holds until it is settled or its time runs out.

use super::lapsing::LapsingTerms;
use crate::value::{Period, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Concurrent {
    /// How long a hold lasts after its acquire or its last renewal.
    pub timeout: Period,
}

impl Concurrent {
    pub(super) const DEFAULT_TIMEOUT: Period = Period::from_millis(5 * Time::MINUTE);

    /// When a hold that is taken or renewed `now` ends.
    pub fn hold_ends(&self, now: Time) -> Time {
        self.terms().lapse_time(now)
    }

    pub(super) fn terms(&self) -> LapsingTerms {
        LapsingTerms {
            length: self.timeout.millis(),
            held: true,
        }
    }
}
