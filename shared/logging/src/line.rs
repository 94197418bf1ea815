//! One event as a line of JSON.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

/// The field whose text is a JSON object, to be merged into the line.
const JSON_FIELD: &str = "json";

/// The members of a line. They stay text, so that a nested value passes through unchanged however deep it is.
#[derive(Default)]
struct Members(BTreeMap<String, Box<RawValue>>);

/// The event's line, with its line break.
pub(crate) fn format(event: &Event) -> String {
    let mut members = Members::default();
    let level = *event.metadata().level();
    if matches!(level, Level::WARN | Level::ERROR) {
        members.set("level", level.as_str());
    }
    // A field that is `None` is never visited.
    for field in event.fields() {
        members.set(field.name(), Value::Null);
    }
    event.record(&mut members);
    serde_json::to_string(&members.0).unwrap_or_default() + "\n"
}

/// A whole number, or the nearest float if it is beyond 64 bits.
pub(crate) fn number(value: i128) -> Value {
    i64::try_from(value).map_or(Value::from(value as f64), Value::from)
}

impl Members {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        let text = to_raw_value(&value.into()).unwrap_or_default();
        self.0.insert(name.into(), text);
    }
}

impl Visit for Members {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == JSON_FIELD
            && let Ok(mut members) = serde_json::from_str(value)
        {
            self.0.remove(JSON_FIELD);
            self.0.append(&mut members);
        } else {
            self.set(field.name(), value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        self.set(field.name(), number(value));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value);
    }
}
