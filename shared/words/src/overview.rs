//! A document's limits, prices, child plans and switches, with those that entities have in common stated once.

mod place;

use std::collections::HashMap;

use serde::Serialize;
use weir_document::{Level, Stated, levels, lineage, path_to, stated_limits};
use weir_rules::{Billing, Decimals, Document, Entity, Id, Limit, Name, Price, Rules, Scope, Time};

use crate::limit::{self, Wording, follows_billing};
use crate::numbers::counted;
use place::Place;

/// A policy in words.
#[derive(Default, Serialize)]
pub struct Overview<'a> {
    pub limits: Vec<Entry<'a, LimitRule<'a>>>,
    prices: Vec<Entry<'a, PriceRule<'a>>>,
    child_plans: Vec<Entry<'a, ChildPlanRule<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metering: Vec<Entry<'a, Switch>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    prefetching: Vec<Entry<'a, Switch>>,
    decimals: Decimals,
    #[serde(skip_serializing_if = "Option::is_none")]
    ipv6_prefix: Option<u8>,
}

/// The rules of one level, such as a plan.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Section {
    pub heading: String,
    /// One that starts with a space goes with the one before.
    pub lines: Vec<String>,
}

#[derive(Serialize)]
pub struct Entry<'a, Rule> {
    #[serde(flatten)]
    place: Place<'a>,
    #[serde(flatten)]
    rule: Rule,
}

#[derive(Serialize)]
pub struct LimitRule<'a> {
    name: &'a Name,
    /// `None` removes the limit.
    limit: Option<&'a Limit>,
    #[serde(flatten)]
    wording: Option<Wording>,
}

#[derive(Serialize)]
struct PriceRule<'a> {
    paid_in: &'a Name,
    /// `None` removes every price that is paid in this unit.
    unit: Option<&'a Name>,
    /// `None` removes the price.
    price: Option<&'a Price>,
}

#[derive(Serialize)]
struct ChildPlanRule<'a> {
    child_plan: &'a Name,
}

/// A rule that is on or off.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Switch {
    Metered(bool),
    Prefetch(bool),
}

impl<'a> Overview<'a> {
    pub fn of(document: &'a Document, now: Time) -> Self {
        Self {
            limits: limits(document, now),
            prices: prices(document),
            child_plans: child_plans(document),
            metering: switches(document, "metered", |rules| {
                rules.metered.map(Switch::Metered)
            }),
            prefetching: switches(document, "prefetch", |rules| {
                rules.prefetch.map(Switch::Prefetch)
            }),
            decimals: document.policy.decimals.clone(),
            ipv6_prefix: document.policy.ipv6_prefix,
        }
    }

    /// The rules under headings, from the widest level to the narrowest.
    pub fn sections(&self) -> Vec<Section> {
        let mut rules = vec![];
        rules.extend(
            self.child_plans
                .iter()
                .map(|entry| (&entry.place, entry.rule.lines())),
        );
        rules.extend(
            self.limits
                .iter()
                .map(|entry| (&entry.place, entry.rule.lines())),
        );
        rules.extend(
            self.prices
                .iter()
                .map(|entry| (&entry.place, entry.rule.lines())),
        );
        rules.extend(
            self.metering
                .iter()
                .chain(&self.prefetching)
                .map(|entry| (&entry.place, entry.rule.lines())),
        );
        rules.sort_by_key(|(place, _)| place.order());

        let mut sections = vec![];
        let mut section = |heading, lines| sections.push(Section { heading, lines });
        if !self.decimals.is_empty() {
            let describe = |(unit, places)| format!("{unit}: {}", counted(places, "decimal place"));
            section("Units".into(), self.decimals.iter().map(describe).collect());
        }
        if let Some(bits) = self.ipv6_prefix {
            let line = format!("IPv6 addresses that share their first {bits} bits are one visitor");
            section("Addresses".into(), vec![line]);
        }
        for rules in rules.chunk_by(|(a, _), (b, _)| a.heading() == b.heading()) {
            let body = rules.iter().flat_map(|(_, lines)| lines.clone());
            section(rules[0].0.heading(), body.collect());
        }
        sections
    }
}

fn limits(document: &Document, now: Time) -> Vec<Entry<'_, LimitRule<'_>>> {
    let mut entries = vec![];
    let mut positions = HashMap::new();
    for stated in stated_limits(document) {
        let json = serde_json::to_string(&stated.limit).unwrap_or_default();
        for (entity, billing) in entities_with(document, &stated) {
            let billing = billing.cloned().unwrap_or_default();
            let day = (
                billing.day,
                billing.tz.clone().unwrap_or_default().to_string(),
            );
            let level = (stated.plan, stated.entity.is_some(), stated.resource);
            let key = (level, entity.is_some(), stated.name, json.clone(), day);
            let position = *positions.entry(key).or_insert(entries.len());
            if position == entries.len() {
                let wording = |limit| Wording::new(limit, &document.policy.decimals, &billing, now);
                entries.push(Entry {
                    place: Place::new(stated.path(), stated.plan, stated.resource),
                    rule: LimitRule {
                        name: stated.name,
                        limit: stated.limit,
                        wording: stated.limit.map(wording),
                    },
                });
            }
            entries[position].place.count(entity);
        }
    }
    entries.sort_by_key(|entry| entry.place.order());
    entries
}

