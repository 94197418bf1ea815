//! `decimals` and `prices`.

use std::collections::BTreeMap;

use weir_rules::{Decimals, MAX_DECIMAL_UNITS, MAX_PLACES, Name, Price};

use crate::walk::At;

type Prices = BTreeMap<Name, Option<Price>>;

pub(crate) fn decimals(at: At) -> Decimals {
    let decimals: Decimals = at.clone().map_with_keys(|unit, at| {
        // After a mistake the unit gets all places, so that its amounts are not reported too.
        let places = at.clone().remembered().count(0..=MAX_PLACES);
        if *unit == *Name::requests() && places > Some(0) {
            at.refuse("requests are whole: count fractions in a unit of your own");
        }
        Some(places.unwrap_or(MAX_PLACES))
    });
    let count = decimals.len();
    if count > MAX_DECIMAL_UNITS {
        at.refuse(format_args!(
            "this lists {count} units, and the most is {MAX_DECIMAL_UNITS}"
        ));
    }
    decimals
}

pub(crate) fn prices(at: At) -> BTreeMap<Name, Option<Prices>> {
    at.map_with_keys(|money, at| at.or_removal(|at| paid_in(money, at)))
}

fn paid_in(money: &str, at: At) -> Option<Prices> {
    if at.text().is_some() {
        at.refuse(
            "a price stands under the unit that is paid in, as in prices: { usd: { tokens: 2.50/1M } }",
        );
        return None;
    }
    Some(at.map_with_keys(|unit, at| {
        if unit == money && unit.parse::<Name>().is_ok() {
            at.refuse(format_args!("{unit} cannot have a price in {unit}"));
            return None;
        }
        at.or_removal(|at| at.scalar("a price", str::parse))
    }))
}
