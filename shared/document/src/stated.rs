//! Every level of rules in a document, and every mention of a limit.

use weir_rules::{Document, Entity, Id, Limit, Name, Policy, Rules, Scope};

use crate::path::path_to;

/// A limit, and the level that states it. That is in a plan, in an entity or in neither.
#[derive(Clone)]
pub struct Stated<'a> {
    pub plan: Option<&'a Name>,
    pub entity: Option<&'a Id>,
    pub resource: Option<&'a Id>,
    pub name: &'a Name,
    /// `None` removes the limit.
    pub limit: Option<&'a Limit>,
}

impl Stated<'_> {
    /// Such as `resources.chat.limits.tpm`.
    pub fn path(&self) -> String {
        path_to(
            &path_to(&path_of(self.plan, self.entity, self.resource), "limits"),
            self.name,
        )
    }
}

/// One set of rules, and where it stands.
pub struct Level<'a> {
    pub plan: Option<&'a Name>,
    pub entity: Option<&'a Id>,
    pub resource: Option<&'a Id>,
    pub scope: &'a Scope,
    pub rules: &'a Rules,
}

impl Level<'_> {
    pub fn path(&self) -> String {
        path_of(self.plan, self.entity, self.resource)
    }
}

fn path_of(plan: Option<&Name>, entity: Option<&Id>, resource: Option<&Id>) -> String {
    let keys = [
        plan.map(|plan| ["plans", plan]),
        entity.map(|id| ["entities", id]),
        resource.map(|id| ["resources", id]),
    ];
    keys.into_iter()
        .flatten()
        .flatten()
        .fold(String::new(), |path, key| path_to(&path, key))
}

/// The top's limits, then the resources', then each plan's, then each entity's.
pub fn stated_limits(document: &Document) -> impl Iterator<Item = Stated<'_>> {
    levels(&document.policy, &document.entities).flat_map(
        |Level {
             plan,
             entity,
             resource,
             rules,
             ..
         }| {
            rules.limits.iter().map(move |(name, limit)| Stated {
                plan,
                entity,
                resource,
                name,
                limit: limit.as_deref(),
            })
        },
    )
}

/// Every set of rules: the top's, then the plans', then the entities'.
pub fn levels<'a>(
    policy: &'a Policy,
    entities: impl IntoIterator<Item = (&'a Id, &'a Entity)>,
) -> impl Iterator<Item = Level<'a>> {
    let plans = policy
        .plans
        .iter()
        .map(|(name, scope)| (Some(name), None, scope));
    let entities = entities
        .into_iter()
        .map(|(id, entity)| (None, Some(id), &entity.scope));
    [(None, None, &policy.scope)]
        .into_iter()
        .chain(plans)
        .chain(entities)
        .flat_map(|(plan, entity, scope)| {
            let resources = scope.resources.iter().map(|(id, rules)| (Some(id), rules));
            let all = [(None, &scope.rules)].into_iter().chain(resources);
            all.map(move |(resource, rules)| Level {
                plan,
                entity,
                resource,
                scope,
                rules,
            })
        })
}
