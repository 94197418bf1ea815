use super::*;

fn level(window: Option<usize>, full: i128, per_ms: i128) -> Level {
    Level {
        window,
        capacity: 1,
        full,
        per_ms,
    }
}

/// Each window is a cron, a size and a speed.
fn schedule(zone: &str, full: i128, windows: &[(&str, i128, i128)]) -> Schedule {
    let windows = windows.iter().enumerate();
    let windows = windows.map(|(index, (cron, full, speed))| {
        (cron.parse().unwrap(), level(Some(index), *full, *speed))
    });
    Schedule::new(
        level(None, full, 1),
        windows.collect(),
        zone.parse().unwrap(),
    )
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

#[test]
fn a_walk_by_days_agrees_with_a_walk_by_minutes() {
    let windows = [
        ("15-44 0-2,23 * * *", 1 << 40, 7),
        ("* 12 * * SAT", 5_000_000, 0),
        ("*/2 1,9 * * *", 1 << 40, 3),
    ];
    for (zone, middle) in [
        ("America/New_York", time("2025-03-09T07:00:00Z")),
        ("America/New_York", time("2025-11-02T06:00:00Z")),
        ("America/Santiago", time("2025-04-06T03:00:00Z")),
        ("America/Santiago", time("2025-09-07T04:00:00Z")),
        ("Australia/Lord_Howe", time("2025-04-05T15:00:00Z")),
        ("Australia/Lord_Howe", time("2025-10-04T15:30:00Z")),
        ("Pacific/Apia", time("2011-12-30T10:00:00Z")),
        ("America/New_York", Time::default()),
        ("Europe/Berlin", Time::default()),
        ("Europe/Berlin", Time::END - 2 * Time::DAY - Time::MINUTE),
    ] {
        let schedule = schedule(zone, 1 << 39, &windows);
        let start = middle - 2 * Time::DAY;
        let debt = -1_000_000;
        let mut balance = debt;
        let mut most = 0;
        for at in (0..4 * 24 * 60).map(|minute| start + minute * Time::MINUTE) {
            let local = schedule.zone.local(at);
            let minute = local.hour() as u16 * 60 + local.minute() as u16;
            let window = schedule
                .windows
                .iter()
                .find(|(cron, _)| cron.matches_date(local.date()) && cron.matches_minute(minute));
            let level = window.map_or(schedule.base, |(_, level)| *level);
            assert_eq!(schedule.level_at(at), level, "{zone} {at}");
            assert_eq!(
                schedule.level_at(at + (Time::MINUTE - 1)),
                level,
                "{zone} {at}"
            );
            balance = balance.min(level.full);
            if local.minute() % 20 == 10 {
                assert_eq!(schedule.refill(debt, start..at), balance, "{zone} {at}");
                if balance > most {
                    assert_eq!(
                        schedule.refilled_at(debt, start, balance),
                        Some(at),
                        "{zone} {at}"
                    );
                }
            }
            most = most.max(balance);
            balance = level
                .full
                .min(balance + level.per_ms * i128::from(Time::MINUTE));
        }
    }
}

#[test]
fn a_wait_is_found_beyond_months_of_short_windows() {
    // Closed every other minute until December, and it takes two minutes to fill.
    let schedule = schedule("Europe/Berlin", 120_000, &[("*/2 * * 1-11 *", 0, 0)]);
    let from = time("2027-01-01T00:00:00Z");
    assert_eq!(
        schedule.refilled_at(0, from, 120_000),
        Some(time("2027-11-30T23:01:00Z"))
    );
}

#[test]
fn the_largest_levels_refill_over_all_time_without_overflow() {
    let full = 10i128.pow(35);
    for windows in [&[][..], &[("* 9 * * *", full, 10i128.pow(24))]] {
        let mut schedule = schedule("Pacific/Kiritimati", full, windows);
        schedule.base.per_ms = 10i128.pow(24);
        assert_eq!(schedule.refill(-full, Time::default()..Time::END), full);
        assert_eq!(schedule.refill(5, Time::END..Time::default()), 5);
        assert_eq!(schedule.next_edge(Time::END), Time::END);
    }
}
