//! No combination of levels may give a request more than [`MAX_PRICES`] prices, or put a price on what is paid in.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::{Entity, Id, MAX_PRICES, Name, Policy, PriceList, Rules, Scope, price_list};

use crate::diagnostics::Diagnostics;
use crate::path::path_to;
use crate::stated::levels;

/// How many prices are laid over each other. Only thousands of different lists on several levels need more.
const MAX_STEPS: usize = 2_000_000;

pub(crate) fn check(policy: &Policy, entities: &[(&Id, &Entity)], diagnostics: &Diagnostics) {
    // Most policies price the same few units everywhere. If all their prices go together, so do any of them.
    let all = levels(policy, entities.iter().copied()).map(|level| level.rules);
    if problem(&every_price(all)).is_none() {
        return;
    }
    let mut search = Search {
        diagnostics,
        steps: 0,
    };
    let top = &policy.scope;
    if !search.fits(&[top], "") {
        return;
    }
    let mut plans_fit = true;
    for (name, plan) in &policy.plans {
        plans_fit &= !has_prices(plan) || search.fits(&[top, plan], &path_to("plans", name));
    }
    let child_plans = policy.child_plans();
    let with_prices = entities
        .iter()
        .filter(|(_, entity)| plans_fit && has_prices(&entity.scope));
    for (id, entity) in with_prices {
        let inherits = entity.plan.is_none() && entity.parent.is_some();
        let inherited = child_plans.iter().take_while(|_| inherits);
        let own = policy.plan_of(id, Some(entity), None);
        for name in [own].into_iter().chain(inherited.map(|name| Some(*name))) {
            let plan = name.and_then(|name| policy.plans.get(name));
            let scopes = [Some(top), plan, Some(&entity.scope)];
            let scopes = Vec::from_iter(scopes.into_iter().flatten());
            if !search.fits(&scopes, &path_to("entities", id)) {
                break;
            }
        }
    }
}

fn has_prices(scope: &Scope) -> bool {
    scope.all_rules().any(|rules| !rules.prices.is_empty())
}

/// Each price that one of these levels sets, whatever the others remove.
fn every_price<'a>(levels: impl Iterator<Item = &'a Rules>) -> PriceList {
    let mut list = BTreeMap::<Name, BTreeMap<_, _>>::new();
    for (money, prices) in levels.flat_map(|rules| &rules.prices) {
        for (unit, price) in prices.iter().flatten() {
            let listed = list.entry(money.clone()).or_default();
            listed.extend(price.map(|price| (unit.clone(), price)));
        }
    }
    PriceList(list)
}

fn problem(list: &PriceList) -> Option<String> {
    let count = list.count();
    if count > MAX_PRICES {
        return Some(format!(
            "{count} prices apply, and a request has at most {MAX_PRICES}"
        ));
    }
    list.0.iter().find_map(|(money, prices)| {
        let between = prices.keys().find(|unit| list.0.contains_key(*unit))?;
        Some(format!(
            "{between} is paid in and also has a price in {money}, but prices do not chain: \
             give each unit that callers send its own price in {money}"
        ))
    })
}

struct Search<'a> {
    diagnostics: &'a Diagnostics,
    steps: usize,
}

impl Search<'_> {
    /// Checks scopes, widest first, on every resource. A mistake is the last one's, which stands at `path`.
    fn fits(&mut self, scopes: &[&Scope], path: &str) -> bool {
        if self.steps > MAX_STEPS || self.diagnostics.is_full() {
            return false;
        }
        let named = BTreeSet::from_iter(scopes.iter().flat_map(|scope| scope.resources.keys()));
        for resource in [None].into_iter().chain(named.into_iter().map(Some)) {
            let levels = scopes.iter().flat_map(|scope| {
                let narrow = resource.and_then(|resource| scope.resources.get(resource));
                [&scope.rules].into_iter().chain(narrow)
            });
            self.steps += levels.clone().map(steps_for).sum::<usize>();
            if self.steps > MAX_STEPS {
                let message =
                    "plans, entities and resources combine too many different prices to check";
                self.diagnostics.add_at(path, message);
                return false;
            }
            if let Some(problem) = problem(&price_list(levels)) {
                self.refuse(scopes.last().copied(), resource, path, &problem);
                return false;
            }
        }
        true
    }

    fn refuse(&self, scope: Option<&Scope>, resource: Option<&Id>, path: &str, problem: &str) {
        match resource {
            Some(resource) if scope.is_some_and(|scope| scope.resources.contains_key(resource)) => {
                let path = path_to(&path_to(path, "resources"), resource);
                self.diagnostics.add_at(&path, problem);
            }
            Some(resource) => self
                .diagnostics
                .add_at(path, format_args!("on {resource:?}, {problem}")),
            None => self.diagnostics.add_at(path, problem),
        }
    }
}

fn steps_for(rules: &Rules) -> usize {
    let prices = rules.prices.values().flatten().map(BTreeMap::len);
    1 + rules.prices.len() + prices.sum::<usize>()
}
