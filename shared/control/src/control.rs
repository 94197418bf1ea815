//! Every entry point.

use std::sync::Arc;

use weir_api::Expires;
use weir_limiter::{Limiter, ToppedUp};
use weir_rules::{Block, BucketId, Document, Entity, Id, Name, Namespace, Quantity};
use weir_store::{Page, Paging, Store};

use crate::change::Changes;
use crate::context::Context;
use crate::entity::{self, Edited, EntityEdit, EntitySearch, Precondition};
use crate::erasure::{self, Erased, Erasure, ErasurePlan};
use crate::error::Error;
use crate::policy::{self, Applied, Apply};
use crate::{block, bucket, signing_keys};

/// Administers the namespaces in one table.
#[derive(Clone)]
pub struct Control {
    context: Context,
}

impl Control {
    /// The limiter lends its clock and settings, and sees each change at once.
    pub fn new(store: Store, limiter: Arc<Limiter>) -> Self {
        let context = Context {
            store,
            limiter,
            principal: "local".into(),
        };
        Self { context }
    }

    /// The same, with its changes audited as this caller's.
    pub fn acting_as(&self, principal: &str) -> Self {
        let mut control = self.clone();
        control.context.principal = principal.into();
        control
    }

    /// A revision's document as it was applied, or else the one in force with its entities as they now stand.
    /// Revision 0 is the deployment's default.
    pub async fn policy(
        &self,
        namespace: &Namespace,
        revision: Option<u64>,
    ) -> Result<Option<(u64, Document)>, Error> {
        let Some(revision) = revision else {
            return policy::standing_document(&self.context, namespace).await;
        };
        let document = policy::read_document(&self.context, namespace, revision).await?;
        Ok(document.map(|document| (revision, document)))
    }

    /// The revision in force, if the namespace has a policy.
    pub async fn revision(&self, namespace: &Namespace) -> Result<Option<u64>, Error> {
        let revision = policy::current_revision(&self.context, namespace).await?;
        let default = self.context.limiter.settings().policy_before_any(namespace);
        Ok((revision > 0 || default.is_some()).then_some(revision))
    }

    /// Makes a document the namespace's policy. If this fails midway, the same call again finishes the job.
    pub async fn apply(
        &self,
        namespace: &Namespace,
        document: Document,
        options: Apply<'_>,
    ) -> Result<Applied, Error> {
        policy::apply(&self.context, namespace, &document, options).await
    }

    pub async fn entity(&self, namespace: &Namespace, id: &Id) -> Result<Entity, Error> {
        entity::get(&self.context, namespace, id).await
    }

    /// The records of a namespace, or those of one parent's children, in order of id.
    pub async fn entities(
        &self,
        namespace: &Namespace,
        parent: Option<&Id>,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, Entity)>, Error> {
        entity::list(&self.context, namespace, parent, paging).await
    }

    /// Entities in order of id, each with its record if it has one.
    pub async fn search_entities(
        &self,
        namespace: &Namespace,
        search: EntitySearch<'_>,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, Option<Entity>)>, Error> {
        entity::search(&self.context, namespace, search, paging).await
    }

    /// Replaces, patches or deletes one record.
    pub async fn edit_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        edit: EntityEdit<'_>,
    ) -> Result<Changes, Error> {
        let edited = self.edit_entity_if(namespace, id, edit, Precondition::default());
        Ok(edited.await?.changes)
    }

    /// The same, while the record is as the editor saw it.
    pub async fn edit_entity_if(
        &self,
        namespace: &Namespace,
        id: &Id,
        edit: EntityEdit<'_>,
        precondition: Precondition,
    ) -> Result<Edited, Error> {
        entity::edit_entity(&self.context, namespace, id, edit, &precondition).await
    }

    /// What [`Control::erase`] would remove. It scans the table, and calls `progress` for each item that it finds.
    pub async fn plan_erasure(
        &self,
        namespace: &Namespace,
        erasure: Erasure<'_>,
        progress: &dyn Fn(),
    ) -> Result<ErasurePlan, Error> {
        erasure::plan_erasure(&self.context, namespace, erasure, progress).await
    }

    /// Removes all that is stored of an entity, or of the namespace. If this fails midway, the same call again
    /// finishes the job. It scans the table, and calls `progress` for each item that it removes.
    pub async fn erase(
        &self,
        namespace: &Namespace,
        erasure: Erasure<'_>,
        progress: &dyn Fn(),
    ) -> Result<Erased, Error> {
        erasure::erase(&self.context, namespace, erasure, progress).await
    }

    /// Replaces any block on the same entity and resource.
    pub async fn block(&self, namespace: &Namespace, block: &Block) -> Result<(), Error> {
        block::add(&self.context, namespace, block).await
    }

    /// Lifts the block on exactly this entity and resource. False if there was none.
    pub async fn unblock(&self, namespace: &Namespace, block: &Block) -> Result<bool, Error> {
        block::lift(&self.context, namespace, block).await
    }

    /// The blocks in force.
    pub async fn blocks(
        &self,
        namespace: &Namespace,
        paging: Paging<'_>,
    ) -> Result<Page<Block>, Error> {
        block::list(&self.context, namespace, paging).await
    }

    /// Fills the named limits, or all, and forgives their debt. Credit, usage and the parent are untouched.
    pub async fn reset(&self, bucket: &BucketId, limits: Option<Vec<Name>>) -> Result<(), Error> {
        bucket::reset(&self.context, bucket, limits).await
    }

    /// A quota gains `amount` until it `expires`, and a rate limit gains it up to its capacity.
    /// A negative amount takes credit back.
    pub async fn top_up(
        &self,
        bucket: &BucketId,
        limit: Name,
        amount: Quantity,
        expires: Expires,
        idempotency_key: Option<&[u8]>,
    ) -> Result<ToppedUp, Error> {
        bucket::top_up(
            &self.context,
            bucket,
            limit,
            amount,
            expires,
            idempotency_key,
        )
        .await
    }

    /// Signs with a new key from now on, and gives its number. Open leases stay valid unless `revoke` is set.
    pub async fn rotate_key(&self, namespace: &Namespace, revoke: bool) -> Result<u32, Error> {
        signing_keys::rotate(&self.context, namespace, revoke).await
    }
}
