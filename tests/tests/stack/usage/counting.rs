//! The aggregator counts each stream record once, and reports what it did.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use weir_aggregation::{Aggregator, Delivery, repair};
use weir_api::{UsageQuery, UsageWindow};
use weir_limiter::Clock;
use weir_rules::{Amounts, Name, Namespace, Request, Time};
use weir_tests::logged;

use super::history::History;
use super::parse::parse;
use super::rig::{Fault, Rig, START, all_time, event};

fn delivery(records: Value) -> Delivery {
    serde_json::from_str(&json!({"Records": records}).to_string()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn admitted_requests_become_usage_in_their_own_hour() {
    let rig = Rig::new().await;
    for requests in [4, 5, 9, 0, 7] {
        rig.clock
            .advance(if requests == 0 { 27 * Time::HOUR } else { 0 });
        let request = Request::new(
            parse("u"),
            parse("api"),
            Amounts::from([(Name::requests(), requests)]),
        );
        assert_eq!(
            rig.limiter
                .acquire(&Namespace::default(), &[request])
                .await
                .unwrap()
                .allowed,
            requests != 9
        );
    }
    for _ in 0..2 {
        let event = rig.engine.stream().next(100).await.unwrap();
        assert!(rig.process(event).await.failures.is_empty());
    }
    let rows = rig.rows(UsageQuery::default()).await;
    let hours: Vec<_> = rows
        .iter()
        .map(|row| (row.start, row.consumed["requests"].quantity().floor()))
        .collect();
    assert_eq!(
        hours,
        [(parse(START), 9), (parse("2027-03-02T13:00:00Z"), 7)]
    );
}

#[tokio::test(start_paused = true)]
async fn the_sample_events_give_the_documented_page_and_metrics() {
    let rig = Rig::new().await;
    let sample = |text| rig.process(serde_json::from_str::<Delivery>(text).unwrap());
    let charges = include_str!("../../../../events/stream-charges.json");
    let first = sample(charges).await.lines;
    let figures =
        ["Records", "SkippedRecords", "Requests", "StreamLag"].map(|name| first[0][name].clone());
    assert_eq!(figures, [2, 0, 2, 1000]);
    let metrics = json!([{
        "Namespace": "Weir", "Dimensions": [["Stack", "Resource", "Unit"]],
        "Metrics": [{"Name": "Consumed", "Unit": "Count"}],
    }]);
    let aws = json!({"Timestamp": rig.clock.now().millis(), "CloudWatchMetrics": metrics});
    assert_eq!(
        first[2],
        json!({"_aws": aws, "Stack": "prod", "Resource": "chat", "Unit": "tokens", "Consumed": 730})
    );

    for nothing_new in [
        charges,
        include_str!("../../../../events/stream-expiry.json"),
    ] {
        let lines = sample(nothing_new).await.lines;
        assert_eq!(
            (
                lines.len(),
                &lines[0]["Requests"],
                &lines[0]["SkippedRecords"]
            ),
            (1, &json!(0), &json!(0))
        );
    }
    let row = |start, end, tokens| {
        let used = json!({"requests": 1, "tokens": tokens});
        json!({"entity": "key-1", "resource": "chat", "start": start, "end": end, "consumed": used, "direct": used})
    };
    let page = serde_json::to_value(rig.page(&UsageQuery::default()).await.unwrap()).unwrap();
    assert_eq!(
        page,
        json!({
            "items": [row("2027-03-01T09:00:00Z", START, 500), row(START, "2027-03-01T11:00:00Z", 230)],
            "next": null, "from": "2027-01-29T10:00:00Z", "to": "2027-03-01T11:00:00Z", "complete": true,
        })
    );
}

#[tokio::test(start_paused = true)]
async fn usage_is_exact_under_redelivery_and_failing_writes() {
    let mut failed_batches = 0;
    for seed in 0..4 {
        let rig = Rig::new().await;
        let mut rng = Rng::with_seed(seed);
        let history = History::random(&mut rng, 120);
        let faults = [
            None,
            None,
            None,
            None,
            Some(Fault::Fail),
            Some(Fault::LoseReply),
            Some(Fault::Deny),
        ];
        rig.wire.lock().unwrap().faults = (0..200)
            .map(|_| faults[rng.usize(..faults.len())])
            .collect();
        let mut next = 0;
        while next < history.records.len() {
            let from = next.saturating_sub(if rng.bool() { rng.usize(..10) } else { 0 });
            let to = history.records.len().min(from + rng.usize(1..25));
            let failed = rig.deliver(&history.records[from..to]).await.failures;
            failed_batches += usize::from(!failed.is_empty());
            next = failed.into_iter().min().unwrap_or(to);
        }
        rig.assert_matches(&history, all_time(UsageWindow::Hour))
            .await;
        assert!(!rig.is_behind().await);
    }
    assert!(failed_batches > 10);
}

#[tokio::test(start_paused = true)]
async fn a_redelivery_between_a_charge_and_its_refund_counts_neither() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("u/chat", parse(START), 5);
    history.charge("u/chat", parse(START), -5);
    rig.deliver(&history.records).await;
    rig.deliver(&history.records[1..]).await;
    rig.store_buckets(&history);
    assert_eq!(rig.rows(all_time(UsageWindow::Hour)).await, []);
}

#[tokio::test(start_paused = true)]
async fn work_unfinished_at_the_deadline_is_reported() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("a/chat", parse(START), 1);
    history.charge("b/chat", parse(START), 1);
    rig.wire.lock().unwrap().faults = vec![Some(Fault::Hang), None];
    let report = rig
        .process_within(event(&history.records), Duration::from_secs(1))
        .await;
    assert_eq!(report.failures, [1]);
    assert_eq!(report.lines[0]["Requests"], json!(1));
}

