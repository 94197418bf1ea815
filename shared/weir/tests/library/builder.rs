//! A limiter on the caller's own client, settings and clock, and what it says when that client fails.

use std::error::Error as _;
use std::time::Duration;

use aws_sdk_dynamodb::types::error::ResourceNotFoundException;
use tokio::time::Instant;
use weir::testing::ManualClock;
use weir::{Error, ErrorKind, Limiter, OnUnavailable, Request, Settings};
use weir_local::{ConnectorError, Endpoint, Engine, TABLE};

fn limiter_on(endpoint: &Endpoint, settings: Settings) -> Result<Limiter, Error> {
    Limiter::builder(&endpoint.client(), TABLE)
        .settings(settings)
        .build()
}

fn request() -> Request {
    Request::new("ada", "chat")
}

fn has_source<E: std::error::Error + 'static>(error: &Error) -> bool {
    std::iter::successors(error.source(), |&source| source.source()).any(|source| source.is::<E>())
}

#[tokio::test(start_paused = true)]
async fn it_goes_by_the_default_limit_and_the_clock_that_it_is_given() {
    let engine = Engine::memory();
    engine.store().await.unwrap();
    let clock = ManualClock::default();
    let limiter = Limiter::builder(&engine.endpoint().client(), TABLE)
        .settings(Settings::default().default_limit("1/hour", 2))
        .clock(clock.clone())
        .build()
        .unwrap();
    let wait = async || {
        limiter
            .acquire(&request())
            .await
            .unwrap()
            .retry_after()
            .as_secs()
    };
    assert_eq!([wait().await, wait().await, wait().await], [0, 0, 3600]);
    clock.advance(Duration::from_secs(3599));
    assert_eq!(wait().await, 1);
    clock.advance(Duration::from_secs(1));
    assert_eq!(wait().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_silent_table_is_given_the_deadline_and_then_the_chosen_answer() {
    let silent = Endpoint::handled_by(|_, _| std::future::pending());
    let deadline = Duration::from_millis(200);
    let settings = Settings::default().deadline(deadline);

    let began = Instant::now();
    let blocking = limiter_on(&silent, settings.clone()).unwrap();
    let error = blocking.acquire(&request()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(began.elapsed(), deadline);

    let allowing = limiter_on(&silent, settings.on_unavailable(OnUnavailable::Allow)).unwrap();
    assert!(allowing.acquire(&request()).await.unwrap().is_degraded());
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (settings, cause) in [
        (Settings::default().deadline(Duration::ZERO), "deadline"),
        (Settings::default().deadline(Duration::MAX), "deadline"),
        (Settings::default().default_limit("often", 1), "often"),
        (
            Settings::default().default_limit("1/s", u64::MAX),
            "capacity",
        ),
    ] {
        let error = limiter_on(&Engine::memory().endpoint(), settings).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(error.to_string().contains(cause), "{error}");
        assert!(error.source().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn the_source_of_a_failure_is_the_sdks_own_error() {
    let no_table = limiter_on(&Engine::memory().endpoint(), Settings::default()).unwrap();
    let error = no_table.acquire(&request()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal);
    assert!(has_source::<ResourceNotFoundException>(&error), "{error}");

    let broken = Endpoint::handled_by(|_, _| async { Err(ConnectorError::io("reset".into())) });
    let broken = limiter_on(&broken, Settings::default()).unwrap();
    let error = broken.acquire(&request()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(has_source::<ConnectorError>(&error), "{error}");
}

#[tokio::test(start_paused = true)]
async fn its_refusals_are_counted_in_the_table() {
    let engine = Engine::memory();
    let store = engine.store().await.unwrap();
    let clock = ManualClock::default();
    let limiter = Limiter::builder(&engine.endpoint().client(), TABLE)
        .settings(Settings::default().default_limit("1/hour", 2))
        .clock(clock.clone())
        .build()
        .unwrap();
    for _ in 0..5 {
        let _decision = limiter.acquire(&request()).await.unwrap();
    }
    clock.advance(Duration::from_secs(5));
    assert!(!limiter.check(&request()).await.unwrap().is_allowed());
    let (from, to) = (Default::default(), weir_rules::Time::END);
    let namespace = Default::default();
    let sum = store.sum_refusals(&namespace, None, from, to).await;
    let counts = sum.unwrap().counts.into_values();
    assert_eq!(Vec::from_iter(counts.map(|count| count.refused)), [3]);
}
