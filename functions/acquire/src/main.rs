//! The Lambda function behind Weir's deciding routes.

use std::sync::Arc;

use tokio::runtime::Builder;
use weir_http::{Deciding, Telemetry, serve_gateway};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_store::Store;

fn main() -> Result<(), lambda_runtime::Error> {
    // Only Managed Instances set this. With one request at a time, more threads would only hand it back and forth.
    let mut runtime = match std::env::var_os("AWS_LAMBDA_MAX_CONCURRENCY") {
        Some(_) => Builder::new_multi_thread(),
        None => Builder::new_current_thread(),
    };
    runtime.enable_all().build()?.block_on(serve())
}

async fn serve() -> Result<(), lambda_runtime::Error> {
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
