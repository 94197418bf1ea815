//! What `/refusals` lists, and what counting costs.

use std::time::Duration;

use serde_json::{Value, json};
use weir_rules::Time;
use weir_store::{RefusalCounts, RefusalSheet, Refused};
use weir_tests::{Fault, Setup, StoreCall, Weir, logged};

use crate::fleet::{take, take_on, tuned};

const POLICY: &str = "
limits: { r: { rate: 2/day } }
resources:
  shop: { limits: { r: null, wallet: { capacity: 1, reset: never } } }
  beta: { limits: { r: { rate: 3/day }, trial: { rate: 1/day, shadow: true } } }
  shut: { limits: { r: { capacity: 0, reset: never } } }
entities: { org: {}, kid: { parent: org, limits: { r: { rate: 9/day } } } }
";

async fn alone() -> Weir {
    Weir::start(Setup {
        policy: Some(POLICY.into()),
        instances: 1,
        ..Setup::default()
    })
    .await
}

async fn ask(weir: &Weir, entity: &str, resource: &str, times: usize) {
    for _ in 0..times {
        weir.post("acquire", json!({"entity": entity, "resource": resource}))
            .await;
    }
}

/// Waits until the counts are due, and gives each instance a next request.
async fn next_requests(weir: &Weir) {
    weir.wait(5000);
    for _ in &weir.instances {
        weir.post("check", json!({"entity": "u"})).await.expect(200);
    }
}

fn rows(page: &Value) -> Vec<String> {
    let row = |row: &Value| {
        let text = |name: &str| row[name].as_str().unwrap().to_owned();
        let names = ["entity", "resource", "limit"].map(text).join(" ");
        format!("{names} {} {}", row["refused"], row["shadowed"])
    };
    page["items"].as_array().unwrap().iter().map(row).collect()
}

async fn listed(weir: &Weir, query: &str) -> Vec<String> {
    let reply = weir.get(&format!("refusals?{query}")).await;
    rows(&reply.expect(200).json)
}

fn writes_counts(call: &StoreCall) -> bool {
    let key = call.request["Key"]["pk"]["S"].as_str();
    call.is_write() && key.is_some_and(|key| key.starts_with("refusals#"))
}

fn count_writes(weir: &Weir) -> Vec<StoreCall> {
    let calls = weir.wire.take_calls().into_iter();
    calls.filter(writes_counts).collect()
}

