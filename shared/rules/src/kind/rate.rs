//! Rate limits: token buckets that refill evenly.

use crate::Rate;

#[derive(Clone, Debug, PartialEq)]
pub struct RateLimit {
    /// Outside any window.
    pub rate: Rate,
}
