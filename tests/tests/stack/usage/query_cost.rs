//! What a query of a whole namespace reads.

use weir_api::{UsageQuery, UsageWindow};
use weir_rules::Time;

use super::history::History;
use super::parse::parse;
use super::rig::{Rig, START};

const ENTITIES: usize = 300;

#[tokio::test(start_paused = true)]
async fn totals_and_billing_periods_read_each_snapshot_once_however_many_pages_they_take() {
    let rig = Rig::new().await;
    let now = parse::<Time>(START) + 5 * Time::DAY;
    let mut history = History::default();
    for at in [now - 20 * Time::HOUR, now] {
        for number in 0..ENTITIES {
            history.charge(&format!("e{number}/chat"), at, 1);
        }
    }
    rig.deliver(&history.records).await;
    rig.store_buckets(&history);
    rig.clock.set(now);
    for (window, limit, records) in [
        (UsageWindow::Total, 1000, 0),
        (UsageWindow::Total, 100, 0),
        (UsageWindow::Billing, 1000, ENTITIES),
    ] {
        rig.take_calls("");
        let query = UsageQuery {
            window,
            from: Some(now - Time::DAY),
            limit: Some(limit),
            ..UsageQuery::default()
        };
        let rows = rig.rows(query).await;
        assert_eq!(rows.len(), ENTITIES);
        assert!(
            rows.iter()
                .all(|row| row.consumed["requests"].quantity().floor() == 2)
        );

        let calls = std::mem::take(&mut rig.wire.lock().unwrap().calls);
        let gets = calls.iter().filter(|(operation, _)| operation != "Query");
        let keys = String::from_iter(gets.map(|(_, body)| body.to_string()));
        let read = |kind: &str| keys.matches(&format!("\"{kind}#")).count();
        // A page may read up to 16 series that it has no room for.
        let most = ENTITIES + 16 * ((ENTITIES - 1) / limit);
        assert!(
            (2 * ENTITIES..=2 * most).contains(&read("usage")),
            "{window} read {}",
            read("usage")
        );
        assert!(read("bucket") <= most, "{window} read {}", read("bucket"));
        assert_eq!(read("entity"), records);
        assert!(
            calls.len() < ENTITIES,
            "{window} made {} calls",
            calls.len()
        );
    }
}