#[tokio::test(start_paused = true)]
async fn unreadable_records_are_skipped_and_the_rest_counted() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for entity in ["good", "newer", "no-old-image", "other-kind", "bad-key"] {
        history.charge(&format!("{entity}/chat"), parse(START), 1);
    }
    let mut records = serde_json::to_value(&history.records).unwrap();
    records[1]["dynamodb"]["NewImage"]["format"]["N"] = json!("3");
    records[2]["eventName"] = json!("MODIFY");
    records[3]["dynamodb"]["Keys"]["pk"]["S"] = json!("policy#default");
    records[4]["dynamodb"]["Keys"]["pk"]["S"] = json!("bucket#default");
    let report = rig
        .deliver(&serde_json::from_value::<Vec<_>>(records).unwrap())
        .await;
    assert!(report.failures.is_empty());
    assert_eq!(report.lines[0]["SkippedRecords"], json!(3));
    let skipped = report
        .lines
        .iter()
        .find(|line| line["event"] == "record-skipped")
        .unwrap();
    let cause = skipped["cause"].as_str().unwrap();
    assert!(cause.contains("format 3"), "{cause}");
    assert_eq!(
        *skipped,
        json!({
            "level": "ERROR", "event": "record-skipped", "sequence_number": "1", "cause": cause, "in_batch": 3,
            "record": skipped["record"].as_object().unwrap(),
        })
    );
    history.ledger.truncate(1);
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
}

#[tokio::test(start_paused = true)]
async fn records_that_are_no_stream_records_leave_the_others_counted() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("a/chat", parse(START), 1);
    history.charge("a/chat", parse(START), 2);
    let first = json!(history.records[0]);
    let last = json!(history.records[1]);
    let mut typeless = first.clone();
    let mut timeless = first.clone();
    typeless["dynamodb"]["NewImage"]["version"] = json!({"Z": 1});
    timeless["dynamodb"]["ApproximateCreationDateTime"] = json!(1e300);
    let bad = [json!(null), json!({"dynamodb": 7}), typeless, timeless];
    let report = rig
        .process(delivery([&[first][..], &bad, &[last]].concat().into()))
        .await;
    assert!(report.failures.is_empty());
    assert_eq!(report.logged_records(), json!(bad));
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
}

