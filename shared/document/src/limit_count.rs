//! No combination of levels may give a bucket more than [`MAX_LIMITS`] limits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use weir_rules::{Entity, Id, MAX_LIMITS, Name, Policy, Rules, Scope};

use crate::diagnostics::Diagnostics;
use crate::path::path_to;

/// Comparisons of an entity's limits with a resource's. Only thousands of different names on both sides need more.
const MAX_COMPARISONS: usize = 2_000_000;

/// The limits in force.
type Names<'a> = BTreeSet<&'a Name>;

pub(crate) fn check(policy: &Policy, entities: &[(&Id, &Entity)], diagnostics: &Diagnostics) {
    let before = diagnostics.count();
    let top = Buckets::default().under(&policy.scope, "", diagnostics);
    if diagnostics.count() > before {
        return;
    }
    // An entity that mentions no limit fits wherever its plan does.
    let mut members = BTreeMap::<_, Vec<_>>::new();
    // These must suit every `child_plan`, so that a change of an ancestor's plan needs no look at them.
    let mut children = vec![];
    for (id, entity) in entities
        .iter()
        .filter(|(_, entity)| mentions_limits(&entity.scope))
    {
        let plan = policy
            .plan_of(id, Some(entity), None)
            .filter(|plan| policy.plans.contains_key(*plan));
        if entity.plan.is_none() && entity.parent.is_some() {
            children.push((*id, &entity.scope, plan));
        }
        members
            .entry(plan)
            .or_default()
            .push((path_to("entities", id), &entity.scope));
    }
    let mut comparisons = 0;
    let plans = policy
        .plans
        .iter()
        .map(|(name, scope)| (path_to("plans", name), scope));
    let overfull = top.check(
        plans.chain(members.remove(&None).unwrap_or_default()),
        &mut comparisons,
        diagnostics,
    );
    let child_plans = policy.child_plans();
    for (name, scope) in &policy.plans {
        let path = path_to("plans", name);
        if comparisons > MAX_COMPARISONS || diagnostics.is_full() {
            return;
        }
        let members = members.remove(&Some(name)).unwrap_or_default();
        let heirs = children
            .iter()
            .take_while(|_| child_plans.contains(name))
            .filter(|(.., own_plan)| *own_plan != Some(name))
            .map(|(id, scope, _)| (path_to("entities", id), *scope));
        let heirs = Vec::from_iter(heirs);
        if overfull.contains(&path) || (members.is_empty() && heirs.is_empty()) {
            continue;
        }
        let mut plan = top.under(scope, &path, diagnostics);
        let level = Overlay::new(&scope.rules);
        for (resource, names) in &top.named {
            plan.named
                .entry(resource)
                .or_insert_with(|| level.over(names));
        }
        comparisons += top.named.len() * MAX_LIMITS + heirs.len();
        plan.check(members, &mut comparisons, diagnostics);
        plan.child_plan = Some(name);
        plan.check(heirs, &mut comparisons, diagnostics);
    }
}

fn mentions_limits(scope: &Scope) -> bool {
    scope
        .resources
        .values()
        .chain([&scope.rules])
        .any(|rules| !rules.limits.is_empty())
}

/// One level's limits, ready to lay over wider ones.
struct Overlay<'a> {
    rules: &'a Rules,
    sets: Vec<&'a Name>,
}

impl<'a> Overlay<'a> {
    fn new(rules: &'a Rules) -> Self {
        Self {
            rules,
            sets: rules
                .limits
                .iter()
                .filter(|(_, limit)| limit.is_some())
                .map(|(name, _)| name)
                .collect(),
        }
    }

    fn over(&self, wider: &Names<'a>) -> Names<'a> {
        wider
            .iter()
            .filter(|name| !self.rules.limits.contains_key(**name))
            .chain(&self.sets)
            .copied()
            .collect()
    }
}

/// The limits of the resources that a scope names, and of any other.
#[derive(Default)]
struct Buckets<'a> {
    named: BTreeMap<&'a Id, Names<'a>>,
    other: Names<'a>,
    /// The plan that these come from, if the entities under check have it only as a `child_plan`.
    child_plan: Option<&'a Name>,
}

