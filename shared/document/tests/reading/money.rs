//! `decimals` and `prices`: exact numbers, their mistakes and their warnings.

use serde_json::{Map, Value, json};
use weir_document::{read, read_entity};

use crate::limit_keys::{only, warnings};

fn priced(prefix: &str, count: usize) -> Value {
    let prices = (0..count).map(|n| (format!("{prefix}{n}"), json!("1")));
    json!({"usd": Map::from_iter(prices)})
}

#[test]
fn decimal_numbers_come_back_with_exactly_their_digits() {
    for (written, shown) in [
        ("0.000000001", "0.000000001"),
        ("1e-05", "0.00001"),
        ("999999.999999999", "999999.999999999"),
        ("'2.50'", "2.5"),
        ("1000000", "1000000"),
    ] {
        let text = format!(
            "limits: {{ a: {{ unit: usd, capacity: {written}, reset: never }} }}\ndecimals: {{ usd: 9 }}"
        );
        let document = read(text.as_bytes()).unwrap();
        let json = serde_json::to_string(&document).unwrap();
        assert!(json.contains(&format!(r#""capacity":{shown},"#)), "{json}");
        assert_eq!(read(json.as_bytes()).unwrap(), document);
        assert_eq!(
            serde_json::from_str::<weir_rules::Document>(&json).unwrap(),
            document
        );
    }
}

#[test]
fn each_mistake_in_an_amount_is_located() {
    for (keys, at, words) in [
        (
            "unit: usd, capacity: 0.001, reset: never",
            "0.001",
            "of usd must have at most 2 decimal places",
        ),
        (
            "unit: usd, capacity: 0.10000000000000000001, reset: never",
            "0.1",
            "at most 2 decimal places",
        ),
        (
            "unit: usd, capacity: -1, reset: never",
            "-1",
            "from 0 to 10^13",
        ),
        (
            "unit: usd, capacity: 10000000000000.01, reset: never",
            "1000",
            "from 0 to 10^13",
        ),
        (
            "unit: usd, rate: 10000000000001/s, capacity: 1",
            "a:",
            "more than 10^13",
        ),
        (
            "unit: usd, rate: 0.000001/s, capacity: 1",
            "0.0",
            "more than 5 decimals",
        ),
        ("unit: usd, rate: 0.001/s", "a:", "needs a capacity"),
        (
            "unit: usd, concurrent: 0.001",
            "0.001",
            "at most 2 decimal places",
        ),
        (
            "unit: usd, rate: 1/s, schedule: [{ cron: '@daily', capacity: 0.001 }]",
            "0.001",
            "at most 2",
        ),
        (
            "unit: eur, capacity: 0.5, reset: never",
            "0.5",
            "decimals gives eur no places",
        ),
        (
            "unit: eur, capacity: 1e3, reset: never",
            "1e3",
            "digits only",
        ),
        ("rate: 1e3/s", "1e3", "digits only"),
        ("rate: 0.5/s", "a:", "needs a capacity"),
        (
            "rate: 0.0001/s, capacity: 1",
            "0.0001",
            "more than 3 decimals",
        ),
    ] {
        let text = format!("decimals: {{ usd: 2 }}\nlimits:\n  a: {{ {keys} }}");
        only(&read(text.as_bytes()).unwrap_err(), &text, at, words);
    }
}

#[test]
fn each_mistake_in_decimals_and_prices_is_located() {
    for (text, at, words) in [
        (
            "{ decimals: { usd: 10 }, limits: { a: { unit: usd, capacity: 0.5, reset: never } } }",
            "10",
            "from 0 to 9",
        ),
        (
            "decimals: { requests: 1 }",
            "requests",
            "requests are whole",
        ),
        (
            "decimal: { usd: 2 }",
            "decimal",
            "did you mean \"decimals\"",
        ),
        ("price: {}", "price", "did you mean \"prices\""),
        (
            "prices: { usd: { tokens: -1/1M } }",
            "-1",
            "cannot be negative",
        ),
        ("prices: { usd: { tokens: 1/0 } }", "1/0", "a count from 1"),
        ("prices: { usd: { tokens: $2 } }", "$2", "is not a price"),
        (
            "prices: { tokens: 2.50/1M }",
            "tokens",
            "the unit that is paid in",
        ),
        (
            "prices: { usd: { usd: 2 } }",
            "usd: 2",
            "usd cannot have a price in usd",
        ),
        (
            "prices: { usd: { coins: 2 }, coins: { tokens: 1 } }",
            "prices",
            "do not chain",
        ),
        (
            "{ prices: { usd: { coins: 2 } }, resources: { chat: { prices: { coins: { tokens: 1 } } } } }",
            "chat",
            "do not chain",
        ),
        (
            "{ resources: { chat: { prices: { usd: { coins: 2 } } } }, plans: { pro: { prices: { coins: { tokens: 1 } } } } }",
            "pro",
            "on \"chat\"",
        ),
        (
            "{ plans: { org: { child_plan: key }, key: { prices: { usd: { coins: 2 } } } }, entities: { k: { parent: o, prices: { coins: { t: 1 } } } } }",
            "k:",
            "do not chain",
        ),
    ] {
        only(&read(text.as_bytes()).unwrap_err(), text, at, words);
    }
}

#[test]
fn prices_that_never_meet_may_chain_or_be_many() {
    let apart = json!({"resources": {
        "a": {"prices": {"usd": {"coins": 2}}}, "b": {"prices": {"coins": {"tokens": 1}}},
        "c": {"prices": priced("c", 128)}, "d": {"prices": priced("d", 128)}}});
    read(apart.to_string().as_bytes()).unwrap();
    let removed = "{ prices: { usd: { coins: 2 } }, resources: { chat: { prices: { usd: null, coins: { tokens: 1 } } } } }";
    read(removed.as_bytes()).unwrap();
}

#[test]
fn a_request_has_at_most_128_prices_from_all_levels() {
    let with = |count| {
        json!({"prices": priced("a", 100), "entities": {"e": {"prices": priced("b", count)}}})
            .to_string()
    };
    read(with(28).as_bytes()).unwrap();
    only(
        &read(with(29).as_bytes()).unwrap_err(),
        &with(29),
        "\"e\"",
        "129 prices apply",
    );
}

#[test]
fn a_record_is_read_in_the_policys_decimals() {
    let record = "limits: { a: { unit: usd, capacity: 0.25, reset: never } }";
    let in_places = |places| {
        read_entity(
            &"e".parse().unwrap(),
            record.as_bytes(),
            &[("usd".parse().unwrap(), places)].into(),
        )
    };
    in_places(2).unwrap();
    only(
        &in_places(1).unwrap_err(),
        record,
        "0.25",
        "at most 1 decimal places",
    );
}

#[test]
fn each_warning_about_money_is_located() {
    for (text, at, words) in [
        (
            "{ units: [usd], prices: { usd: { tokens: 2.50/1M } } }",
            "tokens",
            "rounded up to a whole one",
        ),
        (
            "prices: { cents: { tokens: 1/1K } }",
            "cents",
            "no limit counts cents",
        ),
        ("decimals: { usd: 2 }", "2", "no limit or price names usd"),
        ("prices: { usd: null }", "usd", "removes nothing"),
        (
            "{ units: [usd], prices: { usd: { tokens: null } } }",
            "tokens",
            "removes nothing",
        ),
        (
            "{ decimals: { usd: 2 }, limits: { a: { unit: usd, rate: 0.05/s, schedule: [{ cron: '* 9 * * *', scale: 0.1 }] } } }",
            "scale",
            "capacity of 0.05 down to 0",
        ),
    ] {
        only(&warnings(text), text, at, words);
    }
    let plain = "
decimals: { usd: 6 }
prices: { usd: { tokens: 2.50/1M } }
limits: { wallet: { unit: usd, capacity: 0, reset: never }, slow: { unit: usd, rate: 1/s, schedule: [{ cron: '* 9 * * *', scale: 0.1 }] } }
plans: { free: { prices: { usd: { tokens: null } } } }";
    assert_eq!(warnings(plain), []);
}