#[tokio::test(start_paused = true)]
async fn every_record_of_a_newer_format_is_logged_whole_and_repairs_later() {
    let rig = Rig::new().await;
    let mut history = History::default();
    (1..=14).for_each(|requests| history.charge("u/chat", parse(START), requests));
    let mut records = json!(history.records);
    (1..13).for_each(|at| records[at]["dynamodb"]["NewImage"]["format"]["N"] = json!("3"));
    let report = rig.process(delivery(records)).await;
    assert!(report.failures.is_empty());
    assert_eq!(report.lines[0]["Requests"], json!(15));
    // Stands in for a release that reads them.
    let readable = parse(
        &report
            .logged_records()
            .to_string()
            .replace(r#""format":{"N":"3"}"#, r#""format":{"N":"1"}"#),
    );
    let repaired = repair(rig.limiter.store(), &delivery(readable)).await;
    assert_eq!((repaired.records, repaired.problems.len()), (12, 0));
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_write_that_dynamodb_finds_invalid_is_logged_and_holds_nothing_up() {
    let rig = Rig::new().await;
    let mut history = History::default();
    ["a/chat", "b/chat", "a/chat"]
        .into_iter()
        .for_each(|item| history.charge(item, parse(START), 1));
    rig.wire.lock().unwrap().faults = vec![Some(Fault::Invalid)];
    let report = rig.deliver(&history.records).await;
    assert!(report.failures.is_empty());
    assert_eq!(report.lines[0]["SkippedRecords"], json!(2));
    assert_eq!(
        repair(rig.limiter.store(), &delivery(report.logged_records()))
            .await
            .added,
        2
    );
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_ttl_deletion_amid_a_batch_changes_no_usage() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("key-1/chat", parse(START), 2);
    history.charge("key-1/chat", parse(START), 3);
    history.expire("key-1/chat");
    history.charge("key-1/chat", parse::<Time>(START) + 3 * Time::DAY, 1);
    let report = rig.deliver(&history.records).await;
    assert!(report.failures.is_empty());
    assert_eq!(report.logged_records(), json!([]));
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_6_mb_batch_that_times_out_halfway_is_counted_once() {
    let rig = Rig::new().await;
    let mut history = History::default();
    (0..10_000).for_each(|at| history.charge(&format!("e{}/chat", at / 250), parse(START), 1));
    let text = serde_json::to_string(&event(&history.records)).unwrap();
    assert!(text.len() > 6 << 20, "{}", text.len());
    rig.wire.lock().unwrap().faults = [[Some(Fault::Hang); 20], [None; 20]].concat();
    let report = rig
        .process_within(
            serde_json::from_str::<Delivery>(&text).unwrap(),
            Duration::from_secs(1),
        )
        .await;
    assert_eq!(
        (report.failures[0], &report.lines[0]["Requests"]),
        (5000, &json!(5000))
    );
    assert!(
        rig.deliver(&history.records[4900..])
            .await
            .failures
            .is_empty()
    );
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
}

#[tokio::test(start_paused = true)]
async fn names_that_callers_choose_never_become_dimensions() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for number in 0..20 {
        history.charge(&format!("u/made-up-{number}"), parse(START), 1);
    }
    let unnamed = Aggregator::new(rig.limiter.clone(), String::new());
    let work = logged(async move { unnamed.process(event(&history.records)).await });
    let (_, lines) = tokio::spawn(work).await.unwrap();
    let [_, line] = &lines[..] else {
        panic!("{lines:?}")
    };
    assert_eq!(
        (&line["Resource"], &line["Consumed"]),
        (&json!("(other)"), &json!(20))
    );
    assert_eq!(
        line["_aws"]["CloudWatchMetrics"][0]["Dimensions"],
        json!([["Resource", "Unit"]])
    );
}
