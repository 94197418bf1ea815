//! What an apply warns of.

use weir_tests::Weir;

/// Each warning has its path and these words, in a dry run and in the apply alike.
async fn warns(old: &str, new: &str, expected: &[(&str, &str)]) {
    let weir = Weir::with_policy(old).await;
    for route in ["policy?prune=true&dry_run=true", "policy?prune=true"] {
        let reply = weir.call("PUT", route, new).await.expect(200);
        let found = reply["warnings"].as_array().unwrap();
        assert_eq!(found.len(), expected.len(), "{new}: {found:#?}");
        for (warning, (path, words)) in found.iter().zip(expected) {
            assert!(
                warning["path"] == *path && warning["message"].as_str().unwrap().contains(words),
                "{new}: {warning}"
            );
        }
    }
}

fn limit(keys: &str) -> String {
    format!("limits: {{ a: {{ {keys} }} }}")
}

const QUOTA: &str = "capacity: 5, reset: billing";

#[tokio::test]
async fn a_limit_that_will_start_full() {
    let rate = &limit("rate: 5/h");
    warns(
        rate,
        "limits: { b: { rate: 5/h } }",
        &[("limits.b", "start full: it is new")],
    )
    .await;
    warns(
        rate,
        &limit("rate: 5/h, unit: tokens"),
        &[("limits.a", "it counted requests, and now counts tokens")],
    )
    .await;
    warns(
        rate,
        &limit("capacity: 5, rolling: 1h"),
        &[(
            "limits.a",
            "it was a rate limit, and is now a rolling limit",
        )],
    )
    .await;
}

#[tokio::test]
async fn a_soft_limit_that_becomes_enforced() {
    let soft = limit("rate: 5/h, soft: true");
    warns(&soft, &limit("rate: 5/h"), &[("limits.a", "in debt")]).await;
    let overridden = format!("{}\nplans: {{ trial: {{ {soft} }} }}", limit("rate: 5/h"));
    warns(
        &overridden,
        &overridden.replace(&soft, ""),
        &[("limits.a", "in debt")],
    )
    .await;
}

#[tokio::test]
async fn a_removed_quota_that_may_hold_credit() {
    let quota = &limit(QUOTA);
    warns(quota, "{}", &[("limits.a", "may hold credit")]).await;
    warns(
        quota,
        &format!("{quota}\nresources: {{ r: {{ limits: {{ a: null }} }} }}"),
        &[("resources.r.limits.a", "may hold credit")],
    )
    .await;
    warns(
        quota,
        &limit("rate: 5/h"),
        &[("limits.a", "may hold credit"), ("limits.a", "start full")],
    )
    .await;
    warns(
        &format!("entities: {{ e: {{ {quota} }} }}"),
        "{}",
        &[("entities.e.limits.a", "may hold credit")],
    )
    .await;
}

#[tokio::test]
async fn a_move_to_another_plan_by_a_record_a_prefix_or_a_parent() {
    let plans = format!(
        "plans: {{ paid: {{ {} }}, free: {{}}, x: {{ child_plan: paid }}, y: {{ child_plan: free }} }}",
        limit(QUOTA)
    );
    let lost = [("plans.paid.limits.a", "may hold credit")];
    for (old, new) in [
        (
            "entities: { e: { plan: paid } }",
            "entities: { e: { plan: free } }",
        ),
        ("prefixes: { k: paid }", "prefixes: { k: free }"),
        (
            "entities: { e: { plan: x } }",
            "entities: { e: { plan: y } }",
        ),
    ] {
        warns(
            &format!("{plans}\n{old}"),
            &format!("{plans}\n{new}"),
            &lost,
        )
        .await;
    }
    warns(
        &plans,
        &plans.replace("child_plan: paid", "child_plan: free"),
        &lost,
    )
    .await;
}

#[tokio::test]
async fn what_keeps_its_balance_draws_no_warning() {
    for (old, new) in [
        (limit("rate: 5/h"), limit("rate: 9/min")),
        (limit("rate: 5/h"), "{}".into()),
        (limit("rate: 5/h, shadow: true"), limit("rate: 5/h")),
        (limit(QUOTA), limit("capacity: 9, reset: never")),
        (
            limit(QUOTA),
            format!("{0}\nresources: {{ r: {{ {0} }} }}", limit(QUOTA)),
        ),
        ("{}".into(), limit("capacity: 0, reset: never")),
    ] {
        warns(&old, &new, &[]).await;
    }
    let first = Weir::new().await.call("PUT", "policy", &limit(QUOTA)).await;
    assert_eq!(first["warnings"], serde_json::json!([]));
}

#[tokio::test]
async fn past_a_hundred_warnings_the_last_says_that_there_are_more() {
    let weir = Weir::with_policy("{}").await;
    let resources = (0..150).map(|n| format!("  r{n}: {{ {} }}\n", limit(QUOTA)));
    let policy = format!("resources:\n{}", String::from_iter(resources));
    let reply = weir.call("PUT", "policy", &policy).await.expect(200);
    assert_eq!(reply["warnings"].as_array().unwrap().len(), 101);
    assert_eq!(
        reply["warnings"][100]["message"],
        "too much changes to warn of it all"
    );
}
