//! Every entry point, and the one place that makes them safe to cancel.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use futures_util::future::{BoxFuture, join};
use tracing::Instrument;
use weir_rules::{
    BucketId, Decision, Id, Name, Namespace, Policy, Quantities, Request, Time, Visitor,
};
use weir_store::{Audit, Read, Store};

use crate::bucket::{Env, Views};
use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::context::Context;
use crate::error::Error;
use crate::instance::Instance;
use crate::ops::{
    self, AcquireOptions, Balances, Inspection, Observation, Renewed, Settled, TopUp, ToppedUp,
    Visit,
};
use crate::refusals::{self, Refusals};
use crate::settings::Settings;

/// One instance of the limiter. Instances share nothing but the table.
///
/// Once a call has begun it runs to its end on the `tokio` runtime, even if its caller drops it.
pub struct Limiter {
    instance: Arc<Instance>,
    catalog: Arc<Catalog>,
    views: Arc<Views>,
    refusals: Arc<Refusals>,
}

/// Boxed, since as an `async fn` its large state machine would be compiled again in every crate that calls it.
type Answer<T> = BoxFuture<'static, Result<T, Error>>;

impl Limiter {
    pub fn new(store: Store, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        Self {
            instance: Arc::new(Instance::new(store, clock, settings)),
            catalog: Arc::new(Catalog::new()),
            views: Arc::new(Views::new()),
            refusals: Arc::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.instance.now()
    }

    pub fn store(&self) -> &Store {
        &self.instance.store
    }

    pub fn settings(&self) -> &Settings {
        &self.instance.settings
    }

    /// Makes this instance read a namespace's policy and entities again.
    pub fn forget(&self, namespace: &Namespace) {
        self.catalog.forget(namespace);
    }

    /// The policy that decisions go by, which may be a few seconds old.
    pub fn policy(&self, namespace: &Namespace) -> Answer<Arc<Policy>> {
        let namespace = namespace.clone();
        self.run(|env| async move {
            Ok(env
                .catalog
                .policy(&env.cx, &namespace, Read::Eventual)
                .await?
                .value
                .policy
                .clone())
        })
    }

    /// Charges all the requests if they fit, or none.
    pub fn acquire(&self, namespace: &Namespace, requests: &[Request]) -> Answer<Decision> {
        self.acquire_with(namespace, requests, AcquireOptions::default())
    }

    pub fn acquire_with(
        &self,
        namespace: &Namespace,
        requests: &[Request],
        options: AcquireOptions,
    ) -> Answer<Decision> {
        let namespace = namespace.clone();
        let requests = requests.to_vec();
        let lease_ttl_s = options.lease_ttl_s;
        let key = options.idempotency_key.map(Vec::from);
        let refusals = self.refusals.clone();
        self.run(move |env| async move {
            let options = AcquireOptions {
                lease_ttl_s,
                idempotency_key: key.as_deref(),
            };
            let decided = ops::acquire::acquire(&env, &namespace, &requests, options).await;
            let outcome = decided.or_else(|error| {
                ops::degrade::degrade(&env, &namespace, &requests, key.is_some(), error)
            });
            refusals.count(&namespace, &outcome, env.cx.now);
            outcome
        })
    }

    /// Charges one request for an end user, who may reach public resources only and gets no lease.
    pub fn acquire_public(
        &self,
        namespace: &Namespace,
        visitor: Visitor,
        resource: Id,
    ) -> BoxFuture<'static, Visit> {
        let namespace = namespace.clone();
        let refusals = self.refusals.clone();
        self.run(|env| async move {
            let (entity, identified) = ops::visit::identify(&env, &namespace, &visitor).await;
            let request = Request::new(entity.clone(), resource, Default::default());
            let decided = match identified {
                Ok(()) => ops::acquire::acquire_public(&env, &namespace, &request).await,
                Err(error) => Err(error),
            };
            let outcome = decided.or_else(|error| {
                if let Some(last) = env.catalog.last_policy(&namespace) {
                    ops::acquire::require_public(&last.policy, &request.resource)?;
                }
                ops::degrade::degrade(&env, &namespace, &[request], false, error)
            });
            refusals.count(&namespace, &outcome, env.cx.now);
            Visit { entity, outcome }
        })
    }

