//! Usage by local days, billing periods and totals, and whether it is complete.

use serde_json::{Value, json};
use weir_rules::Time;
use weir_tests::{Setup, Weir};

use super::parse::parse;

async fn deployment(entities: &str) -> Weir {
    Weir::start(Setup {
        policy: Some(format!(
            "{{limits: {{r: {{rate: 9000/min}}}}, entities: {entities}}}"
        )),
        start: "2027-01-01T00:00:00Z",
        ..Setup::default()
    })
    .await
}

/// `at` is a time in 2027, such as `03-14T18:30`.
async fn charge(weir: &Weir, entity: &str, at: &str, requests: u64) {
    weir.clock.set(parse(&format!("2027-{at}:00Z")));
    let request = json!({"entity": entity, "consume": {"requests": requests}});
    weir.post("acquire", request).await.expect(201);
}

fn short(time: &Value) -> &str {
    &time.as_str().unwrap()[5..16]
}

async fn pages(weir: &Weir, query: &str) -> Vec<Value> {
    let mut pages = vec![weir.get(&format!("usage?{query}")).await.expect(200).json];
    while let Some(next) = pages.last().unwrap()["next"].as_str() {
        let page = weir.get(&format!("usage?{query}&cursor={next}")).await;
        pages.push(page.expect(200).json);
    }
    pages
}

/// Each row as `ENTITY START END REQUESTS`. Pages of one row must give the same.
async fn rows(weir: &Weir, query: &str) -> Vec<String> {
    let mut listings = vec![];
    for limit in [1, 1000] {
        let pages = pages(weir, &format!("{query}&limit={limit}")).await;
        let items = pages
            .iter()
            .flat_map(|page| page["items"].as_array().unwrap());
        listings.push(Vec::from_iter(items.map(|row| {
            let entity = row["entity"].as_str().unwrap();
            format!(
                "{entity} {} {} {}",
                short(&row["start"]),
                short(&row["end"]),
                row["consumed"]["requests"]
            )
        })));
    }
    assert_eq!(listings[0], listings[1], "{query}");
    listings.remove(0)
}

async fn covered(weir: &Weir, query: &str) -> String {
    let page = pages(weir, query).await.remove(0);
    format!("{} {}", short(&page["from"]), short(&page["to"]))
}

#[tokio::test(start_paused = true)]
async fn days_and_months_follow_the_zone_and_hours_do_not() {
    let weir = deployment("{}").await;
    for (at, requests) in [
        ("03-14T04:59", 1),
        ("03-14T05:00", 2),
        ("03-15T04:00", 4),
        ("03-31T18:14", 8),
        ("03-31T18:15", 16),
    ] {
        charge(&weir, "u", at, requests).await;
    }
    weir.stream().await;
    assert_eq!(
        rows(&weir, "window=day&tz=America/New_York").await,
        [
            "u 03-13T05:00 03-14T05:00 1",
            "u 03-14T05:00 03-15T04:00 2",
            "u 03-15T04:00 03-16T04:00 4",
            "u 03-31T04:00 04-01T04:00 24"
        ]
    );
    let nepal = "window=month&tz=Asia/Kathmandu&from=1970-01-01T00:00:00Z&to=9999-01-01T00:00:00Z";
    assert_eq!(
        rows(&weir, nepal).await,
        [
            "u 02-28T18:15 03-31T18:15 15",
            "u 03-31T18:15 04-30T18:15 16"
        ]
    );
    assert_eq!(
        rows(&weir, "tz=Asia/Kathmandu").await,
        rows(&weir, "window=hour").await
    );
    let autumn = "window=day&tz=America/New_York&from=2027-11-07T12:00:00Z&to=2027-11-07T13:00:00Z";
    assert_eq!(covered(&weir, autumn).await, "11-07T04:00 11-08T05:00");

    let total = "window=total&from=2027-03-14T05:14:00Z&to=2027-03-31T18:01:00Z";
    assert_eq!(rows(&weir, total).await, ["u 03-14T05:00 03-31T18:15 14"]);
    assert_eq!(covered(&weir, total).await, "03-14T05:00 03-31T18:15");
    assert_eq!(
        rows(&weir, "window=total&from=2020-01-01T00:00:00Z").await,
        ["u 01-01T00:00 03-31T18:30 31"]
    );
}

