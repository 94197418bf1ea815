//! A document's limits, with those that entities have in common stated once.

use std::collections::HashMap;

use serde::Serialize;
use weir_document::{Stated, stated_limits};
use weir_rules::{Billing, Document, Entity, Id, Limit, Name, Reset, Time};

use crate::wording::{Wording, grouped};

const ENTITIES_NAMED: usize = 3;

#[derive(Serialize)]
pub struct Entry<'a> {
    /// Where the limit stands: for the first entity, if there are several.
    path: String,
    name: &'a Name,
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

pub fn entries(document: &Document, now: Time) -> Vec<Entry<'_>> {
    let (mut entries, mut positions) = (vec![], HashMap::new());
    for stated in stated_limits(document) {
        let json = serde_json::to_string(&stated.limit).unwrap_or_default();
        for (entity, billing) in holders(document, &stated) {
            let billing = billing.cloned().unwrap_or_default();
            let day = (billing.day, billing.tz.clone().unwrap_or_default().to_string());
            let key = (stated.entity.is_some(), entity.is_some(), stated.resource, stated.name, json.clone(), day);
            let position = *positions.entry(key).or_insert(entries.len());
            if position == entries.len() {
                let Stated { name, resource, limit, .. } = stated;
                let (path, wording) = (stated.path(), limit.map(|limit| Wording::new(limit, &billing, now)));
                entries.push(Entry { path, name, resource, entity_count: 0, entities: vec![], limit, wording });
            }
            let entry = &mut entries[position];
            entry.entity_count += usize::from(entity.is_some());
            entry.entities.extend(entity.filter(|_| entry.entity_count <= ENTITIES_NAMED));
        }
    }
    entries.sort_by_key(|entry| (entry.entities.clone(), entry.entity_count, entry.resource));
    entries
}

/// Who has a limit, and by which billing day. A shared billing quota differs for entities with their own day.
fn holders<'a>(document: &'a Document, stated: &Stated<'a>) -> Vec<(Option<&'a Id>, Option<&'a Billing>)> {
    if stated.limit.is_none_or(|limit| limit.reset != Some(Reset::Billing)) {
        return vec![(stated.entity, None)];
    }
    if let Some(id) = stated.entity {
        return vec![(Some(id), document.entities.get(id).and_then(|entity| entity.billing.as_ref()))];
    }
    let overrides = |entity: &Entity| {
        let on_resource = stated.resource.and_then(|resource| entity.scope.resources.get(resource));
        on_resource.into_iter().chain([&entity.scope.rules]).any(|rules| rules.limits.contains_key(stated.name))
    };
    let own_day = document.entities.iter().filter(|(_, entity)| entity.billing.is_some() && !overrides(entity));
    [(None, None)].into_iter().chain(own_day.map(|(id, entity)| (Some(id), entity.billing.as_ref()))).collect()
}

/// The entries under headings, each section followed by a blank line.
pub fn lines(entries: &[Entry]) -> Vec<String> {
    let mut lines = vec![];
    for section in entries.chunk_by(|a, b| a.heading() == b.heading()) {
        lines.push(section[0].heading());
        for Entry { name, wording, .. } in section {
            let words = wording.as_ref().map_or_else(|| vec![format!("{name}: removed")], |words| words.lines(name));
            lines.extend(words.iter().map(|line| format!("  {line}")));
        }
        lines.push(String::new());
    }
    lines
}

impl Entry<'_> {
    fn heading(&self) -> String {
        let named = self.entities.iter().map(|id| format!("{id:?}")).collect::<Vec<_>>().join(", ");
        let on = self.resource.map(|resource| format!(" on {resource:?}")).unwrap_or_default();
        match self.entity_count {
            0 => self.resource.map_or("Every resource".into(), |resource| format!("Resource {resource:?}")),
            1 => format!("Entity {named}{on}"),
            2..=ENTITIES_NAMED => format!("Entities {named}{on}"),
            count => format!("{} entities ({named}, ...){on}", grouped(count as u128)),
        }
    }
}
