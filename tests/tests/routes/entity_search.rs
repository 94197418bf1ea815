//! `GET /entities` with `prefix` and `usage_days`.

use std::collections::BTreeMap;

use serde_json::json;
use weir_rules::Time;
use weir_tests::Weir;

const POLICY: &str = "limits: { r: { rate: 5/min } }";

async fn charge(weir: &Weir, entity: &str, resource: &str) {
    let body = json!({"entity": entity, "resource": resource});
    weir.post("acquire", body).await.expect(201);
}

async fn record(weir: &Weir, id: &str) {
    let route = format!("entity?id={id}");
    weir.call("PUT", &route, "{}").await.expect(200);
}

/// Every page's ids, each with whether it has a record.
async fn all(weir: &Weir, query: &str, limit: usize) -> Vec<(String, bool)> {
    let mut found = vec![];
    let mut cursor = String::new();
    loop {
        let route = format!("entities?{query}&limit={limit}{cursor}");
        let page = weir.get(&route).await.expect(200);
        let rows = page["items"].as_array().unwrap();
        assert!(rows.len() <= limit);
        for row in rows {
            found.push((row["id"].as_str().unwrap().into(), row["no_record"] != true));
        }
        match page["next"].as_str() {
            Some(next) => cursor = format!("&cursor={next}"),
            None => return found,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn records_and_entities_with_usage_come_once_each_in_order_of_id() {
    let weir = Weir::with_policy(POLICY).await;
    let mut expected = BTreeMap::new();
    for number in 0..180 {
        let id = format!("k{number}");
        if number % 9 == 0 {
            record(&weir, &id).await;
        }
        if number % 18 != 0 {
            charge(&weir, &id, "chat").await;
        }
        if number % 4 != 0 {
            charge(&weir, &id, "chat 2").await;
        }
        expected.insert(id, number % 9 == 0);
    }
    weir.stream().await;
    weir.wire.take_calls();
    for (prefix, limit) in [("k", 7), ("k", 1000), ("k1", 5), ("k9", 2), ("k18", 1)] {
        let mut expected = Vec::from_iter(expected.clone());
        expected.retain(|(id, _)| id.starts_with(prefix));
        let query = format!("prefix={prefix}&usage_days=1");
        assert_eq!(all(&weir, &query, limit).await, expected, "{query}");
        expected.retain(|(_, has_record)| *has_record);
        let query = format!("prefix={prefix}");
        assert_eq!(all(&weir, &query, limit).await, expected, "{query}");
    }
    assert_eq!(
        all(&weir, "usage_days=1", 30).await,
        Vec::from_iter(expected)
    );
    assert_eq!(all(&weir, "prefix=K&usage_days=1", 30).await, []);
    let calls = weir.wire.take_calls();
    assert!(calls.iter().all(|call| call.operation == "Query"));
}

#[tokio::test(start_paused = true)]
async fn usage_days_counts_utc_days_that_end_today() {
    let weir = Weir::with_policy(POLICY).await;
    charge(&weir, "old", "chat").await;
    weir.wait(2 * Time::DAY);
    charge(&weir, "new", "chat").await;
    weir.stream().await;
    assert_eq!(
        all(&weir, "usage_days=2", 10).await,
        [("new".into(), false)]
    );
    assert_eq!(all(&weir, "usage_days=3", 10).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_search_that_cannot_be_made_is_refused_with_its_cause() {
    let weir = Weir::with_policy(POLICY).await;
    for resource in 0..600 {
        charge(&weir, "busy", &format!("r{resource}")).await;
    }
    weir.stream().await;
    for (query, cause) in [
        ("usage_days=0", "from 1 to 31"),
        ("usage_days=32", "from 1 to 31"),
        ("parent=a&prefix=b", "parent"),
        ("prefix=%1F", "is not an id"),
        ("usage_days=1&limit=1", "too many resources"),
    ] {
        let problem = weir.get(&format!("entities?{query}")).await.expect(400);
        let detail = problem["detail"].as_str().unwrap();
        assert!(detail.contains(cause), "{query}: {detail}");
    }
}
