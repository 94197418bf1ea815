//! Writing an entity's record, for an apply or for an edit.

use std::collections::BTreeMap;

use weir_rules::{Entity, Id, Namespace};

use super::children::{listing, relink};
use super::key;
use crate::expression::Update;
use crate::item::{number, text};
use crate::policy::text::encode;
use crate::retry::retrying_through_conflicts;
use crate::{Audit, Committed, EntityItem, Gate, Store, StoreError};

/// What an edit was checked against. It is written only if all of that still holds.
pub struct Premises<'a> {
    pub gate: &'a Gate,
    /// Whether the edit cancels the apply that the gate names, which then checks its document again.
    pub cancels_apply: bool,
    /// The entity itself, read before its descendants were.
    pub seen: &'a EntityItem,
    /// If the parent changes, its ancestors before and after. Each must still have a record, with the same parent.
    pub ancestors: &'a BTreeMap<Id, EntityItem>,
    /// Whether it must have gained no descendant.
    pub same_descendants: bool,
}

fn with_record(namespace: &Namespace, id: &Id, record: Option<&Entity>) -> Update {
    let mut update = Update::new(key(namespace, id));
    let stored = record.map(|record| encode(record, record.scope.uses_new_keys()));
    update.set_or_remove("record", stored.map(text));
    let parent = record.and_then(|record| record.parent.as_ref());
    update.set_or_remove(
        "list",
        parent.map(|parent| text(listing(namespace, parent))),
    );
    if record.is_none() {
        update.remove("declared");
        update.remove("carried_edits");
    }
    update
}

/// What an apply does to one entity.
pub struct Declaration<'a> {
    pub id: &'a Id,
    pub old_parent: Option<&'a Id>,
    /// None removes it.
    pub record: Option<&'a Entity>,
    /// See [`EntityItem::carried_edits`].
    pub carried_edits: Vec<String>,
    /// For the entity's own trail, unless the record stays as it is.
    pub audit: Option<Audit>,
}

impl Declaration<'_> {
    /// How many go in one transaction. That takes 4 MB, and an entity's item can take 400 KB.
    pub const AT_ONCE: usize = 8;
    /// The most that the changes in `audit` may take.
    pub const AUDITED_BYTES: usize = 80_000;

    fn updates(&self, namespace: &Namespace, gate: &Gate) -> Vec<Update> {
        let mut own = with_record(namespace, self.id, self.record);
        // These outlive a removed record, or a slow older apply could bring it back. Version 0.1 knows only `revision`.
        let revision = gate.published().unwrap_or_default();
        own.require_absent_or("revision", "<=", number(revision));
        own.set("revision", number(revision));
        own.require_absent_or("turn", "<", number(gate.turn));
        own.set("turn", number(gate.turn));
        if self.record.is_some() {
            own.set("declared", number(1));
            let paths = Some(&self.carried_edits).filter(|paths| !paths.is_empty());
            let json = paths.map(|paths| serde_json::json!(paths).to_string());
            own.set_or_remove("carried_edits", json.map(text));
        }
        let parent = self.record.and_then(|record| record.parent.as_ref());
        let mut updates = relink(namespace, self.id, self.old_parent, parent);
        updates.push(own);
        updates.extend(self.audit.as_ref().and_then(Audit::entitys_update));
        updates
    }
}

impl Store {
    /// Stores or removes a few records for the gate's published apply, each with its entry. It retries by itself.
    ///
    /// Each apply writes an entity once, so a late write cannot undo what has happened since the apply ended.
    pub async fn declare_entities(
        &self,
        namespace: &Namespace,
        mut declarations: Vec<Declaration<'_>>,
        gate: &Gate,
    ) -> Result<(), StoreError> {
        while !declarations.is_empty() {
            let mut updates = vec![];
            let mut owners = vec![];
            for declaration in &declarations {
                updates.extend(declaration.updates(namespace, gate));
                owners.resize(updates.len(), declaration.id);
            }
            let committed = retrying_through_conflicts(|| self.transact(updates.clone())).await?;
            let Committed::Refused(refused) = committed else {
                break;
            };
            // Those were written by an attempt whose reply was lost, by another caller, or by a later apply.
            let is_written = |id| refused.iter().any(|(at, _)| owners.get(*at) == Some(&id));
            declarations.retain(|declaration| !is_written(declaration.id));
        }
        Ok(())
    }

    /// Stores or removes one record. False if a premise no longer holds. It retries by itself.
    pub async fn set_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        record: Option<&Entity>,
        premises: Premises<'_>,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        self.expect_entities(namespace).await?;
        let Premises {
            gate,
            cancels_apply,
            seen,
            ancestors,
            same_descendants,
        } = premises;
        let mut own = with_record(namespace, id, record);
        own.require_text("record", seen.stored.as_deref());
        if let Some(revision) = gate.published() {
            // The unfinished apply will not rewrite this record, so limiters need not wait for it.
            own.set("revision", number(revision));
        }
        if same_descendants {
            own.require_absent_or("moves_below", "=", number(seen.moves_below));
        }
        let gate = if cancels_apply {
            gate.next_turn(namespace, None)
        } else {
            gate.same_turn(namespace)
        };
        let mut updates = vec![own, gate];
        updates.extend(relink(
            namespace,
            id,
            seen.parent(),
            record.and_then(|record| record.parent.as_ref()),
        ));
        for (ancestor, item) in ancestors.iter().filter(|(_, item)| item.record.is_some()) {
            let mut update = Update::new(key(namespace, ancestor));
            update.require_present("record");
            update.require_text(
                "list",
                item.parent()
                    .map(|parent| listing(namespace, parent))
                    .as_deref(),
            );
            update.add("moves_below", 1);
            updates.push(update);
        }
        self.audited(updates, audit).await
    }
}
