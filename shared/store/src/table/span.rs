//! The `tracing` span around each call to DynamoDB.

use tracing::instrument::{Instrument, Instrumented};

/// The fields have OpenTelemetry's names. Keys and values are left out, since they hold users' ids and signing keys.
pub(crate) fn traced<F: Future>(operation: &'static str, call: F) -> Instrumented<F> {
    call.instrument(span(operation))
}

fn span(operation: &'static str) -> tracing::Span {
    tracing::info_span!(
        target: "weir_store",
        "dynamodb",
        db.system.name = "aws.dynamodb",
        db.operation.name = operation,
    )
}
