//! What `weir dev` serves: every route to anyone on this machine, and `/_dev`.

use http::Response;
use weir_http::{Caller, find_route, problem};
use weir_limiter::Clock;
use weir_server::{Gate, Handler, Request, Routes, why_foreign};

use super::controls::{self, Controls};
use super::relay::Relay;

pub struct Server {
    pub routes: Routes,
    pub controls: Controls,
    pub relay: Relay,
    pub gate: Option<Gate>,
}

impl Handler for Server {
    async fn handle(&self, request: Request<'_>) -> Response<String> {
        let head = &request.head;
        // Ahead of the check of origins, since a proxy passes on its client's Host and Origin.
        if let Some(endpoint) = self
            .gate
            .as_ref()
            .and_then(|gate| gate.endpoint(head.uri.path()))
        {
            let answer = endpoint
                .answer(self.routes.deciding(), head, request.peer.ip())
                .await;
            return endpoint.deliver(answer);
        }
        if let Some(cause) = why_foreign(&head.headers) {
            let detail =
                format!("weir dev takes no requests from web pages on other origins: {cause}");
            return problem(403, "foreign-origin", &detail);
        }
        if head.uri.path() == "/_dev/table" {
            let manual_time = self.controls.clock.as_ref().map(|clock| clock.now());
            return self.relay.handle(request, manual_time).await;
        }
        if let Some(name) = head.uri.path().strip_prefix("/_dev/") {
            return match request.body.read(controls::MAX_BODY).await {
                Ok(body) => self.controls.handle(&head.method, name, &body).await,
                Err(response) => response,
            };
        }
        let (route, namespace) = match find_route(head.method.as_str(), head.uri.path()) {
            Ok(found) => found,
            Err(response) => return response,
        };
        let caller = Caller {
            principal: Some("local".into()),
            subject: None,
            source_ip: Some(request.peer.ip()),
        };
        self.routes.answer(route, namespace, caller, request).await
    }
}
