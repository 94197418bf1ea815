use std::{fmt, sync::Arc};

use weir_limiter::{Settings, SystemClock};
use weir_rules::Namespace;
use weir_store::Store;

use crate::{Decision, Error, Request, request::amounts};

/// A limiter on one namespace. Make one and clone it: clones share their caches, and their writes to a bucket.
///
/// It reads the `WEIR_*` variables that the stack's functions do, for the deadline and the deployment's defaults.
#[derive(Clone)]
pub struct Limiter {
    inner: Arc<weir_limiter::Limiter>,
    namespace: Namespace,
}

impl Limiter {
    /// Namespace `default` in the table that `WEIR_TABLE` names, reached by the standard AWS variables.
    ///
    /// It spends one read and at most 2 s on connecting, so call it at start-up. A table that is down is no error here.
    pub async fn from_env() -> Result<Self, Error> {
        Self::on(Store::from_env().await.map_err(Error::new)?)
    }

    /// Namespace `default` in `table`, reached as `client` is configured, but never with its retries.
    pub fn new(client: &aws_sdk_dynamodb::Client, table: &str) -> Result<Self, Error> {
        Self::on(Store::new(client.config().to_builder(), table))
    }

    fn on(store: Store) -> Result<Self, Error> {
        let inner = weir_limiter::Limiter::new(
            store,
            Arc::new(SystemClock),
            Settings::from_env().map_err(Error::new)?,
        );
        Ok(Self {
            inner: Arc::new(inner),
            namespace: Namespace::default(),
        })
    }

    /// The same limiter on another namespace.
    pub fn namespace(&self, namespace: &str) -> Result<Self, Error> {
        Ok(Self {
            inner: self.inner.clone(),
            namespace: namespace.parse().map_err(Error::new)?,
        })
    }

    /// Charges the request if it fits. Once begun it runs to its end on the `tokio` runtime, even if it is dropped.
    pub async fn acquire(&self, request: &Request) -> Result<Decision, Error> {
        let requests = request.checked().map_err(Error::new)?;
        let request = request.clone();
        let Self { inner, namespace } = self.clone();
        // A server drops the call of a client that hangs up, and other clients' requests may be sharing its write.
        let task = tokio::spawn(async move {
            inner
                .acquire_with(&namespace, &requests, request.options())
                .await
        });
        let decided = task
            .await
            .unwrap_or_else(|ended| match ended.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => Err(weir_limiter::Error::Unavailable(
                    "the runtime is shutting down".into(),
                )),
            });
        decided.map(Decision).map_err(Error)
    }

    /// What [`Limiter::acquire`] would answer now. It writes nothing.
    pub async fn check(&self, request: &Request) -> Result<Decision, Error> {
        let requests = request.checked().map_err(Error::new)?;
        self.inner
            .check(&self.namespace, &requests)
            .await
            .map(Decision)
            .map_err(Error)
    }

    /// Charges for work that is already done, whatever the balance.
    pub async fn record(&self, request: &Request) -> Result<(), Error> {
        let requests = request.checked().map_err(Error::new)?;
        let key = request.options().idempotency_key;
        self.inner
            .record(&self.namespace, &requests, key)
            .await
            .map(drop)
            .map_err(Error)
    }

    /// Corrects a lease to its true totals, by unit. A unit that is left out stays as acquired. It is safe to repeat.
    pub async fn settle(&self, lease: &str, consumed: &[(&str, u64)]) -> Result<(), Error> {
        self.settle_each(lease, &[consumed]).await
    }

    /// [`Limiter::settle`] for a request with others added by [`Request::also`]: the totals of each, in order.
    pub async fn settle_each(&self, lease: &str, consumed: &[&[(&str, u64)]]) -> Result<(), Error> {
        let totals: Result<Vec<_>, _> = consumed
            .iter()
            .map(|pairs| amounts(pairs.iter().copied()))
            .collect();
        self.inner
            .settle(&self.namespace, lease, &totals.map_err(Error::new)?)
            .await
            .map(drop)
            .map_err(Error)
    }

    /// Settles everything at 0.
    pub async fn release(&self, lease: &str) -> Result<(), Error> {
        self.inner
            .release(&self.namespace, lease)
            .await
            .map(drop)
            .map_err(Error)
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
