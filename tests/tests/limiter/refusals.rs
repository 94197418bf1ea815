//! What a refusal costs, and how exact it is.

use crate::fleet::{asking, bucket_writes, shards, take, take_on, tuned};
use weir_tests::Fault;

fn ten_a_minute(shards: u8) -> String {
    format!("{{shards: {shards}, limits: {{r: {{rate: 10/min}}}}}}")
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_refused_from_memory_with_a_true_wait() {
    for count in [1, 4] {
        let weir = tuned(&ten_a_minute(count)).await;
        take_on(&weir, 0, 10).await.expect(201);
        weir.wire.take_calls();
        for elapsed in (5..=3000).step_by(5) {
            weir.wait(5);
            assert_eq!(
                take_on(&weir, 0, 1).await.expect(429)["retry_after_ms"],
                6000 - elapsed
            );
        }
        let calls = weir.wire.take_calls();
        assert!(calls.len() < 20, "{} calls for 600 refusals", calls.len());
        assert!(!calls.iter().any(|call| call.is_write()));
        assert_eq!(shards(&weir).await, count);
        weir.wait(3000);
        take_on(&weir, 0, 1).await.expect(201);
    }
}

#[tokio::test(start_paused = true)]
async fn a_flooded_instance_sees_what_others_did_within_a_second() {
    let weir = tuned(&ten_a_minute(1)).await;
    take_on(&weir, 0, 6).await.expect(201);
    for _ in 0..40 {
        take_on(&weir, 0, 5).await.expect(429);
    }
    take_on(&weir, 1, 4).await.expect(201);
    assert_eq!(
        take_on(&weir, 0, 5).await.expect(429)["limits"][0]["remaining"],
        4
    );
    weir.wait(1000);
    assert_eq!(
        take_on(&weir, 0, 5).await.expect(429)["limits"][0]["remaining"],
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_large_requests_does_not_shut_out_one_that_fits() {
    let weir = tuned(&ten_a_minute(4)).await;
    take_on(&weir, 0, 6).await.expect(201);
    for _ in 0..40 {
        take_on(&weir, 0, 5).await.expect(429);
    }
    take_on(&weir, 0, 4).await.expect(201);
}

#[tokio::test(start_paused = true)]
async fn quiet_refusals_count_what_other_instances_took() {
    for count in [1, 4] {
        let weir = tuned(&ten_a_minute(count)).await;
        take_on(&weir, 0, 6).await.expect(201);
        assert_eq!(
            take_on(&weir, 0, 5).await.expect(429)["limits"][0]["remaining"],
            4
        );
        take_on(&weir, 1, 4).await.expect(201);
        weir.wire.take_calls();
        for instance in 0..3 {
            let refusal = take_on(&weir, instance, 5).await.expect(429);
            assert_eq!(refusal["retry_after_ms"], 30_000);
            assert_eq!(refusal["limits"][0]["remaining"], 0);
            assert_eq!(
                weir.post("check", asking(5)).await["retry_after_ms"],
                30_000
            );
        }
        assert!(bucket_writes(&weir).is_empty());
        weir.wait(29_999);
        take(&weir, 5).await.expect(429);
        weir.wait(1);
        take(&weir, 5).await.expect(201);
    }
}

#[tokio::test(start_paused = true)]
async fn refused_traffic_on_a_throttled_key_does_not_grow_it() {
    let weir = tuned(&ten_a_minute(1)).await;
    take_on(&weir, 0, 1).await.expect(201);
    take_on(&weir, 1, 9).await.expect(201);
    // Instance 0 still believes in nine tokens, so it writes.
    weir.wire.fail_next_write(Fault::HotKey);
    weir.wire.take_calls();
    take_on(&weir, 0, 1).await.expect(429);
    assert_eq!(bucket_writes(&weir).len(), 1);
    weir.stream().await;
    assert_eq!(shards(&weir).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_wallet_that_has_money_is_not_used_up_while_an_instance_backs_off() {
    let weir = tuned("limits: { wallet: { capacity: 2, reset: never } }").await;
    take_on(&weir, 0, 1).await.expect(201);
    // A flood makes instance 0 back off once another takes what it expected.
    for _ in 0..20 {
        take_on(&weir, 0, 2).await.expect(402);
    }
    let lease = take_on(&weir, 1, 1).await.expect(201)["lease"].clone();
    take_on(&weir, 0, 1).await.expect(402);

    let limiter = &weir.instances[0].limiter;
    let namespace = Default::default();
    limiter
        .release(&namespace, lease.as_str().unwrap())
        .await
        .unwrap();
    let refused = take_on(&weir, 0, 1).await.expect(429);
    assert_eq!(refused.header("retry-after"), Some("1"));
    weir.wait(1000);
    take_on(&weir, 0, 1).await.expect(201);
}
