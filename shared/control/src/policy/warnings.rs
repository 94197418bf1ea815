//! What an apply does to balances that may surprise. It compares the limits in force before and after, and reads no bucket.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use weir_api::PolicyWarning;
use weir_document::Stated;
use weir_rules::{Id, Kind, Limit, MAX_CHAIN, Name, Policy, Scope};

use super::entity_diff::EntityDiff;

const MAX_WARNINGS: usize = 100;

/// Only thousands of changed entities, over thousands of resources, need more.
const MAX_COMPARISONS: usize = 1_000_000;

pub(super) fn warnings(old: &Policy, diff: &EntityDiff) -> Vec<PolicyWarning> {
    let new = &diff.document.policy;
    let mut search = Search::new(old, new);
    search.compare_tops();
    for name in old
        .plans
        .keys()
        .filter(|name| new.plans.contains_key(*name))
    {
        search.compare_plans(Some(name), Some(name));
    }
    for prefix in old.prefixes.keys().chain(new.prefixes.keys()) {
        search.compare_plans(
            old.plan_of(prefix, None, None),
            new.plan_of(prefix, None, None),
        );
    }
    // An entity that gets its first record is taken to be new, with no balances.
    for (id, record) in diff.outdated() {
        let from = old.plan_among(id, |id| diff.before(id));
        let to = new.plan_among(id, |id| diff.after(id));
        let before = Holder::new(old, from, Some((id, &record.scope)));
        let after = Holder::new(new, to, diff.after(id).map(|record| (id, &record.scope)));
        search.compare(&before, &after);
        search.compare_children(from, to);
    }
    search.finish()
}

/// Whoever has a set of limits: an entity with its record, the members of a plan, or everyone else.
struct Holder<'a> {
    entity: Option<(&'a Id, &'a Scope)>,
    plan: Option<(&'a Name, &'a Scope)>,
    top: &'a Scope,
}

impl<'a> Holder<'a> {
    fn new(
        policy: &'a Policy,
        plan: Option<&'a Name>,
        entity: Option<(&'a Id, &'a Scope)>,
    ) -> Self {
        Self {
            entity,
            plan: plan.and_then(|name| policy.plans.get_key_value(name)),
            top: &policy.scope,
        }
    }

    fn own_scopes(&self) -> impl Iterator<Item = &'a Scope> + use<'a> {
        let entity = self.entity.map(|(_, scope)| scope);
        entity.into_iter().chain(self.plan.map(|(_, scope)| scope))
    }

    /// The narrowest mention of a limit. No `resource` stands for those that the policy does not name.
    fn find(&self, resource: Option<&Id>, name: &Name) -> Option<Stated<'a>> {
        let scopes = [
            self.entity.map(|(id, scope)| (Some(id), None, scope)),
            self.plan.map(|(plan, scope)| (None, Some(plan), scope)),
            Some((None, None, self.top)),
        ];
        scopes
            .into_iter()
            .flatten()
            .find_map(|(entity, plan, scope)| {
                let narrow = resource.and_then(|resource| scope.resources.get_key_value(resource));
                let narrow = narrow.map(|(resource, rules)| (Some(resource), rules));
                let mut levels = narrow.into_iter().chain([(None, &scope.rules)]);
                levels.find_map(|(resource, rules)| {
                    let (name, limit) = rules.limits.get_key_value(name)?;
                    Some(Stated {
                        plan,
                        entity,
                        resource,
                        name,
                        limit: limit.as_deref(),
                    })
                })
            })
    }
}

/// The limits that some scopes mention, each with the resources that it is mentioned on.
type Mentions<'a> = BTreeMap<&'a Name, BTreeSet<&'a Id>>;

fn mentions<'a>(scopes: impl IntoIterator<Item = &'a Scope>) -> Mentions<'a> {
    let mut found = Mentions::new();
    for scope in scopes {
        for name in scope.rules.limits.keys() {
            found.entry(name).or_default();
        }
        for (resource, rules) in &scope.resources {
            for name in rules.limits.keys() {
                found.entry(name).or_default().insert(resource);
            }
        }
    }
    found
}

struct Search<'a> {
    old: &'a Policy,
    new: &'a Policy,
    at_the_top: Mentions<'a>,
    compared_plans: BTreeSet<(Option<&'a Name>, Option<&'a Name>)>,
    comparisons: usize,
    found: BTreeSet<PolicyWarning>,
}

impl<'a> Search<'a> {
    fn new(old: &'a Policy, new: &'a Policy) -> Self {
        Self {
            old,
            new,
            at_the_top: mentions([&old.scope, &new.scope]),
            compared_plans: BTreeSet::new(),
            comparisons: 0,
            found: BTreeSet::new(),
        }
    }

    fn is_over(&self) -> bool {
        self.found.len() > MAX_WARNINGS || self.comparisons > MAX_COMPARISONS
    }

