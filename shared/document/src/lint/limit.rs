//! Warnings about one limit.

use weir_rules::{
    Cron, Kind, Limit, LimitSpec, Quantity, Quota, Rate, RateLimit, Reset, Time, Window,
};

const MINUTES_A_DAY: u16 = 24 * 60;

/// Each warning's path from the limit on, such as `.tz`, and its message.
#[derive(Default)]
struct Found(Vec<(String, String)>);

impl Found {
    fn add(&mut self, key: &str, message: Option<String>) {
        self.0
            .extend(message.map(|message| (key.to_owned(), message)));
    }
}

/// Each warning's path from the limit on, and its message.
pub(super) fn check(limit: &Limit, now: Time) -> Vec<(String, String)> {
    let mut found = Found::default();
    found.add(".tz", unused_zone(limit));
    // A capacity that is not written is the rate's amount.
    let capacity_key = match (limit.concurrent, limit.capacity) {
        (Some(_), _) => ".concurrent",
        (_, Some(_)) => ".capacity",
        _ => ".rate",
    };
    found.add(capacity_key, no_capacity(limit));
    match limit.kind() {
        Kind::Rate(RateLimit { rate, .. }) => found.add(".rate", no_refill(limit, *rate)),
        Kind::Quota(Quota::Calendar(reset)) => check_reset(reset, &mut found),
        Kind::Quota(Quota::Session(_) | Quota::Lifetime)
        | Kind::Concurrent(_)
        | Kind::Rolling(_) => {}
    }
    for (index, window) in limit.schedule.iter().enumerate() {
        let key = format!(".schedule[{index}]");
        found.add(
            &key,
            never_in_force(limit, index, now).or_else(|| changes_nothing(limit, index)),
        );
        found.add(&format!("{key}.cron"), one_minute(&window.cron));
        found.add(&format!("{key}.cron"), day_or_weekday(&window.cron));
        found.add(&format!("{key}.scale"), rounds_to_zero(limit, window));
    }
    found.0
}

fn check_reset(reset: &Reset, found: &mut Found) {
    let is_list = matches!(reset, Reset::Crons(_));
    for (index, cron) in reset.crons().iter().enumerate() {
        let key = if is_list {
            format!(".reset[{index}]")
        } else {
            ".reset".into()
        };
        found.add(&key, every_minute(cron));
        found.add(&key, day_or_weekday(cron));
        // In a list, another cron may cover the months that this one skips.
        if !is_list {
            found.add(&key, skips_months(cron));
        }
    }
}

fn unused_zone(limit: &Limit) -> Option<String> {
    let cause = match limit.kind() {
        Kind::Quota(Quota::Calendar(Reset::Billing)) => {
            "a billing quota resets in the zone of the entity's billing.tz"
        }
        Kind::Quota(Quota::Calendar(_)) => return None,
        Kind::Rate(_)
        | Kind::Quota(Quota::Session(_) | Quota::Lifetime)
        | Kind::Concurrent(_)
        | Kind::Rolling(_) => "it applies only to a reset cron or a schedule",
    };
    (limit.tz.is_some() && limit.schedule.is_empty()).then(|| format!("tz has no effect: {cause}"))
}

fn no_capacity(limit: &Limit) -> Option<String> {
    let opens = limit
        .schedule
        .iter()
        .any(|window| window.capacity.is_some_and(|capacity| !capacity.is_zero()));
    let is_wallet = *limit.kind() == Kind::Quota(Quota::Lifetime);
    let effect = if limit.soft || limit.shadow {
        "exceeds it"
    } else {
        "is refused"
    };
    (limit.capacity() == 0 && !opens && !is_wallet).then(|| {
        format!(
            "the capacity is 0, so any use of {} {effect}: null removes a limit",
            limit.unit()
        )
    })
}

