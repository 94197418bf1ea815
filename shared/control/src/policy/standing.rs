//! The document in force, with its entities as edits have left them.

use std::collections::BTreeMap;

use weir_document::MAX_BYTES;
use weir_rules::{Document, Entity, Id, Invalid, Namespace};
use weir_store::{EntityItem, StoreError, retrying};

use super::revisions::{current_revision, read_document};
use crate::change::to_json;
use crate::context::Context;
use crate::error::Error;
use crate::retry::{MAX_ATTEMPTS, back_off, contended};

/// So many records are read by their keys. More are cheaper to pick from all of the namespace's.
const READ_BY_KEY: usize = 1000;

pub(crate) async fn standing_document(
    context: &Context,
    namespace: &Namespace,
) -> Result<Option<(u64, Document)>, Error> {
    for attempt in 0..MAX_ATTEMPTS {
        back_off(attempt).await;
        let gate = context.store.gate(namespace).await?;
        let revision = current_revision(context, namespace).await?;
        let Some(mut document) = read_document(context, namespace, revision).await? else {
            return Ok(None);
        };
        // An unfinished apply will write its records, and an edit to one of them finishes it first.
        if document.entities.is_empty() || gate.published() == Some(revision) {
            return Ok(Some((revision, document)));
        }
        let ids = Vec::from_iter(std::mem::take(&mut document.entities).into_keys());
        let records = records_of(context, namespace, &ids).await?;
        if context.store.gate(namespace).await? != gate {
            continue;
        }
        document.entities = records.ok_or_else(|| too_large(revision))?;
        if to_json(&document).get().len() > MAX_BYTES {
            return Err(too_large(revision).into());
        }
        return Ok(Some((revision, document)));
    }
    Err(contended())
}

/// The records that these entities have, given in order. None if no policy could hold them all.
async fn records_of(
    context: &Context,
    namespace: &Namespace,
    ids: &[Id],
) -> Result<Option<BTreeMap<Id, Entity>>, StoreError> {
    let mut records = BTreeMap::new();
    let mut bytes = 0;
    let mut keep = |id: Id, item: EntityItem| {
        if let Some(record) = item.record.filter(|_| ids.binary_search(&id).is_ok()) {
            bytes += to_json(&record).get().len();
            if bytes <= MAX_BYTES {
                records.insert(id, record);
            }
        }
    };
    if ids.len() > READ_BY_KEY {
        context.store.visit_entities(namespace, keep).await?;
    } else {
        for batch in ids.chunks(100) {
            let items = retrying(|| context.store.entities_named(namespace, batch)).await?;
            for (id, item) in batch.iter().zip(items) {
                keep(id.clone(), item);
            }
        }
    }
    Ok((bytes <= MAX_BYTES).then_some(records))
}

fn too_large(revision: u64) -> Invalid {
    Invalid(format!(
        "edits have made the declared entities larger than the 4 MiB of a policy: \
         ask for revision {revision}, which gives them as they were applied, and list the entities for their records"
    ))
}
