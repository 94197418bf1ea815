//! Logs the records that a batch could not count.

use serde_json::json;

use crate::stream::{Delivery, RecordError};

/// The most failed records that a batch logs. They are delivered again, so nothing is lost with the rest.
const MAX_FAILED: usize = 10;

/// Logs every one, and whole: Lambda keeps no copy of a skipped record, so its usage is repaired from this line.
pub(crate) fn log_skipped(skipped: &[RecordError], delivery: &Delivery) {
    for error in skipped {
        let record = json!({"record": delivery.record(error.origin.position)});
        tracing::error!(
            event = "record-skipped",
            sequence_number = error.origin.sequence_number,
            cause = short_cause(error),
            in_batch = skipped.len(),
            json = %record,
        );
    }
}

pub(crate) fn log_failed(failed: &[RecordError]) {
    for error in failed.iter().take(MAX_FAILED) {
        tracing::error!(
            event = "record-failed",
            sequence_number = error.origin.sequence_number,
            cause = short_cause(error),
            in_batch = failed.len(),
        );
    }
}

fn short_cause(error: &RecordError) -> String {
    format!("{:.500}", error.cause.to_string())
}