fn no_refill(limit: &Limit, usual_rate: Rate) -> Option<String> {
    let mut rates = limit
        .schedule
        .iter()
        .filter_map(|window| window.rate)
        .chain([usual_rate]);
    (limit.capacity() > 0 && rates.all(|rate| rate.amount.is_zero()))
        .then(|| "the rate is 0, so the limit never refills".into())
}

/// `None` for a name such as `@daily`.
fn fields(cron: &Cron) -> Option<[String; 5]> {
    cron.to_string()
        .split_whitespace()
        .map(String::from)
        .collect::<Vec<_>>()
        .try_into()
        .ok()
}

fn every_minute(cron: &Cron) -> Option<String> {
    let whole_hour =
        (0..24).any(|hour| (0..60).all(|minute| cron.matches_minute(hour * 60 + minute)));
    // Five stars can only mean every minute.
    (whole_hour && fields(cron)? != ["*"; 5]).then(|| {
        format!(
            "{:?} resets the quota every minute that it matches: name one minute, such as 0",
            cron.to_string()
        )
    })
}

fn day_or_weekday(cron: &Cron) -> Option<String> {
    let [_, _, day, _, weekday] = fields(cron)?;
    (!day.starts_with('*') && !weekday.starts_with('*')).then(|| {
        format!(
            "{:?} matches on day {day} and also on every {weekday}, not only when both hold",
            cron.to_string()
        )
    })
}

fn skips_months(cron: &Cron) -> Option<String> {
    let [_, _, day, month, weekday] = fields(cron)?;
    (matches!(day.parse(), Ok(29..=31u8)) && month == "*" && weekday == "*").then(|| {
        format!(
            "{:?} skips months with no day {day}: write L for the last day",
            cron.to_string()
        )
    })
}

fn one_minute(cron: &Cron) -> Option<String> {
    let goes_on =
        |minute| cron.matches_minute(minute) && cron.matches_minute((minute + 1) % MINUTES_A_DAY);
    (!(0..MINUTES_A_DAY).any(goes_on)).then(|| {
        format!(
            "{:?} lasts one minute at a time: a window is in force only in the minutes that it matches, \
             so write * as the minute for whole hours",
            cron.to_string()
        )
    })
}

fn never_in_force(limit: &Limit, index: usize, now: Time) -> Option<String> {
    if limit.next_window(index, now).is_some() {
        return None;
    }
    let alone = Limit::try_from(LimitSpec {
        schedule: vec![limit.schedule[index].clone()],
        ..LimitSpec::clone(limit)
    });
    let cause = match alone.ok()?.next_window(0, now) {
        Some(_) => "earlier windows match all of its minutes, and the first match wins",
        None => "the clocks in its zone skip all of its minutes",
    };
    Some(format!("this window is never in force: {cause}"))
}

/// Only of the last window: an earlier one can be an exception to those after it.
fn changes_nothing(limit: &Limit, index: usize) -> Option<String> {
    let window = &limit.schedule[index];
    let same_rate = match limit.kind() {
        Kind::Rate(usual) => window.rate.is_none_or(|rate| rate == usual.rate),
        Kind::Quota(_) | Kind::Concurrent(_) | Kind::Rolling(_) => true,
    };
    let same = window.scale.is_none_or(|scale| scale.whole() == Some(1))
        && same_rate
        && window
            .capacity
            .is_none_or(|capacity| capacity == usual_capacity(limit));
    (same && index + 1 == limit.schedule.len())
        .then(|| "this window changes nothing: it has the usual terms".into())
}

fn usual_capacity(limit: &Limit) -> Quantity {
    Quantity::of_steps(limit.capacity().into(), limit.places())
}

fn rounds_to_zero(limit: &Limit, window: &Window) -> Option<String> {
    let scale = window.scale?;
    let capacity = usual_capacity(limit);
    (1..1000)
        .contains(&limit.capacity().saturating_mul(scale.thousandths()))
        .then(|| {
            format!(
                "scale {scale} rounds the capacity of {capacity} down to 0, which closes the limit"
            )
        })
}
