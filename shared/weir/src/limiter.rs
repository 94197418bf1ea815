use std::{fmt, sync::Arc};

use weir_rules::{Namespace, Time};
use weir_store::Store;

use crate::amount::quantities;
use crate::clock::ClockAdapter;
use crate::{Amount, Clock, Decision, Error, Renewal, Request, Settings, SystemClock};

/// A limiter on one namespace. Make one and clone it: clones share their caches, and their writes to a bucket.
///
/// [`Limiter::from_env`] and [`Limiter::new`] take [their settings](Settings::from_env) from the environment, as the
/// stack's functions do. [`Limiter::builder`] takes everything from you.
///
/// Its calls need a `tokio` runtime. Dropping one is safe: a change that has begun runs to its end.
#[derive(Clone)]
pub struct Limiter {
    inner: Arc<weir_limiter::Limiter>,
    namespace: Namespace,
}

impl Limiter {
    /// Namespace `default` in the table that `WEIR_TABLE` names, reached by the standard AWS variables.
    ///
    /// It spends three reads and at most 2 s on connecting, so call it at start-up. A table that is down is no error here.
    pub async fn from_env() -> Result<Self, Error> {
        let store = Store::from_env().await.map_err(Error::new)?;
        LimiterBuilder::on(store)
            .settings(Settings::from_env()?)
            .build()
    }

    /// Namespace `default` in `table`, reached as `client` is configured, but never with its retries.
    pub fn new(client: &aws_sdk_dynamodb::Client, table: &str) -> Result<Self, Error> {
        Self::builder(client, table)
            .settings(Settings::from_env()?)
            .build()
    }

    /// As [`Limiter::new`], with your own settings and clock. It reads no `WEIR_` variable.
    ///
    /// ```
    /// use std::time::Duration;
    /// use weir::{Limiter, Settings};
    /// # let client = weir_local::Engine::memory().endpoint().client();
    ///
    /// let limiter = Limiter::builder(&client, "weir-table")
    ///     .settings(Settings::default().deadline(Duration::from_millis(250)))
    ///     .build()?
    ///     .namespace("shop")?;
    /// # Ok::<_, weir::Error>(())
    /// ```
    pub fn builder(client: &aws_sdk_dynamodb::Client, table: &str) -> LimiterBuilder {
        LimiterBuilder::on(Store::new(client.config().to_builder(), table))
    }

    pub(crate) fn around(inner: Arc<weir_limiter::Limiter>) -> Self {
        Self {
            inner,
            namespace: Namespace::default(),
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.inner.now()
    }

    /// The same limiter on another namespace.
    pub fn namespace(&self, namespace: &str) -> Result<Self, Error> {
        Ok(Self {
            inner: self.inner.clone(),
            namespace: namespace.parse().map_err(Error::new)?,
        })
    }

    /// Charges the request if it fits. Once begun it runs to its end on the `tokio` runtime, even if it is dropped.
    ///
    /// ```
    /// use weir::Request;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), weir::Error> {
    /// # let policy = "limits: { rpm: { rate: 1/min } }";
    /// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
    ///
    /// // The policy allows one request a minute.
    /// let request = Request::new("ada", "chat");
    /// assert!(limiter.acquire(&request).await?.is_allowed());
    ///
    /// let refusal = limiter.acquire(&request).await?;
    /// assert!(!refusal.is_allowed());
    /// assert_eq!(refusal.retry_after().as_secs(), 60);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn acquire(&self, request: &Request) -> Result<Decision, Error> {
        let requests = request.checked().map_err(Error::new)?;
        self.inner
            .acquire_with(&self.namespace, &requests, request.options())
            .await
            .map(Decision)
            .map_err(Error)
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

    /// Corrects a lease to its true totals, by unit, and frees its concurrency slots. A unit that is left out stays
    /// as acquired. It is safe to repeat.
    ///
    /// ```
    /// use weir::Request;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), weir::Error> {
    /// # let policy = "limits: { tpm: { unit: tokens, rate: 1000/min } }";
    /// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
    ///
    /// // Of 1,000 tokens, 500 are charged on an estimate. The work turns out to take 730.
    /// let decision = limiter.acquire(&Request::new("ada", "chat").consume("tokens", 500)).await?;
    /// if let Some(lease) = decision.lease() {
    ///     limiter.settle(lease, &[("tokens", 730)]).await?;
    /// }
    /// let now = limiter.check(&Request::new("ada", "chat")).await?;
    /// assert_eq!(now.limits()[0].remaining, 270);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn settle(&self, lease: &str, consumed: &[(&str, u64)]) -> Result<(), Error> {
        self.settle_each(lease, &[consumed]).await
    }

