//! `Idempotency-Key` on acquire and record.

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_tests::{Fault, Reply, Weir};

const DAY: i64 = 86_400_000;
const ROUTES: [(&str, u16); 2] = [("acquire", 201), ("record", 200)];

fn policy(shards: u8) -> String {
    let limits = "limits: { l: { capacity: 100, reset: '@monthly' } }";
    format!("{{ shards: {shards}, {limits}, entities: {{ org: {{}}, ada: {{ parent: org }} }} }}")
}

fn spending(requests: i64) -> Value {
    json!({"entity": "ada", "consume": {"requests": requests}})
}

async fn keyed(weir: &Weir, route: &str, key: &str, body: Value) -> Reply {
    weir.call_with(
        "POST",
        route,
        &[("Idempotency-Key", key)],
        &body.to_string(),
    )
    .await
}

/// The balance, which child and parent must agree on.
async fn left(weir: &Weir) -> i64 {
    let child = weir.remaining("ada", "default", "l").await;
    assert_eq!(child, weir.remaining("org", "default", "l").await);
    child
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_first_answer_uncharged_even_from_an_empty_bucket() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&policy(shards)).await;
        let mut first = keyed(&weir, "acquire", "k", spending(100))
            .await
            .expect(201);
        assert_eq!(
            (&first["replayed"], &first["limits"][0]["remaining"]),
            (&Value::Null, &json!(0))
        );
        weir.wait(5000);
        let respelt = json!({"resource": "default", "consume": {"requests": 100}, "entity": "ada"});
        let again = keyed(&weir, "acquire", "k", respelt).await.expect(201);
        first.json["replayed"] = json!(true);
        assert_eq!((again.json, again.headers), (first.json, first.headers));
        assert_eq!(left(&weir).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_takes_no_other_body_for_24_hours() {
    for (route, status) in ROUTES {
        let weir = Weir::with_policy(&policy(1)).await;
        keyed(&weir, route, "k", spending(1)).await.expect(status);
        weir.wait(DAY - 1);
        for other in [
            spending(2),
            json!({"entity": "ada", "resource": "x"}),
            json!({"entity": "ada", "also": [{}]}),
        ] {
            keyed(&weir, route, "k", other)
                .await
                .expect_problem(422, "key-reused");
        }
        assert_eq!(
            keyed(&weir, route, "k", spending(1)).await.expect(status)["replayed"],
            true
        );
        weir.wait(1);
        keyed(&weir, route, "k", spending(2)).await.expect(status);
        assert_eq!(left(&weir).await, 97);
    }
}

#[tokio::test(start_paused = true)]
async fn a_settled_lease_is_not_handed_out_again() {
    let weir = Weir::with_policy(&policy(1)).await;
    let first = keyed(&weir, "acquire", "k", spending(5)).await.expect(201);
    weir.post("settle", json!({"lease": first["lease"], "consumed": {}}))
        .await
        .expect(200);
    for pause in [0, DAY - 1] {
        weir.wait(pause);
        keyed(&weir, "acquire", "k", spending(5))
            .await
            .expect_problem(409, "already-settled");
    }
    assert_eq!(left(&weir).await, 95);
}

#[tokio::test(start_paused = true)]
async fn a_key_is_scoped_to_namespace_route_and_entity() {
    let weir = Weir::with_policy(&policy(1)).await;
    weir.call("PUT", "/v1/other/policy", &policy(1))
        .await
        .expect(200);
    for (route, entity, key) in [
        ("acquire", "ab", "c"),
        ("record", "ab", "c"),
        ("/v1/other/acquire", "ab", "c"),
        ("acquire", "a", "c"),
        ("acquire", "a", "bc"),
    ] {
        let reply = keyed(&weir, route, key, json!({"entity": entity})).await;
        assert!(
            reply.status < 300 && reply["replayed"] != true,
            "{route} {entity} {key}: {}",
            reply.json
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_not_kept() {
    let weir = Weir::with_policy(&policy(1)).await;
    let all = weir.post("acquire", spending(100)).await.expect(201);
    keyed(&weir, "acquire", "k", spending(101))
        .await
        .expect_problem(422, "exceeds-capacity");
    keyed(&weir, "acquire", "k", spending(7)).await.expect(429);
    weir.post("release", json!({"lease": all["lease"]}))
        .await
        .expect(200);
    assert_ne!(
        keyed(&weir, "acquire", "k", spending(7)).await.expect(201)["replayed"],
        true
    );
    assert_eq!(left(&weir).await, 93);
}

async fn repeat_after_the_limits_are_gone(route: &str, status: u16) {
    let weir = Weir::with_policy(&policy(1)).await;
    keyed(&weir, route, "k", spending(1)).await.expect(status);
    weir.policy("entities: { org: {}, ada: {} }").await;
    assert_eq!(
        keyed(&weir, route, "k", spending(1)).await.expect(status)["replayed"],
        true
    );
}

#[tokio::test(start_paused = true)]
async fn a_repeated_acquire_outlives_its_policy() {
    repeat_after_the_limits_are_gone("acquire", 201).await;
}

#[tokio::test(start_paused = true)]
async fn a_repeated_record_outlives_its_policy() {
    repeat_after_the_limits_are_gone("record", 200).await;
}

/// Gives what is left after six copies of one request have raced.
async fn race(route: &str, status: u16, shards: u8, amount: i64) -> i64 {
    let weir = Weir::with_policy(&policy(shards)).await;
    let replies = join_all((0..6).map(|_| keyed(&weir, route, "k", spending(amount)))).await;
    let statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
    let done = Vec::from_iter(
        replies
            .iter()
            .filter(|reply| reply["code"] != "in-progress"),
    );
    let case = format!("{route} of {amount} on {shards} shards: {statuses:?}");
    assert!(
        done.iter()
            .all(|reply| reply.status == status && reply["lease"] == done[0]["lease"]),
        "{case}"
    );
    assert_eq!(
        done.iter()
            .filter(|reply| reply["replayed"] != true)
            .count(),
        1,
        "{case}"
    );
    left(&weir).await
}

#[tokio::test(start_paused = true)]
async fn racing_duplicates_are_charged_once() {
    for (route, status) in ROUTES {
        for (shards, amount) in [(1, 1), (1, 100), (4, 1), (4, 25)] {
            assert_eq!(race(route, status, shards, amount).await, 100 - amount);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn racing_duplicates_larger_than_a_shard_are_charged_once() {
    for (route, status) in ROUTES {
        for amount in [40, 60, 100] {
            assert_eq!(race(route, status, 4, amount).await, 100 - amount);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn racing_requests_with_their_own_keys_take_exactly_the_capacity() {
    let weir = Weir::with_policy(&policy(1)).await;
    let keys = Vec::from_iter((0..16).map(|n| format!("k{n}")));
    let replies = join_all(
        keys.iter()
            .map(|key| keyed(&weir, "acquire", key, spending(10))),
    )
    .await;
    let count = |status| {
        replies
            .iter()
            .filter(|reply| reply.status == status)
            .count()
    };
    assert_eq!((count(201), count(429), left(&weir).await), (10, 6, 0));
}

/// Sends a request while every transaction meets `fault`, then again. Gives the balance and the usage.
async fn retry_after(
    fault: Fault,
    route: &str,
    status: u16,
    shards: u8,
    amount: i64,
) -> (i64, Value) {
    let weir = Weir::with_policy(&policy(shards)).await;
    weir.wire
        .fail_when(move |call| (call.operation == "TransactWriteItems").then_some(fault));
    keyed(&weir, route, "k", spending(amount))
        .await
        .expect_problem(503, "unavailable");
    weir.wire.mend();
    keyed(&weir, route, "k", spending(amount))
        .await
        .expect(status);
    weir.stream().await;
    (
        left(&weir).await,
        weir.get("usage?entity=ada").await["items"][0]["direct"]["requests"].clone(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_a_503_is_charged_once() {
    for (route, status) in ROUTES {
        for fault in [
            Fault::LostReply,
            Fault::Down,
            Fault::Silent,
            Fault::Conflict,
        ] {
            for shards in [1, 4] {
                assert_eq!(
                    retry_after(fault, route, status, shards, 10).await,
                    (90, json!(10)),
                    "{route}, {fault:?}"
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_larger_than_a_shard_is_charged_once() {
    for (route, status) in ROUTES {
        for fault in [Fault::LostReply, Fault::Conflict] {
            assert_eq!(
                retry_after(fault, route, status, 4, 40).await,
                (60, json!(40)),
                "{route}, {fault:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_lost_reply_is_hidden_from_the_caller_with_or_without_a_key() {
    let weir = Weir::with_policy(&policy(1)).await;
    weir.post("acquire", spending(1)).await.expect(201);
    weir.wire.fail_next_write(Fault::LostReply);
    let admitted = keyed(&weir, "acquire", "k", spending(10)).await.expect(201);
    assert_ne!(admitted["replayed"], true);
    for _ in 0..2 {
        weir.wire.fail_next_write(Fault::LostReply);
        assert_eq!(
            weir.post("record", spending(60)).await.expect(200)["replayed"],
            false
        );
    }
    weir.post("release", json!({"lease": admitted["lease"]}))
        .await
        .expect(200);
    assert_eq!(left(&weir).await, -21);
}

#[tokio::test(start_paused = true)]
async fn a_retry_larger_than_a_shard_is_charged_once_after_an_outage() {
    for fault in [Fault::Down, Fault::Silent] {
        assert_eq!(
            retry_after(fault, "acquire", 201, 4, 40).await,
            (60, json!(40)),
            "{fault:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_is_not_refused_for_what_the_first_is_gathering() {
    let weir = Weir::with_policy(&policy(4)).await;
    let (held, holding) = tokio::sync::oneshot::channel();
    let mut held = Some(held);
    weir.wire.fail_when(move |call| {
        let stall = call.operation == "TransactWriteItems";
        held.take_if(|_| stall)
            .map(|held| held.send(()))
            .map(|_| Fault::Silent)
    });
    let duplicate = async {
        holding.await.unwrap();
        keyed(&weir, "acquire", "k", spending(80)).await
    };
    let (_, duplicate) = tokio::join!(keyed(&weir, "acquire", "k", spending(80)), duplicate);
    assert!([201, 409].contains(&duplicate.status), "{}", duplicate.json);
}
