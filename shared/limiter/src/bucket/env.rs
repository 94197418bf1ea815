//! What one call works with: its own context, and the caches of its instance.

use std::sync::Arc;

use futures_util::future::try_join3;
use weir_rules::{BucketId, Limits};
use weir_store::{BucketItem, BucketItemId, Read};

use super::view::Views;
use crate::catalog::{Catalog, Chain};
use crate::context::Context;
use crate::error::Error;

#[derive(Clone)]
pub(crate) struct Env {
    pub cx: Arc<Context>,
    pub catalog: Arc<Catalog>,
    pub views: Arc<Views>,
}

impl Env {
    /// For work that no caller waits for: it begins now, with a deadline of its own.
    pub fn for_another_call(&self) -> Self {
        Self {
            cx: Arc::new(Context::new(self.cx.instance.clone())),
            ..self.clone()
        }
    }

    fn see_root(&self, id: &BucketId, root: Option<BucketItem>) {
        self.views.of(id, 1).lock().see(None, root, &self.cx);
    }

    /// The rules of a bucket's entity.
    pub async fn chain(&self, id: &BucketId, read: Read) -> Result<Chain, Error> {
        self.catalog
            .chain(&self.cx, id, read, &|id, root| self.see_root(id, root))
            .await
    }

    /// An instance's first acquire in a namespace needs three reads, which can share one round trip.
    pub async fn warm_up(&self, id: &BucketId) -> Result<(), Error> {
        let Self { cx, catalog, .. } = self;
        if catalog.last_policy(&id.namespace).is_none() {
            let on_root = |id: &BucketId, root| self.see_root(id, root);
            let policy = catalog.policy(cx, &id.namespace, Read::Eventual);
            let keys = catalog.signing_keys(cx, &id.namespace, Read::Eventual);
            let entity = catalog.entity(cx, id, 0, Read::Eventual, &on_root);
            Box::pin(try_join3(policy, keys, entity)).await?;
        }
        Ok(())
    }

    /// The limits to charge a bucket by: those that its chain gave or, if they are in doubt, those that it has stored.
    pub async fn limits_in_force(
        &self,
        chain: &Chain,
        depth: usize,
        id: &BucketId,
        given: Limits,
    ) -> Result<Limits, Error> {
        if !chain.is_in_doubt(depth) {
            return Ok(given);
        }
        let view = self.views.of(id, given.shards());
        if view.lock().root.is_none() {
            let root = [BucketItemId {
                bucket: id.clone(),
                shard: None,
            }];
            let items = self
                .cx
                .retry(|| self.cx.instance.store.buckets(&root, Read::Consistent))
                .await?;
            view.lock()
                .see(None, items.into_iter().next().flatten(), &self.cx);
        }
        let view = view.lock();
        match (view.state(None), chain.missing_plan(depth)) {
            (Some(state), _) => Ok(given.keeping(&state.terms, chain.decimals())),
            (None, Some(plan)) => Err(Error::Overloaded(format!(
                "{:?} is on the plan {plan:?}, which the policy lacks: apply the policy again, or change its plan",
                id.entity
            ))),
            (None, None) => Ok(given),
        }
    }
}