impl<'a> Buckets<'a> {
    fn of(&self, resource: &Id) -> &Names<'a> {
        self.named.get(resource).unwrap_or(&self.other)
    }

    fn fits(
        &self,
        names: &Names,
        resource: Option<&Id>,
        path: &str,
        diagnostics: &Diagnostics,
    ) -> bool {
        if names.len() > MAX_LIMITS {
            let on = resource
                .map(|resource| format!(" on {resource:?}"))
                .unwrap_or_default();
            let with = self
                .child_plan
                .map(|plan| format!(" with the child_plan {plan:?}"))
                .unwrap_or_default();
            let shown: Vec<&str> = names
                .iter()
                .take(2 * MAX_LIMITS)
                .map(|name| &name[..])
                .collect();
            let shown = shown.join(", ");
            let count = names.len();
            diagnostics.add_at(
                path,
                format_args!(
                    "{count} limits apply{on}{with}, and a bucket holds at most {MAX_LIMITS}: {shown}"
                ),
            );
        }
        names.len() <= MAX_LIMITS
    }

    /// Checks each of these narrower scopes on every resource, and gives the paths of those that do not fit.
    fn check(
        &self,
        scopes: impl IntoIterator<Item = (String, &'a Scope)>,
        comparisons: &mut usize,
        diagnostics: &Diagnostics,
    ) -> BTreeSet<String> {
        let mut search = Search::new(self);
        let mut overfull = BTreeSet::new();
        for (path, scope) in scopes {
            let before = diagnostics.count();
            self.under(scope, &path, diagnostics);
            if diagnostics.count() == before
                && let Some(resource) = search.overfilled_by(scope)
            {
                self.fits(
                    &Overlay::new(&scope.rules).over(self.of(resource)),
                    Some(resource),
                    &path,
                    diagnostics,
                );
            }
            *comparisons += std::mem::take(&mut search.comparisons);
            if *comparisons > MAX_COMPARISONS {
                diagnostics.add_at(
                    &path,
                    "plans, entities and resources combine too many different limit names to check",
                );
            }
            if *comparisons > MAX_COMPARISONS || diagnostics.is_full() {
                break;
            }
            if diagnostics.count() > before {
                overfull.insert(path);
            }
        }
        overfull
    }

    /// Lays a narrower scope over these, and checks the resources that it names. [`Search`] covers the rest.
    fn under(&self, scope: &'a Scope, path: &str, diagnostics: &Diagnostics) -> Self {
        let level = Overlay::new(&scope.rules);
        let mut buckets = Self {
            named: BTreeMap::new(),
            other: level.over(&self.other),
            child_plan: None,
        };
        if self.fits(&buckets.other, None, path, diagnostics) {
            for (resource, rules) in &scope.resources {
                let names = Overlay::new(rules).over(&level.over(self.of(resource)));
                self.fits(
                    &names,
                    Some(resource),
                    &path_to(&path_to(path, "resources"), resource),
                    diagnostics,
                );
                buckets.named.insert(resource, names);
            }
        }
        buckets
    }
}

/// Finds a resource that a plan's or an entity's own limits overfill, without trying each on every resource.
struct Search<'a> {
    /// Resources with the same limits, those with most first.
    groups: Vec<(&'a Names<'a>, Vec<&'a Id>)>,
    used: Names<'a>,
    /// The groups that overflow, by how many limits an entity sets and which used names it sets or removes.
    known: HashMap<(usize, Names<'a>), Vec<usize>>,
    comparisons: usize,
}

impl<'a> Search<'a> {
    fn new(buckets: &'a Buckets<'a>) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (resource, names) in &buckets.named {
            groups.entry(names).or_default().push(*resource);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(names, _)| Reverse(names.len()));
        let used = buckets.named.values().flatten().copied().collect();
        Self {
            groups,
            used,
            known: HashMap::new(),
            comparisons: 0,
        }
    }

    fn overfilled_by(&mut self, scope: &'a Scope) -> Option<&'a Id> {
        let sets = scope.rules.limits.values().flatten().count();
        let hidden = scope
            .rules
            .limits
            .keys()
            .filter(|name| self.used.contains(name))
            .collect();
        let overflowing = self
            .known
            .entry((sets, hidden))
            .or_insert_with_key(|(_, hidden)| {
                let large = self
                    .groups
                    .partition_point(|(names, _)| names.len() + sets > MAX_LIMITS);
                self.comparisons += large;
                let kept = |group: usize| {
                    self.groups[group]
                        .0
                        .iter()
                        .filter(|name| !hidden.contains(*name))
                        .count()
                };
                (0..large)
                    .filter(|&group| kept(group) + sets > MAX_LIMITS)
                    .collect()
            });
        let mut resources = overflowing
            .iter()
            .flat_map(|&group| &self.groups[group].1)
            .copied();
        resources.find(|resource| !scope.resources.contains_key(*resource))
    }
}
