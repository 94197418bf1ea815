mod body;
mod hold;

use std::task::{Context, Poll};
use std::{fmt, pin::Pin, sync::Arc};

use http::{Response, header, request::Parts};
use tower_layer::Layer;
use tower_service::Service;
use weir_limiter::FinishIfDropped;

use crate::{Decision, Error, Limiter, Request};

pub use hold::Hold;

type Describe = dyn Fn(&Parts) -> Option<Request> + Send + Sync;

/// Limits the requests to a `tower` service, such as an axum router or a `lambda_http` handler.
///
/// A request that is admitted goes on with its [`Decision`] in its extensions, and its response
/// gains the rate limit headers. Any other gets the HTTP API's own answer, such as 429 with `Retry-After`, less
/// whatever would tell of another entity.
///
/// Under a `concurrent` limit, the layer renews the request's slots until axum's response body ends or is dropped. Then
/// it settles the lease as it was acquired, unless you have settled it. With another type of body, the slots are held
/// until the response's head is dropped. [`Hold`] keeps them for longer.
///
/// ```
/// use axum::{Router, routing::get};
/// use weir::{RateLimitLayer, Request};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), weir::Error> {
/// # let policy = "limits: { rpm: { rate: 1/min } }";
/// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
///
/// /// What your sign-in layer, further out, has put on the request.
/// #[derive(Clone)]
/// struct Account(String);
///
/// let limit = RateLimitLayer::new(limiter, |request| {
///     let account = request.extensions.get::<Account>();
///     Some(Request::new(account.map_or("anonymous", |account| &account.0), "search"))
/// });
/// let app = Router::new().route("/search", get("Found.")).layer(limit);
/// # let mut app: Router = app;
/// # for status in [200, 429] {
/// #     let request = http::Request::get("/search").body(String::new()).unwrap();
/// #     let response = tower_service::Service::call(&mut app, request).await.unwrap();
/// #     assert_eq!(response.status(), status);
/// # }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RateLimitLayer {
    limiter: Limiter,
    describe: Arc<Describe>,
}

/// The service that [`RateLimitLayer`] makes.
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    layer: RateLimitLayer,
    inner: S,
}

impl RateLimitLayer {
    /// `describe` says what each HTTP request spends, or gives `None` to let it through unlimited.
    /// Take the entity from something that the caller cannot choose.
    pub fn new(
        limiter: Limiter,
        describe: impl Fn(&Parts) -> Option<Request> + Send + Sync + 'static,
    ) -> Self {
        Self {
            limiter,
            describe: Arc::new(describe),
        }
    }
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimitLayer")
            .field("limiter", &self.limiter)
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit {
            layer: self.clone(),
            inner,
        }
    }
}

impl<S, In, Out> Service<http::Request<In>> for RateLimit<S>
where
    S: Service<http::Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: From<String>,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Out>, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        // The service that was polled is the one that is ready, so it goes and its clone stays.
        let clone = self.inner.clone();
        let mut inner = std::mem::replace(&mut self.inner, clone);
        let layer = self.layer.clone();
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let Some(wanted) = (layer.describe)(&head) else {
                return inner.call(http::Request::from_parts(head, body)).await;
            };
            let entity = wanted.entity().to_owned();
            let (decided, hold) = admit(layer.limiter, wanted).await;
            let answer = weir_reply::end_user::answer(
                decided
                    .as_ref()
                    .map(|decision| &decision.0)
                    .map_err(|error| &error.0),
                &entity,
            )
            .unwrap_or_else(Response::from);
            let Some(decision) = decided.ok().filter(|decision| decision.is_allowed()) else {
                return Ok(answer.map(Out::from));
            };
            head.extensions.insert(decision);
            if let Some(hold) = &hold {
                head.extensions.insert(hold.clone());
            }
            let mut response = inner.call(http::Request::from_parts(head, body)).await?;
            let limits = answer
                .headers()
                .iter()
                .filter(|(name, _)| ![header::CONTENT_TYPE, header::CACHE_CONTROL].contains(name));
            response
                .headers_mut()
                .extend(limits.map(|(name, value)| (name.clone(), value.clone())));
            if let Some(hold) = hold
                && let Err(hold) = body::attach::<S, http::Request<In>>(&mut response, hold)
            {
                response.extensions_mut().insert(hold);
            }
            Ok(response)
        })
    }
}

/// An acquire runs to its end even if the caller hangs up. The hold is made with it, so that it frees the slots then.
async fn admit(limiter: Limiter, request: Request) -> (Result<Decision, Error>, Option<Hold>) {
    FinishIfDropped::new(async move {
        let decided = limiter.acquire(&request).await;
        let hold = decided
            .as_ref()
            .ok()
            .and_then(|decision| Hold::start(&limiter, decision));
        (decided, hold)
    })
    .await
}
