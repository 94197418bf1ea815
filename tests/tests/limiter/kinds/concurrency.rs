use futures_util::future::join_all;
use serde_json::json;
use weir_rules::Time;
use weir_tests::Fault;

use super::customer::{Customer, LAYOUTS, SEEN, wait_of};

const SECOND: i64 = Time::SECOND;

#[tokio::test(start_paused = true)]
async fn a_slot_is_freed_once_however_often_it_is_settled() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 3").await;
        let settled = customer.lease(1).await;
        let released = customer.lease(1).await;
        customer.lease(1).await;
        assert_eq!(wait_of(customer.take(1).await), SECOND);
        for _ in 0..3 {
            customer.send("settle", &settled).await.expect(200);
            customer.send("release", &released).await.expect(200);
        }
        assert_eq!(customer.admitted(5).await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn racing_callers_never_hold_more_than_the_slots() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 10").await;
        for _ in 0..3 {
            let mut replies = join_all((0..24).map(|_| customer.take(1))).await;
            customer.wait(SEEN);
            for _ in 0..11 {
                replies.push(customer.take(1).await);
            }
            replies.retain(|reply| reply.status == 201);
            assert_eq!(replies.len(), 10);
            for reply in replies {
                customer.send("settle", &reply["lease"]).await.expect(200);
            }
            customer.wait(SEEN);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_crashed_callers_slot_comes_back_under_steady_traffic() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 2, timeout: 80s").await;
        customer.wait(1234);
        let lost = customer.lease(1).await;
        for second in (0..100).step_by(5) {
            match second {
                ..80 => assert_eq!(customer.left().await, 1, "{second} s"),
                90.. => assert_eq!(customer.left().await, 2, "{second} s"),
                _ => {}
            }
            let lease = customer.lease(1).await;
            customer.send("settle", &lease).await.expect(200);
            customer.wait(5 * SECOND);
        }
        assert_eq!(customer.admitted(3).await, 2);
        customer.send("settle", &lost).await.expect(200);
        assert_eq!(customer.admitted(1).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_settlement_frees_what_was_held_whatever_was_consumed_and_a_record_holds_nothing() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 10").await;
        let more = customer.lease(6).await;
        let less = customer.lease(3).await;
        customer.ask("record", 50).await.expect(200);
        assert_eq!(customer.left().await, 1);
        customer.settle(&more, 100).await;
        customer.settle(&less, 1).await;
        assert_eq!(customer.left().await, 10);
        customer.wait(SEEN);
        customer.take(10).await.expect(201);
        customer.take(1).await.expect(429);
    }
}

#[tokio::test(start_paused = true)]
async fn any_token_of_a_renewed_lease_renews_it_and_settles_it_once() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 2, timeout: 80s").await;
        let first = customer.lease(1).await;
        let mut other = customer.lease(1).await;
        let mut newest = first.clone();
        for _ in 0..4 {
            customer.wait(60 * SECOND);
            newest = customer.renew(&first).await;
            other = customer.renew(&other).await;
            assert_eq!(customer.admitted(1).await, 0);
        }
        assert_eq!(
            customer.send("settle", &first).await.expect(200)["replayed"],
            false
        );
        assert_eq!(
            customer.send("settle", &newest).await.expect(200)["replayed"],
            true
        );
        customer.send("renew", &newest).await.expect(409);
        assert_eq!(customer.admitted(3).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_outlasts_the_leases_own_time_and_an_ended_hold_is_not_renewed() {
    let customer = Customer::new(LAYOUTS[0], "concurrent: 1, timeout: 80s").await;
    let body = json!({"entity": "u", "resource": "api", "lease_ttl_s": 200});
    let first = customer.weir.post("acquire", body).await.expect(201)["lease"].clone();
    for _ in 0..5 {
        customer.wait(60 * SECOND);
        let renewed = customer.send("renew", &first).await.expect(200);
        assert_eq!(
            renewed["lease_expires_at"],
            json!(customer.weir.now() + 200 * SECOND)
        );
    }
    customer.wait(91 * SECOND);
    customer
        .send("renew", &first)
        .await
        .expect_problem(410, "lease-expired");
    assert_eq!(customer.admitted(2).await, 1);
    customer.send("settle", &first).await.expect(200);
    assert_eq!(customer.admitted(1).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_hold_counts_once_through_faults_and_races_between_its_renewals_and_its_settlement() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 4, timeout: 10min").await;
        customer.lease(1).await;
        for fault in [
            Fault::LostReply,
            Fault::Down,
            Fault::Conflict,
            Fault::Throttled,
        ] {
            let lease = customer.lease(2).await;
            customer.wait(80 * SECOND);
            customer.weir.wire.fail_next_write(fault);
            customer.send("renew", &lease).await;
            customer.renew(&lease).await;
            assert_eq!(customer.left().await, 1, "{fault:?}");
            customer.wait(40 * SECOND);
            join_all(
                ["renew", "settle", "renew", "settle"].map(|route| customer.send(route, &lease)),
            )
            .await;
            customer.send("settle", &lease).await.expect(200);
            assert_eq!(customer.left().await, 3, "{fault:?}");
            customer.wait(SEEN);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn holds_outlast_a_change_of_shards_slots_or_timeout() {
    for layout in LAYOUTS {
        let mut customer = Customer::new(layout, "concurrent: 5, timeout: 10min").await;
        let mut leases = vec![];
        for _ in 0..5 {
            leases.push(customer.lease(1).await);
        }
        customer.shards(7, "concurrent: 3, timeout: 2min").await;
        assert_eq!(customer.admitted(1).await, 0);
        customer.wait(5 * Time::MINUTE);
        for lease in &leases {
            customer.renew(lease).await;
        }
        for lease in &leases[..3] {
            assert_eq!(customer.admitted(1).await, 0);
            customer.send("settle", lease).await.expect(200);
        }
        assert_eq!(customer.admitted(3).await, 1);
        customer.shards(1, "concurrent: 3, timeout: 2min").await;
        assert_eq!(customer.admitted(1).await, 0);
        customer.wait(136 * SECOND);
        assert_eq!(customer.admitted(5).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_from_before_a_reset_frees_nobody_elses_slot() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 1").await;
        let before = customer.lease(1).await;
        customer.reset().await;
        customer.lease(1).await;
        customer.send("renew", &before).await.expect(410);
        customer.send("settle", &before).await.expect(200);
        assert_eq!(customer.admitted(1).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_can_free_its_slot_for_as_long_as_the_timeout() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "concurrent: 1, timeout: 3h").await;
        let first = customer.lease(1).await;
        customer.wait(2 * Time::HOUR);
        let renewed = customer.renew(&first).await;
        customer.wait(2 * Time::HOUR);
        assert_eq!(customer.admitted(1).await, 0);
        customer.send("settle", &renewed).await.expect(200);
        assert_eq!(customer.admitted(2).await, 1);
    }
}
