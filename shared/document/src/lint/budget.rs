//! Warnings about the resources that `counts_toward` names.

use std::collections::HashSet;

use weir_rules::{Document, Name};

use crate::path::path_to;
use crate::stated::{levels, stated_limits};

/// Each warning's path and message.
pub(super) fn check(document: &Document) -> Vec<(String, String)> {
    let mut mentioned = HashSet::new();
    let mut limited = HashSet::new();
    let mut on_every_resource = false;
    for stated in stated_limits(document) {
        if let Some(resource) = stated.resource {
            mentioned.insert((resource, stated.name));
            limited.extend(stated.limit.map(|_| resource));
        } else {
            on_every_resource |=
                stated.limit.is_some() && (stated.plan.is_some() || stated.entity.is_some());
        }
    }
    let top = &document.policy.scope.rules.limits;
    let top: Vec<_> = top
        .iter()
        .filter(|(_, limit)| limit.is_some())
        .map(|(name, _)| name)
        .collect();
    let mut found = vec![];
    for level in levels(&document.policy, &document.entities) {
        let replaced_here = |name: &Name| {
            (level.plan.is_some() || level.entity.is_some())
                && level.scope.rules.limits.contains_key(name)
        };
        let targets = level.rules.counts_toward.iter().flatten().enumerate();
        for (index, target) in targets.filter(|(_, target)| level.resource != Some(target)) {
            let inherited = top
                .iter()
                .filter(|name| !mentioned.contains(&(target, **name)) && !replaced_here(name));
            let inherited = inherited
                .map(|name| &name[..])
                .collect::<Vec<_>>()
                .join(", ");
            let message = if !inherited.is_empty() {
                format!(
                    "{target:?} inherits {inherited} from the top level, so all that counts toward it shares one \
                     copy: set each to null on {target:?}, or restate it there"
                )
            } else if !limited.contains(target) && !on_every_resource {
                format!("{target:?} has no limits anywhere, so nothing is charged to it")
            } else {
                continue;
            };
            found.push((
                format!("{}[{index}]", path_to(&level.path(), "counts_toward")),
                message,
            ));
        }
    }
    found
}
