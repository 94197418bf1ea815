//! Sends alerts to the account's default event bus.

use std::time::Duration;

use aws_sdk_eventbridge::Client;
use aws_sdk_eventbridge::config::{Builder, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_eventbridge::error::DisplayErrorContext;
use aws_sdk_eventbridge::types::{PutEventsRequestEntry, PutEventsResultEntry};
use futures_util::future::BoxFuture;
use weir_aggregation::{AlertEvent, Destination};

/// The template's permission names these two.
const SOURCE: &str = "weir";
const DETAIL_TYPE: &str = "Limit Threshold Crossed";

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct EventBridge(Client);

impl EventBridge {
    /// It makes one attempt: the stream is what tries again.
    pub fn new(config: Builder) -> Self {
        let config = config
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(TIMEOUT).build());
        Self(Client::from_conf(config.build()))
    }

    async fn put(&self, events: &[AlertEvent]) -> Result<Vec<PutEventsResultEntry>, String> {
        let mut call = self.0.put_events();
        for event in events {
            let detail = serde_json::to_string(event).map_err(|error| error.to_string())?;
            let entry = PutEventsRequestEntry::builder()
                .source(SOURCE)
                .detail_type(DETAIL_TYPE)
                .detail(detail);
            call = call.entries(entry.build());
        }
        match call.send().await {
            Ok(reply) => Ok(reply.entries.unwrap_or_default()),
            Err(error) => Err(format!(
                "EventBridge failed: {}",
                DisplayErrorContext(error)
            )),
        }
    }
}

impl Destination for EventBridge {
    fn send<'a>(&'a self, events: &'a [AlertEvent]) -> BoxFuture<'a, Vec<Result<(), String>>> {
        Box::pin(async move {
            match self.put(events).await {
                Ok(entries) => entries.iter().map(outcome).collect(),
                Err(cause) => vec![Err(cause); events.len()],
            }
        })
    }
}

/// A call that answers 200 may still have refused some of its entries.
fn outcome(entry: &PutEventsResultEntry) -> Result<(), String> {
    match (entry.event_id(), entry.error_code()) {
        (Some(_), None) => Ok(()),
        (_, code) => Err(format!(
            "EventBridge refused the event: {}: {}",
            code.unwrap_or("no code"),
            entry.error_message().unwrap_or("no message"),
        )),
    }
}

#[cfg(test)]
mod tests;
