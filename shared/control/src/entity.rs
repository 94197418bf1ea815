//! Single entity records.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_document::{check_entities, check_syntax, read_entity};
use weir_rules::{Entity, Id, Invalid, MAX_CHAIN, Namespace};
use weir_store::{Page, Paging, retrying};

use crate::{Change, Control, Error, MAX_RACES, change, contended};

pub enum EntityEdit<'a> {
    /// A whole record, in YAML or JSON.
    Put(&'a [u8]),
    /// A JSON merge patch.
    Patch(&'a [u8]),
    Delete,
}

impl Control {
    pub async fn entity(&self, namespace: &Namespace, id: &Id) -> Result<Entity, Error> {
        retrying(|| self.store.entity(namespace, id)).await?.record.ok_or_else(|| Error::NoEntity(id.clone()))
    }

    /// The records of a namespace, or those of one parent's children, in order of id.
    pub async fn entities(
        &self,
        namespace: &Namespace,
        parent: Option<&Id>,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, Entity)>, Error> {
        let Page { items, next } = match parent {
            Some(parent) => self.store.list_children(namespace, parent, paging).await?,
            None => self.store.list_entities(namespace, paging).await?,
        };
        Ok(Page { items: items.into_iter().filter_map(|(id, item)| Some((id, item.record?))).collect(), next })
    }

    pub async fn edit_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        edit: EntityEdit<'_>,
    ) -> Result<Vec<Change>, Error> {
        for _ in 0..MAX_RACES {
            let seen = retrying(|| self.store.entity(namespace, id)).await?;
            let existing = || seen.record.as_ref().ok_or_else(|| Error::NoEntity(id.clone()));
            let (action, record) = match edit {
                EntityEdit::Put(text) => ("put-entity", Some(read_entity(text)?)),
                EntityEdit::Patch(patch) => ("patch-entity", Some(patched(seen.record.as_ref(), patch)?)),
                EntityEdit::Delete => existing().map(|_| ("delete-entity", None))?,
            };
            match &record {
                Some(record) => self.check_entity(namespace, id, seen.record.as_ref(), record).await?,
                None => self
                    .first_child(namespace, id)
                    .await?
                    .map_or(Ok(()), |child| Err(Error::HasChildren { parent: id.clone(), child }))?,
            }
            if record == seen.record {
                return Ok(vec![]);
            }
            let changes = change::between("", seen.record.as_ref(), record.as_ref());
            let audit = self.audit(namespace, action, Some(id), json!({ "changes": changes }));
            if self.store.set_entity(namespace, id, &seen, record.as_ref(), &audit).await? {
                self.limiter.forget(namespace);
                return Ok(changes);
            }
        }
        Err(contended())
    }

    async fn first_child(&self, namespace: &Namespace, parent: &Id) -> Result<Option<Id>, Error> {
        let mut after = None;
        loop {
            let page = self.entities(namespace, Some(parent), Paging { after: after.as_deref(), limit: 10 }).await?;
            if !page.items.is_empty() || page.next.is_none() {
                return Ok(page.items.into_iter().next().map(|(child, _)| child));
            }
            after = page.next;
        }
    }

    /// Checks a record against the policy, with as much of its family as the change can affect.
    async fn check_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        old: Option<&Entity>,
        new: &Entity,
    ) -> Result<(), Error> {
        let mut family = BTreeMap::new();
        let moved = new.parent.is_some() && old.is_some_and(|old| old.parent != new.parent);
        if moved && self.first_child(namespace, id).await?.is_some() {
            let all = self.store.entities(namespace).await?;
            family.extend(all.into_iter().filter_map(|(id, item)| Some((id, item.record?))));
        }
        family.insert(id.clone(), new.clone());
        let mut next = new.parent.clone();
        for _ in 0..=MAX_CHAIN {
            let Some(ancestor) = next.take().filter(|ancestor| !family.contains_key(ancestor)) else { break };
            if let Some(record) = retrying(|| self.store.entity(namespace, &ancestor)).await?.record {
                next = record.parent.clone();
                family.insert(ancestor, record);
            }
        }
        Ok(check_entities(&self.shared_policy(namespace).await?, &family)?)
    }
}

/// A patch to an entity with no record makes one, since any entity exists without.
fn patched(record: Option<&Entity>, text: &[u8]) -> Result<Entity, Error> {
    let patch: Value =
        serde_json::from_slice(text).map_err(|cause| Invalid(format!("the patch is not JSON: {cause}")))?;
    if !patch.is_object() {
        return Err(Invalid("the patch must be a JSON object".into()).into());
    }
    // A `Value` keeps only the last of two equal keys.
    check_syntax(text)?;
    let mut record = record.map_or(json!({}), |record| json!(record));
    merge(&mut record, patch);
    read_entity(record.to_string().as_bytes()).map_err(|mistakes| mistakes.without_lines().into())
}

/// RFC 7396.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else { return *target = patch };
    let mut fields = target.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, value) in patch {
        if value.is_null() {
            fields.remove(&key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), value);
        }
    }
    *target = fields.into();
}
