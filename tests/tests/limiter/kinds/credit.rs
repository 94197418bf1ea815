use futures_util::future::join_all;
use serde_json::json;
use weir_rules::Time;
use weir_tests::Fault;

use super::customer::{Customer, LAYOUTS, SEEN, wait_of};
use crate::table::expire;

const DAY: i64 = Time::DAY;
const DAILY: &str = "capacity: 100, reset: '@daily'";
const WALLET: &str = "capacity: 0, reset: never";

#[tokio::test(start_paused = true)]
async fn what_expires_first_is_spent_first() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, DAILY).await;
        customer.credit(50, "never").await;
        customer.credit(20, "2027-03-03T12:00:00Z").await;
        customer.credit(7, "2027-03-01T18:00:00Z").await;
        customer.take(5).await.expect(201);
        assert_eq!(customer.balance().await, [172, 72]);
        customer.wait(9 * Time::HOUR);
        assert_eq!(customer.balance().await, [170, 70]);
        customer.take(111).await.expect(201);
        assert_eq!(customer.balance().await, [59, 59]);
        customer.wait(DAY);
        assert_eq!(customer.balance().await, [159, 59]);
        customer.wait(DAY);
        assert_eq!(customer.balance().await, [150, 50]);
        customer.take(150).await.expect(201);
        assert_eq!(wait_of(customer.take(1).await), 5 * Time::HOUR - 3 * SEEN);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_refills_the_allowance_and_leaves_credit_alone() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, DAILY).await;
        customer.credit(50, "never").await;
        customer.credit(10, "reset").await;
        customer.take(130).await.expect(201);
        customer.reset().await;
        assert_eq!(customer.balance().await, [130, 30]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_returns_what_was_drawn_from_credit_across_a_reset() {
    for layout in LAYOUTS {
        for by_hand in [false, true] {
            let customer = Customer::new(layout, DAILY).await;
            customer.credit(50, "never").await;
            customer.wait(13 * Time::HOUR + 30 * Time::MINUTE);
            let from_allowance = customer.lease(90).await;
            let from_both = customer.lease(40).await;
            let from_credit = customer.lease(15).await;
            match by_hand {
                true => customer.reset().await,
                false => customer.wait(40 * Time::MINUTE),
            }
            customer.take(10).await.expect(201);
            assert_eq!(customer.balance().await, [95, 5]);
            customer.settle(&from_allowance, 0).await;
            assert_eq!(customer.balance().await, [95, 5]);
            customer.settle(&from_credit, 11).await;
            assert_eq!(customer.balance().await, [99, 9]);
            for _ in 0..2 {
                customer.settle(&from_both, 0).await;
                assert_eq!(customer.balance().await, [129, 39]);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_does_not_bring_back_credit_that_has_expired() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, WALLET).await;
        customer.credit(10, "2027-03-01T10:30:00Z").await;
        customer.credit(50, "never").await;
        let lease = customer.lease(14).await;
        customer.take(20).await.expect(201);
        customer.wait(40 * Time::MINUTE);
        customer.settle(&lease, 0).await;
        assert_eq!(customer.balance().await, [30, 30]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_does_not_turn_a_promotion_into_credit_that_lasts() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, WALLET).await;
        customer.credit(50, "never").await;
        customer.take(30).await.expect(201);
        customer.credit(10, "2027-03-01T10:30:00Z").await;
        let lease = customer.lease(8).await;
        customer.credit(1, "never").await;
        customer.settle(&lease, 0).await;
        customer.wait(40 * Time::MINUTE);
        assert_eq!(customer.balance().await, [21, 21]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_charge_after_a_refund_draws_on_what_expires_first() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, DAILY).await;
        customer.credit(50, "never").await;
        customer.take(100).await.expect(201);
        let lease = customer.lease(8).await;
        customer.credit(30, "reset").await;
        customer.settle(&lease, 0).await;
        customer.take(5).await.expect(201);
        assert_eq!(customer.balance().await, [75, 50]);
    }
}

#[tokio::test(start_paused = true)]
async fn credit_is_taken_back_as_far_as_any_is_left() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, DAILY).await;
        customer.credit(50, "never").await;
        customer.take(110).await.expect(201);
        customer.wait(DAY);
        for (asked, added, remaining) in [(-15, -15, 125), (-99, -25, 100), (-1, 0, 100)] {
            let reply = customer.top_up(asked, "never").await.expect(200);
            assert_eq!([&reply["added"], &reply["remaining"]], [added, remaining]);
        }
        assert_eq!(customer.balance().await, [100, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_edit_regroup_or_ttl_makes_or_loses_credit() {
    for layout in LAYOUTS {
        let mut customer = Customer::new(layout, DAILY).await;
        customer.credit(1001, "never").await;
        customer.take(101).await.expect(201);
        let detours = [
            "l: {capacity: 3, reset: '@daily'}",
            "l: {capacity: 500, reset_after: 1h}",
            "l: {capacity: 0, reset: never}",
            "l: {capacity: 100, reset: '@daily', unit: tokens}",
            "l: {rate: 5/min}",
            "l: {concurrent: 5}",
            "renamed: {capacity: 100, reset: '@daily'}",
            "",
        ];
        for (round, detour) in detours.into_iter().enumerate() {
            customer.limits(detour).await;
            customer.take(0).await.expect(201);
            customer.wait(500 * DAY);
            expire(&customer.weir);
            customer.shards([3, 1, 7][round % 3], DAILY).await;
            assert_eq!(
                customer.balance().await,
                [1100 - round as i64, 1000 - round as i64],
                "{detour}"
            );
            customer.take(101).await.expect(201);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_lifetime_allowance_stays_spent() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, "capacity: 10, reset: never").await;
        customer.take(7).await.expect(201);
        for detour in ["", "l: {capacity: 10, reset: '@daily'}"] {
            customer.limits(detour).await;
            customer.take(0).await.expect(201);
            customer.wait(900 * DAY);
            expire(&customer.weir);
            customer.take(0).await.expect(201);
            customer.limit("capacity: 10, reset: never").await;
            assert_eq!(customer.left().await, 3, "{detour}");
        }
        let refusal = customer.take(4).await.expect_problem(402, "used-up");
        assert_eq!(refusal.header("retry-after"), None);
        assert_eq!(customer.admitted(5).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn racing_spenders_and_top_ups_leave_exactly_the_difference() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, WALLET).await;
        customer.credit(40, "never").await;
        let spending = join_all((0..24).map(|_| customer.take(7)));
        let adding = join_all((0..4).map(|_| customer.top_up(13, "never")));
        let (spent, added) = tokio::join!(spending, adding);
        let spent = spent.iter().filter(|reply| reply.status == 201).count() as i64;
        let added = added.iter().filter(|reply| reply.status == 200).count() as i64;
        let left = 40 + 13 * added - 7 * spent;
        assert!(spent > 0 && added > 0 && left >= 0);
        assert_eq!(customer.balance().await, [left, left]);
    }
}

#[tokio::test(start_paused = true)]
async fn credit_that_is_being_spent_is_not_also_taken_back() {
    for layout in &LAYOUTS[..2] {
        for head_start in 0..10 {
            let customer = Customer::new(*layout, WALLET).await;
            customer.credit(40, "never").await;
            let spending = async {
                for _ in 0..head_start {
                    tokio::task::yield_now().await;
                }
                customer.take(7).await
            };
            let (taken, spent) = tokio::join!(customer.top_up(-99, "never"), spending);
            let spent = if spent.status == 201 { 7 } else { 0 };
            assert_eq!(taken.expect(200)["added"], spent - 40, "{head_start}");
            assert_eq!(customer.balance().await, [0, 0], "{head_start}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyed_top_up_adds_once_whichever_write_fails() {
    for layout in &LAYOUTS[..2] {
        let customer = Customer::new(*layout, WALLET).await;
        let body = customer.top_up_body(10, "never").to_string();
        let mut expected = 0;
        for fault in [Fault::LostReply, Fault::Down] {
            for spared in 0..6 {
                let mut writes = 0;
                customer.weir.wire.fail_when(move |call| {
                    writes += usize::from(call.is_write());
                    (call.is_write() && writes > spared).then_some(fault)
                });
                let key = format!("{fault:?}{spared}");
                let headers = [("idempotency-key", &*key)];
                customer
                    .weir
                    .call_with("POST", "top-up", &headers, &body)
                    .await;
                customer.weir.wire.mend();
                let reply = customer
                    .weir
                    .call_with("POST", "top-up", &headers, &body)
                    .await;
                expected += 10;
                assert_eq!(reply.expect(200)["remaining"], expected);
                assert_eq!(customer.left().await, expected);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn credit_that_follows_a_lowered_capacity_pays_only_true_debt() {
    let lowered = [
        ("capacity: 100, reset: never", WALLET),
        (DAILY, "capacity: 10, reset: '@daily'"),
    ];
    for layout in LAYOUTS {
        for (before, after) in lowered {
            for (used, left) in [(80, 20), (105, 15)] {
                let customer = Customer::new(layout, before).await;
                customer.ask("record", used).await.expect(200);
                customer.limit(after).await;
                assert_eq!(customer.admitted(1).await, 0);
                customer.credit(20, "never").await;
                assert_eq!(customer.balance().await, [left, left], "{after}, {used}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wallets_debt_is_paid_by_its_next_credit() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, WALLET).await;
        customer.credit(10, "never").await;
        let lease = customer.lease(8).await;
        customer.settle(&lease, 25).await;
        assert_eq!(customer.balance().await, [-15, 0]);
        customer.wait(SEEN);
        customer.take(1).await.expect(402);
        customer.credit(100, "never").await;
        assert_eq!(customer.balance().await, [85, 85]);
    }
}

#[tokio::test(start_paused = true)]
async fn bad_credit_is_refused_by_name_and_changes_nothing() {
    let customer = Customer::new(LAYOUTS[0], DAILY).await;
    let on_day = |day: i64| {
        json!(customer.weir.now() + day * DAY)
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = on_day(1);
    customer
        .top_up(1, &on_day(-1))
        .await
        .expect(400)
        .naming("expires");
    for day in 1..=16 {
        customer.top_up(1, &on_day(day)).await.expect(200);
    }
    customer
        .top_up(1, &on_day(17))
        .await
        .expect(400)
        .naming("16 different times");
    customer
        .top_up(1_000_000_000_000_000, "never")
        .await
        .expect(400)
        .naming("at most");
    assert_eq!(customer.balance().await, [116, 16]);
    customer.credit(1, &first).await;
    customer.credit(1, "never").await;
    assert_eq!(customer.balance().await, [118, 18]);
    customer.limit("rate: 5/min").await;
    customer
        .top_up(1, "never")
        .await
        .expect(400)
        .naming("only a quota");
}

#[tokio::test(start_paused = true)]
async fn packs_that_are_used_up_leave_room_for_more_and_are_still_refunded() {
    let customer = Customer::new(LAYOUTS[0], WALLET).await;
    let buy = async |pack: i64| {
        let expires = json!(customer.weir.now() + (300 + pack) * DAY);
        customer.top_up(5, expires.as_str().unwrap()).await
    };
    let mut leases = vec![];
    for pack in 0..64 {
        buy(pack).await.expect(200);
        customer.wait(SEEN);
        leases.push(customer.lease(5).await);
    }
    buy(64).await.expect(400).naming("64 with what is used up");
    customer.send("release", &leases[0]).await.expect(200);
    assert_eq!(customer.balance().await, [5, 5]);
}
