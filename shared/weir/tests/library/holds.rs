//! Concurrency slots through the layer. The limiter's clock follows `tokio`'s paused time, so waits take no real time.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use axum::body::{Body, HttpBody, to_bytes};
use futures_util::{StreamExt, future::BoxFuture, stream};
use http::Response;
use lambda_http::service_fn;
use tokio::time::{Instant, sleep, timeout};
use tower_layer::Layer;
use tower_service::Service;
use weir::{Clock, Decision, ErrorKind, Hold, Limiter, RateLimitLayer, Request};
use weir_control::{Apply, Control};
use weir_local::{ConnectorError, Endpoint, Engine, TABLE};

const POLICY: &str = "
resources:
  chat:
    limits:
      streams: { concurrent: 1, timeout: 1min }
      tokens: { unit: tokens, capacity: 1000, reset: never }
  search: { limits: { rpm: { rate: 10/min } } }
  trial: { limits: { calls: { capacity: 1, reset: never } } }
entities: { hidden-parent: {}, kid: { parent: hidden-parent } }";

const ROUND_TRIP: Duration = Duration::from_millis(10);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

struct PausedClock(Instant);

impl Clock for PausedClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.0.elapsed()
    }
}

#[derive(Default)]
struct Table {
    writes: AtomicUsize,
    is_down: AtomicBool,
}

struct Rig {
    limiter: Limiter,
    table: Arc<Table>,
}

fn chat() -> Request {
    Request::new("ada", "chat").consume("tokens", 100)
}

/// Two chunks, five minutes apart.
fn slow_body() -> Response<Body> {
    let chunks = stream::iter(["a", "b"]).then(|chunk| async move {
        sleep(5 * MINUTE).await;
        Ok::<_, Infallible>(chunk)
    });
    Response::new(Body::from_stream(chunks))
}

impl Rig {
    async fn new() -> Self {
        let engine = Engine::memory();
        let store = engine.store().await.unwrap();
        let clock = Arc::new(weir_local::ManualClock::new(
            "2027-01-01T00:00:00Z".parse().unwrap(),
        ));
        let admin = weir_limiter::Limiter::new(store.clone(), clock, Default::default());
        let document = weir_document::read(POLICY.as_bytes()).unwrap();
        Control::new(store, Arc::new(admin))
            .apply(&Default::default(), document, Apply::default())
            .await
            .unwrap();

        let table = Arc::new(Table::default());
        let watched = table.clone();
        let endpoint = Endpoint::handled_by(move |operation, body| {
            let engine = engine.clone();
            let table = watched.clone();
            async move {
                sleep(ROUND_TRIP).await;
                if table.is_down.load(Relaxed) {
                    return Err(ConnectorError::io("the table is down".into()));
                }
                if !operation.contains("Get") {
                    table.writes.fetch_add(1, Relaxed);
                }
                Ok(engine.call(&operation, &body))
            }
        });
        let limiter =
            Limiter::builder(&endpoint.client(), TABLE).clock(PausedClock(Instant::now()));
        Self {
            limiter: limiter.build().unwrap(),
            table,
        }
    }

    /// One call to `handler`, through the layer.
    fn serve<Out: From<String>, F>(
        &self,
        request: Request,
        handler: impl Fn(http::Request<()>) -> F + Clone + Send + 'static,
    ) -> BoxFuture<'static, Result<Response<Out>, &'static str>>
    where
        F: Future<Output = Result<Response<Out>, &'static str>> + Send,
    {
        RateLimitLayer::new(self.limiter.clone(), move |_| Some(request.clone()))
            .layer(service_fn(handler))
            .call(http::Request::new(()))
    }

    /// The slots and the tokens that are left.
    async fn left(&self) -> Vec<i64> {
        let decision = self
            .limiter
            .check(&Request::new("ada", "chat"))
            .await
            .unwrap();
        decision
            .limits()
            .iter()
            .map(|limit| limit.remaining)
            .collect()
    }

    async fn left_after(&self, wait: Duration) -> Vec<i64> {
        sleep(wait).await;
        self.left().await
    }

    fn take_writes(&self) -> usize {
        self.table.writes.swap(0, Relaxed)
    }
}

