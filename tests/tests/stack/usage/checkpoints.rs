//! Snapshots are written once a quarter of an hour, and usage is exact all the same.

use fastrand::Rng;
use serde_json::json;
use weir_aggregation::{Delivery, repair};
use weir_api::UsageWindow;
use weir_local::TABLE;
use weir_rules::Time;

use super::history::History;
use super::parse::parse;
use super::rig::{Fault, Rig, START, all_time, event};

async fn total(rig: &Rig) -> i128 {
    let rows = rig.rows(all_time(UsageWindow::Month)).await;
    let amounts = rows.iter().flat_map(|row| row.consumed.values());
    amounts.map(|amount| amount.quantity().floor()).sum()
}

#[tokio::test(start_paused = true)]
async fn a_quarter_costs_one_read_and_one_write_and_its_usage_does_not_trail() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for minute in 0..60 {
        history.charge("u/chat", parse::<Time>(START) + minute * Time::MINUTE, 1);
        rig.deliver(&history.records[minute as usize..]).await;
    }
    let calls = std::mem::take(&mut rig.wire.lock().unwrap().calls);
    let on_usage = calls
        .iter()
        .filter(|(_, body)| body.to_string().contains("usage#"));
    let operations = Vec::from_iter(on_usage.map(|(operation, _)| &operation[..3]));
    assert_eq!(
        operations,
        ["Upd", "Get", "Upd", "Get", "Upd", "Get", "Upd"]
    );
    history.charge("u/chat", parse("2027-03-01T10:59:59Z"), 40);
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
    assert!(!rig.is_behind().await);
}

#[tokio::test(start_paused = true)]
async fn a_busy_day_of_two_units_stays_near_one_write_unit_and_is_kept_for_400_days() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for quarter in 0..96 {
        let at = parse::<Time>("2027-03-01T00:00:00Z") + quarter * 15 * Time::MINUTE;
        history.write("u/chat", at, "requests", 45, true);
        history.write("u/chat", at, "tokens", 54_321, true);
    }
    rig.deliver(&history.records).await;
    let scan = json!({"TableName": TABLE}).to_string();
    let page: serde_json::Value = parse(&rig.engine.call("Scan", scan.as_bytes()).1);
    let snapshot = &page["Items"][0];
    let bytes = snapshot["readings"]["B"].as_str().unwrap().len() * 3 / 4;
    assert!(bytes < 900, "{bytes} bytes");
    let expiry = parse::<Time>("2028-04-05T00:00:01Z").millis() / 1000;
    assert_eq!(snapshot["ttl"]["N"], expiry.to_string());
}

#[tokio::test(start_paused = true)]
async fn a_query_can_tell_that_the_stream_is_behind_and_keeps_the_total() {
    for gap in [20 * Time::MINUTE, 3 * Time::DAY] {
        let rig = Rig::new().await;
        let mut history = History::default();
        history.charge("u/chat", parse(START), 1);
        rig.deliver(&history.records).await;
        history.charge("u/chat", parse(START), 2);
        history.charge("u/chat", parse::<Time>(START) + gap, 4);
        rig.store_buckets(&history);
        assert_eq!((total(&rig).await, rig.is_behind().await), (7, true));
        rig.deliver(&history.records[1..]).await;
        rig.assert_matches(&history, all_time(UsageWindow::Hour))
            .await;
        assert!(!rig.is_behind().await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_bucket_is_behind_until_the_stream_tells_of_it() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("u/chat", parse(START), 1);
    rig.deliver(&history.records).await;
    history.charge("u/chat", parse(START), 2);
    history.expire("u/chat");
    assert_eq!((total(&rig).await, rig.is_behind().await), (1, true));
    rig.deliver(&history.records[1..]).await;
    assert_eq!((total(&rig).await, rig.is_behind().await), (3, false));
}

#[tokio::test(start_paused = true)]
async fn a_refund_in_a_later_quarter_does_not_hide_that_the_stream_is_behind() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("u/chat", parse(START), 1);
    rig.deliver(&history.records).await;
    history.charge("u/chat", parse(START), 5);
    history.charge("u/chat", parse::<Time>(START) + Time::HOUR, -5);
    rig.store_buckets(&history);
    assert!(rig.is_behind().await);
}

/// A top-up or a regroup makes an item that has no counters yet. A shard gets the time of its generation.
fn expire_and_make_again(history: &mut History) {
    let mut image = history.images["u/chat"].clone();
    let attributes = image.as_object_mut().unwrap();
    attributes.retain(|name, _| !name.contains(':'));
    history.expire("u/chat");
    history.images.insert("u/chat".into(), image);
}

#[tokio::test(start_paused = true)]
async fn an_item_that_was_made_again_with_its_old_time_hides_no_usage() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("u/chat", parse(START), 7);
    rig.deliver(&history.records).await;
    expire_and_make_again(&mut history);
    rig.store_buckets(&history);
    assert_eq!((total(&rig).await, rig.is_behind().await), (7, true));
}

