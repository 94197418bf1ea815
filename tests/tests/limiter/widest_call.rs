//! The size limits of a deciding call, all at once.

use serde_json::{Map, Value, json};
use weir_tests::Weir;

use crate::setups::alone;

const MOST: u64 = 1_000_000_000_000_000;

/// 256 bytes, nearly all of which JSON escapes.
fn id(kind: char, number: usize) -> String {
    format!("{kind}{number:02}{}", "\"".repeat(253))
}

fn unit(number: usize) -> String {
    format!("u{number:063}")
}

fn amounts(first: usize, amount: u64) -> Map<String, Value> {
    (first..first + 8)
        .map(|number| (unit(number), json!(amount)))
        .collect()
}

async fn deployment() -> Weir {
    let limit = |n| {
        (
            format!("l{n:063}"),
            json!({"unit": unit(n), "capacity": MOST, "reset": "@daily"}),
        )
    };
    let entity = |n| {
        (
            id('e', n),
            if n < 3 {
                json!({"parent": id('e', n + 1)})
            } else {
                json!({})
            },
        )
    };
    let policy = json!({
        "units": Vec::from_iter((0..256).map(unit)),
        "limits": Map::from_iter((0..8).map(limit)),
        "entities": Map::from_iter((0..4).map(entity)),
    });
    alone(&policy.to_string()).await
}

#[tokio::test(start_paused = true)]
async fn the_widest_keyed_acquire_is_replayed_and_settled() {
    let weir = deployment().await;
    let request =
        |n| json!({"entity": id('e', 0), "resource": id('r', n), "consume": amounts(0, MOST)});
    let mut body = request(0);
    body["also"] = (1..16).map(request).collect();
    let key = "k".repeat(256);
    let keyed = async || {
        weir.call_with(
            "POST",
            "acquire",
            &[("idempotency-key", &key)],
            &body.to_string(),
        )
        .await
    };
    let first = keyed().await.expect(201);
    let again = keyed().await.expect(201);
    assert_eq!(first["limits"].as_array().unwrap().len(), 512);
    assert!(
        again["replayed"] == true
            && again["limits"] == first["limits"]
            && again["lease"] == first["lease"]
    );

    let consumed = amounts(0, MOST - 1);
    let settlement = json!({"lease": first["lease"], "consumed": consumed, "also": vec![json!({"consumed": consumed}); 15]});
    assert!(settlement.to_string().len() > 64 << 10);
    weir.post("settle", settlement).await.expect(200);
    assert_eq!(
        weir.remaining(&id('e', 3), &id('r', 15), &format!("l{:063}", 7))
            .await,
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_may_charge_and_settle_128_units_of_one_bucket() {
    let weir = deployment().await;
    let each = |field: &str, first: usize, amount| {
        Vec::from_iter((1..16).map(|n| json!({field: amounts(first + 8 * n, amount)})))
    };
    let body =
        json!({"entity": id('e', 0), "consume": amounts(0, 5), "also": each("consume", 0, 5)});
    let lease = weir.post("acquire", body).await.expect(201)["lease"].clone();
    let settlement = |first, amount| json!({"lease": lease, "consumed": amounts(first, amount), "also": each("consumed", first, amount)});
    weir.post("settle", settlement(0, 3)).await.expect(200);
    weir.stream().await;
    let usage = weir.get("usage?window=day").await;
    assert!(
        usage["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["consumed"][unit(127)] == 3)
    );
    for call in weir.wire.take_calls() {
        let updates = call.request["TransactItems"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|action| &action["Update"]);
        let expressions = updates
            .chain([&call.request])
            .filter_map(|update| update["UpdateExpression"].as_str());
        assert!(expressions.map(str::len).all(|bytes| bytes <= 4096));
    }

    let body =
        json!({"entity": id('e', 0), "consume": amounts(0, 5), "also": each("consume", 0, 5)});
    let lease = weir.post("acquire", body).await.expect(201)["lease"].clone();
    weir.post("release", json!({"lease": lease}))
        .await
        .expect(200);
}