#[tokio::test(start_paused = true)]
async fn a_slot_is_held_through_a_slow_handler_and_a_slow_body_and_is_free_at_its_end() {
    let rig = Rig::new().await;
    let response = rig.serve(chat(), |_| async {
        sleep(5 * MINUTE).await;
        Ok(slow_body())
    });
    let read = tokio::spawn(async { to_bytes(response.await.unwrap().into_body(), 100).await });
    for _ in 0..89 {
        assert_eq!(rig.left_after(10 * SECOND).await, [0, 900]);
    }
    assert_eq!(read.await.unwrap().unwrap(), "ab");
    // One every half a minute or so, for a quarter of an hour.
    let writes = rig.take_writes();
    assert!((25..=35).contains(&writes), "{writes}");
    assert_eq!(rig.left().await, [1, 900]);
    assert_eq!(rig.left_after(10 * MINUTE).await, [1, 900]);
    assert_eq!(rig.take_writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_whole_body_keeps_its_length_and_its_last_byte_finds_the_slot_free() {
    let rig = Rig::new().await;
    for _ in 0..3 {
        let response = rig.serve(chat(), |_| async { Ok(Response::new(Body::from("done"))) });
        let mut body = response.await.unwrap().into_body();
        assert_eq!(body.size_hint().exact(), Some(4));
        let frame = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await;
        assert_eq!(frame.unwrap().unwrap().into_data().unwrap(), "done");
        assert!(body.is_end_stream());
        assert_eq!(rig.left().await[0], 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_stream_is_refused_until_the_first_is_dropped() {
    let rig = Rig::new().await;
    let open = async || {
        rig.serve(chat(), |_| async { Ok(slow_body()) })
            .await
            .unwrap()
    };
    // A server drops the head once it is sent.
    let first = open().await.into_body();
    sleep(3 * MINUTE).await;
    let refused = open().await;
    assert_eq!(refused.status(), 429);
    assert_eq!(refused.headers()["retry-after"], "1");

    rig.take_writes();
    drop(first);
    assert_eq!(rig.left_after(SECOND).await, [1, 900]);
    assert_eq!(rig.take_writes(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_service_or_a_body_that_fails_frees_the_slot() {
    let rig = Rig::new().await;
    let failed = rig.serve::<Body, _>(chat(), |_| async { Err("broken") });
    assert_eq!(failed.await.unwrap_err(), "broken");
    assert_eq!(rig.left_after(SECOND).await, [1, 900]);

    let response = rig.serve(chat(), |_| async {
        Ok(Response::new(Body::from_stream(stream::iter([
            Ok("a"),
            Err("broken"),
        ]))))
    });
    let error = to_bytes(response.await.unwrap().into_body(), 100)
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), "broken");
    assert_eq!(rig.left().await, [1, 800]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_frees_the_slot_even_while_it_is_being_acquired() {
    for patience in [ROUND_TRIP / 2, 3 * MINUTE] {
        let rig = Rig::new().await;
        let call = rig.serve::<Body, _>(chat(), |_| pending());
        assert!(timeout(patience, call).await.is_err());
        assert_eq!(rig.left_after(SECOND).await, [1, 900]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_settles_keeps_its_totals_and_no_other_slot_is_freed() {
    let rig = Rig::new().await;
    let limiter = rig.limiter.clone();
    let response = rig.serve(chat(), move |request| {
        let limiter = limiter.clone();
        async move {
            sleep(3 * MINUTE).await;
            let decision: &Decision = request.extensions().get().unwrap();
            limiter
                .settle(decision.lease().unwrap(), &[("tokens", 30)])
                .await
                .unwrap();
            Ok(slow_body())
        }
    });
    let settled = response.await.unwrap();
    let _next = rig.serve(chat(), |_| async { Ok(slow_body()) }).await;
    to_bytes(settled.into_body(), 100).await.unwrap();
    assert_eq!(rig.left_after(SECOND).await, [0, 870]);
}

#[tokio::test(start_paused = true)]
async fn another_type_of_body_holds_until_the_response_and_its_hold_are_dropped() {
    let rig = Rig::new().await;
    let response = rig.serve(chat(), |_| async {
        Ok(Response::new(lambda_http::Body::Empty))
    });
    let response = response.await.unwrap();
    assert_eq!(rig.left_after(3 * MINUTE).await, [0, 900]);
    drop(response);
    assert_eq!(rig.left_after(SECOND).await, [1, 900]);

    let response = rig.serve(chat(), |request| async move {
        let hold: Hold = request.extensions().get().cloned().unwrap();
        tokio::spawn(async {
            sleep(5 * MINUTE).await;
            drop(hold);
        });
        Ok(Response::new(String::new()))
    });
    drop(response.await);
    assert_eq!(rig.left_after(4 * MINUTE).await, [0, 800]);
    assert_eq!(rig.left_after(MINUTE + SECOND).await, [1, 800]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_shorter_than_the_timeout_is_renewed_in_time() {
    let rig = Rig::new().await;
    let response = rig
        .serve(chat().lease_ttl(5 * SECOND), |_| async { Ok(slow_body()) })
        .await;
    assert_eq!(rig.left_after(2 * MINUTE).await, [0, 900]);
    drop(response);
    assert_eq!(rig.left_after(SECOND).await, [1, 900]);
}

#[tokio::test(start_paused = true)]
async fn renewing_and_freeing_outlast_a_short_outage() {
    let rig = Rig::new().await;
    let outage = async |length| {
        rig.table.is_down.store(true, Relaxed);
        sleep(length).await;
        rig.table.is_down.store(false, Relaxed);
    };
    let response = rig.serve(chat(), |_| async { Ok(slow_body()) }).await;
    outage(50 * SECOND).await;
    assert_eq!(rig.left_after(2 * MINUTE).await, [0, 900]);
    drop(response);
    outage(5 * SECOND).await;
    assert_eq!(rig.left_after(10 * SECOND).await, [1, 900]);
}

#[tokio::test(start_paused = true)]
async fn a_response_whose_slot_is_lost_in_a_long_outage_is_still_sent() {
    let rig = Rig::new().await;
    let response = rig.serve(chat(), |_| async { Ok(slow_body()) }).await;
    rig.table.is_down.store(true, Relaxed);
    let body = to_bytes(response.unwrap().into_body(), 100).await;
    assert_eq!(body.unwrap(), "ab");
    rig.table.is_down.store(false, Relaxed);
    assert_eq!(rig.left_after(MINUTE).await, [1, 900]);
}

#[tokio::test(start_paused = true)]
async fn a_request_with_no_slot_costs_one_write() {
    let rig = Rig::new().await;
    let search = Request::new("ada", "search");
    assert!(rig.limiter.acquire(&search).await.unwrap().is_allowed());
    rig.take_writes();
    let response = rig.serve(search, |request| async move {
        assert!(request.extensions().get::<Hold>().is_none());
        Ok(slow_body())
    });
    to_bytes(response.await.unwrap().into_body(), 100)
        .await
        .unwrap();
    sleep(MINUTE).await;
    assert_eq!(rig.take_writes(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_used_up_quota_is_402_with_no_wait_and_nothing_of_the_parent() {
    let rig = Rig::new().await;
    let call = || {
        rig.serve(Request::new("kid", "trial"), |_| async {
            Ok(Response::new(String::new()))
        })
    };
    assert_eq!(call().await.unwrap().status(), 200);
    let refused = call().await.unwrap();
    assert_eq!(refused.status(), 402);
    assert!(!refused.headers().contains_key("retry-after"));
    for part in [r#""code":"used-up""#, r#""limits":[{"#] {
        assert!(refused.body().contains(part), "{refused:?}");
    }
    assert!(!format!("{refused:?}").contains("hidden-parent"));
}

#[tokio::test(start_paused = true)]
async fn a_renewal_moves_both_times_and_a_lost_slot_is_not_renewed() {
    let rig = Rig::new().await;
    let decision = rig.limiter.acquire(&chat()).await.unwrap();
    sleep(MINUTE / 2).await;
    let renewal = rig.limiter.renew(decision.lease().unwrap()).await.unwrap();
    assert_eq!(
        renewal.holds_end_at().unwrap(),
        decision.holds_end_at().unwrap() + MINUTE / 2
    );
    assert!(renewal.lease_expires_at() >= decision.lease_expires_at().unwrap() + MINUTE / 2);

    sleep(2 * MINUTE).await;
    let error = rig.limiter.renew(renewal.lease()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LeaseExpired);
    rig.limiter
        .settle(renewal.lease(), &[("tokens", 1)])
        .await
        .unwrap();
    assert_eq!(rig.left().await, [1, 999]);
}
