//! Deciding, directly and through the layer. `Limiter::new` goes by the system's clock, so these limits are too slow to refill during a test.

use std::{convert::Infallible, sync::Arc, time::Duration};

use lambda_http::{Body, Response, service_fn};
use tower_layer::Layer;
use tower_service::Service;
use weir::{Decision, Limiter, RateLimitLayer, Request};
use weir_control::{Apply, Control};
use weir_limiter::{Settings, SystemClock};
use weir_local::{Endpoint, Engine, TABLE};

const POLICY: &str = "
limits: { r: { rate: 2/week }, t: { unit: tokens, rate: 1/week, capacity: 1000 } }
entities: { hidden-parent: {}, ada: { parent: hidden-parent }, eve: { mode: disabled } }";

async fn limiter() -> Limiter {
    on(&table().await.endpoint())
}

fn on(endpoint: &Endpoint) -> Limiter {
    Limiter::new(&endpoint.client(), TABLE)
        .unwrap()
        .namespace("shop")
        .unwrap()
}

async fn table() -> Engine {
    let engine = Engine::memory();
    let store = engine.store().await.unwrap();
    let admin = Arc::new(weir_limiter::Limiter::new(
        store.clone(),
        Arc::new(SystemClock),
        Settings::default(),
    ));
    let document = weir_document::read(POLICY.as_bytes()).unwrap();
    Control::new(store, admin)
        .apply(&"shop".parse().unwrap(), document, Apply::default())
        .await
        .unwrap();
    engine
}

async fn left(limiter: &Limiter, entity: &str) -> Vec<i64> {
    let decision = limiter.check(&Request::new(entity, "chat")).await.unwrap();
    decision
        .limits()
        .iter()
        .map(|limit| limit.remaining)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_acquired_once_and_settled_to_its_true_totals() {
    let limiter = limiter().await;
    let request = Request::new("u", "chat")
        .consume("tokens", 500)
        .also(Request::new("v", "chat"))
        .idempotency_key("k");
    let first = limiter.acquire(&request).await.unwrap();
    let again = limiter.acquire(&request).await.unwrap();
    assert!(first.is_allowed() && !first.is_replayed() && again.is_replayed());
    limiter
        .settle_each(
            first.lease().unwrap(),
            &[&[("tokens", 730)], &[("tokens", 5)]],
        )
        .await
        .unwrap();
    assert_eq!(
        [left(&limiter, "u").await, left(&limiter, "v").await],
        [[1, 270], [1, 995]]
    );
    assert_eq!(
        limiter
            .release(first.lease().unwrap())
            .await
            .unwrap_err()
            .code(),
        "already-settled"
    );

    limiter
        .record(&Request::new("u", "chat").consume("requests", 3))
        .await
        .unwrap();
    let refused = limiter.acquire(&Request::new("u", "chat")).await.unwrap();
    assert!(!refused.is_allowed() && refused.lease().is_none());
    assert!(refused.retry_after() > Duration::from_secs(10 * 86_400));
}

#[tokio::test(start_paused = true)]
async fn errors_have_the_http_apis_codes_and_name_their_cause() {
    let limiter = limiter().await;
    for (request, status, code, cause) in [
        (
            Request::new("", "chat"),
            400,
            "invalid-request",
            "not an id",
        ),
        (
            Request::new("u", "chat").consume("tokens", u64::MAX),
            400,
            "invalid-request",
            "10^15",
        ),
        (
            Request::new("u", "chat").lease_ttl(Duration::MAX),
            400,
            "invalid-request",
            "7 days",
        ),
        (
            Request::new("u", "chat").consume("tokns", 1),
            400,
            "unknown-unit",
            "tokns",
        ),
        (
            Request::new("u", "chat").consume("tokens", 1001),
            422,
            "exceeds-capacity",
            "1001",
        ),
        (Request::new("eve", "chat"), 403, "disabled", "eve"),
    ] {
        let error = limiter.acquire(&request).await.unwrap_err();
        assert_eq!((error.status(), error.code()), (status, code));
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(limiter.namespace("No").is_err());
}

#[tokio::test(start_paused = true)]
async fn the_layer_guards_a_lambda_handler_and_tells_nothing_of_the_parent() {
    let layer = RateLimitLayer::new(limiter().await, |request| {
        (request.uri != "/free").then(|| Request::new("ada", "chat"))
    });
    let mut service = layer.layer(service_fn(|request: lambda_http::Request| async move {
        let leased = request
            .extensions()
            .get::<Decision>()
            .is_some_and(|decision| decision.lease().is_some());
        Ok::<_, Infallible>(Response::new(Body::from(leased.to_string())))
    }));
    let mut get = async |path| {
        service
            .call(http::Request::get(path).body(Body::Empty).unwrap())
            .await
            .unwrap()
    };
    for remaining in ["1", "0"] {
        let admitted = get("/").await;
        assert_eq!(
            (admitted.status().as_u16(), &admitted.body()[..]),
            (200, &b"true"[..])
        );
        assert_eq!(admitted.headers()["x-ratelimit-remaining"], remaining);
        assert!(!admitted.headers().contains_key("content-type"));
    }
    let refused = get("/").await;
    assert_eq!(refused.status(), 429);
    assert_eq!(
        refused.headers()["content-type"],
        "application/problem+json"
    );
    assert!(
        ["retry-after", "ratelimit", "ratelimit-policy"]
            .iter()
            .all(|name| refused.headers().contains_key(*name))
    );
    assert!(!format!("{refused:?}").contains("hidden-parent"));
    assert_eq!(&get("/free").await.body()[..], b"false");
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_hangs_up_fails_none_of_those_sharing_its_write() {
    const ROUND_TRIP: Duration = Duration::from_millis(10);
    let engine = table().await;
    let limiter = on(&Endpoint::handled_by(move |operation, body| {
        let engine = engine.clone();
        async move {
            tokio::time::sleep(ROUND_TRIP).await;
            Ok(engine.call(&operation, &body))
        }
    }));
    let request = Request::new("u", "chat")
        .consume("requests", 0)
        .consume("tokens", 100);
    let acquire = || limiter.acquire(&request);
    assert!(acquire().await.unwrap().is_allowed());
    // The second waits for the first, and is dropped while it is writing for itself and the third.
    let (first, second, third) = tokio::join!(
        acquire(),
        tokio::time::timeout(ROUND_TRIP * 3 / 2, acquire()),
        acquire()
    );
    assert!(first.unwrap().is_allowed() && second.is_err());
    assert!(third.is_ok_and(|third| third.is_allowed() && !third.is_degraded()));
    assert_eq!(left(&limiter, "u").await, [2, 600]);
}
