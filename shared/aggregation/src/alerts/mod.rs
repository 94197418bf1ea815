//! Alerts: finding the thresholds that a batch's charges crossed, and sending each through the outbox.

mod destination;
mod detect;
mod outbox;

pub use destination::{AlertEvent, Destination, show_alert};
pub(crate) use outbox::Outbox;

/// How many buckets are read, or alerts stored, at once.
const CONCURRENCY: usize = 8;
