//! CloudWatch's Embedded Metric Format: a log line from which CloudWatch makes metrics.

use serde_json::{Map, Value, json};

use crate::line::number;

/// Some metrics that share a time and their dimensions. [`Metrics::emit`] logs them as one line.
#[must_use = "metrics are logged by `emit`"]
pub struct Metrics {
    timestamp_ms: i64,
    dimensions: Vec<&'static str>,
    /// Each metric's name and unit.
    definitions: Vec<Value>,
    /// The values of the dimensions and of the metrics, by name.
    values: Map<String, Value>,
}

impl Metrics {
    /// `stack` is the `Stack` dimension. If it is empty, the metrics have none.
    pub fn new(stack: &str, timestamp_ms: i64) -> Self {
        let metrics = Self {
            timestamp_ms,
            dimensions: vec![],
            definitions: vec![],
            values: Map::new(),
        };
        if stack.is_empty() {
            metrics
        } else {
            metrics.dimension("Stack", stack)
        }
    }

    /// Each different `value` is billed as a metric of its own, so it must never be a name that callers choose.
    pub fn dimension(mut self, name: &'static str, value: &str) -> Self {
        self.dimensions.push(name);
        self.values.insert(name.into(), value.into());
        self
    }

    pub fn count(self, name: &'static str, count: impl Into<i128>) -> Self {
        self.metric(name, "Count", number(count.into()))
    }

    /// For an amount that has decimal places. CloudWatch holds every value as a float.
    pub fn fractional_count(self, name: &'static str, count: f64) -> Self {
        self.metric(name, "Count", count.into())
    }

    /// `millis` is one number, or a list of at most 100 samples.
    pub fn milliseconds(self, name: &'static str, millis: impl Into<Value>) -> Self {
        self.metric(name, "Milliseconds", millis.into())
    }

    pub fn emit(self) {
        let mut line = self.values;
        let metadata = json!({
            "Timestamp": self.timestamp_ms,
            "CloudWatchMetrics": [{
                "Namespace": "Weir",
                "Dimensions": [self.dimensions],
                "Metrics": self.definitions,
            }],
        });
        line.insert("_aws".into(), metadata);
        let line = Value::Object(line);
        tracing::info!(json = %line);
    }

    fn metric(mut self, name: &'static str, unit: &str, value: Value) -> Self {
        self.definitions.push(json!({"Name": name, "Unit": unit}));
        self.values.insert(name.into(), value);
        self
    }
}
