//! Every mention of a limit in a document.

use weir_rules::{Document, Id, Limit, Name, Rules, Scope};

use crate::path_to;

/// A limit, and the level that states it.
#[derive(Clone)]
pub struct Stated<'a> {
    pub entity: Option<&'a Id>,
    pub resource: Option<&'a Id>,
    pub name: &'a Name,
    /// `None` removes the limit.
    pub limit: Option<&'a Limit>,
}

impl Stated<'_> {
    /// Such as `resources.chat.limits.tpm`.
    pub fn path(&self) -> String {
        let levels = [("entities", self.entity), ("resources", self.resource)];
        let keys = levels.into_iter().filter_map(|(key, id)| Some([key, &**id?])).flatten();
        keys.chain(["limits", self.name]).fold(String::new(), |path, key| path_to(&path, key))
    }
}

/// The top's limits, then the resources', then each entity's.
pub fn stated_limits(document: &Document) -> impl Iterator<Item = Stated<'_>> {
    let entities = document.entities.iter().flat_map(|(id, entity)| in_scope(Some(id), &entity.scope));
    in_scope(None, &document.policy.scope).chain(entities)
}

fn in_scope<'a>(entity: Option<&'a Id>, scope: &'a Scope) -> impl Iterator<Item = Stated<'a>> {
    let in_rules = move |(resource, rules): (Option<&'a Id>, &'a Rules)| {
        rules.limits.iter().map(move |(name, limit)| Stated { entity, resource, name, limit: limit.as_deref() })
    };
    let resources = scope.resources.iter().map(|(id, rules)| (Some(id), rules));
    [(None, &scope.rules)].into_iter().chain(resources).flat_map(in_rules)
}
