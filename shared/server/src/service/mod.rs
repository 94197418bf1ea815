//! What `weir serve` serves: the routes behind tokens, with probes and metrics.

mod metrics;
mod readiness;

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderValue, Method, Response, header, request::Parts};
use tokio::time::{Instant, sleep};
use weir_api::{Grant, Route};
use weir_http::{Administering, Caller, Deciding, Telemetry, find_route, problem};
use weir_limiter::Limiter;
use weir_store::StoreError;

use crate::gate::{Gate, GateEndpoint};
use crate::listener::{ConnectionEvent, Handler, Listener, Request, too_many_connections};
use crate::origin::why_foreign;
use crate::routes::Routes;
use crate::tokens::{Denied, Tokens, bearer};
use metrics::Metrics;
use readiness::Readiness;

/// How often the table is probed, and refusal counts that no request has stored are.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// Where a proxy puts its token when it asks the gate, since `Authorization` is its client's.
const PROXY_TOKEN: &str = "x-weir-token";

pub struct Service {
    limiter: Arc<Limiter>,
    routes: Routes,
    /// Without them, anyone on this machine may do anything.
    tokens: Option<Tokens>,
    gate: Option<Gate>,
    readiness: Readiness,
    metrics: Arc<Metrics>,
}

/// What a request asks for.
enum Endpoint {
    Live,
    Ready,
    Metrics,
    /// With its namespace as written.
    Api(Route, String),
    /// With the 404 or 405.
    None(Response<String>),
}

impl Service {
    /// `stack` names the stack in the metrics that are logged for CloudWatch, and may be empty.
    pub fn new(limiter: Arc<Limiter>, tokens: Option<Tokens>, stack: String) -> Self {
        let metrics = Arc::new(Metrics::new());
        let counted = metrics.clone();
        let telemetry =
            Telemetry::new(stack).observed_by(move |outcome| _ = counted.decisions(outcome).inc());
        // On one limiter, a change made here reaches this server's decisions at once.
        let deciding = Deciding::new(limiter.clone()).reporting_to(telemetry);
        Self {
            routes: Routes::new(vec![deciding], Administering::new(limiter.clone())),
            limiter,
            tokens,
            gate: None,
            readiness: Readiness::new(),
            metrics,
        }
    }

    pub fn with_gate(self, gate: Option<Gate>) -> Self {
        Self { gate, ..self }
    }

    /// Reads the table once, and sets readiness by how that went.
    pub async fn probe(&self) -> Result<(), StoreError> {
        let probed = self.readiness.probe(self.limiter.store()).await;
        probed.inspect_err(|error| tracing::warn!(event = "probe-failed", cause = %error))
    }

    /// Does what no request prompts, until the future is dropped.
    pub async fn keep_up(&self) {
        loop {
            sleep(UPKEEP_INTERVAL).await;
            // Each logs its own failure.
            let _ = tokio::join!(self.probe(), self.limiter.store_due_refusals());
        }
    }

    /// Goes on serving, but is not ready, and asks each client to connect afresh.
    pub fn begin_draining(&self) {
        self.readiness.begin_draining();
    }

    /// Waits for the requests in progress and for what they leave behind, and stores the last refusal counts.
    pub async fn drain(&self, listener: &Listener<Self>) {
        listener.drain().await;
        self.limiter.finish().await;
    }

    async fn answer(&self, endpoint: Endpoint, request: Request<'_>) -> Response<String> {
        let headers = &request.head.headers;
        if self.tokens.is_none()
            && let Some(cause) = why_foreign(headers)
        {
            let detail = format!(
                "without tokens, weir serve takes no requests from web pages on other origins: {cause}"
            );
            return problem(403, "foreign-origin", &detail);
        }
        match endpoint {
            Endpoint::Live => readiness::ok(),
            Endpoint::Ready => self.readiness.report(),
            Endpoint::Metrics => match self.principal(headers, &[Grant::Read, Grant::Admin], "") {
                Ok(_) => self.metrics.report(self.readiness.why_not().is_none()),
                Err(denied) => denied.into(),
            },
            // Nothing here verifies a JWT, and the peer is a service or a proxy, never the end user.
            Endpoint::Api(route, _) if route.grants() == [Grant::EndUser] => problem(
                404,
                "not-found",
                "weir serve has no /me routes: use the stack's API, or the gate",
            ),
            Endpoint::Api(route, namespace) => {
                let caller = match self.principal(headers, route.grants(), &namespace) {
                    Ok(principal) => Caller {
                        principal: Some(principal),
                        subject: None,
                        source_ip: Some(request.peer.ip()),
                    },
                    Err(denied) => return denied.into(),
                };
                self.routes.answer(route, namespace, caller, request).await
            }
            Endpoint::None(response) => response,
        }
    }

