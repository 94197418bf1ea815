use serde_json::json;
use weir_rules::Time;

use crate::setups::alone;
use crate::table::{check_sizes, size, stored};

#[tokio::test(start_paused = true)]
async fn a_rate_a_concurrency_limit_and_credit_are_one_write_unit_for_any_number_of_holders() {
    let weir = alone(
        "{decimals: {usd: 6}, prices: {usd: {input_tokens: 2.50/1M, output_tokens: 10/1M}}, limits: {
          requests-per-minute: {rate: 6000/min},
          streams: {concurrent: 5000},
          monthly-budget: {unit: usd, capacity: 20, reset: billing}}}",
    )
    .await;
    let entity = "account:3f2b8c1e-7a54-4d09-b6e3-91c0d5a7f842";
    let resource = "chat-completions";
    for expires in ["never", "2028-01-01T00:00:00Z"] {
        let pack = json!({"entity": entity, "resource": resource, "limit": "monthly-budget", "amount": 250.5, "expires": expires});
        weir.post("top-up", pack).await.expect(200);
    }
    let request = json!({"entity": entity, "resource": resource, "consume": {"input_tokens": 12_345, "output_tokens": 6789}});
    let mut largest = 0;
    for _ in 0..20 {
        weir.wait(20 * Time::SECOND);
        weir.post("acquire", request.clone()).await.expect(201);
        weir.wire.take_calls();
        for _ in 0..15 {
            weir.post("acquire", request.clone()).await.expect(201);
        }
        let calls = weir.wire.take_calls();
        assert_eq!(
            Vec::from_iter(calls.iter().map(|call| &*call.operation)),
            ["UpdateItem"; 15]
        );
        largest = largest.max(size(&stored(&weir)));
    }
    println!("{largest} bytes");
    assert!(largest < 1024, "{largest} bytes");
}

#[tokio::test(start_paused = true)]
async fn eight_limits_whose_charges_all_lapse_at_once_fit_dynamodbs_limits() {
    let policy = |timeout: &str| {
        let limits = (0..8).map(|n| format!("l{n}: {{concurrent: 1000, timeout: {timeout}}}"));
        format!("limits: {{{}}}", Vec::from_iter(limits).join(", "))
    };
    let request = json!({"entity": "u", "lease_ttl_s": 600_000});
    let weir = alone(&policy("80h")).await;
    let mut leases = vec![];
    for (timeout, eighth) in [("80h", 10 * Time::HOUR), ("8min", Time::MINUTE)] {
        weir.policy(&policy(timeout)).await;
        for _ in 0..9 {
            weir.wait(eighth);
            leases.push(weir.post("acquire", request.clone()).await.expect(201)["lease"].clone());
        }
    }
    for lease in leases {
        weir.post("settle", json!({"lease": lease}))
            .await
            .expect(200);
    }
    weir.wait(100 * Time::HOUR);
    weir.post("acquire", request).await.expect(201);
    assert_eq!(weir.remaining("u", "default", "l7").await, 999);
    for call in weir.wire.take_calls() {
        check_sizes("", &call.request);
    }
}
