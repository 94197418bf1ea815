//! Reading a policy back, dry runs, mistakes and `If-Match`.

use serde_json::json;
use weir_tests::Weir;

#[tokio::test(start_paused = true)]
async fn a_policy_reads_back_by_revision_and_a_dry_run_changes_nothing() {
    let weir = Weir::new().await;
    weir.get("/v1/shop/policy")
        .await
        .expect_problem(404, "no-policy");
    assert_eq!(
        weir.get("policy").await.expect(200).header("etag"),
        Some("\"0\"")
    );
    let [first, second] = ["1/min", "2/min"].map(|rate| json!({"limits": {"rpm": {"rate": rate}}}));
    let applied = weir
        .call("PUT", "policy", &first.to_string())
        .await
        .expect(200);
    assert_eq!(
        (applied["revision"].as_u64(), applied.header("etag")),
        (Some(1), Some("\"1\""))
    );
    weir.call("PUT", "policy?dry_run=true", &second.to_string())
        .await
        .expect(200);
    weir.call("PUT", "policy?dry_run=yes", &second.to_string())
        .await
        .expect(400)
        .naming("dry_run");
    assert_eq!(weir.get("policy").await.expect(200).json, first);
    weir.policy(&second.to_string()).await;
    let latest = weir.get("policy").await.expect(200);
    assert_eq!(
        (&latest.json, latest.header("etag")),
        (&second, Some("\"2\""))
    );
    assert_eq!(weir.get("policy?revision=1").await.expect(200).json, first);
    weir.get("policy?revision=9")
        .await
        .expect_problem(404, "no-policy")
        .naming("9");
}

#[tokio::test(start_paused = true)]
async fn a_mistaken_policy_is_refused_with_its_place() {
    let weir = Weir::new().await;
    let reply = weir
        .call("PUT", "policy", "limits: { rpm: { rate: fast } }")
        .await;
    reply
        .expect_problem(400, "invalid-policy")
        .naming("limits.rpm.rate")
        .naming("fast");
}

#[tokio::test(start_paused = true)]
async fn if_match_applies_only_over_the_revision_it_names() {
    let weir = Weir::new().await;
    let tags = [
        ("*", 412),
        ("\"0\"", 200),
        ("\"0\"", 412),
        ("\"1\"", 200),
        ("\"7\", \"2\"", 200),
        ("*", 200),
        ("\"1\", \"2\"", 412),
        ("\"soon\"", 412),
        ("", 412),
    ];
    for (number, (tag, status)) in tags.into_iter().enumerate() {
        let policy = format!("limits: {{ rpm: {{ rate: {}/min }} }}", number + 1);
        let reply = weir
            .call_with("PUT", "/v1/shop/policy", &[("if-match", tag)], &policy)
            .await;
        assert_eq!(reply.status, status, "{tag}: {}", reply.json);
    }
    assert_eq!(
        weir.get("/v1/shop/policy").await.header("etag"),
        Some("\"4\"")
    );
}