fn prices(document: &Document) -> Vec<Entry<'_, PriceRule<'_>>> {
    let mut entries = vec![];
    let mut positions = HashMap::new();
    for level in levels(&document.policy, &document.entities) {
        for rule in PriceRule::all_at(&level) {
            let price = rule.price.map(Price::to_string);
            let place = (level.plan, level.entity.is_some(), level.resource);
            let key = (place, rule.paid_in, rule.unit, price);
            let position = *positions.entry(key).or_insert(entries.len());
            if position == entries.len() {
                let keys = [rule.paid_in].into_iter().chain(rule.unit);
                let path = keys.fold(path_to(&level.path(), "prices"), |path, key| {
                    path_to(&path, key)
                });
                let place = Place::new(path, level.plan, level.resource);
                entries.push(Entry { place, rule });
            }
            entries[position].place.count(level.entity);
        }
    }
    entries
}

fn child_plans(document: &Document) -> Vec<Entry<'_, ChildPlanRule<'_>>> {
    let mut entries = vec![];
    for (name, plan) in &document.policy.plans {
        let path = path_to(&path_to("plans", name), "child_plan");
        entries.extend(plan.child_plan.as_ref().map(|child_plan| Entry {
            place: Place::new(path, Some(name), None),
            rule: ChildPlanRule { child_plan },
        }));
    }
    entries
}

fn switches<'a>(
    document: &'a Document,
    name: &str,
    stated: fn(&Rules) -> Option<Switch>,
) -> Vec<Entry<'a, Switch>> {
    let mut entries = vec![];
    let mut positions = HashMap::new();
    for level in levels(&document.policy, &document.entities) {
        let Some(rule) = stated(level.rules) else {
            continue;
        };
        let key = (level.plan, level.entity.is_some(), level.resource, rule);
        let position = *positions.entry(key).or_insert(entries.len());
        if position == entries.len() {
            let path = path_to(&level.path(), name);
            entries.push(Entry {
                place: Place::new(path, level.plan, level.resource),
                rule,
            });
        }
        entries[position].place.count(level.entity);
    }
    entries
}

/// Who has a limit, and by which billing day. A shared billing quota differs for entities with a day,
/// their own or an ancestor's.
fn entities_with<'a>(
    document: &'a Document,
    stated: &Stated<'a>,
) -> Vec<(Option<&'a Id>, Option<&'a Billing>)> {
    if !stated.limit.is_some_and(follows_billing) {
        return vec![(stated.entity, None)];
    }
    let billing = |id| lineage(document, id).find_map(|entity| entity.billing.as_ref());
    if let Some(id) = stated.entity {
        return vec![(Some(id), billing(id))];
    }
    let overrides = |scope: &Scope| {
        let on_resource = stated
            .resource
            .and_then(|resource| scope.resources.get(resource));
        on_resource
            .into_iter()
            .chain([&scope.rules])
            .any(|rules| rules.limits.contains_key(stated.name))
    };
    let holds = |(id, entity): &(&Id, &Entity)| {
        let plan = document.plan_of(id);
        let reaches = match stated.plan {
            Some(_) => plan == stated.plan,
            None => !plan
                .and_then(|plan| document.policy.plans.get(plan))
                .is_some_and(overrides),
        };
        reaches && !overrides(&entity.scope)
    };
    let with_day = document
        .entities
        .iter()
        .filter(holds)
        .filter_map(|(id, _)| Some((Some(id), Some(billing(id)?))));
    [(None, None)].into_iter().chain(with_day).collect()
}

impl LimitRule<'_> {
    fn lines(&self) -> Vec<String> {
        match &self.wording {
            Some(wording) => wording.passage(self.name).lines(),
            None => vec![format!("{}: removed", self.name)],
        }
    }
}

impl<'a> PriceRule<'a> {
    fn all_at(level: &Level<'a>) -> Vec<Self> {
        let mut rules = vec![];
        for (paid_in, prices) in &level.rules.prices {
            match prices {
                Some(prices) => rules.extend(prices.iter().map(|(unit, price)| Self {
                    paid_in,
                    unit: Some(unit),
                    price: price.as_ref(),
                })),
                None => rules.push(Self {
                    paid_in,
                    unit: None,
                    price: None,
                }),
            }
        }
        rules
    }

    fn lines(&self) -> Vec<String> {
        let paid_in = self.paid_in;
        vec![match (self.unit, self.price) {
            (Some(unit), Some(price)) => {
                format!("price: {}", limit::price(paid_in, unit, price))
            }
            (Some(unit), None) => format!("price of {unit} in {paid_in}: removed"),
            (None, _) => format!("prices in {paid_in}: removed"),
        }]
    }
}

impl Switch {
    fn lines(&self) -> Vec<String> {
        vec![match self {
            Self::Metered(true) => "metered: leaves usage".into(),
            Self::Metered(false) => "not metered: leaves no usage".into(),
            Self::Prefetch(true) => "prefetch: a busy process may decide from memory".into(),
            Self::Prefetch(false) => "no prefetch: the table decides every request".into(),
        }]
    }
}

impl ChildPlanRule<'_> {
    fn lines(&self) -> Vec<String> {
        vec![format!(
            "a child that names no plan is on plan {:?}",
            self.child_plan
        )]
    }
}