    fn compare_tops(&mut self) {
        let before = Holder::new(self.old, None, None);
        let after = Holder::new(self.new, None, None);
        self.compare_limits(&before, &after, self.at_the_top.clone());
    }

    /// For the entities that go `from` one plan `to` another, or stay in one, and for their descendants.
    fn compare_plans(&mut self, from: Option<&'a Name>, to: Option<&'a Name>) {
        self.compare_members(from, to);
        self.compare_children(from, to);
    }

    fn compare_children(&mut self, mut from: Option<&'a Name>, mut to: Option<&'a Name>) {
        for _ in 1..MAX_CHAIN {
            from = child_plan(self.old, from);
            to = child_plan(self.new, to);
            self.compare_members(from, to);
        }
    }

    fn compare_members(&mut self, from: Option<&'a Name>, to: Option<&'a Name>) {
        if self.compared_plans.insert((from, to)) {
            self.compare(
                &Holder::new(self.old, from, None),
                &Holder::new(self.new, to, None),
            );
        }
    }

    /// What changes at the top alone is left to [`Self::compare_tops`].
    fn compare(&mut self, before: &Holder, after: &Holder) {
        if !self.is_over() && !before.own_scopes().eq(after.own_scopes()) {
            let own = mentions(before.own_scopes().chain(after.own_scopes()));
            self.compare_limits(before, after, own);
        }
    }

    fn compare_limits(&mut self, before: &Holder, after: &Holder, limits: Mentions) {
        for (name, own) in limits {
            let shared = self.at_the_top.get(name).into_iter().flatten().copied();
            let named = own.into_iter().chain(shared).map(Some);
            for resource in [None].into_iter().chain(named) {
                if self.is_over() {
                    return;
                }
                self.comparisons += 1;
                let found = judge(before.find(resource, name), after.find(resource, name));
                self.found.extend(found);
            }
        }
    }

    fn finish(self) -> Vec<PolicyWarning> {
        let rest = self.is_over().then(|| PolicyWarning {
            path: String::new(),
            message: "too much changes to warn of it all".into(),
        });
        self.found
            .into_iter()
            .take(MAX_WARNINGS)
            .chain(rest)
            .collect()
    }
}

fn child_plan<'a>(policy: &'a Policy, plan: Option<&Name>) -> Option<&'a Name> {
    policy.plans.get(plan?)?.child_plan.as_ref()
}

/// The warnings for a bucket whose limit goes from one mention to another.
fn judge(before: Option<Stated>, after: Option<Stated>) -> Vec<PolicyWarning> {
    let warning = |stated: &Stated, message: &str| PolicyWarning {
        path: stated.path(),
        message: format!("{} {message}", stated.name),
    };
    let old = before.as_ref().and_then(|stated| stated.limit);
    let new = after.as_ref().and_then(|stated| stated.limit);
    let fresh = new.and_then(|new| why_fresh(old, new));
    let mut found = vec![];
    let was_quota = old.is_some_and(|old| matches!(old.kind(), Kind::Quota(_)));
    if was_quota && (new.is_none() || fresh.is_some()) {
        let message = "is removed as a quota, and may hold credit: that is kept, but cannot be spent until a quota \
                       with the same name and unit is back";
        let place = after.as_ref().or(before.as_ref());
        found.extend(place.map(|stated| warning(stated, message)));
    }
    let Some((stated, new)) = after.as_ref().zip(new) else {
        return found;
    };
    match fresh {
        Some(cause) if new.capacity() > 0 => {
            found.push(warning(stated, &format!("will start full: {cause}")));
        }
        None if old.is_some_and(|old| old.soft) && !new.soft && !new.shadow => {
            let message = "was soft and becomes enforced, so a bucket that is in debt is refused until that is \
                           repaid: a reset forgives debt, and shadow tries a limit without any";
            found.push(warning(stated, message));
        }
        _ => {}
    }
    found
}

/// Why a limit does not go on from the old one's balance, unless it does.
fn why_fresh(old: Option<&Limit>, new: &Limit) -> Option<String> {
    let Some(old) = old else {
        return Some("it is new to these buckets, so what they have used does not count".into());
    };
    if old.unit() != new.unit() {
        return Some(format!(
            "it counted {}, and now counts {}",
            old.unit(),
            new.unit()
        ));
    }
    (discriminant(old.kind()) != discriminant(new.kind()))
        .then(|| format!("it was a {}, and is now a {}", kind_of(old), kind_of(new)))
}

fn kind_of(limit: &Limit) -> &'static str {
    match limit.kind() {
        Kind::Rate(_) => "rate limit",
        Kind::Quota(_) => "quota",
        Kind::Concurrent(_) => "concurrency limit",
        Kind::Rolling(_) => "rolling limit",
    }
}
