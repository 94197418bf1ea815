//! Who changed parents, worked out backwards from today's records, the audit trail and the policy's revisions.

use std::collections::BTreeMap;

use serde::Deserialize;
use weir_api::{Action, ApiRequest, AuditQuery, Change, GetPolicyQuery, LARGEST_PAGE, Route};
use weir_rules::{Id, Time};

use crate::family::Family;
use crate::source::{Failure, Pages, Source, fetch};

/// What matters here of an audit entry.
#[derive(Deserialize)]
struct Entry {
    at: Time,
    action: String,
    entity: Option<Id>,
    revision: Option<u64>,
    change_count: Option<usize>,
    #[serde(default)]
    paths: Vec<String>,
    #[serde(default)]
    changes: Vec<Change>,
}

/// What matters here of a policy document.
#[derive(Deserialize)]
struct Declared {
    #[serde(default)]
    entities: BTreeMap<Id, DeclaredEntity>,
}

#[derive(Deserialize)]
struct DeclaredEntity {
    parent: Option<Id>,
}

/// Tells the family of every move from `since` on.
pub async fn read(source: &dyn Source, family: &mut Family, since: Time) -> Result<(), Failure> {
    let query = AuditQuery {
        limit: Some(LARGEST_PAGE),
        ..AuditQuery::default()
    };
    let mut pages = Pages::new(source, Route::Audit, &query)?;
    // An apply may have undone any edit since the apply before it, so those are read even if they precede `since`.
    let mut next_apply = None;
    while let Some(entries) = pages.next::<Entry>().await? {
        for entry in entries {
            let is_apply = entry.action == Action::ApplyPolicy.as_str();
            if entry.at < since && (is_apply || next_apply.is_none()) {
                return Ok(());
            }
            if !is_apply {
                undo_edit(family, &entry, next_apply)?;
            } else if entry.may_change_entities() {
                undo_apply(source, family, &entry).await?;
                next_apply = Some(entry.at);
            }
        }
    }
    Ok(())
}

impl Entry {
    /// An apply's entry lists only its first paths.
    fn may_change_entities(&self) -> bool {
        self.change_count != Some(self.paths.len())
            || self.paths.iter().any(|path| path.starts_with("entities"))
    }
}

fn undo_edit(family: &mut Family, entry: &Entry, next_apply: Option<Time>) -> Result<(), Failure> {
    let change = entry.changes.iter().find(|change| change.path == "parent");
    let (Some(entity), Some(change)) = (&entry.entity, change) else {
        return Ok(());
    };
    let [before, after] = [&change.from, &change.to].map(|parent| {
        let json = parent.as_ref().map_or("null", |parent| parent.get());
        serde_json::from_str::<Option<Id>>(json)
    });
    let after = after?;
    if let Some(applied) = next_apply
        && family.earliest_parent(entity) != after.as_ref()
    {
        family.note_move(entity, applied, after);
    }
    family.note_move(entity, entry.at, before?);
    Ok(())
}

/// Takes each entity back to what the revision before declared. An edit in between corrects that when it is undone.
async fn undo_apply(
    source: &dyn Source,
    family: &mut Family,
    entry: &Entry,
) -> Result<(), Failure> {
    let Some(revision @ 2..) = entry.revision else {
        return Ok(());
    };
    let query = GetPolicyQuery {
        revision: Some(revision - 1),
    };
    let request = ApiRequest::new(Route::GetPolicy).query(&query)?;
    let before: Declared = fetch(source, request).await?;
    for (entity, DeclaredEntity { parent }) in before.entities {
        if family.earliest_parent(&entity) != parent.as_ref() {
            family.note_move(&entity, entry.at, parent);
        }
    }
    Ok(())
}