#[tokio::test(start_paused = true)]
async fn a_bucket_that_was_made_again_does_not_end_a_quarter_of_its_last_life() {
    let rig = Rig::new().await;
    let mut history = History::default();
    history.charge("u/chat", parse(START), 7);
    rig.deliver(&history.records).await;
    expire_and_make_again(&mut history);
    history.charge("u/chat", parse::<Time>(START) + 3 * Time::DAY, 2);
    rig.deliver(&history.records[2..]).await;
    rig.store_buckets(&history);
    assert_eq!((total(&rig).await, rig.is_behind().await), (9, true));
}

/// Two clocks, 40 s apart, through two midnights and an idle day.
fn skewed(rng: &mut Rng) -> History {
    let mut history = History::default();
    for edge in ["01T23:45", "02T00:00", "02T00:15", "02T09:00", "04T00:00"] {
        let edge = parse::<Time>(&format!("2027-03-{edge}:00Z"));
        for second in (-50..30).step_by(5) {
            let at = edge + (second + [0, 40][rng.usize(..2)]) * Time::SECOND;
            let item = ["a/chat", "a/chat/1"][rng.usize(..2)];
            history.write(item, at, "tokens", rng.i128(-2..5), rng.bool());
        }
    }
    history
}

#[tokio::test(start_paused = true)]
async fn skewed_clocks_restarts_and_redelivery_count_each_write_once() {
    for seed in 0..4 {
        let mut rig = Rig::new().await;
        let mut rng = Rng::with_seed(seed);
        let mut history = skewed(&mut rng);
        history.expire("a/chat");
        for size in [1, 7, 3] {
            for batch in history.records.chunks(size) {
                if rng.u8(..5) == 0 {
                    rig.restart();
                }
                assert!(rig.deliver(batch).await.failures.is_empty());
            }
            rig.assert_matches(&history, all_time(UsageWindow::Hour))
                .await;
            assert!(!rig.is_behind().await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn lost_records_misplace_usage_until_they_are_repaired_in_any_order() {
    for seed in 0..6 {
        let rig = Rig::new().await;
        let mut rng = Rng::with_seed(seed);
        let mut history = skewed(&mut rng);
        for item in ["a/chat", "a/chat/1"] {
            history.write(item, parse("2027-03-05T12:00:00Z"), "tokens", 1, true);
        }
        let mut given_up = vec![];
        for batch in history.records.chunks(6) {
            let counted = [0, rng.usize(..batch.len()), batch.len()][rng.usize(..3)];
            rig.deliver(&batch[..counted]).await;
            given_up.extend((counted < batch.len()).then(|| Delivery::from(event(batch))));
        }
        rig.store_buckets(&history);
        let hours = all_time(UsageWindow::Hour);
        assert_ne!(rig.rows(hours.clone()).await, history.rows(&hours));
        rng.shuffle(&mut given_up);
        let faults = (0..40).map(|_| (rng.u8(..4) == 0).then_some(Fault::LoseReply));
        rig.wire.lock().unwrap().faults = faults.collect();
        rig.wire.lock().unwrap().calls.clear();
        let store = rig.limiter.store();
        for batch in &given_up {
            let rivals = tokio::join!(repair(store, batch), repair(store, batch));
            assert!(rivals.0.problems.is_empty() && rivals.1.problems.is_empty());
        }
        let calls = std::mem::take(&mut rig.wire.lock().unwrap().calls);
        let mut reads = calls
            .iter()
            .filter(|(operation, _)| operation != "UpdateItem");
        assert!(
            reads.all(|(operation, body)| operation == "BatchGetItem"
                && !body.to_string().contains("usage#"))
        );
        rig.assert_matches(&history, hours).await;
        assert!(!rig.is_behind().await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_record_between_two_days_loses_no_usage() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for (hours, requests) in [(0, 1), (0, 2), (72, 4), (73, 8)] {
        history.charge(
            "u/chat",
            parse::<Time>(START) + hours * Time::HOUR,
            requests,
        );
    }
    for position in [0, 1, 3] {
        rig.deliver(&history.records[position..=position]).await;
    }
    rig.store_buckets(&history);
    assert_eq!((total(&rig).await, rig.is_behind().await), (15, true));
    repair(rig.limiter.store(), &event(&history.records[2..3]).into()).await;
    rig.assert_matches(&history, all_time(UsageWindow::Hour))
        .await;
    assert!(!rig.is_behind().await);
}