    /// `acquire` on behalf of an end user, for a caller that is trusted to choose the resource and the amounts.
    pub fn acquire_for(
        &self,
        namespace: &Namespace,
        visitor: Visitor,
        resource: Id,
        consume: Quantities,
    ) -> BoxFuture<'static, Visit> {
        let namespace = namespace.clone();
        let refusals = self.refusals.clone();
        self.run(|env| async move {
            let (entity, identified) = ops::visit::identify(&env, &namespace, &visitor).await;
            let requests = [Request::of(entity.clone(), resource, consume)];
            let options = AcquireOptions::default();
            let decided = match identified {
                Ok(()) => ops::acquire::acquire(&env, &namespace, &requests, options).await,
                Err(error) => Err(error),
            };
            let outcome = decided
                .or_else(|error| ops::degrade::degrade(&env, &namespace, &requests, false, error));
            refusals.count(&namespace, &outcome, env.cx.now);
            Visit { entity, outcome }
        })
    }

    /// What `acquire` would answer now. It writes nothing.
    pub fn check(&self, namespace: &Namespace, requests: &[Request]) -> Answer<Decision> {
        let namespace = namespace.clone();
        let requests = requests.to_vec();
        self.run(|env| async move { ops::check::check(&env, &namespace, &requests).await })
    }

    /// What `acquire_public` would answer now. It writes nothing.
    pub fn check_public(
        &self,
        namespace: &Namespace,
        visitor: Visitor,
        resource: Id,
    ) -> BoxFuture<'static, Visit> {
        let namespace = namespace.clone();
        self.run(|env| async move {
            let (entity, identified) = ops::visit::identify(&env, &namespace, &visitor).await;
            let request = Request::new(entity.clone(), resource, Default::default());
            let outcome = match identified {
                Ok(()) => ops::check::check_public(&env, &namespace, request).await,
                Err(error) => Err(error),
            };
            Visit { entity, outcome }
        })
    }

    /// Reads afresh what an entity has left on its resources. It lists usage, which a role that only decides may not.
    pub fn balances(&self, namespace: &Namespace, entity: Id) -> Answer<Balances> {
        let namespace = namespace.clone();
        self.run(|env| async move { ops::balances::balances(&env, &namespace, &entity).await })
    }

    /// Corrects a lease's requests, by position, to their true totals. A unit that is left out stays as acquired.
    pub fn settle(
        &self,
        namespace: &Namespace,
        lease: &str,
        consumed: &[Quantities],
    ) -> Answer<Settled> {
        let namespace = namespace.clone();
        let lease = lease.to_owned();
        let consumed = consumed.to_vec();
        self.run(
            |env| async move { ops::settle::settle(&env, &namespace, &lease, &consumed).await },
        )
    }

    /// Settles everything at 0.
    pub fn release(&self, namespace: &Namespace, lease: &str) -> Answer<Settled> {
        let namespace = namespace.clone();
        let lease = lease.to_owned();
        self.run(|env| async move { ops::settle::release(&env, &namespace, &lease).await })
    }

    /// Starts a lease's holds and its own time afresh. It is safe to repeat.
    pub fn renew(&self, namespace: &Namespace, lease: &str) -> Answer<Renewed> {
        let namespace = namespace.clone();
        let lease = lease.to_owned();
        self.run(|env| async move { ops::renew::renew(&env, &namespace, &lease).await })
    }

    /// Charges for work that is already done, whatever the balance, and though the entity is disabled.
    pub fn record(
        &self,
        namespace: &Namespace,
        requests: &[Request],
        idempotency_key: Option<&[u8]>,
    ) -> Answer<Settled> {
        let namespace = namespace.clone();
        let requests = requests.to_vec();
        let key = idempotency_key.map(Vec::from);
        self.run(|env| async move {
            ops::settle::record(&env, &namespace, &requests, key.as_deref()).await
        })
    }

    /// Fills the named limits, or all of them, and lifts their locks. Credit stays as it is.
    pub fn reset(&self, id: &BucketId, limits: Option<Vec<Name>>, audit: Audit) -> Answer<()> {
        let id = id.clone();
        self.run(|env| async move { ops::edit::reset(&env, &id, limits, audit).await })
    }

    /// Adds to one limit, or takes its credit back.
    pub fn top_up(
        &self,
        id: &BucketId,
        top_up: TopUp,
        idempotency_key: Option<&[u8]>,
        audit: Audit,
    ) -> Answer<ToppedUp> {
        let id = id.clone();
        let key = idempotency_key.map(Vec::from);
        self.run(
            |env| async move { ops::edit::top_up(&env, &id, top_up, key.as_deref(), audit).await },
        )
    }

    /// Reads a bucket's rules and every shard afresh, and writes nothing.
    pub fn inspect(&self, id: &BucketId) -> Answer<Inspection> {
        let id = id.clone();
        self.run(|env| async move { ops::inspect::inspect(&env, &id).await })
    }

    /// Rolls, grows, shrinks or levels one bucket, if what the stream showed of it calls for that.
    pub fn maintain(&self, observations: &[Observation]) -> Answer<()> {
        let observations = observations.to_vec();
        self.run(|env| async move { ops::maintain::maintain(&env, &observations).await })
    }

    /// Stores the refusal counts that are due, as every other call does too.
    pub fn store_due_refusals(&self) -> Answer<()> {
        self.run(|_| async { Ok(()) })
    }

    /// For a process that is about to end. Returns what it has prefetched and takes no more, waits for the calls and
    /// late returns in progress, and then stores the refusal counts, due or not.
    pub async fn finish(&self) {
        self.instance.finish().await;
        let sheets = self.refusals.take_all(&self.instance);
        refusals::store(&self.instance, sheets).await;
    }

    /// Runs one call, and beside it stores the refusal counts that are due. Its time starts when it is first polled.
    fn run<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Env) -> F + Send + 'static,
    ) -> BoxFuture<'static, T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        let instance = self.instance.clone();
        let catalog = self.catalog.clone();
        let views = self.views.clone();
        let refusals = self.refusals.clone();
        Box::pin(async move {
            let cx = Arc::new(Context::new(instance.clone()));
            let due = refusals.take_due(&instance, cx.now);
            let call = FinishIfDropped::new(instance.tracked(work(Env { cx, catalog, views })));
            if due.is_empty() {
                return call.await;
            }
            let owner = instance.clone();
            let storing = async move { refusals::store(&owner, due).await };
            let storing = FinishIfDropped::new(instance.tracked(storing));
            join(call, storing).await.0
        })
    }
}

/// A server drops the call of a client that hangs up. Halfway through, that call may have charges to return, and other
/// clients' requests may be sharing its write. So the rest of it becomes a task of its own.
pub struct FinishIfDropped<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send + 'static> FinishIfDropped<T> {
    pub fn new(call: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(Box::pin(call)))
    }
}

impl<T: Send + 'static> Future for FinishIfDropped<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context) -> Poll<T> {
        // Taken out while it is polled, so that one which panics is not run on.
        let Some(mut call) = self.0.take() else {
            return Poll::Pending;
        };
        let outcome = call.as_mut().poll(cx);
        self.0 = outcome.is_pending().then_some(call);
        outcome
    }
}

impl<T: Send + 'static> Drop for FinishIfDropped<T> {
    fn drop(&mut self) {
        if let (Some(call), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(call.in_current_span());
        }
    }
}
