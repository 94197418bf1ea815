//! Decimal places in policies and records: kept exactly, and never changed.

use serde_json::json;
use weir_rules::Namespace;
use weir_tests::{Reply, Weir};

const PLAIN: &str = "limits: { rpm: { rate: 60/min } }";
const WALLET: &str = "limits: { wallet: { unit: usd, capacity: 5, reset: never } }";

fn with_places(places: u8) -> String {
    format!("decimals: {{ usd: {places} }}\n{WALLET}")
}

async fn refused(weir: &Weir, route: &str, body: &str) -> Reply {
    weir.call("PUT", route, body)
        .await
        .expect_problem(400, "invalid-policy")
}

#[tokio::test]
async fn a_policy_comes_back_exactly_and_applying_that_changes_nothing() {
    let weir = Weir::with_policy(
        "
decimals: { usd: 9 }
prices: { usd: { tokens: 0.123456789012345678901/1M, requests: 1e-05 } }
limits:
  small: { unit: usd, capacity: 0.000001, reset: never }
  slow: { unit: usd, rate: 0.000000000001/s, capacity: 1 }
entities: { e: { limits: { large: { unit: usd, capacity: 999999.999999999, rolling: 1h } } } }",
    )
    .await;
    let document = weir.get("policy?revision=1").await.expect(200);
    assert_eq!(
        document["prices"]["usd"],
        json!({"tokens": "0.123456789012345678901/1M", "requests": "0.00001"})
    );
    assert_eq!(document["limits"]["small"]["capacity"], 0.000001);
    assert_eq!(
        document["entities"]["e"]["limits"]["large"]["capacity"],
        999999.999999999
    );
    let again = weir
        .call("PUT", "policy", &document.json.to_string())
        .await
        .expect(200);
    assert_eq!(
        [
            &again["revision"],
            &again["change_count"],
            &again["warnings"]
        ],
        [&json!(1), &json!(0), &json!([])]
    );
}

#[tokio::test]
async fn a_patch_keeps_every_digit_and_so_does_its_audit_entry() {
    let weir = Weir::with_policy(&with_places(6)).await;
    let patch = |capacity: &str| {
        format!(
            r#"{{"prices": {{"usd": {{"tokens": 0.123456789012345678901}}}},
                "limits": {{"a": {{"unit": "usd", "capacity": {capacity}, "reset": "never"}}, "b": {{"capacity": 1.0E7, "reset": "never"}}}}}}"#
        )
    };
    weir.call("PATCH", "entity?id=e", &patch("0.10000000000000000001"))
        .await
        .expect(400)
        .naming("at most 6 decimal places");
    weir.call("PATCH", "entity?id=e", &patch("999999999.999999"))
        .await
        .expect(200);
    weir.call("PATCH", "entity?id=e", &patch("1e-06"))
        .await
        .expect(200);
    let record = weir.get("entity?id=e").await;
    assert_eq!(record["prices"]["usd"]["tokens"], "0.123456789012345678901");
    assert_eq!(record["limits"]["b"]["capacity"], 10_000_000);
    let trail = weir.get("audit?entity=e").await;
    let change = &trail["items"][0]["changes"][0];
    assert_eq!(
        [&change["from"]["capacity"], &change["to"]["capacity"]],
        [999999999.999999, 0.000001]
    );
}

#[tokio::test]
async fn each_price_is_a_change_of_its_own() {
    let weir = Weir::with_policy("prices: { a: { x: 1, y: 2 }, b: { x: 1 } }").await;
    let reply = weir
        .call("PUT", "policy", "prices: { a: { x: 1, y: 3 }, b: null }")
        .await
        .expect(200);
    assert_eq!(
        reply["changes"],
        json!([{"path": "prices.a.y", "from": "2", "to": "3"}, {"path": "prices.b", "from": {"x": "1"}, "to": null}])
    );
}

#[tokio::test]
async fn places_stay_as_they_were_even_after_a_revision_without_the_unit() {
    let weir = Weir::with_policy(&with_places(2)).await;
    for between in [with_places(2), PLAIN.into()] {
        weir.policy(&between).await;
        for changed in [
            with_places(6),
            with_places(0),
            WALLET.into(),
            "units: [usd]".into(),
        ] {
            for route in ["policy", "policy?dry_run=true"] {
                refused(&weir, route, &changed)
                    .await
                    .naming("usd has had 2 decimal places");
            }
        }
    }
    refused(&weir, "entity?id=e", WALLET)
        .await
        .naming("usd has had 2 decimal places");
    weir.policy("decimals: { eur: 3 }").await;
    let known = weir
        .engine
        .endpoint()
        .store()
        .decimals(&Namespace::default())
        .await;
    assert_eq!(json!(known.unwrap()), json!({"eur": 3, "usd": 2}));
    weir.policy(&with_places(2)).await;
    weir.call("PUT", "/v1/other/policy", &with_places(6))
        .await
        .expect(200);
}

#[tokio::test]
async fn a_unit_that_any_revision_named_gets_no_places() {
    for naming in [
        WALLET,
        "units: [usd]",
        "prices: { usd: { tokens: 1 } }",
        &format!("entities: {{ e: {{ {WALLET} }} }}"),
    ] {
        let weir = Weir::new().await;
        for revision in 1..=20 {
            let other = format!("limits: {{ rpm: {{ rate: {revision}/min }} }}");
            weir.call(
                "PUT",
                "policy?prune=true",
                if revision == 17 { naming } else { &other },
            )
            .await
            .expect(200);
        }
        refused(&weir, "policy", &with_places(2))
            .await
            .naming("line 1, column 18: decimals.usd: revision 17 named usd");
        assert_eq!(weir.get("policy").await.header("etag"), Some("\"20\""));
    }
}

#[tokio::test]
async fn a_unit_that_a_record_names_or_named_gets_no_places() {
    let weir = Weir::with_policy(PLAIN).await;
    weir.call("PUT", "entity?id=e", WALLET).await.expect(200);
    refused(&weir, "policy", &with_places(2))
        .await
        .naming("entity \"e\" named usd");
    weir.call("DELETE", "entity?id=e", "").await.expect(200);
    refused(&weir, "policy", &with_places(2))
        .await
        .naming("an entity record named usd");
}

#[tokio::test]
async fn decimals_stay_while_a_stored_record_names_the_unit() {
    let weir = Weir::with_policy(&with_places(2)).await;
    weir.call("PUT", "entity?id=e", WALLET).await.expect(200);
    refused(&weir, "policy", PLAIN)
        .await
        .naming("decimals: { usd: 2 }");
    weir.call("DELETE", "entity?id=e", "").await.expect(200);
    weir.policy(PLAIN).await;
}

#[tokio::test]
async fn a_record_that_an_apply_overwrites_leaves_its_units_whole() {
    let weir = Weir::with_policy(PLAIN).await;
    weir.call("PUT", "entity?id=e", WALLET).await.expect(200);
    weir.policy("entities: { e: }").await;
    refused(&weir, "policy", &with_places(2))
        .await
        .naming("an entity record named usd");
}

#[tokio::test]
async fn at_most_64_units_ever_have_places() {
    let listing = |units: std::ops::Range<u8>| {
        let decimals: serde_json::Value = units.map(|n| (format!("u{n}"), json!(2))).collect();
        json!({"decimals": decimals}).to_string()
    };
    let weir = Weir::with_policy(&listing(0..64)).await;
    refused(&weir, "policy", &listing(0..65))
        .await
        .naming("lists 65 units");
    refused(&weir, "policy", &listing(64..65))
        .await
        .naming("65 units have decimal places");
}
