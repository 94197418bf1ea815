use serde_json::json;

use super::customer::{Customer, LAYOUTS, limit_in, wait_of};

const LIMITS: [&str; 5] = [
    "rate: 12/h",
    "capacity: 12, reset: '0 * * * *'",
    "capacity: 12, rolling: 1h",
    "concurrent: 12, timeout: 20min",
    "rate: 12/h, lockout: 30min",
];

#[tokio::test(start_paused = true)]
async fn a_shadow_limit_marks_exactly_what_the_enforced_one_refuses() {
    for (seed, layout) in LAYOUTS.into_iter().enumerate() {
        for limit in LIMITS {
            let enforced = Customer::new(layout, limit).await;
            let shadow = Customer::new(layout, &format!("{limit}, shadow: true")).await;
            let mut random = fastrand::Rng::with_seed(seed as u64);
            let mut refusals = 0;
            for step in 0..20 {
                let amount = random.i64(1..=6);
                let real = enforced.take(amount).await;
                let trial = shadow.take(amount).await.expect(201);
                assert_eq!(
                    limit_in(&trial)["exceeded"],
                    real.status == 429,
                    "{limit}, step {step}"
                );
                refusals += u32::from(real.status == 429);
                if random.u8(..4) == 0 {
                    shadow.settle(&trial["lease"], amount - 1).await;
                    if real.status == 201 {
                        enforced.settle(&real["lease"], amount - 1).await;
                    }
                }
                assert_eq!(
                    shadow.left().await,
                    enforced.left().await,
                    "{limit}, step {step}"
                );
                let pause = random.i64(2000..400_000);
                enforced.wait(pause);
                shadow.wait(pause);
            }
            assert!(refusals > 0, "{limit}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_shadow_limit_is_promoted_with_its_balance_and_no_debt() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "rate: 6/h, shadow: true").await;
        for _ in 0..20 {
            customer.take(1).await.expect(201);
        }
        customer.take(1000).await.expect(201);
        customer.limit("rate: 6/h").await;
        assert_eq!(wait_of(customer.take(1).await), 600_000 - 11_000);
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_is_new_to_the_bucket_starts_a_shadow_lockout() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "rate: 1/min, lockout: 10min, shadow: true").await;
        // An instance's very first acquire reads its bucket along with the policy.
        for _ in &customer.weir.instances {
            let other = json!({"entity": "other", "resource": "api"});
            customer.weir.post("acquire", other).await.expect(201);
        }
        customer.take(1).await.expect(201);
        customer.take(1).await.expect(201);
        assert_eq!(
            customer.shown().await["locked_until"],
            json!(customer.weir.now() + 600_000)
        );
    }
}
