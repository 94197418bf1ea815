//! A document's limits, with those that entities have in common stated once.

use std::collections::HashMap;

use serde::Serialize;
use weir_document::{Stated, lineage, stated_limits};
use weir_rules::{Billing, Document, Entity, Id, Limit, Name, Scope, Time};

use crate::output::grouped;
use crate::wording::{Wording, follows_billing};

const ENTITIES_NAMED: usize = 3;

#[derive(Serialize)]
pub struct LimitEntry<'a> {
    /// Where the limit stands: for the first entity, if there are several.
    path: String,
    name: &'a Name,
    /// The plan that states the limit.
    plan: Option<&'a Name>,
    resource: Option<&'a Id>,
    /// How many entities this is for. With 0, it is for all that say nothing else.
    entity_count: usize,
    /// The first few.
    entities: Vec<&'a Id>,
    /// `None` removes the limit.
    limit: Option<&'a Limit>,
    #[serde(flatten)]
    wording: Option<Wording>,
}

pub fn entries(document: &Document, now: Time) -> Vec<LimitEntry<'_>> {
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
                entries.push(LimitEntry {
                    path: stated.path(),
                    name: stated.name,
                    plan: stated.plan,
                    resource: stated.resource,
                    entity_count: 0,
                    entities: vec![],
                    limit: stated.limit,
                    wording: stated.limit.map(|limit| Wording::new(limit, &billing, now)),
                });
            }
            let entry = &mut entries[position];
            entry.entity_count += usize::from(entity.is_some());
            entry
                .entities
                .extend(entity.filter(|_| entry.entity_count <= ENTITIES_NAMED));
        }
    }
    entries.sort_by_key(|entry| {
        (
            entry.entities.clone(),
            entry.entity_count,
            entry.plan.filter(|_| entry.entity_count == 0),
            entry.resource,
        )
    });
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
        let plan = document.policy.plan_of(id, Some(entity));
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

/// The entries under headings, each section followed by a blank line.
pub fn lines(entries: &[LimitEntry]) -> Vec<String> {
    let mut lines = vec![];
    for section in entries.chunk_by(|a, b| a.heading() == b.heading()) {
        lines.push(section[0].heading());
        for LimitEntry { name, wording, .. } in section {
            let words = wording.as_ref().map_or_else(
                || vec![format!("{name}: removed")],
                |words| words.lines(name),
            );
            lines.extend(words.iter().map(|line| format!("  {line}")));
        }
        lines.push(String::new());
    }
    lines
}

impl LimitEntry<'_> {
    fn heading(&self) -> String {
        let named = self
            .entities
            .iter()
            .map(|id| format!("{id:?}"))
            .collect::<Vec<_>>()
            .join(", ");
        let on = self
            .resource
            .map(|resource| format!(" on {resource:?}"))
            .unwrap_or_default();
        match self.entity_count {
            0 => match (self.plan, self.resource) {
                (Some(plan), _) => format!("Plan {plan:?}{on}"),
                (None, Some(resource)) => format!("Resource {resource:?}"),
                (None, None) => "Every resource".into(),
            },
            1 => format!("Entity {named}{on}"),
            2..=ENTITIES_NAMED => format!("Entities {named}{on}"),
            count => format!("{} entities ({named}, ...){on}", grouped(count)),
        }
    }
}
