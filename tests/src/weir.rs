//! A whole deployment in one value.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use http::{Request, Response};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use weir_aggregation::Aggregator;
use weir_http::{Administering, Caller, Deciding, RoutedRequest};
use weir_limiter::{Clock, Limiter, Settings};
use weir_local::{Engine, ManualClock, Stream};
use weir_rules::Time;

use crate::{Reply, Wire};

/// Where the clock starts, unless the [`Setup`] says otherwise.
pub const START: &str = "2027-03-01T10:00:00Z";

/// Long enough for a policy to reach every instance.
pub const POLICY_DELAY_MS: i64 = 11_000;

pub struct Setup {
    /// In force in namespace `default` from `start`.
    pub policy: Option<String>,
    pub start: &'static str,
    pub instances: usize,
    pub settings: Settings,
}

impl Default for Setup {
    fn default() -> Self {
        let settings = Settings {
            tuning: false,
            seed: Some(0),
            ..Settings::default()
        };
        Self {
            policy: None,
            start: START,
            instances: 3,
            settings,
        }
    }
}

/// Shares nothing with the others but the table and the clock.
pub struct Instance {
    pub limiter: Arc<Limiter>,
    pub deciding: Deciding,
    pub administering: Administering,
}

pub struct Weir {
    pub engine: Engine,
    pub clock: Arc<ManualClock>,
    /// Carries the calls of the instances and the aggregator.
    pub wire: Wire,
    pub instances: Vec<Instance>,
    aggregator: Aggregator,
    stream: Mutex<Stream>,
    turn: AtomicUsize,
}

impl Weir {
    /// A fresh deployment, with no policy.
    pub async fn new() -> Self {
        Self::start(Setup::default()).await
    }

    pub async fn with_policy(yaml: &str) -> Self {
        Self::start(Setup {
            policy: Some(yaml.into()),
            ..Setup::default()
        })
        .await
    }

    pub async fn start(setup: Setup) -> Self {
        let (engine, wire) = (Engine::memory(), Wire::default());
        engine.store().await.expect("the table is created");
        let start: Time = setup.start.parse().unwrap();
        let clock = Arc::new(ManualClock::new(start));
        let instance = |number: usize| {
            let seed = setup.settings.seed.map(|seed| (seed << 16) + number as u64);
            let settings = Settings {
                seed,
                ..setup.settings.clone()
            };
            let limiter = Arc::new(Limiter::new(wire.store(&engine), clock.clone(), settings));
            let (deciding, administering) = (
                Deciding::new(limiter.clone()),
                Administering::new(limiter.clone()),
            );
            Instance {
                limiter,
                deciding,
                administering,
            }
        };
        let instances = (0..setup.instances).map(instance).collect();
        let aggregator = Aggregator::new(instance(setup.instances).limiter, "test".into());
        let stream = Mutex::new(engine.stream());
        let weir = Self {
            engine,
            clock,
            wire,
            instances,
            aggregator,
            stream,
            turn: AtomicUsize::new(0),
        };
        if let Some(yaml) = setup.policy {
            weir.clock.set(start - POLICY_DELAY_MS);
            weir.policy(&yaml).await;
            weir.wire.take_calls();
        }
        weir
    }

    /// Applies a policy to namespace `default`, and waits until every instance has it.
    pub async fn policy(&self, yaml: &str) {
        self.call("PUT", "policy", yaml).await.expect(200);
        self.wait(POLICY_DELAY_MS);
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn wait(&self, millis: i64) {
        self.clock.advance(millis);
    }

    pub async fn get(&self, route: &str) -> Reply {
        self.call("GET", route, "").await
    }

    pub async fn post(&self, route: &str, body: Value) -> Reply {
        self.call("POST", route, &body.to_string()).await
    }

    /// `route` may have a query. It is under `/v1/default/` unless it starts with a slash.
    pub async fn call(&self, method: &str, route: &str, body: &str) -> Reply {
        self.call_with(method, route, &[], body).await
    }

    pub async fn call_with(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Reply {
        let uri = if route.starts_with('/') {
            route.into()
        } else {
            format!("/v1/default/{route}")
        };
        let request = Request::builder().method(method).uri(uri);
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let caller = Caller {
            source_ip: Some(Ipv4Addr::LOCALHOST.into()),
            ..Caller::default()
        };
        self.send(request.body(body.into()).unwrap(), caller).await
    }

    pub async fn send(&self, request: Request<Vec<u8>>, caller: Caller) -> Reply {
        let (head, body) = request.into_parts();
        match weir_http::find_route(head.method.as_str(), head.uri.path()) {
            Ok((route, namespace)) => {
                let query = head.uri.query().unwrap_or_default().into();
                self.handle(RoutedRequest {
                    route,
                    namespace,
                    query,
                    headers: head.headers,
                    body,
                    caller,
                })
                .await
                .into()
            }
            Err(response) => response.into(),
        }
    }

    /// Gives the call to the next instance in turn.
    pub async fn handle(&self, call: RoutedRequest) -> Response<String> {
        let instance = &self.instances[self.turn.fetch_add(1, Relaxed) % self.instances.len()];
        if call.route.is_deciding() {
            instance.deciding.handle(call).await
        } else {
            instance.administering.handle(call).await
        }
    }

    /// The balance of one limit, as `/check` gives it.
    pub async fn remaining(&self, entity: &str, resource: &str, name: &str) -> i64 {
        let request = json!({"entity": entity, "resource": resource, "consume": {"requests": 0}});
        let reply = self.post("check", request).await.expect(200);
        let mut limits = reply["limits"].as_array().unwrap().iter();
        let limit = limits
            .find(|l| l["entity"] == entity && l["resource"] == resource && l["name"] == name);
        limit
            .and_then(|limit| limit["remaining"].as_i64())
            .unwrap_or_else(|| panic!("no {name} in {}", reply.json))
    }

    /// Runs the aggregator until it has caught up, and gives the metrics and logs that it printed.
    pub async fn stream(&self) -> Vec<Value> {
        self.stream_in_batches(100).await
    }

    /// Delivers the whole stream again.
    pub async fn redeliver(&self, batch_size: usize) -> Vec<Value> {
        self.stream.lock().await.rewind();
        self.stream_in_batches(batch_size).await
    }

    /// Sends failed records again, as Lambda does, and panics if they keep failing.
    pub async fn stream_in_batches(&self, batch_size: usize) -> Vec<Value> {
        let (mut stream, mut lines, mut failures) = (self.stream.lock().await, vec![], 0);
        loop {
            let event = stream.next(batch_size).await.unwrap();
            if event.records.is_empty() {
                return lines;
            }
            let (report, printed) = crate::log::logged(self.aggregator.process(event)).await;
            lines.extend(printed);
            if let Some(failure) = report.response.batch_item_failures.first() {
                let sequence_number = failure
                    .item_identifier
                    .as_deref()
                    .expect("a failure names its record");
                failures += 1;
                assert!(
                    failures < 100,
                    "the aggregator keeps failing at record {sequence_number}"
                );
                stream.resend_from(sequence_number);
            }
        }
    }
}
