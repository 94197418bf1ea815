//! Single entity records.

use serde_json::{Value, json};
use weir_document::{check_syntax, read_entity};
use weir_rules::{Entity, Id, Invalid, Namespace};
use weir_store::{Page, Paging, Premises, retrying};

use crate::change::text;
use crate::{Changes, Control, Error, MAX_RACES, back_off, contended};

/// The most that an audit entry's changes take. An item holds at most 400 KB.
const AUDITED_BYTES: usize = 350_000;

pub enum EntityEdit<'a> {
    /// A whole record, in YAML or JSON.
    Put(&'a [u8]),
    /// A JSON merge patch.
    Patch(&'a [u8]),
    Delete,
}

impl Control {
    pub async fn entity(&self, namespace: &Namespace, id: &Id) -> Result<Entity, Error> {
        retrying(|| self.store.entity(namespace, id))
            .await?
            .record
            .ok_or_else(|| Error::NoEntity(id.clone()))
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
        Ok(Page {
            items: items
                .into_iter()
                .filter_map(|(id, item)| Some((id, item.record?)))
                .collect(),
            next,
        })
    }

    pub async fn edit_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        edit: EntityEdit<'_>,
    ) -> Result<Changes, Error> {
        for attempt in 0..MAX_RACES {
            back_off(attempt).await;
            // The gate is read first, so any apply that starts after the other reads fails this edit's write.
            let gate = self.store.gate(namespace).await?;
            let seen = retrying(|| self.store.entity(namespace, id)).await?;
            let (action, record) = match edit {
                EntityEdit::Put(text) => ("put-entity", Some(read_entity(text)?)),
                EntityEdit::Patch(patch) => {
                    ("patch-entity", Some(patched(seen.record.as_ref(), patch)?))
                }
                EntityEdit::Delete => ("delete-entity", None),
            };
            let record = record.as_ref();
            let family = self.family(namespace, id, &seen, record).await?;

            let mut cancels_apply = false;
            if let Some(pending) = &gate.pending {
                let document =
                    retrying(|| self.store.read_document(namespace, &pending.document)).await?;
                cancels_apply = family.bears_on(&document, pending.prune);
                if cancels_apply && pending.published.is_some() {
                    self.finish(namespace, &gate, &document).await?;
                    continue;
                }
            }
            let same_descendants = self.check_family(namespace, &family).await?;
            if record == seen.record.as_ref() {
                return Ok(Changes::default());
            }

            let mut changes = Changes::default();
            changes.add(
                "",
                seen.record.as_ref().map(text).as_deref(),
                record.map(text).as_deref(),
            );
            let details =
                json!({"change_count": changes.count, "changes": changes.within(AUDITED_BYTES)});
            let audit = self.audit(namespace, action, Some(id), details);
            let premises = Premises {
                gate: &gate,
                cancels_apply,
                seen: &seen,
                ancestors: &family.ancestors,
                same_descendants,
            };
            if self
                .store
                .set_entity(namespace, id, record, premises, &audit)
                .await?
            {
                self.limiter.forget(namespace);
                return Ok(changes);
            }
        }
        Err(contended())
    }
}

/// A patch to an entity with no record makes one, since any entity exists without.
fn patched(record: Option<&Entity>, text: &[u8]) -> Result<Entity, Error> {
    let patch: Value = serde_json::from_slice(text)
        .map_err(|cause| Invalid(format!("the patch is not JSON: {cause}")))?;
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
    let Value::Object(patch) = patch else {
        return *target = patch;
    };
    let mut fields = target
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    for (key, value) in patch {
        if value.is_null() {
            fields.remove(&key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), value);
        }
    }
    *target = fields.into();
}
