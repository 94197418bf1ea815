//! Which events are printed, and where.

use std::io::Write;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::line;

/// The start of the name of each of Weir's crates.
pub const ALL_CRATES: &str = "weir";

/// From now on, prints the events of the crates whose names start with `crates`, from `INFO` up.
///
/// `output` is such as [`std::io::stdout`]. A process keeps the first subscriber that it was given.
pub fn install<W: Write + 'static>(crates: &str, output: fn() -> W) {
    let _ = tracing::subscriber::set_global_default(subscriber(crates, output));
}

fn subscriber<W: Write + 'static>(
    crates: &str,
    output: fn() -> W,
) -> impl Subscriber + Send + Sync + use<W> {
    let targets = Targets::new()
        .with_target(crates, Level::INFO)
        // The runtime prints its own failures only while there is no subscriber.
        .with_target("lambda_runtime", Level::WARN);
    tracing_subscriber::registry()
        .with(JsonLines { output })
        .with(targets)
}

/// The JSON format of `tracing_subscriber` would turn a nested value into a string, and give every line a level.
struct JsonLines<W> {
    output: fn() -> W,
}

impl<S: Subscriber, W: Write + 'static> Layer<S> for JsonLines<W> {
    fn on_event(&self, event: &Event, _: Context<S>) {
        // A log that cannot be written, as to a closed pipe, is no reason to fail the work.
        let _ = (self.output)().write_all(line::format(event).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::io;

    use serde_json::{Value, json};
    use tracing::subscriber::with_default;

    use super::*;
    use crate::Metrics;

    thread_local!(static PRINTED: RefCell<Vec<u8>> = RefCell::default());

    /// Notes what it is given, and then fails as a closed pipe does.
    struct ClosedPipe;

    impl Write for ClosedPipe {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            PRINTED.with_borrow_mut(|printed| printed.extend(bytes));
            Err(io::ErrorKind::BrokenPipe.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn printed(crates: &str, emit: impl FnOnce()) -> String {
        with_default(subscriber(crates, || ClosedPipe), emit);
        String::from_utf8(PRINTED.take()).unwrap()
    }

    fn one_line(emit: impl FnOnce()) -> Value {
        let text = printed(ALL_CRATES, emit);
        assert_eq!(text.find('\n'), Some(text.len() - 1), "{text}");
        serde_json::from_str(&text).unwrap()
    }

    #[test]
    fn fields_keep_their_types_and_text_stays_text() {
        let line = one_line(|| {
            tracing::error!(
                cause = "no table\n\"weir\"",
                entity = %"{\"a\": 1}",
                status = 500u16,
                amount = -7i128,
                huge = 1i128 << 64,
                principal = None::<&str>,
                json = %json!({"record": {"keys": [1, null]}}),
            )
        });
        let expected = json!({
            "level": "ERROR", "cause": "no table\n\"weir\"", "entity": "{\"a\": 1}", "status": 500, "amount": -7,
            "huge": 2f64.powi(64), "principal": null, "record": {"keys": [1, null]},
        });
        assert_eq!(line, expected);
    }

    #[test]
    fn only_warnings_and_errors_have_a_level() {
        assert_eq!(one_line(|| tracing::info!(a = 1)), json!({"a": 1}));
        assert_eq!(
            one_line(|| tracing::warn!(a = 1)),
            json!({"a": 1, "level": "WARN"})
        );
    }

    #[test]
    fn a_value_deeper_than_the_parsers_limit_passes_whole() {
        let object = format!("{{\"record\":{}{}}}", "[".repeat(200), "]".repeat(200));
        let text = printed(ALL_CRATES, || tracing::info!(json = %object));
        assert_eq!(text, object + "\n");
    }

    #[test]
    fn other_crates_spans_and_debug_events_stay_out() {
        let emit = || {
            let _span = tracing::info_span!(target: "weir_store", "call", table = "t").entered();
            tracing::error!(target: "aws_smithy_runtime::client", from = "sdk");
            tracing::warn!(target: "aws_config", from = "sdk");
            tracing::debug!(target: "weir_http", from = "debug");
            tracing::info!(target: "lambda_runtime", from = "chatter");
            tracing::info!(target: "weir_aggregation::actions", from = "aggregator");
            tracing::info!(target: "weir_http::reply", from = "routes");
        };
        assert_eq!(
            printed(ALL_CRATES, emit),
            "{\"from\":\"aggregator\"}\n{\"from\":\"routes\"}\n"
        );
        assert_eq!(printed("weir_http", emit), "{\"from\":\"routes\"}\n");
    }

    #[test]
    fn metrics_are_in_embedded_metric_format() {
        let line = one_line(|| {
            Metrics::new("prod", 5)
                .dimension("Unit", "tokens")
                .count("Consumed", 730)
                .milliseconds("Latency", vec![1.5, 2.0])
                .emit()
        });
        let expected = json!({
            "_aws": {"Timestamp": 5, "CloudWatchMetrics": [{
                "Namespace": "Weir",
                "Dimensions": [["Stack", "Unit"]],
                "Metrics": [{"Name": "Consumed", "Unit": "Count"}, {"Name": "Latency", "Unit": "Milliseconds"}],
            }]},
            "Stack": "prod", "Unit": "tokens", "Consumed": 730, "Latency": [1.5, 2.0],
        });
        assert_eq!(line, expected);
    }
}
