//! Usage queries: filters, ranges, pages and cursors.

use fastrand::Rng;
use weir_aggregation::usage;
use weir_api::{UsageQuery, UsageWindow};
use weir_limiter::{Clock, Error};
use weir_rules::Time;

use super::history::History;
use super::parse::parse;
use super::rig::{Rig, START, all_time};

const WINDOWS: [UsageWindow; 3] = [UsageWindow::Hour, UsageWindow::Day, UsageWindow::Month];

#[tokio::test(start_paused = true)]
async fn small_pages_join_up_to_the_ledger_under_every_filter() {
    let rig = Rig::new().await;
    let mut rng = Rng::with_seed(7);
    let history = History::random(&mut rng, 100);
    rig.deliver(&history.records).await;
    for window in WINDOWS {
        for (entity, resource) in [
            (None, None),
            (Some("a"), None),
            (None, Some("chat")),
            (Some("é"), Some("chat-2")),
        ] {
            let entity = entity.map(parse);
            let resource = resource.map(parse);
            let limit = Some(rng.usize(1..6));
            let query = UsageQuery {
                entity,
                resource,
                limit,
                ..all_time(window)
            };
            rig.assert_matches(&history, query.clone()).await;
            let from = history.ledger[rng.usize(..30)].0;
            let to = history.ledger[rng.usize(70..100)].0;
            rig.assert_matches(
                &history,
                UsageQuery {
                    from: Some(from),
                    to: Some(to),
                    ..query
                },
            )
            .await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn days_wider_than_one_read_keep_their_order_and_their_shards_together() {
    let rig = Rig::new().await;
    let mut history = History::default();
    let mut rng = Rng::with_seed(1);
    for number in 0..400 {
        let at = parse::<Time>(START) + [0, 1, 1, 7, 7, 48][rng.usize(..6)] * Time::HOUR;
        history.charge(
            &format!("e{}/{}", number % 350, ["api", "chat", "chat"][number % 3]),
            at,
            1,
        );
    }
    for shard in 0..128 {
        history.charge(&format!("e2/chat/{shard}"), parse(START), 1);
    }
    rig.deliver(&history.records).await;
    for window in WINDOWS {
        for (entity, resource) in [(None, None), (None, Some("chat")), (Some("e2"), None)] {
            let entity = entity.map(parse);
            let resource = resource.map(parse);
            rig.assert_matches(
                &history,
                UsageQuery {
                    entity,
                    resource,
                    limit: Some(170),
                    ..all_time(window)
                },
            )
            .await;
        }
    }
    assert!(rig.take_calls("Scan").is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_default_range_is_31_days_of_whole_windows_and_skips_empty_days() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for (at, requests) in [
        ("01-01T00:00", 1),
        ("01-29T09:59", 2),
        ("01-29T10:00", 4),
        ("03-01T10:59", 8),
    ] {
        history.charge("u/chat", parse(&format!("2027-{at}:00Z")), requests);
    }
    history.charge("u/chat", parse("2027-03-01T11:00:00Z"), 16);
    rig.deliver(&history.records).await;
    rig.store_buckets(&history);
    for (window, expected) in WINDOWS.into_iter().zip([[4, 8], [6, 24], [7, 24]]) {
        let page = rig
            .page(&UsageQuery {
                entity: Some(parse("u")),
                window,
                ..UsageQuery::default()
            })
            .await
            .unwrap();
        assert_eq!(
            page.items
                .iter()
                .map(|row| row.consumed["requests"].quantity().floor())
                .collect::<Vec<_>>(),
            expected
        );
        assert!(page.next.is_none() && rig.take_calls("Query").len() <= 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cursor_keeps_its_range_and_serves_no_other_query() {
    let rig = Rig::new().await;
    let mut history = History::default();
    for hour in [-1, 0, 1] {
        history.charge("u/chat", parse::<Time>(START) + hour * Time::HOUR, 1);
    }
    rig.deliver(&history.records).await;
    let first = UsageQuery {
        limit: Some(1),
        ..UsageQuery::default()
    };
    let second = UsageQuery {
        cursor: rig.page(&first).await.unwrap().next,
        ..first
    };
    rig.clock.advance(40 * Time::DAY);
    assert_eq!(
        rig.rows(second.clone())
            .await
            .iter()
            .map(|row| row.start)
            .collect::<Vec<_>>(),
        [parse(START)]
    );

    let elsewhere = usage(
        rig.limiter.store(),
        &parse("other"),
        &second,
        rig.clock.now(),
    )
    .await;
    assert!(matches!(elsewhere, Err(Error::InvalidRequest(_))));
    for bad in [
        UsageQuery {
            entity: Some(parse("u")),
            ..second.clone()
        },
        UsageQuery {
            window: UsageWindow::Day,
            ..second.clone()
        },
        UsageQuery {
            cursor: Some("e30".into()),
            ..second.clone()
        },
        UsageQuery {
            limit: Some(0),
            ..second
        },
        UsageQuery {
            from: Some(Time::END),
            to: Some(parse(START)),
            ..UsageQuery::default()
        },
    ] {
        assert!(
            matches!(rig.page(&bad).await, Err(Error::InvalidRequest(_))),
            "{bad:?}"
        );
    }
}
