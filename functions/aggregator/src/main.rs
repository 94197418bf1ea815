//! The Lambda function that turns the table's stream into usage, metrics and alerts.

mod event_bridge;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::BehaviorVersion;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use tokio::time::Instant;
use weir_aggregation::{Aggregator, Delivery};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_store::Store;

use crate::event_bridge::EventBridge;

/// The time kept for reporting unfinished work. A timeout would send the whole batch again.
const MARGIN: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> Result<(), Error> {
    weir_logging::install(weir_logging::ALL_CRATES, std::io::stdout);
    let limiter = Limiter::new(
        Store::from_env().await?,
        Arc::new(SystemClock),
        Settings::from_env()?,
    );
    let config = aws_config::load_defaults(BehaviorVersion::latest()).await;
    let aggregator = &Aggregator::new(
        Arc::new(limiter),
        std::env::var("WEIR_STACK").unwrap_or_default(),
    )
    .sending_alerts_to(Arc::new(EventBridge::new((&config).into())));
    lambda_runtime::run(service_fn(|event: LambdaEvent<Delivery>| async move {
        let left = event
            .context
            .deadline()
            .duration_since(SystemTime::now())
            .unwrap_or_default();
        let deadline = Instant::now() + left - MARGIN.min(left / 2);
        let report = aggregator.process_until(event.payload, deadline).await;
        Ok::<_, Error>(report.response)
    }))
    .await
}
