//! Prints Weir's `tracing` events as JSON lines, and its metrics in CloudWatch's Embedded Metric Format.
//!
//! Libraries only emit events, and a program calls [`install`] once to have them printed.
//!
//! An event's fields become the members of one flat JSON object. Dashboards and `weir repair-usage` read these
//! lines, so their names and types are a promise:
//!
//! - A warning or an error has a `level`. Other lines have none, which Lambda takes for `INFO`.
//! - A field that is `None` is `null`.
//! - `tracing` has no nested values. So a field named `json` holds the text of an object, whose members join the line.
//!
//! ```
//! let record = serde_json::json!({"eventName": "MODIFY"});
//! tracing::error!(event = "record-skipped", json = %serde_json::json!({"record": record}));
//! // {"event":"record-skipped","level":"ERROR","record":{"eventName":"MODIFY"}}
//! ```

mod line;
mod metrics;
mod subscriber;

pub use metrics::Metrics;
pub use subscriber::{ALL_CRATES, install};
