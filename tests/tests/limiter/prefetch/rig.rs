//! Busy callers on entity `u`. The tests run with tokio's time paused, so a wait takes none.

use std::time::Duration;

use serde_json::Value;
use weir_limiter::Error;
use weir_rules::{Decision, Namespace, Request};
use weir_tests::Weir;

pub const QUOTA: &str = "{prefetch: true, limits: {q: {capacity: 100000, reset: '0 0 1 * *'}}}";

pub fn request(entity: &str, tokens: Option<u64>) -> Request {
    let consume = tokens.map(|tokens| ("tokens".parse().unwrap(), tokens));
    Request::new(
        entity.parse().unwrap(),
        "default".parse().unwrap(),
        consume.into_iter().collect(),
    )
}

/// One request each millisecond.
pub async fn ask(weir: &Weir, instance: usize, request: &Request) -> Result<Decision, Error> {
    pass(weir, 1).await;
    let limiter = &weir.instances[instance].limiter;
    limiter
        .acquire(&Namespace::default(), std::slice::from_ref(request))
        .await
}

/// Sends so many requests of `u`'s to the first instance, and counts the admissions.
pub async fn burst(weir: &Weir, count: i64) -> i64 {
    let mut admitted = 0;
    for _ in 0..count {
        admitted += i64::from(ask(weir, 0, &request("u", None)).await.unwrap().allowed);
    }
    admitted
}

/// Moves the limiter's clock and its timers together.
pub async fn pass(weir: &Weir, millis: i64) {
    for _ in 0..millis {
        weir.wait(1);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

pub async fn left(weir: &Weir) -> i64 {
    weir.remaining("u", "default", "q").await
}

pub async fn usage(weir: &Weir, query: &str) -> Value {
    weir.stream().await;
    weir.get(&format!("usage?{query}")).await.expect(200)["items"].clone()
}

pub fn writes(weir: &Weir) -> usize {
    weir.wire
        .take_calls()
        .iter()
        .filter(|call| call.is_write())
        .count()
}