    /// Origins are not checked here, since a proxy passes on its client's `Host` and `Origin`.
    async fn answer_proxy(
        &self,
        gate: &GateEndpoint<'_>,
        request: Request<'_>,
    ) -> Response<String> {
        if let Some(tokens) = &self.tokens {
            let secret = request
                .head
                .headers
                .get(PROXY_TOKEN)
                .map(HeaderValue::as_bytes);
            match tokens.authorize(secret, Route::Acquire.grants(), gate.namespace()) {
                Ok(_) => {}
                // The proxy's client reads these, so they name no token.
                Err(Denied::Forbidden(_)) => {
                    return problem(
                        403,
                        "forbidden",
                        "the proxy's token may not decide in the gate's namespace",
                    );
                }
                Err(Denied::Missing | Denied::Unknown) => {
                    return problem(
                        401,
                        "unauthorized",
                        "the proxy sent no known token in X-Weir-Token",
                    );
                }
            }
        }
        gate.answer(self.routes.deciding(), &request.head, request.peer.ip())
            .await
    }

    fn gate_at(&self, head: &Parts) -> Option<GateEndpoint<'_>> {
        self.gate.as_ref()?.endpoint(head.uri.path())
    }

    fn principal(
        &self,
        headers: &HeaderMap,
        grants: &[Grant],
        namespace: &str,
    ) -> Result<String, Denied> {
        match &self.tokens {
            Some(tokens) => tokens.authorize(bearer(headers), grants, namespace),
            None => Ok("local".into()),
        }
    }
}

impl Handler for Service {
    async fn handle(&self, request: Request<'_>) -> Response<String> {
        let began = Instant::now();
        let gate = self.gate_at(&request.head);
        let (name, mut response) = match &gate {
            Some(gate) => ("gate".into(), self.answer_proxy(gate, request).await),
            None => {
                let endpoint = Endpoint::of(&request.head);
                (endpoint.name(), self.answer(endpoint, request).await)
            }
        };
        self.metrics
            .answered(name, response.status(), began.elapsed());
        // After the count, which has the status that the proxy's client gets.
        if let Some(gate) = gate {
            response = gate.deliver(response);
        }
        if self.readiness.is_draining() {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
        response
    }

    /// A server that is full is alive, and must not be restarted for it.
    fn turn_away(&self, head: &Parts) -> Response<String> {
        if let Some(gate) = self.gate_at(head) {
            return gate.deliver(too_many_connections());
        }
        match Endpoint::of(head) {
            Endpoint::Live => readiness::ok(),
            _ => too_many_connections(),
        }
    }

    fn observe(&self, event: ConnectionEvent) {
        self.metrics.observe(event);
    }
}

impl Endpoint {
    fn of(head: &Parts) -> Self {
        match (&head.method, head.uri.path()) {
            (&Method::GET | &Method::HEAD, "/livez") => Self::Live,
            (&Method::GET | &Method::HEAD, "/readyz") => Self::Ready,
            (&Method::GET, "/metrics") => Self::Metrics,
            (method, path) => match find_route(method.as_str(), path) {
                Ok((route, namespace)) => Self::Api(route, namespace),
                Err(response) => Self::None(response),
            },
        }
    }

    /// Its `route` label.
    fn name(&self) -> String {
        match self {
            Self::Live => "GET /livez".into(),
            Self::Ready => "GET /readyz".into(),
            Self::Metrics => "GET /metrics".into(),
            Self::Api(route, _) => route.key(),
            Self::None(_) => "none".into(),
        }
    }
}
