//! Warnings about `prices` and `decimals`.

use std::collections::{BTreeSet, HashMap};

use weir_rules::{Document, Name, Price};

use crate::path::path_to;
use crate::stated::{Level, levels, stated_limits};

/// The unit that is paid in, with the unit that is paid for, or with `None` for any.
type Priced<'a> = (&'a Name, Option<&'a Name>);

/// Each warning's path and message.
pub(super) fn check(document: &Document) -> Vec<(String, String)> {
    let policy = &document.policy;
    let limited = stated_limits(document).filter_map(|stated| Some(stated.limit?.unit()));
    let counted: BTreeSet<_> = limited.chain(policy.units.iter().cloned()).collect();
    let widest = widest_levels(document);
    let mut found = vec![];
    for level in levels(policy, &document.entities) {
        let removal = |priced: Priced| {
            let removes = widest.get(&priced).is_some_and(|set| *set < depth(&level));
            (!removes).then(|| "this removes nothing: no wider level sets such a price".to_owned())
        };
        for (money, prices) in &level.rules.prices {
            let path = path_to(&path_to(&level.path(), "prices"), money);
            let Some(prices) = prices else {
                found.extend(removal((money, None)).map(|message| (path, message)));
                continue;
            };
            if !counted.contains(money) {
                let message = format!(
                    "no limit counts {money}, so these prices are only metered: list {money} under units if that is meant"
                );
                found.push((path, message));
                continue;
            }
            for (unit, price) in prices {
                let message = match price {
                    None => removal((money, Some(unit))),
                    Some(_) if policy.decimals.contains_key(money) => None,
                    Some(price) => rounded_up(money, price),
                };
                found.extend(message.map(|message| (path_to(&path, unit), message)));
            }
        }
    }
    let priced = widest
        .keys()
        .flat_map(|(money, unit)| [Some(*money), *unit]);
    let priced: BTreeSet<_> = priced.flatten().collect();
    for unit in policy.decimals.keys() {
        if !counted.contains(unit) && !priced.contains(unit) {
            let message = format!("no limit or price names {unit}");
            found.push((path_to("decimals", unit), message));
        }
    }
    found
}

/// From 0 for the top to 5 for an entity's resource.
fn depth(level: &Level) -> u8 {
    4 * u8::from(level.entity.is_some())
        + 2 * u8::from(level.plan.is_some())
        + u8::from(level.resource.is_some())
}

/// The least depth at which each price is set.
fn widest_levels(document: &Document) -> HashMap<Priced<'_>, u8> {
    let mut widest = HashMap::new();
    for level in levels(&document.policy, &document.entities) {
        for (money, prices) in &level.rules.prices {
            let set = prices.iter().flatten().filter(|(_, price)| price.is_some());
            for unit in set.flat_map(|(unit, _)| [Some(unit), None]) {
                let least = widest.entry((money, unit)).or_insert(u8::MAX);
                *least = depth(&level).min(*least);
            }
        }
    }
    widest
}

/// For a unit that `decimals` does not list.
fn rounded_up(money: &Name, price: &Price) -> Option<String> {
    let whole = price.amount.steps(0);
    let is_exact = whole.is_some_and(|amount| amount % i128::from(price.count) == 0);
    (!is_exact).then(|| {
        format!(
            "{money} has no decimals, so each request's cost is rounded up to a whole one: \
             write decimals: {{ {money}: 6 }}, or {{ {money}: 0 }} if that is meant"
        )
    })
}
