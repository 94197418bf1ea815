//! The demo's calls on the API.

use std::sync::Arc;

use http::{HeaderMap, Response, StatusCode};
use serde_json::Value;
use weir_api::Route;
use weir_http::{Administering, Caller, Deciding, RoutedRequest};
use weir_limiter::Limiter;
use weir_local::ManualClock;
use weir_rules::Namespace;

use crate::exit::Failure;

pub struct Gateway {
    pub clock: Arc<ManualClock>,
    deciding: Deciding,
    administering: Administering,
}

impl Gateway {
    /// One limiter serves both sets of routes, so a change shows at once.
    pub fn new(limiter: Arc<Limiter>, clock: Arc<ManualClock>) -> Self {
        Self {
            clock,
            deciding: Deciding::new(limiter.clone()),
            administering: Administering::new(limiter),
        }
    }

    /// Gives the lease, or `None` if a limit or a block refuses.
    pub async fn acquire(&self, body: &Value) -> Result<Option<Value>, Failure> {
        let response = self.send(Route::Acquire, "", body.to_string()).await;
        match response.status() {
            StatusCode::PAYMENT_REQUIRED
            | StatusCode::FORBIDDEN
            | StatusCode::TOO_MANY_REQUESTS => Ok(None),
            _ => Ok(Some(read(response)?["lease"].take())),
        }
    }

    /// A call that must succeed.
    pub async fn call(
        &self,
        route: Route,
        query: &str,
        body: impl ToString,
    ) -> Result<(), Failure> {
        read(self.send(route, query, body.to_string()).await).map(drop)
    }

    async fn send(&self, route: Route, query: &str, body: String) -> Response<String> {
        // So that the audit has an order.
        self.clock.advance(1);
        let request = RoutedRequest {
            route,
            namespace: Namespace::default().to_string(),
            query: query.into(),
            headers: HeaderMap::new(),
            body: body.into(),
            caller: Caller {
                principal: Some("demo".into()),
                ..Caller::default()
            },
        };
        if route.is_deciding() {
            self.deciding.handle(request).await
        } else {
            self.administering.handle(request).await
        }
    }
}

fn read(response: Response<String>) -> Result<Value, Failure> {
    if !response.status().is_success() {
        return Err(response.into_body().into());
    }
    Ok(serde_json::from_str(response.body())?)
}
