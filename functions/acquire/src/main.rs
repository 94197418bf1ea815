//! The Lambda function behind Weir's deciding routes.

use std::sync::Arc;

use weir_http::{Deciding, Telemetry, serve_gateway};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_store::Store;

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    weir_logging::install(weir_logging::ALL_CRATES, std::io::stdout);
    let limiter = Limiter::new(
        Store::from_env().await?,
        Arc::new(SystemClock),
        Settings::from_env()?,
    );
    let telemetry = Telemetry::new(std::env::var("WEIR_STACK").unwrap_or_default());
    let routes: &Deciding = Box::leak(Box::new(
        Deciding::new(Arc::new(limiter)).reporting_to(telemetry),
    ));
    serve_gateway(|call| routes.handle(call)).await
}
