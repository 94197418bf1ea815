//! Random calls, through the real store from several instances, against a bucket written the textbook way.

mod model;

use std::sync::Arc;

use fastrand::Rng;
use model::{Answer, Bucket, Terms};
use serde_json::json;
use weir_limiter::{Clock, Error, Limiter, Settings};
use weir_local::{Engine, ManualClock};
use weir_rules::{Decision, Namespace, Request, Time};

fn answer(result: Result<Decision, Error>) -> Answer {
    match result {
        Ok(decision) => {
            let remaining = decision.limits.iter().map(|limit| limit.remaining).collect();
            if decision.allowed {
                Answer::Yes { remaining }
            } else {
                Answer::Wait { millis: decision.retry_after_ms as i64, remaining }
            }
        }
        Err(Error::ExceedsCapacity { .. }) => Answer::Never,
        Err(other) => panic!("{other}"),
    }
}

/// Returns how many calls were admitted, told to wait, and refused for good.
async fn run(seed: u64) -> [u32; 3] {
    let mut rng = Rng::with_seed(seed);
    let store = Engine::memory().store().await.unwrap();
    let clock = Arc::new(ManualClock::new(Time::from_millis(1_800_000_000_000 + rng.i64(0..Time::DAY))));
    let limiters: Vec<_> = (0..3).map(|_| Limiter::new(store.clone(), clock.clone(), Settings::default())).collect();
    let terms: Vec<_> = (0..rng.usize(1..=3)).map(|_| Terms::random(&mut rng)).collect();
    let limits: serde_json::Map<_, _> =
        terms.iter().enumerate().map(|(i, terms)| (format!("l{i}"), terms.json())).collect();
    let document = weir_document::read(json!({"units": ["tokens"], "limits": limits}).to_string().as_bytes()).unwrap();
    let namespace = Namespace::default();
    assert!(store.publish(&namespace, 0, &document, clock.now()).await.unwrap());

    let (mut bucket, mut seen) = (Bucket::new(terms, clock.now().millis()), [0; 3]);
    let mut again = None;
    for step in 0..60 {
        let amounts = again.take().unwrap_or_else(|| [rng.u64(0..=4), rng.u64(0..=12)]);
        let consume = serde_json::from_value(json!({"requests": amounts[0], "tokens": amounts[1]})).unwrap();
        let request = [Request::new("u".parse().unwrap(), "api".parse().unwrap(), consume)];
        let (limiter, charge, now) = (&limiters[rng.usize(..3)], rng.u8(..5) > 0, clock.now().millis());
        let got = if charge {
            limiter.acquire(&namespace, &request).await
        } else {
            limiter.check(&namespace, &request).await
        };
        let want = bucket.ask(amounts, now, charge);
        assert_eq!(answer(got), want, "seed {seed}, step {step}, {amounts:?} against {limits:?}");
        let (kind, pause) = match want {
            // Come back with the same request exactly on time, or a millisecond early.
            Answer::Wait { millis, .. } if rng.bool() => {
                again = Some(amounts);
                (1, millis - rng.i64(0..=1))
            }
            Answer::Wait { .. } => (1, rng.i64(0..2000)),
            Answer::Yes { .. } => (0, [0, 0, 1, rng.i64(0..1000), rng.i64(0..200_000)][rng.usize(..5)]),
            Answer::Never => (2, rng.i64(0..2000)),
        };
        seen[kind] += 1;
        clock.set(clock.now() + pause);
    }
    seen
}

#[tokio::test]
async fn several_instances_answer_exactly_as_one_textbook_bucket() {
    let mut seen = [0; 3];
    for seed in 0..40 {
        let counts = run(seed).await;
        (0..3).for_each(|kind| seen[kind] += counts[kind]);
    }
    assert!(seen.iter().all(|count| *count > 100), "too few of some answer: {seen:?}");
}
