//! Snapshots that version 0.1 wrote, and the records from either side of the upgrade.

use serde_json::{Value, json};
use weir_aggregation::repair;
use weir_api::UsageWindow;
use weir_rules::Time;

use super::history::History;
use super::parse::parse;
use super::rig::{Rig, all_time, event};

/// Requests of 1, 2, 4 and so on. The first two are on 1 March, and the rest on the 2nd.
fn history() -> History {
    let mut history = History::default();
    let times = [
        "01T09:00", "01T09:01", "02T10:00", "02T10:01", "02T10:02", "02T10:03", "02T10:04",
        "02T11:00",
    ];
    for (number, at) in times.into_iter().enumerate() {
        history.charge(
            "u/chat",
            parse::<Time>(&format!("2027-03-{at}:00Z")),
            1 << number,
        );
    }
    history
}

/// A snapshot as version 0.1 stores it, with `range` as the last range of the running total that it counted.
fn hourly(day: u8, cell: &str, requests: u32, version: u32, range: [u32; 2]) -> Value {
    let number = |number: u32| json!({"N": number.to_string()});
    json!({
        "pk": {"S": "usage#default\x1fu"}, "sk": {"S": format!("2027-03-0{day}\x1fchat\x1fu\x1f")},
        "list": {"S": "usage#default\x1f0"}, "format": number(1), "version": number(version),
        "reach": number(range[1]), "length": number(range[1] - range[0]), cell: number(requests),
    })
}

fn of_u() -> weir_api::UsageQuery {
    weir_api::UsageQuery {
        entity: Some(parse("u")),
        ..all_time(UsageWindow::Hour)
    }
}

#[tokio::test(start_paused = true)]
async fn the_hour_of_the_upgrade_is_counted_once_wherever_the_stream_resumes() {
    for (resumed_at, size) in [(4, 1), (4, 9), (3, 2), (0, 1), (0, 9)] {
        let mut rig = Rig::new().await;
        let history = history();
        rig.put(&hourly(1, "c09requests", 3, 2, [0, 3]));
        rig.put(&hourly(2, "c10requests", 12, 4, [3, 15]));
        for from in [resumed_at, 0] {
            for batch in history.records[from..].chunks(size) {
                assert!(rig.deliver(batch).await.failures.is_empty());
            }
            rig.assert_matches(&history, of_u()).await;
            assert!(!rig.is_behind().await);
            rig.restart();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_version_0_1_gave_up_on_is_repaired_once() {
    let rig = Rig::new().await;
    let history = history();
    // It missed the last record of the first day, and the second and third of the next.
    rig.put(&hourly(1, "c09requests", 1, 1, [0, 1]));
    let mut second_day = hourly(2, "c10requests", 36, 6, [31, 63]);
    second_day["earlier"] = json!({"S": "[[3,7]]"});
    rig.put(&second_day);
    rig.deliver(&history.records[6..]).await;
    for (saved, added) in [(4..6, 1), (0..5, 2), (0..8, 0)] {
        let repaired = repair(rig.limiter.store(), &event(&history.records[saved]).into()).await;
        assert_eq!((repaired.added, repaired.problems.len()), (added, 0));
    }
    rig.assert_matches(&history, of_u()).await;
    assert!(!rig.is_behind().await);
}