#[tokio::test(start_paused = true)]
async fn each_limit_counts_what_it_refused_or_would_have_over_all_instances() {
    let weir = Weir::with_policy(POLICY).await;
    ask(&weir, "ada", "default", 12).await;
    ask(&weir, "ada", "shop", 5).await;
    ask(&weir, "bob", "beta", 4).await;
    ask(&weir, "kid", "default", 5).await;
    next_requests(&weir).await;
    let all = [
        "ada default r 10 0",
        "ada shop wallet 4 0",
        "org default r 3 0",
        "bob beta r 1 0",
        "bob beta trial 0 2",
    ];
    assert_eq!(listed(&weir, "").await, all);
    assert_eq!(listed(&weir, "entity=bob").await, all[3..]);
    let elsewhere = weir.get("/v1/other/refusals").await.expect(200);
    assert_eq!(elsewhere["items"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_window_sums_the_rows_of_all_pages_by_hour_or_by_local_day() {
    let weir = alone().await;
    let at = |hour: u8, minute: u8| format!("2027-03-01T{hour}:{minute:02}:00.000Z");
    for (time, entity, times) in [
        (at(18, 10), "ada", 3),
        (at(18, 40), "bob", 2),
        (at(20, 0), "ada", 1),
    ] {
        weir.wait(time.parse::<Time>().unwrap() - weir.now());
        ask(&weir, entity, "shut", times).await;
        next_requests(&weir).await;
    }
    ask(&weir, "bob", "beta", 2).await;
    next_requests(&weir).await;
    let windows = async |query: &str| {
        let path = format!("refusals?from={}&limit=1&{query}", at(10, 0));
        weir.get(&path)
            .await
            .expect(200)
            .json
            .get("windows")
            .cloned()
    };
    let window = |start: &str, end: &str, refused: u64, shadowed: u64| json!({"start": start, "end": end, "refused": refused, "shadowed": shadowed});

    assert_eq!(windows("").await, None);
    let hours = [
        window(&at(18, 0), &at(19, 0), 5, 0),
        window(&at(20, 0), &at(21, 0), 1, 1),
    ];
    assert_eq!(windows("window=hour").await, Some(json!(hours)));
    let days = [
        window("2027-02-28T18:30:00.000Z", &at(18, 30), 3, 0),
        window(&at(18, 30), "2027-03-02T18:30:00.000Z", 1, 0),
    ];
    assert_eq!(
        windows("window=day&tz=Asia/Kolkata&entity=ada").await,
        Some(json!(days))
    );
    assert_eq!(windows("window=day&entity=nobody").await, Some(json!([])));
    weir.get("refusals?window=month").await.expect(400);
}

#[tokio::test(start_paused = true)]
async fn shadowed_lists_only_what_shadow_limits_would_have_refused_most_first() {
    let weir = alone().await;
    ask(&weir, "ada", "default", 9).await;
    ask(&weir, "ada", "beta", 2).await;
    ask(&weir, "bob", "beta", 4).await;
    next_requests(&weir).await;
    let first = weir.get("refusals?shadowed=true&limit=1").await.expect(200);
    assert_eq!(rows(&first.json), ["bob beta trial 0 2"]);
    let rest = format!("shadowed=true&cursor={}", first["next"].as_str().unwrap());
    assert_eq!(listed(&weir, &rest).await, ["ada beta trial 0 1"]);
}

#[tokio::test(start_paused = true)]
async fn checks_and_replays_are_not_counted() {
    let weir = alone().await;
    let request = json!({"entity": "ada", "resource": "beta"});
    ask(&weir, "ada", "beta", 1).await;
    for _ in 0..3 {
        let key = [("idempotency-key", "k")];
        weir.call_with("POST", "acquire", &key, &request.to_string())
            .await
            .expect(201);
        weir.post("check", request.clone()).await.expect(200);
        weir.post("check", json!({"entity": "ada", "resource": "shut"}))
            .await
            .expect(402);
    }
    next_requests(&weir).await;
    assert_eq!(listed(&weir, "").await, ["ada beta trial 0 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_range_is_whole_minutes_and_by_default_the_last_hour() {
    let weir = alone().await;
    weir.wait(59_000);
    ask(&weir, "ada", "shut", 1).await;
    weir.wait(1000);
    ask(&weir, "ada", "shut", 2).await;
    next_requests(&weir).await;
    for (query, count) in [
        ("", 3),
        ("from=2027-03-01T10:01:01Z", 2),
        ("to=2027-03-01T10:01:00Z", 1),
        ("to=2027-03-01T10:01:01Z", 3),
    ] {
        let expected = format!("ada shut r {count} 0");
        assert_eq!(listed(&weir, query).await, [expected], "{query}");
    }
    weir.wait(59 * Time::MINUTE);
    let page = weir.get("refusals").await.expect(200);
    assert_eq!(rows(&page.json), ["ada shut r 2 0"]);
    assert_eq!(page["from"], "2027-03-01T10:01:00.000Z");
    assert_eq!(page["to"], "2027-03-01T11:01:00.000Z");
    for (days, kept) in [(29, 1), (1, 0)] {
        weir.wait(days * Time::DAY);
        assert_eq!(listed(&weir, "from=2027-01-01T00:00:00Z").await.len(), kept);
    }
    assert!(listed(&weir, "to=2020-01-01T00:00:00Z").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_bad_range_or_cursor_is_named() {
    let weir = alone().await;
    for (query, named) in [
        ("from=2027-03-01T09:00:00Z&to=2027-03-01T08:00:00Z", "from"),
        ("from=2030-01-01T00:00:00Z", "in the future"),
        ("to=yesterday", "to"),
        ("limit=0", "limit"),
        ("cursor=MTpzb21l", "cursor"),
    ] {
        let reply = weir.get(&format!("refusals?{query}")).await;
        reply.expect_problem(400, "invalid-request").naming(named);
    }
}

#[tokio::test(start_paused = true)]
async fn pages_keep_their_range_and_give_each_row_once() {
    let weir = alone().await;
    for number in 0..45 {
        let entity = format!("{number}{}", "é".repeat(100));
        ask(&weir, &entity, "shut", 1 + number % 3).await;
        weir.wait(300);
    }
    next_requests(&weir).await;
    let whole = listed(&weir, "").await;
    assert_eq!(whole.len(), 45);
    let mut page = weir.get("refusals?limit=7").await.expect(200);
    let mut paged = rows(&page.json);
    weir.wait(2 * Time::HOUR);
    while let Some(next) = page["next"].as_str() {
        let query = format!("refusals?limit=7&cursor={next}");
        page = weir.get(&query).await.expect(200);
        paged.extend(rows(&page.json));
    }
    assert_eq!(paged, whole);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_strangers_costs_one_write_and_the_heavy_hitter_leads() {
    let weir = alone().await;
    for number in 0..200 {
        ask(&weir, &format!("guest-{number}"), "shut", 1).await;
        ask(&weir, "zed", "shut", usize::from(number % 50 == 0)).await;
    }
    next_requests(&weir).await;
    assert_eq!(count_writes(&weir).len(), 1);
    let rows = listed(&weir, "").await;
    assert_eq!((rows.len(), &*rows[0]), (20, "zed shut r 4 0"));
}

#[tokio::test(start_paused = true)]
async fn a_long_flood_on_one_key_stays_nearly_free_and_leaves_an_item_a_minute() {
    let weir = tuned("limits: { r: { rate: 1/day } }").await;
    take(&weir, 1).await.expect(201);
    weir.wire.take_calls();
    let refusals = 4000;
    for _ in 0..refusals {
        take_on(&weir, 0, 1).await.expect(429);
        weir.wait(20);
    }
    next_requests(&weir).await;
    let calls = weir.wire.take_calls();
    let writes = Vec::from_iter(calls.iter().filter(|call| call.is_write()));
    let reads = calls.len() - writes.len();
    let dollars = (writes.len() as f64 * 0.625 + reads as f64 * 0.125) / f64::from(refusals);
    assert!(dollars < 0.012, "${dollars} a million");
    let keys = writes.iter().map(|call| call.request["Key"].to_string());
    assert_eq!(std::collections::BTreeSet::from_iter(keys).len(), 2);
    assert_eq!(listed(&weir, "").await, ["u default r 4000 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_fails_spares_the_decision_and_is_made_up_for_exactly_once() {
    for fault in [
        Fault::LostReply,
        Fault::Down,
        Fault::Silent,
        Fault::Throttled,
        Fault::Denied,
    ] {
        let weir = alone().await;
        ask(&weir, "ada", "shut", 3).await;
        weir.wait(5000);
        weir.wire
            .fail_when(move |call| writes_counts(call).then_some(fault));
        let began = tokio::time::Instant::now();
        let (reply, lines) = logged(take(&weir, 1)).await;
        reply.expect(201);
        assert!(began.elapsed() <= Duration::from_millis(260), "{fault:?}");
        assert_eq!(lines[0]["event"], "refusals-unstored");
        assert_eq!(count_writes(&weir).len(), 1);
        weir.wire.mend();
        ask(&weir, "ada", "shut", 2).await;
        next_requests(&weir).await;
        assert_eq!(listed(&weir, "").await, ["ada shut r 5 0"], "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_comes_late_or_twice_changes_nothing() {
    let weir = alone().await;
    let mut writes = vec![];
    for _ in 0..2 {
        ask(&weir, "ada", "shut", 2).await;
        next_requests(&weir).await;
        writes.extend(count_writes(&weir));
    }
    assert_eq!(writes.len(), 2);
    for call in writes.iter().rev() {
        weir.engine
            .call(&call.operation, call.request.to_string().as_bytes());
    }
    assert_eq!(listed(&weir, "").await, ["ada shut r 4 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_range_that_is_too_large_gives_its_newest_part_and_says_so() {
    let weir = alone().await;
    let resource = "r".repeat(250).parse().unwrap();
    let mut counts = RefusalCounts::default();
    for number in 0..400 {
        let entity = format!("{number:0250}").parse().unwrap();
        counts.add(&entity, &resource, &"r".parse().unwrap(), Refused::REFUSED);
    }
    for minutes in 0..55 {
        let sheet = RefusalSheet {
            namespace: Default::default(),
            minute: weir.now() - minutes * Time::MINUTE,
            id: 0,
            counts: counts.clone(),
        };
        let store = weir.instances[0].limiter.store();
        store.put_refusals(&sheet).await.unwrap();
    }
    let page = weir.get("refusals?limit=1").await.expect(200);
    let time = |name: &str| page[name].as_str().unwrap().parse::<Time>().unwrap();
    let minutes = (time("to") - time("from")) / Time::MINUTE;
    assert_eq!(page["truncated"], true);
    assert!((30..55).contains(&minutes), "{minutes}");
    assert_eq!(page["items"][0]["refused"], minutes);
}
