//! Does API Gateway's job: turns requests into calls on the routes' handlers.

use std::sync::atomic::{AtomicUsize, Ordering};

use http::Response;
use weir_api::Route;
use weir_http::{Administering, Caller, Deciding, RoutedRequest};

use crate::listener::Request;

/// Every route of the API, in one process.
pub struct Routes {
    instances: Vec<Deciding>,
    turn: AtomicUsize,
    admin: Administering,
}

impl Routes {
    /// Decisions go to each of `instances` in turn. There must be at least one.
    pub fn new(instances: Vec<Deciding>, admin: Administering) -> Self {
        Self {
            instances,
            turn: AtomicUsize::new(0),
            admin,
        }
    }

    /// The instance whose turn it is.
    pub fn deciding(&self) -> &Deciding {
        &self.instances[self.turn.fetch_add(1, Ordering::Relaxed) % self.instances.len()]
    }

    /// Reads the body and answers. Whether `caller` may use the route has been settled before.
    pub async fn answer(
        &self,
        route: Route,
        namespace: String,
        caller: Caller,
        request: Request<'_>,
    ) -> Response<String> {
        let body = match request.body.read(route.max_received()).await {
            Ok(body) => body,
            Err(response) => return response,
        };
        let call = RoutedRequest {
            route,
            namespace,
            query: request.head.uri.query().unwrap_or_default().to_owned(),
            headers: request.head.headers,
            body,
            caller,
        };
        self.handle(call).await
    }

    /// Answers a request whose body has been read.
    pub async fn handle(&self, call: RoutedRequest) -> Response<String> {
        let route = call.route;
        // Here an instance may never get the next request that it would store its counts with.
        if route == Route::Refusals {
            for instance in &self.instances {
                instance.store_due_refusals().await;
            }
        }
        if route.is_deciding() {
            self.deciding().handle(call).await
        } else {
            self.admin.handle(call).await
        }
    }
}
