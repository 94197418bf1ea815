//! What `weir dev` serves: every route to anyone on this machine, `/_dev`, and the console.

use std::sync::Arc;

use http::Response;
use weir_console::{Console, MAX_FORM};
use weir_http::{Caller, find_route, problem};
use weir_server::{Gate, Handler, Request, why_foreign};

use super::api::{LocalApi, PRINCIPAL};
use super::controls;
use super::relay::Relay;

pub struct Server {
    pub api: Arc<LocalApi>,
    pub console: Console,
    pub relay: Relay,
    pub gate: Option<Gate>,
}

impl Handler for Server {
    async fn handle(&self, request: Request<'_>) -> Response<String> {
        let LocalApi {
            routes, controls, ..
        } = &*self.api;
        let head = &request.head;
        // Ahead of the check of origins, since a proxy passes on its client's Host and Origin.
        if let Some(endpoint) = self
            .gate
            .as_ref()
            .and_then(|gate| gate.endpoint(head.uri.path()))
        {
            let answer = endpoint
                .answer(routes.deciding(), head, request.peer.ip())
                .await;
            return endpoint.deliver(answer);
        }
        // The console has its own guard, which lets a link on another site open a page.
        if Console::owns(head) {
            return self.console.answer(head, request.body.read(MAX_FORM)).await;
        }
        if let Some(cause) = why_foreign(&head.headers) {
            let detail =
                format!("weir dev takes no requests from web pages on other origins: {cause}");
            return problem(403, "foreign-origin", &detail);
        }
        if head.uri.path() == "/_dev/table" {
            return self.relay.handle(request, &controls.clock).await;
        }
        if let Some(name) = head.uri.path().strip_prefix("/_dev/") {
            return match request.body.read(controls::MAX_BODY).await {
                Ok(body) => controls.handle(&head.method, name, &body).await,
                Err(response) => response,
            };
        }
        let (route, namespace) = match find_route(head.method.as_str(), head.uri.path()) {
            Ok(found) => found,
            Err(response) => return response,
        };
        let caller = Caller {
            principal: Some(PRINCIPAL.into()),
            subject: None,
            source_ip: Some(request.peer.ip()),
        };
        routes.answer(route, namespace, caller, request).await
    }
}
