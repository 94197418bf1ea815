//! Does the gateway's job: turns HTTP requests into calls on the handlers.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::{ConnectInfo, Request, State};
use axum::{Router, body::Body, serve::ListenerExt};
use futures_util::StreamExt;
use http::Response;
use tokio::net::TcpListener;
use weir_api::Route;
use weir_http::{Administering, Caller, Deciding, RoutedRequest, problem};

use super::controls::{self, Controls};
use super::origin;

/// Closing on a client that is still sending resets the connection, and it never sees the answer.
/// So this much of an unwanted body is read and thrown away.
const MAX_DISCARDED: usize = 256 << 20;

pub struct Server {
    instances: Vec<Deciding>,
    turn: AtomicUsize,
    admin: Administering,
    controls: Controls,
}

enum Destination<'a> {
    Api(Route, String),
    Control(&'a str),
    Refused(Response<String>),
}

impl Server {
    pub fn new(instances: Vec<Deciding>, admin: Administering, controls: Controls) -> Self {
        Self {
            instances,
            turn: AtomicUsize::new(0),
            admin,
            controls,
        }
    }

    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let router = Router::new().fallback(receive).with_state(Arc::new(self));
        axum::serve(
            listener,
            router.into_make_service_with_connect_info::<SocketAddr>(),
        )
        .await
    }

    async fn answer(&self, request: Request, source_ip: IpAddr) -> Response<String> {
        let (head, body) = request.into_parts();
        let destination = Destination::of(&head);
        let body = read(body, destination.max_body()).await;
        match (destination, body) {
            (Destination::Refused(response), _) => response,
            (_, Err(error)) => {
                problem(400, "invalid-request", &format!("unreadable body: {error}"))
            }
            (Destination::Control(name), Ok(body)) => {
                self.controls.handle(&head.method, name, &body).await
            }
            (Destination::Api(route, namespace), Ok(body)) => {
                let caller = Caller {
                    principal: Some("local".into()),
                    subject: None,
                    source_ip: Some(source_ip),
                };
                let query = head.uri.query().unwrap_or_default().to_owned();
                self.dispatch(RoutedRequest {
                    route,
                    namespace,
                    query,
                    headers: head.headers,
                    body,
                    caller,
                })
                .await
            }
        }
    }

    async fn dispatch(&self, call: RoutedRequest) -> Response<String> {
        // Here an instance may never get the next request that it would store its counts with.
        if call.route == Route::Refusals {
            for instance in &self.instances {
                instance.store_due_refusals().await;
            }
        }
        if call.route.is_deciding() {
            self.instances[self.turn.fetch_add(1, Ordering::Relaxed) % self.instances.len()]
                .handle(call)
                .await
        } else {
            self.admin.handle(call).await
        }
    }
}

async fn receive(
    State(server): State<Arc<Server>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response<String> {
    // In a task of its own, a handler runs to its end when the client hangs up, as it does on Lambda.
    let answered = tokio::spawn(async move { server.answer(request, peer.ip()).await }).await;
    answered.unwrap_or_else(|error| problem(500, "internal", &error.to_string()))
}

impl<'a> Destination<'a> {
    fn of(head: &'a http::request::Parts) -> Self {
        if let Some(cause) = origin::why_foreign(&head.headers) {
            let detail =
                format!("weir dev takes no requests from web pages on other origins: {cause}");
            return Self::Refused(problem(403, "foreign-origin", &detail));
        }
        if let Some(name) = head.uri.path().strip_prefix("/_dev/") {
            return Self::Control(name);
        }
        match weir_http::find_route(head.method.as_str(), head.uri.path()) {
            Ok((route, namespace)) => Self::Api(route, namespace),
            Err(response) => Self::Refused(response),
        }
    }

    fn max_body(&self) -> usize {
        match self {
            Self::Api(route, _) => route.max_received(),
            Self::Control(_) => controls::MAX_BODY,
            Self::Refused(_) => 0,
        }
    }
}

/// Keeps one byte more than `max`, by which the handler knows that the body is too large.
async fn read(body: Body, max: usize) -> Result<Vec<u8>, axum::Error> {
    let mut chunks = body.into_data_stream();
    let mut kept = vec![];
    let mut length = 0;
    while length <= MAX_DISCARDED
        && let Some(chunk) = chunks.next().await.transpose()?
    {
        length += chunk.len();
        kept.extend_from_slice(&chunk[..chunk.len().min(max + 1 - kept.len())]);
    }
    Ok(kept)
}
