//! Prints the alerts that a stack would send to EventBridge.

use std::io::Write;

use futures_util::future::BoxFuture;
use weir_aggregation::{AlertEvent, Destination};
use weir_rules::Threshold;

pub struct AlertPrinter;

impl Destination for AlertPrinter {
    fn send<'a>(&'a self, events: &'a [AlertEvent]) -> BoxFuture<'a, Vec<Result<(), String>>> {
        Box::pin(async move {
            for event in events {
                // A closed standard output is no reason to hold the stream up.
                let _ = writeln!(std::io::stdout(), "{}", line(event));
            }
            vec![Ok(()); events.len()]
        })
    }
}

fn line(
    AlertEvent {
        namespace, alert, ..
    }: &AlertEvent,
) -> String {
    let crossed = match alert.threshold {
        Threshold::Used(percent) => format!("reached {percent}"),
        Threshold::Below(amount) => format!("fell below {amount}"),
    };
    format!(
        "alert: {} of {:?} on {:?} in {namespace} {crossed}, with {} {} left",
        alert.limit, &*alert.entity, &*alert.resource, alert.remaining, alert.unit
    )
}
