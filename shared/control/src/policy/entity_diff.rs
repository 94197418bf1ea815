//! How a namespace's stored entities differ from a document. It keeps little of each, since there can be many.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use serde_json::value::RawValue;
use weir_document::{MAX_MISTAKES, Mistakes, check_entities, path_to};
use weir_rules::{Document, Entity, Id, MAX_CHAIN, Name, Namespace};
use weir_store::{EntityItem, StoreError, digest, retrying};

use crate::change::{Changes, same, to_json};
use crate::context::Context;

/// How many revisions are read to tell what was edited. Each can take 4 MiB.
const REVISIONS_READ: usize = 16;
/// How many of a record's edits are remembered past an apply, so that its item stays within bounds.
const MAX_CARRIED: usize = 64;

pub(crate) struct EntityDiff<'a> {
    pub document: &'a Document,
    prune: bool,
    /// The entities to write or remove, each with the record that it has now.
    writes: BTreeMap<Id, Option<Outdated>>,
    /// For those among them that have an item, the last revision that wrote it, or 0.
    written_by: BTreeMap<Id, u64>,
    /// For those that were edited since, the record as that revision left it. [`Self::find_edits`] fills this.
    applied: BTreeMap<Id, Option<Box<RawValue>>>,
    /// For those whose last apply carried edits along, their paths.
    carried: BTreeMap<Id, Vec<String>>,
    /// The records that the document omits and that stay, with only what a check looks at.
    kept: BTreeMap<Id, Entity>,
    /// Each unit that a record names now, with one entity whose record does.
    pub stored_units: BTreeMap<Name, Id>,
}

struct Outdated {
    json: Box<RawValue>,
    /// Only its plan and its parent.
    links: Entity,
}

impl<'a> EntityDiff<'a> {
    /// `prune` also removes the entities that an earlier document declared and this one omits.
    pub async fn read(
        context: &Context,
        namespace: &Namespace,
        document: &'a Document,
        prune: bool,
    ) -> Result<Self, StoreError> {
        let writes = document
            .entities
            .keys()
            .map(|id| (id.clone(), None))
            .collect();
        let mut diff = Self {
            document,
            prune,
            writes,
            written_by: BTreeMap::new(),
            applied: BTreeMap::new(),
            carried: BTreeMap::new(),
            kept: BTreeMap::new(),
            stored_units: BTreeMap::new(),
        };
        context
            .store
            .visit_entities(namespace, |id, item| diff.compare(id, item))
            .await?;
        // Edits go on meanwhile, so the reading can have met a new child and missed its new parent.
        for _ in 1..MAX_CHAIN {
            for id in diff.orphans_and_parents() {
                let item = retrying(|| context.store.entity(namespace, &id)).await?;
                diff.kept.remove(&id);
                diff.compare(id, item);
            }
        }
        Ok(diff)
    }

    fn compare(&mut self, id: Id, item: EntityItem) {
        let Some(record) = item.record else {
            if self.document.entities.contains_key(&id) {
                self.written_by.insert(id, item.revision);
            }
            return;
        };
        for unit in record.scope.units() {
            self.stored_units.entry(unit).or_insert_with(|| id.clone());
        }
        let declared = self.document.entities.get(&id);
        if item.declared && declared == Some(&record) {
            self.writes.remove(&id);
        } else if declared.is_some() || (self.prune && item.declared) {
            self.written_by.insert(id.clone(), item.revision);
            if !item.carried_edits.is_empty() {
                self.carried.insert(id.clone(), item.carried_edits);
            }
            self.writes.insert(
                id,
                Some(Outdated {
                    json: to_json(&record),
                    links: Entity {
                        plan: record.plan,
                        parent: record.parent,
                        ..Entity::default()
                    },
                }),
            );
        } else {
            let Entity {
                plan,
                parent,
                scope,
                ..
            } = record;
            self.kept.insert(
                id,
                Entity {
                    plan,
                    parent,
                    scope,
                    ..Entity::default()
                },
            );
        }
    }

    /// Compares each record that is to be written with what its last apply declared, so that the changes are marked.
    /// One from a revision that is too old to be read is compared with the `previous` one, if that declares it.
    pub async fn find_edits(
        &mut self,
        context: &Context,
        namespace: &Namespace,
        previous: u64,
    ) -> Result<(), StoreError> {
        let written_by = std::mem::take(&mut self.written_by);
        let revisions = BTreeSet::from_iter(written_by.values().copied());
        let oldest_read = revisions.iter().nth_back(REVISIONS_READ - 1);
        let is_too_old = |revision| revision > 0 && Some(&revision) < oldest_read;
        let source = |revision| {
            if is_too_old(revision) {
                previous
            } else {
                revision
            }
        };
        for read in BTreeSet::from_iter(revisions.iter().copied().map(source)) {
            let mut declared = retrying(|| context.store.declared_by(namespace, read)).await?;
            for (id, &revision) in &written_by {
                if source(revision) != read
                    || same(declared.get(id).map(|json| &**json), self.old_json(id))
                {
                    continue;
                }
                // Another version may have written the same record as other text.
                let applied = declared
                    .remove(id)
                    .and_then(|json| serde_json::from_str::<Entity>(json.get()).ok());
                if applied.is_some() || !is_too_old(revision) {
                    self.applied
                        .insert(id.clone(), applied.as_ref().map(to_json));
                }
            }
        }
        Ok(())
    }

