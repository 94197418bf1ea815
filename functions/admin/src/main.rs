//! The Lambda function behind Weir's administering routes.

use std::sync::Arc;

use weir_http::{Administering, serve_gateway};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_store::Store;

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    weir_logging::install(weir_logging::ALL_CRATES, std::io::stderr);
    let limiter = Limiter::new(
        Store::from_env().await?,
        Arc::new(SystemClock),
        Settings::from_env()?,
    );
    let routes: &Administering = Box::leak(Box::new(Administering::new(Arc::new(limiter))));
    serve_gateway(|call| routes.handle(call)).await
}