    /// [`Limiter::settle`] for a request with others added by [`Request::also`]: the totals of each, in order.
    pub async fn settle_each(&self, lease: &str, consumed: &[&[(&str, u64)]]) -> Result<(), Error> {
        self.settle_to(lease, consumed).await
    }

    /// [`Limiter::settle`] with decimal amounts.
    pub async fn settle_exact(
        &self,
        lease: &str,
        consumed: &[(&str, Amount)],
    ) -> Result<(), Error> {
        self.settle_each_exact(lease, &[consumed]).await
    }

    /// [`Limiter::settle_each`] with decimal amounts.
    pub async fn settle_each_exact(
        &self,
        lease: &str,
        consumed: &[&[(&str, Amount)]],
    ) -> Result<(), Error> {
        self.settle_to(lease, consumed).await
    }

    async fn settle_to(
        &self,
        lease: &str,
        consumed: &[&[(&str, impl Into<Amount> + Copy)]],
    ) -> Result<(), Error> {
        let totals: Result<Vec<_>, _> = consumed.iter().map(|pairs| quantities(pairs)).collect();
        self.inner
            .settle(&self.namespace, lease, &totals.map_err(Error::new)?)
            .await
            .map(drop)
            .map_err(Error)
    }

    /// Settles everything at 0, for work that was not done. It is safe to repeat.
    pub async fn release(&self, lease: &str) -> Result<(), Error> {
        self.inner
            .release(&self.namespace, lease)
            .await
            .map(drop)
            .map_err(Error)
    }

    /// Starts a lease's concurrency slots and its own time afresh. It is safe to repeat.
    ///
    /// A slot that has timed out is not renewed: the error is of the kind [`LeaseExpired`](crate::ErrorKind::LeaseExpired).
    ///
    /// ```
    /// use std::time::Duration;
    /// use weir::Request;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), weir::Error> {
    /// # let policy = "limits: { streams: { concurrent: 1, timeout: 2min } }";
    /// # let clock = weir::testing::ManualClock::default();
    /// # let limiter = weir::testing::limiter(policy, clock.clone()).await?;
    ///
    /// // The policy has one slot, which times out after two minutes.
    /// let request = Request::new("ada", "chat");
    /// let decision = limiter.acquire(&request).await?;
    /// let mut lease = decision.lease().unwrap().to_owned();
    /// for _ in 0..5 {
    ///     clock.advance(Duration::from_secs(60));
    ///     lease = limiter.renew(&lease).await?.lease().to_owned();
    /// }
    /// assert!(!limiter.check(&request).await?.is_allowed());
    ///
    /// limiter.settle(&lease, &[]).await?;
    /// assert!(limiter.check(&request).await?.is_allowed());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn renew(&self, lease: &str) -> Result<Renewal, Error> {
        self.inner
            .renew(&self.namespace, lease)
            .await
            .map(Renewal)
            .map_err(Error)
    }

    /// For a process that is about to end: returns the tokens that it has prefetched, waits for the calls in progress,
    /// and stores its counts of refusals. The limiter and its clones still decide afterwards, but no longer prefetch.
    pub async fn shutdown(&self) {
        self.inner.finish().await;
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}

/// Sets up a [`Limiter`]. It comes from [`Limiter::builder`].
#[derive(Clone)]
#[must_use = "call `build` for the limiter"]
pub struct LimiterBuilder {
    store: Store,
    settings: Settings,
    clock: Arc<dyn Clock>,
}

impl LimiterBuilder {
    fn on(store: Store) -> Self {
        Self {
            store,
            settings: Settings::default(),
            clock: Arc::new(SystemClock),
        }
    }

    /// Replaces the default [`Settings`].
    pub fn settings(mut self, settings: Settings) -> Self {
        self.settings = settings;
        self
    }

    /// Replaces the [`SystemClock`].
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// The limiter, on namespace `default`. It fails only on a bad setting, and does not call the table yet.
    pub fn build(self) -> Result<Limiter, Error> {
        let settings = self.settings.checked().map_err(Error::new)?;
        let clock = Arc::new(ClockAdapter(self.clock));
        let inner = weir_limiter::Limiter::new(self.store, clock, settings);
        Ok(Limiter::around(Arc::new(inner)))
    }
}

impl fmt::Debug for LimiterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimiterBuilder")
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
