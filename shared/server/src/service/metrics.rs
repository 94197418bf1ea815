//! What `/metrics` says. No label comes from a request's text, so no client can add a series.

use std::time::Duration;

use http::{HeaderValue, Response, StatusCode, header};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use weir_http::{Decided, problem};

use crate::listener::ConnectionEvent;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const SECONDS: [f64; 12] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0,
];

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    decisions: Family<Labels<1>, Counter>,
    connections: Gauge,
    over_limit: Counter,
    timed_out: Counter,
    ready: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("weir"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            decisions: Family::default(),
            connections: Gauge::default(),
            over_limit: Counter::default(),
            timed_out: Counter::default(),
            ready: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "Requests answered", metrics.requests.clone());
        registry.register(
            "request_duration_seconds",
            "Time from a request's head to its answer",
            metrics.durations.clone(),
        );
        registry.register("decisions", "Acquires decided", metrics.decisions.clone());
        registry.register(
            "connections",
            "Open connections",
            metrics.connections.clone(),
        );
        registry.register(
            "connections_over_limit",
            "Connections that came while every place was taken",
            metrics.over_limit.clone(),
        );
        registry.register(
            "connections_timed_out",
            "Connections closed for being idle or slow",
            metrics.timed_out.clone(),
        );
        registry.register(
            "ready",
            "Whether /readyz answers 200",
            metrics.ready.clone(),
        );
        // Prometheus sees no increase in a series that first appears at 1.
        for outcome in Decided::ALL {
            metrics.decisions(outcome);
        }
        metrics
    }

    /// `route` is one of a fixed set of names.
    pub fn answered(&self, route: String, status: StatusCode, took: Duration) {
        let route = ("route", route);
        let labels = [route.clone(), ("status", status.as_str().into())];
        self.requests.get_or_create(&labels).inc();
        self.durations
            .get_or_create(&[route])
            .observe(took.as_secs_f64());
    }

    pub fn decisions(&self, outcome: Decided) -> Counter {
        self.decisions
            .get_or_create_owned(&[("outcome", outcome.as_str().into())])
    }

    pub fn observe(&self, event: ConnectionEvent) {
        match event {
            ConnectionEvent::Opened => _ = self.connections.inc(),
            ConnectionEvent::Closed => _ = self.connections.dec(),
            ConnectionEvent::TimedOut => _ = self.timed_out.inc(),
            ConnectionEvent::OverLimit => _ = self.over_limit.inc(),
        }
    }

    pub fn report(&self, is_ready: bool) -> Response<String> {
        self.ready.set(is_ready.into());
        let mut response = Response::new(String::new());
        if let Err(error) = encode(response.body_mut(), &self.registry) {
            return problem(500, "internal", &error.to_string());
        }
        let content_type = HeaderValue::from_static(CONTENT_TYPE);
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, content_type);
        response
    }
}