#[tokio::test(start_paused = true)]
async fn each_entity_has_the_whole_periods_of_its_nearest_ancestor() {
    let weir = deployment(
        "{org: {billing: {day: 31, tz: Europe/Oslo}, cascade: false}, team: {parent: org, cascade: false},
          key: {parent: team, cascade: false}, own: {parent: org, billing: {day: 15}, cascade: false}}",
    )
    .await;
    for (at, requests) in [
        ("01-20T00:00", 1),
        ("02-27T22:59", 2),
        ("02-27T23:00", 4),
        ("03-20T00:00", 8),
    ] {
        for entity in ["key", "own", "stranger"] {
            charge(&weir, entity, at, requests).await;
        }
    }
    weir.stream().await;
    let query = "window=billing&from=2027-02-10T00:00:00Z&to=2027-02-28T00:00:00Z";
    let expected = [
        "key 01-30T23:00 02-27T23:00 2",
        "key 02-27T23:00 03-30T22:00 12",
        "own 01-15T00:00 02-15T00:00 1",
        "own 02-15T00:00 03-15T00:00 6",
        "stranger 02-01T00:00 03-01T00:00 6",
    ];
    assert_eq!(rows(&weir, query).await, expected);
    assert_eq!(covered(&weir, query).await, "01-15T00:00 03-30T22:00");
    let of_key = format!("{query}&entity=key");
    assert_eq!(rows(&weir, &of_key).await, expected[..2]);
    assert_eq!(covered(&weir, &of_key).await, "01-30T23:00 03-30T22:00");
}

#[tokio::test(start_paused = true)]
async fn a_page_is_incomplete_until_the_stream_catches_up() {
    let weir = deployment("{}").await;
    let complete = async |query: &str| pages(&weir, query).await.pop().unwrap()["complete"] == true;
    charge(&weir, "a", "02-20T10:00", 1).await;
    charge(&weir, "b", "02-20T10:00", 1).await;
    charge(&weir, "b", "02-21T10:00", 1).await;
    weir.stream().await;
    let march = "window=month&from=2027-03-01T00:00:00Z&entity";
    assert!(complete("window=day").await);

    charge(&weir, "a", "03-05T10:00", 1).await;
    assert!(!complete("window=day&limit=1").await);
    assert!(!complete(&format!("{march}=a")).await);
    assert!(complete(&format!("{march}=a&resource=other")).await);
    assert!(complete(&format!("{march}=b")).await);

    weir.stream().await;
    weir.wait(Time::DAY);
    assert!(complete("window=day&limit=1").await);
    assert!(complete(&format!("{march}=a")).await);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_of_the_first_release_goes_on_and_a_bad_query_is_named() {
    let weir = deployment("{}").await;
    charge(&weir, "u", "01-01T10:00", 1).await;
    charge(&weir, "u", "01-02T10:00", 2).await;
    weir.stream().await;
    let released = "eyJhc2tlZCI6WyJkZWZhdWx0IixudWxsLG51bGwsImRheSIsbnVsbCxudWxsXSwic3RhcnQiOiIyMDI3LTAxLTAyVDAwOjAwOjAwLjAwMFoiLCJzZXJpZXMiOnsicmVzb3VyY2UiOiJkZWZhdWx0IiwiZW50aXR5IjoidSJ9LCJmb2xsb3dpbmciOiIyMDI3LTAxLTAzVDAwOjAwOjAwLjAwMFoiLCJlbmQiOiIyMDI3LTAxLTAzVDAwOjAwOjAwLjAwMFoifQ";
    let page = weir
        .get(&format!("usage?window=day&cursor={released}"))
        .await
        .expect(200);
    assert_eq!(page["items"][0]["consumed"]["requests"], 2);
    assert_eq!(
        [short(&page["from"]), short(&page["to"])],
        ["12-02T00:00", "01-03T00:00"]
    );

    for (query, named) in [
        ("tz=Mars/Olympus", "Mars/Olympus"),
        ("window=week", "week"),
        (
            "window=total&from=2027-01-02T00:00:00Z&to=2027-01-01T00:00:00Z",
            "is after to",
        ),
        (
            &format!("window=day&tz=Asia/Kolkata&cursor={released}"),
            "another query",
        ),
    ] {
        weir.get(&format!("usage?{query}"))
            .await
            .expect_problem(400, "invalid-request")
            .naming(named);
    }
}
