//! The Lambda function behind Weir's deciding routes.

use std::{io::Write, sync::Arc};

use weir_http::{Deciding, Telemetry, serve_gateway};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_store::Store;

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    let limiter = Limiter::new(
        Store::from_env().await?,
        Arc::new(SystemClock),
        Settings::from_env()?,
    );
    let telemetry = Telemetry::new(std::env::var("WEIR_STACK").unwrap_or_default(), |line| {
        // A log that cannot be written is no reason to fail a decision.
        let _ = writeln!(std::io::stdout(), "{line}");
    });
    let routes: &Deciding = Box::leak(Box::new(
        Deciding::new(Arc::new(limiter)).reporting_to(telemetry),
    ));
    serve_gateway(|call| routes.handle(call)).await
}
