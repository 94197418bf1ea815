//! Usage and metrics in units with decimal places, from buckets in the newer stored format.

use serde_json::{Value, json};
use weir_rules::Time;
use weir_tests::{Fault, Weir};

const POLICY: &str = "
decimals: { usd: 6 }
resources:
  chat:
    prices: { usd: { tokens: 2.50/1M } }
    limits:
      streams: { concurrent: 5 }
      budget: { unit: usd, capacity: 1, reset: '@daily' }
";

async fn chat(weir: &Weir, tokens: u64) -> Value {
    let request = json!({"entity": "ada", "resource": "chat", "consume": {"tokens": tokens}});
    weir.post("acquire", request).await.expect(201)["lease"].clone()
}

/// A field of the lines that have `key` at `value`.
fn figures(lines: &[Value], (key, value): (&str, &str), field: &str) -> Value {
    let wanted = lines.iter().filter(|line| line[key] == value);
    wanted.filter_map(|line| line.get(field).cloned()).collect()
}

#[tokio::test(start_paused = true)]
async fn usage_metrics_and_log_lines_are_in_dollars() {
    let weir = Weir::with_policy(POLICY).await;
    let credit = json!({"entity": "ada", "resource": "chat", "limit": "budget", "amount": 5, "expires": "never"});
    weir.post("top-up", credit).await.expect(200);
    chat(&weir, 40_000).await;
    let lease = chat(&weir, 1_000_000).await;
    weir.wait(Time::MINUTE);
    weir.post("renew", json!({"lease": lease}))
        .await
        .expect(200);
    let settlement = json!({"lease": lease, "consumed": {"tokens": 80_000}});
    weir.post("settle", settlement).await.expect(200);

    let lines = weir.stream().await;
    assert!(
        lines.iter().all(|line| line["level"].is_null()),
        "{lines:?}"
    );
    assert_eq!(figures(&lines, ("Unit", "usd"), "Consumed"), json!([0.3]));
    assert_eq!(
        figures(&lines, ("Unit", "tokens"), "Consumed"),
        json!([120_000])
    );
    assert_eq!(figures(&lines, ("unit", "usd"), "amount"), json!([0.3]));

    // What was used keeps its places under a policy that has dropped the unit.
    weir.policy("limits: { rpm: { rate: 60/min } }").await;
    weir.redeliver(2).await;
    let totals = r#"{"requests":2,"tokens":120000,"usd":0.3}"#;
    weir.get("usage")
        .await
        .holding(&format!(r#""consumed":{totals},"direct":{totals}"#));
}

#[tokio::test(start_paused = true)]
async fn a_late_record_of_a_dropped_unit_is_in_dollars_or_else_in_no_metric() {
    let weir = Weir::with_policy(POLICY).await;
    chat(&weir, 1).await;
    weir.policy("limits: { rpm: { rate: 60/min } }").await;
    let lines = weir.stream().await;
    assert_eq!(
        figures(&lines, ("Unit", "usd"), "Consumed"),
        json!([0.000003])
    );

    let weir = Weir::with_policy(POLICY).await;
    chat(&weir, 1).await;
    weir.wire.fail_when(|call| {
        let reads_policy = call.request.to_string().contains("policy#");
        reads_policy.then_some(Fault::Denied)
    });
    let lines = weir.stream().await;
    assert_eq!(
        figures(&lines, ("Resource", "(other)"), "Unit"),
        json!(["requests"])
    );
    weir.get("usage").await.expect_problem(500, "internal");
    weir.wire.mend();
    weir.get("usage").await.holding(r#""usd":0.000003}"#);
}

#[tokio::test(start_paused = true)]
async fn maintenance_rolls_a_sharded_bucket_and_keeps_its_credit() {
    let weir = Weir::with_policy(&format!("shards: 4\n{POLICY}")).await;
    let credit = json!({"entity": "ada", "resource": "chat", "limit": "budget", "amount": 5, "expires": "never"});
    weir.post("top-up", credit).await.expect(200);
    chat(&weir, 600_000).await;
    weir.wait(Time::DAY);
    weir.wire.take_calls();
    let lines = weir.stream().await;
    assert!(
        lines.iter().all(|line| line["level"].is_null()),
        "{lines:?}"
    );
    let calls = weir.wire.take_calls();
    let mut writes = calls.iter().filter(|call| call.is_write());
    assert!(writes.any(|call| call.request.to_string().contains("bucket#")));

    let bucket = weir
        .get("bucket?entity=ada&resource=chat")
        .await
        .expect(200);
    assert_eq!(bucket.limit("budget")["remaining"], 5.5);
    assert_eq!(bucket.limit("budget")["credits"], 4.5);
    assert_eq!(bucket.limit("streams")["remaining"], 5);
}
