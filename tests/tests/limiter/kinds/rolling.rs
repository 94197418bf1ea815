use weir_rules::Time;

use super::customer::{Customer, LAYOUTS, wait_of};
use crate::table::expire;

const HOUR: i64 = Time::HOUR;

#[tokio::test(start_paused = true)]
async fn no_stretch_holds_more_than_the_capacity_and_each_wait_is_true() {
    const LENGTH: i64 = 100 * Time::MINUTE;
    for (seed, layout) in LAYOUTS.into_iter().enumerate() {
        let customer = Customer::new(layout, "capacity: 20, rolling: 100min").await;
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut admitted: Vec<(Time, i64)> = vec![];
        let spent_within = |admitted: &[(Time, i64)], length: i64| -> i64 {
            let recent = admitted
                .iter()
                .filter(|(at, _)| customer.weir.now() - *at < length);
            recent.map(|(_, amount)| amount).sum()
        };
        let mut refusals = 0;
        for _ in 0..40 {
            customer.wait(random.i64(2000..LENGTH / 5));
            let amount = random.i64(1..=9);
            let reply = customer.take(amount).await;
            if reply.status != 201 {
                refusals += 1;
                assert!(spent_within(&admitted, LENGTH + LENGTH / 8) + amount > 20);
                customer.wait(wait_of(reply) - 1);
                assert_eq!(customer.ask("check", amount).await["allowed"], false);
                customer.wait(1);
                customer.take(amount).await.expect(201);
            }
            admitted.push((customer.weir.now(), amount));
            assert!(spent_within(&admitted, LENGTH) <= 20);
        }
        assert!(refusals > 5, "{refusals}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_is_of_the_time_it_was_spent_and_an_extra_charge_of_now() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "capacity: 10, rolling: 40min").await;
        let refunded = customer.lease(4).await;
        let raised = customer.lease(2).await;
        let late = customer.lease(1).await;
        customer.wait(20 * Time::MINUTE);
        customer.settle(&refunded, 1).await;
        customer.settle(&raised, 7).await;
        assert_eq!(customer.left().await, 1);
        customer.wait(26 * Time::MINUTE);
        assert_eq!(customer.left().await, 5);
        customer.settle(&late, 0).await;
        assert_eq!(customer.admitted(7).await, 5);
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_spent_outlasts_idling_and_a_change_of_capacity_or_shards() {
    for layout in LAYOUTS {
        let mut customer = Customer::new(layout, "capacity: 10, rolling: 30day").await;
        customer.take(9).await.expect(201);
        customer.shards(5, "capacity: 12, rolling: 30day").await;
        assert_eq!(customer.admitted(5).await, 3);
        customer.wait(30 * Time::DAY - HOUR);
        expire(&customer.weir);
        assert_eq!(customer.admitted(1).await, 0);
        customer.take(13).await.expect(422);
    }
}
