//! The item that orders a namespace's applies and entity edits. It names the apply under way, if there is one.
//!
//! It is apart from the policy's head, since every edit writes to it and no limiter reads it.

use weir_rules::Namespace;

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, number, text};
use crate::retry::retrying_through_conflicts;
use crate::{Blob, Read, Store, StoreError, Written, retrying};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    /// Goes up whenever an apply is announced or ends. A write that rests on this gate requires the same turn.
    pub(crate) turn: u64,
    pub pending: Option<Pending>,
}

/// An apply that was announced and has not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub document: Blob,
    pub prune: bool,
    /// Who applied it, for the trails of its entities, whoever finishes it.
    pub principal: String,
    /// Its revision, once that is in force. From then on it cannot be cancelled, only finished.
    pub published: Option<u64>,
}

impl Gate {
    pub(crate) fn key(namespace: &Namespace) -> Key {
        Key::new("revision", &[namespace, "gate"], "gate")
    }

    pub(crate) fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let prune = item.contains_key("prune");
        let published = item.optional("published")?;
        let principal = item.optional("principal")?.unwrap_or_default();
        let pending = item.json("document")?.map(|document| Pending {
            document,
            prune,
            principal,
            published,
        });
        Ok(Self {
            turn: item.optional("turn")?.unwrap_or(0),
            pending,
        })
    }

    /// The revision of an apply that is in force, and may still have entities to write.
    pub fn published(&self) -> Option<u64> {
        self.pending.as_ref()?.published
    }

    /// An update that requires the same turn, and changes nothing yet.
    pub(crate) fn same_turn(&self, namespace: &Namespace) -> Update {
        let mut update = Update::new(Self::key(namespace));
        update.require_absent_or("turn", "=", number(self.turn));
        update
    }

    /// An update that puts `next` in place of the pending apply, unless that was published since this was read.
    pub(crate) fn next_turn(&self, namespace: &Namespace, next: Option<&Pending>) -> Update {
        let mut update = self.same_turn(namespace);
        if self.published().is_none() {
            update.require_absent("published");
        }
        update.set("turn", number(self.turn + 1));
        update.set_or_remove("document", next.map(|next| json(&next.document)));
        update.set_or_remove("prune", next.filter(|next| next.prune).map(|_| number(1)));
        update.set_or_remove("principal", next.map(|next| text(&next.principal)));
        update.remove("published");
        update
    }
}

/// These retry by themselves.
impl Store {
    pub async fn gate(&self, namespace: &Namespace) -> Result<Gate, StoreError> {
        let key = Gate::key(namespace);
        retrying(|| self.get(&key, Read::Consistent))
            .await?
            .as_ref()
            .map_or(Ok(Gate::default()), Gate::decode)
    }

    /// Announces an apply, and gives the gate that names it. None if the gate has changed since it was `seen`.
    pub async fn announce(
        &self,
        namespace: &Namespace,
        seen: &Gate,
        document: Blob,
        prune: bool,
        principal: &str,
    ) -> Result<Option<Gate>, StoreError> {
        let update = seen.next_turn(
            namespace,
            Some(&Pending {
                document,
                prune,
                principal: principal.into(),
                published: None,
            }),
        );
        match retrying_through_conflicts(|| self.update(update.clone())).await? {
            Written::Applied(item) => Gate::decode(&item).map(Some),
            Written::Refused(_) => Ok(None),
        }
    }

    /// Ends the apply that this gate names, unless another caller has.
    pub async fn end_apply(&self, namespace: &Namespace, seen: &Gate) -> Result<(), StoreError> {
        let update = seen.next_turn(namespace, None);
        retrying_through_conflicts(|| self.update(update.clone()))
            .await
            .map(drop)
    }
}