    fn old_json(&self, id: &Id) -> Option<&RawValue> {
        Some(&self.writes.get(id)?.as_ref()?.json)
    }

    fn orphans_and_parents(&self) -> BTreeSet<Id> {
        let families = self
            .kept
            .iter()
            .filter_map(|(id, record)| Some([id, record.parent.as_ref()?]));
        let broken = families.filter(|[_, parent]| {
            self.after(parent).is_none() && !self.writes.contains_key(*parent)
        });
        broken.take(MAX_MISTAKES).flatten().cloned().collect()
    }

    /// An entity's record once the document is applied.
    pub fn after(&self, id: &Id) -> Option<&Entity> {
        self.document.entities.get(id).or_else(|| self.kept.get(id))
    }

    /// An entity's record as it is now, with at least its plan and its parent.
    pub fn before(&self, id: &Id) -> Option<&Entity> {
        match self.writes.get(id) {
            Some(outdated) => Some(&outdated.as_ref()?.links),
            None => self.after(id),
        }
    }

    pub fn old_parent(&self, id: &Id) -> Option<&Id> {
        self.writes.get(id)?.as_ref()?.links.parent.as_ref()
    }

    /// The records that the apply rewrites or removes, as they are now.
    pub fn outdated(&self) -> impl Iterator<Item = (&Id, Entity)> {
        self.writes.iter().filter_map(|(id, outdated)| {
            // The text was written from a record, so it reads as one.
            Some((
                id,
                serde_json::from_str(outdated.as_ref()?.json.get()).ok()?,
            ))
        })
    }

    /// Every unit that the policy or a record names once the document is applied.
    pub fn units_after(&self) -> BTreeSet<Name> {
        let records = self.document.entities.values().chain(self.kept.values());
        let mut units = self.document.policy.named_units();
        units.extend(records.flat_map(|record| record.scope.units()));
        units
    }

    /// Whether the stored entities already are as the document says.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Entities that stay behind must suit the new policy too, and may be parents of its own.
    pub fn check(&self) -> Result<(), Mistakes> {
        check_entities(
            &self.document.policy,
            self.document.entities.iter().chain(&self.kept),
        )
    }

    pub fn changes(&self, old_policy: &RawValue) -> Changes {
        let mut changes = Changes::default();
        changes.add("", Some(old_policy), Some(&to_json(&self.document.policy)));
        for id in self.writes.keys() {
            self.add_changes(&mut changes, &path_to("entities", id), id);
        }
        changes
    }

    /// The changes to one record, with the paths that an edit of it would give.
    pub fn changes_to(&self, id: &Id) -> Changes {
        let mut changes = Changes::default();
        self.add_changes(&mut changes, "", id);
        changes
    }

    fn add_changes(&self, changes: &mut Changes, path: &str, id: &Id) {
        let from = self.old_json(id);
        let applied = self.applied.get(id).map_or(from, Option::as_deref);
        let to = self.document.entities.get(id).map(to_json);
        let carried = self.carried.get(id).into_iter().flatten();
        let carried = Vec::from_iter(carried.map(|inside| match path {
            "" => inside.clone(),
            _ => format!("{path}.{inside}"),
        }));
        changes.add_marked(path, applied, &carried, from, to.as_deref());
    }

    /// The paths of a record's edits that this apply leaves as they are. Once it has rewritten the record, the
    /// revision's document would show them as the policy's own.
    pub fn edits_carried_by(&self, id: &Id) -> Vec<String> {
        let mut paths = BTreeSet::from_iter(self.carried.get(id).into_iter().flatten().cloned());
        // A record that no apply has declared before is adopted whole.
        if let Some(Some(applied)) = self.applied.get(id) {
            let mut edits = Changes::default();
            edits.add("", Some(applied), self.old_json(id));
            paths.extend(edits.listed.into_iter().map(|edit| edit.path));
        }
        if paths.is_empty() || self.old_json(id).is_none() {
            return vec![];
        }
        for overwritten in self.changes_to(id).listed {
            paths.remove(&overwritten.path);
        }
        paths.into_iter().take(MAX_CARRIED).collect()
    }

    /// Stands for every change, listed or not.
    pub fn digest(&self, old_policy: &RawValue) -> String {
        let records = self
            .writes
            .keys()
            .map(|id| (id, self.old_json(id), self.document.entities.get(id)));
        digest(&(old_policy, &self.document.policy, Vec::from_iter(records)))
    }

    /// Whether the document declares just those of these entities that have a record.
    pub fn declares_what_is_left_of(&self, declared: &BTreeMap<Id, Box<RawValue>>) -> bool {
        let mut ids = self.document.entities.keys();
        ids.all(|id| declared.contains_key(id))
            && !declared.keys().any(|id| self.kept.contains_key(id))
    }

    /// The entities to write, in groups that follow each other. Parents are written before their children and
    /// removed after them, so an apply that stops leaves no cycle and no orphan.
    pub fn stages(&self) -> Vec<Vec<&Id>> {
        let mut stages = vec![vec![]; 2 * MAX_CHAIN];
        for id in self.writes.keys() {
            let stage = if self.document.entities.contains_key(id) {
                let new_chain = successors(Some(id), |id| self.after(id)?.parent.as_ref());
                new_chain.take(MAX_CHAIN).count() - 1
            } else {
                let old_chain = successors(Some(id), |id| self.old_parent(id));
                2 * MAX_CHAIN - old_chain.take(MAX_CHAIN).count()
            };
            stages[stage].push(id);
        }
        stages
    }
}
