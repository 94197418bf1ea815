//! Requests that wait on one bucket in one process share writes, and each is still answered as if alone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use weir_limiter::{Error, Limiter, Settings};
use weir_local::store_with;
use weir_rules::{Decision, Namespace, Request};
use weir_tests::Weir;

const ROUND_TRIP: Duration = Duration::from_millis(5);

/// One process, whose calls take time. While `throttled`, every write is throttled. From the write numbered
/// `silent_from` on, none is answered.
struct Process {
    weir: Weir,
    limiter: Limiter,
    writes: Arc<AtomicUsize>,
    throttled: Arc<AtomicBool>,
    silent_from: Arc<AtomicUsize>,
}

impl Process {
    /// It has already served one request of `u`'s that spends nothing.
    async fn warm(policy: &str) -> Self {
        let weir = Weir::with_policy(policy).await;
        let writes = Arc::<AtomicUsize>::default();
        let throttled = Arc::<AtomicBool>::default();
        let silent_from = Arc::new(AtomicUsize::new(usize::MAX));
        let shared = (
            weir.engine.clone(),
            writes.clone(),
            throttled.clone(),
            silent_from.clone(),
        );
        let store = store_with(move |operation, body| {
            let (engine, writes, throttled, silent_from) = shared.clone();
            async move {
                sleep(ROUND_TRIP).await;
                if writes.fetch_add((operation == "UpdateItem").into(), Relaxed)
                    >= silent_from.load(Relaxed)
                {
                    std::future::pending::<()>().await;
                }
                if operation == "UpdateItem" && throttled.load(Relaxed) {
                    return Ok((400, r#"{"__type": "x#ThrottlingException"}"#.into()));
                }
                Ok(engine.call(&operation, &body))
            }
        });
        let settings = Settings {
            tuning: false,
            seed: Some(99),
            ..Settings::default()
        };
        let process = Self {
            limiter: Limiter::new(store, weir.clock.clone(), settings),
            weir,
            writes,
            throttled,
            silent_from,
        };
        assert!(process.acquire("u", 0).await.unwrap().allowed);
        process.writes.store(0, Relaxed);
        process
    }

    async fn acquire(&self, entity: &str, requests: u64) -> Result<Decision, Error> {
        let consume = [("requests".parse().unwrap(), requests)].into();
        let request = Request::new(entity.parse().unwrap(), "default".parse().unwrap(), consume);
        self.limiter
            .acquire(&Namespace::default(), &[request])
            .await
    }

    async fn at_once(&self, amounts: impl Iterator<Item = u64>) -> Vec<Decision> {
        join_all(amounts.map(|amount| self.acquire("u", amount)))
            .await
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn sixty_four_callers_take_two_writes_and_get_their_own_figures_and_leases() {
    let process = Process::warm("limits: { r: { rate: 100/day } }").await;
    let decisions = process.at_once([1; 64].into_iter()).await;
    assert_eq!(process.writes.load(Relaxed), 2);
    assert!(
        decisions
            .iter()
            .map(|decision| decision.limits[0].remaining)
            .eq((36..100).rev())
    );
    assert_eq!(
        BTreeSet::from_iter(decisions.iter().flat_map(|decision| &decision.lease)).len(),
        64
    );
    process
        .limiter
        .release(&Namespace::default(), decisions[7].lease.as_ref().unwrap())
        .await
        .unwrap();
    assert_eq!(process.weir.remaining("u", "default", "r").await, 37);
    process.weir.stream().await;
    assert_eq!(
        process.weir.get("usage?entity=u").await["items"][0]["direct"]["requests"],
        63
    );
}

#[tokio::test(start_paused = true)]
async fn a_lone_request_waits_for_nothing() {
    let process = Process::warm("limits: { r: { rate: 100/day } }").await;
    let began = Instant::now();
    assert!(process.acquire("u", 1).await.unwrap().allowed);
    assert_eq!(began.elapsed(), ROUND_TRIP);
}

#[tokio::test(start_paused = true)]
async fn exactly_what_fits_is_admitted_though_another_instance_drew_first() {
    for shards in [1, 4] {
        let process = Process::warm(&format!(
            "limits: {{ r: {{ capacity: 40, reset: '@daily' }} }}\nshards: {shards}"
        ))
        .await;
        process
            .weir
            .post(
                "acquire",
                serde_json::json!({"entity": "u", "consume": {"requests": 25}}),
            )
            .await
            .expect(201);
        let decisions = process.at_once([1; 30].into_iter()).await;
        assert_eq!(
            decisions.iter().filter(|decision| decision.allowed).count(),
            15,
            "{shards} shards"
        );
        assert_eq!(process.weir.remaining("u", "default", "r").await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_does_not_fit_holds_up_no_smaller_one() {
    let process = Process::warm("limits: { r: { rate: 10/day } }").await;
    let decisions = process.at_once([2, 3, 9, 4, 2, 1].into_iter()).await;
    assert_eq!(
        Vec::from_iter(decisions.iter().map(|decision| decision.allowed)),
        [true, true, false, true, false, true]
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_child_takes_back_only_its_own_share_of_the_parents_write() {
    let entities = "entities: { org: {}, u: { parent: org }, v: { parent: org, limits: { r: { rate: 5/day } } } }";
    let process = Process::warm(&format!("limits: {{ r: {{ rate: 100/day }} }}\n{entities}")).await;
    process.acquire("v", 0).await.unwrap();
    let decisions = join_all((0..20).map(|n| process.acquire(["u", "v"][n % 2], 1))).await;
    assert_eq!(
        decisions
            .iter()
            .filter(|decision| decision.as_ref().unwrap().allowed)
            .count(),
        15
    );
    assert_eq!(process.weir.remaining("org", "default", "r").await, 85);
}

#[tokio::test(start_paused = true)]
async fn waiting_behind_a_throttled_writer_is_no_reason_to_admit() {
    let process = Process::warm("on_unavailable: allow\nlimits: { r: { rate: 100/day } }").await;
    process.throttled.store(true, Relaxed);
    for outcome in join_all((0..40).map(|_| process.acquire("u", 7))).await {
        assert!(matches!(outcome, Err(Error::Overloaded(_))), "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_writer_that_runs_out_of_time_admits_nobody_behind_it_and_a_later_outage_still_degrades()
 {
    let process = Process::warm("on_unavailable: allow\nlimits: { r: { rate: 100/day } }").await;
    process.silent_from.store(2, Relaxed);
    let throttle_the_shared_write = async {
        sleep(ROUND_TRIP * 3 / 2).await;
        process.throttled.store(true, Relaxed);
    };
    let (outcomes, ()) = tokio::join!(
        join_all((0..20).map(|_| process.acquire("u", 7))),
        throttle_the_shared_write
    );
    assert!(
        outcomes[0]
            .as_ref()
            .is_ok_and(|first| first.allowed && !first.degraded)
    );
    assert!(
        outcomes[1..]
            .iter()
            .all(|outcome| matches!(outcome, Err(Error::Overloaded(_)))),
        "{outcomes:?}"
    );
    assert!(
        process
            .at_once([1; 5].into_iter())
            .await
            .iter()
            .all(|decision| decision.degraded)
    );
}
