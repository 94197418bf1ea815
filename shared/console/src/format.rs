//! Numbers, money and times, as every page writes them. A template calls `crate::format::number(n)`.

use std::{borrow::Borrow, fmt::Display};

use weir_api::Amount;
use weir_rules::{MAX_PLACES, Quantity, Time, Zone};
pub use weir_words::grouped as number;
use weir_words::{counted, local_minute};

/// In the smallest steps that any unit has.
const CENT: i128 = 10i128.pow(MAX_PLACES as u32 - 2);

/// `$1,234.50` for a currency that has a sign, and otherwise `1,500 tokens`. Nothing is rounded.
pub fn amount(amount: impl Display, unit: impl Display) -> String {
    let unit = unit.to_string();
    let digits = number(amount);
    let Some(sign) = currency_sign(&unit) else {
        return match (&*digits, &*unit) {
            ("1", "requests") => "1 request".into(),
            _ => format!("{digits} {unit}"),
        };
    };
    let minus = if digits.starts_with('-') { "-" } else { "" };
    let digits = digits.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    format!(
        "{minus}{sign}{whole}.{:0<2}",
        fraction.trim_end_matches('0')
    )
}

/// A total of usage, with money to the nearest cent.
pub fn total(total: impl Borrow<Amount>, unit: impl Display) -> String {
    in_cents(*total.borrow(), &unit.to_string(), CENT / 2)
}

/// What is left, with money cut to the cent, so that it never shows more than can be spent.
pub fn balance(left: impl Borrow<Amount>, unit: impl Display) -> String {
    in_cents(*left.borrow(), &unit.to_string(), 0)
}

/// Less than a cent stays exact, or it would look like nothing.
fn in_cents(exact: Amount, unit: &str, rounding: i128) -> String {
    match exact.quantity().steps(MAX_PLACES) {
        Some(steps) if currency_sign(unit).is_some() && steps.abs() >= CENT => {
            let cents = steps.saturating_add(rounding * steps.signum()) / CENT;
            amount(Quantity::of_steps(cents, 2), unit)
        }
        _ => amount(exact, unit),
    }
}

fn currency_sign(unit: &str) -> Option<char> {
    match &*unit.to_ascii_lowercase() {
        "usd" => Some('$'),
        "eur" => Some('€'),
        "gbp" => Some('£'),
        _ => None,
    }
}

/// `2027-03-01 10:00 Europe/Oslo`.
pub fn time(at: Time, zone: &Zone) -> String {
    format!("{} {zone}", local_minute(at, zone))
}

/// `in 3 hours` or `5 minutes ago`, to the nearest of its unit.
pub fn relative(at: Time, now: Time) -> String {
    let millis = (at - now).abs();
    let units = [
        (Time::DAY, "day"),
        (Time::HOUR, "hour"),
        (Time::MINUTE, "minute"),
    ];
    let (length, unit) = units
        .into_iter()
        .find(|(length, _)| millis >= 2 * length)
        .unwrap_or((Time::SECOND, "second"));
    let span = counted(((millis + length / 2) / length).max(1), unit);
    if at > now {
        format!("in {span}")
    } else if millis < Time::SECOND {
        "just now".into()
    } else {
        format!("{span} ago")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_has_its_sign_and_cents_and_is_never_rounded() {
        assert_eq!(amount("1234.5", "usd"), "$1,234.50");
        assert_eq!(amount("-0.000125", "eur"), "-€0.000125");
        assert_eq!(amount(20, "usd"), "$20.00");
        assert_eq!(amount(1500, "tokens"), "1,500 tokens");
        assert_eq!(amount(1, "requests"), "1 request");
    }

    #[test]
    fn a_total_has_the_nearest_cent_and_a_balance_never_gains_one() {
        for (exact, unit, as_total, as_balance) in [
            ("1234.567891", "usd", "$1,234.57", "$1,234.56"),
            ("9.999999", "usd", "$10.00", "$9.99"),
            ("-0.125", "eur", "-€0.13", "-€0.12"),
            ("0.009999", "usd", "$0.009999", "$0.009999"),
            ("0", "usd", "$0.00", "$0.00"),
            ("1.2345", "gb", "1.2345 gb", "1.2345 gb"),
        ] {
            let exact: Amount = exact.parse().unwrap();
            assert_eq!(total(exact, unit), as_total);
            assert_eq!(balance(exact, unit), as_balance);
        }
    }

    #[test]
    fn a_time_is_told_from_now_in_both_directions() {
        let now = Time::from_millis(100 * Time::DAY);
        assert_eq!(relative(now, now), "just now");
        assert_eq!(relative(now + 1, now), "in 1 second");
        assert_eq!(relative(now + 90 * Time::MINUTE, now), "in 90 minutes");
        assert_eq!(relative(now - 3 * Time::DAY, now), "3 days ago");
    }
}
