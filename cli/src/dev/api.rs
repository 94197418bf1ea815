//! The API and the controls of `weir dev`, as the console calls them: in this process.

use std::net::Ipv4Addr;

use futures_util::future::BoxFuture;
use http::{Request, Response};
use weir_console::{Api, NoAnswer};
use weir_http::{Caller, RoutedRequest, find_route};
use weir_limiter::Clock;
use weir_rules::{Namespace, Time};
use weir_server::Routes;

use super::controls::Controls;

/// Whom the audit names.
pub const PRINCIPAL: &str = "local";

pub struct LocalApi {
    pub routes: Routes,
    pub controls: Controls,
}

impl LocalApi {
    async fn answer(&self, request: Request<Vec<u8>>) -> Response<String> {
        let (head, body) = request.into_parts();
        if let Some(name) = head.uri.path().strip_prefix("/_dev/") {
            return self.controls.handle(&head.method, name, &body).await;
        }
        let (route, namespace) = match find_route(head.method.as_str(), head.uri.path()) {
            Ok(found) => found,
            Err(response) => return response,
        };
        let call = RoutedRequest {
            route,
            namespace,
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head.headers,
            body,
            caller: Caller {
                principal: Some(PRINCIPAL.into()),
                subject: None,
                source_ip: Some(Ipv4Addr::LOCALHOST.into()),
            },
        };
        self.routes.handle(call).await
    }
}

impl Api for LocalApi {
    fn send(
        &self,
        request: Request<Vec<u8>>,
    ) -> BoxFuture<'_, Result<Response<Vec<u8>>, NoAnswer>> {
        Box::pin(async { Ok(self.answer(request).await.map(String::into_bytes)) })
    }

    fn now<'a>(&'a self, _: &'a Namespace) -> BoxFuture<'a, Time> {
        Box::pin(async { self.controls.clock.now() })
    }
}
