//! The periods of a quota that resets on the billing day.

use weir_rules::{Billing, Limit, LimitSpec, Reset, Time};

fn quota() -> Limit {
    // The limit's own zone must play no part.
    let tz = Some("Asia/Tokyo".parse().unwrap());
    LimitSpec {
        capacity: Some(1.into()),
        reset: Some(Reset::Billing),
        tz,
        ..LimitSpec::default()
    }
    .try_into()
    .unwrap()
}

fn billing(day: u8, zone: &str) -> Billing {
    Billing {
        day,
        tz: Some(zone.parse().unwrap()),
    }
}

/// Each edge starts a period that lasts until the next.
fn assert_edges(billing: &Billing, edges: &[&str]) {
    for pair in edges.windows(2) {
        let start: Time = pair[0].parse().unwrap();
        let end: Time = pair[1].parse().unwrap();
        for at in [
            start,
            start + 90 * Time::MINUTE,
            start + 14 * Time::DAY,
            end - 1,
        ] {
            assert_eq!(quota().period_at(at, billing), Some(start..end), "at {at}");
        }
    }
}

#[test]
fn the_default_is_the_first_in_utc() {
    assert_edges(
        &Billing::default(),
        &[
            "2026-12-01T00:00Z",
            "2027-01-01T00:00Z",
            "2027-02-01T00:00Z",
        ],
    );
}

#[test]
fn day_31_is_the_last_day_of_a_shorter_month() {
    let edges = [
        "2027-01-31T00:00+01",
        "2027-02-28T00:00+01",
        "2027-03-31T00:00+02",
        "2027-04-30T00:00+02",
    ];
    assert_edges(&billing(31, "Europe/Oslo"), &edges);
}

#[test]
fn february_has_a_29th_only_in_leap_years() {
    for day in 29..=31 {
        for (year, last) in [(2027, 28), (2028, 29), (2100, 28), (2400, 29)] {
            let edges = [(1, day), (2, last), (3, day)]
                .map(|(month, day)| format!("{year}-0{month}-{day}T00:00Z"));
            assert_edges(&billing(day, "UTC"), &edges.each_ref().map(String::as_str));
        }
    }
}

#[test]
fn a_skipped_midnight_resets_when_the_gap_ends() {
    let edges = [
        "2025-08-07T00:00-04",
        "2025-09-07T01:00-03",
        "2025-10-07T00:00-03",
    ];
    assert_edges(&billing(7, "America/Santiago"), &edges);
}

#[test]
fn a_midnight_next_to_a_repeated_hour_resets_once() {
    let edges = [
        "2025-03-06T00:00-03",
        "2025-04-06T00:00-04",
        "2025-05-06T00:00-04",
    ];
    assert_edges(&billing(6, "America/Santiago"), &edges);
    let edges = [
        "2025-10-02T00:00-04",
        "2025-11-02T00:00-04",
        "2025-12-02T00:00-05",
    ];
    assert_edges(&billing(2, "America/Havana"), &edges);
}

#[test]
fn the_first_and_last_periods_stop_at_the_ends_of_time() {
    let billing = billing(15, "UTC");
    let zero = Time::default();
    assert_eq!(
        quota().period_at(zero, &billing),
        Some(zero..zero + 14 * Time::DAY)
    );
    assert_eq!(
        quota().period_at(Time::END - 1, &billing),
        Some(Time::END - 17 * Time::DAY..Time::END)
    );
}
