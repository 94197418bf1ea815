//! The routes of the acquire function.

mod gate;

use std::{sync::Arc, time::Instant};

use futures_util::future::BoxFuture;
use http::Response;
use weir_api::{
    AcquireBody, MeAcquireBody, NoQuery, ReleaseBody, RenewBody, RenewReply, Route, SettleBody,
    SettleReply,
};
use weir_limiter::{AcquireOptions, Error, Limiter, Settled, Visit};
use weir_reply::{Answer, Failure, Outcome, end_user, json};
use weir_rules::{BucketId, Decision, Id, Invalid, Namespace, Request, Visitor};

use crate::failed_request::FailedRequest;
use crate::request::RoutedRequest;
use crate::telemetry::Telemetry;
pub use gate::GateRequest;

/// Serves the routes that decide and settle.
#[derive(Clone)]
pub struct Deciding {
    limiter: Arc<Limiter>,
    telemetry: Option<Arc<Telemetry>>,
}

impl Deciding {
    pub fn new(limiter: Arc<Limiter>) -> Self {
        Self {
            limiter,
            telemetry: None,
        }
    }

    /// Reports to `telemetry`. Without it nothing is counted, and each 500 is logged.
    pub fn reporting_to(self, telemetry: Telemetry) -> Self {
        Self {
            telemetry: Some(Arc::new(telemetry)),
            ..self
        }
    }

    pub fn handle<'a>(&'a self, request: RoutedRequest) -> BoxFuture<'a, Response<String>> {
        Box::pin(async move {
            let started = Instant::now();
            let outcome = self.route(&request).await;
            self.conclude(outcome, started, |failure| {
                FailedRequest::of(&request, failure)
            })
        })
    }

    /// Charges a request that a proxy asks the gate about. An empty 200 lets it through, and any other reply is for its client.
    pub async fn pass(&self, namespace: &Namespace, request: GateRequest) -> Response<String> {
        let started = Instant::now();
        let GateRequest {
            visitor,
            resource,
            consume,
            holds_slots,
        } = request;
        let visit = self
            .limiter
            .acquire_for(namespace, visitor, resource.clone(), consume)
            .await;
        self.count(namespace, &visit.entity, &resource, &visit.outcome);
        if !holds_slots && let Ok(decision) = &visit.outcome {
            gate::free_slots(&self.limiter, namespace, decision).await;
        }
        self.conclude(gate::answer(&visit), started, |failure| {
            FailedRequest::at("gate".into(), namespace, failure)
        })
    }

    /// Stores the refusal counts that this instance's next request would.
    pub async fn store_due_refusals(&self) {
        // It has no way to fail: a write that does is logged.
        let _ = self.limiter.store_due_refusals().await;
    }

    /// Reports a request's outcome, and makes it the reply.
    fn conclude(
        &self,
        outcome: Outcome,
        started: Instant,
        describe: impl FnOnce(&Failure) -> FailedRequest,
    ) -> Response<String> {
        let failed = outcome.as_ref().err().map(describe);
        if let Some(telemetry) = &self.telemetry {
            telemetry.answered(failed, started.elapsed(), self.limiter.now());
        } else if let Some(failed) = failed {
            failed.log_if_internal();
        }
        outcome.unwrap_or_else(Response::from)
    }

    fn count(
        &self,
        namespace: &Namespace,
        entity: &Id,
        resource: &Id,
        outcome: &Result<Decision, Error>,
    ) {
        if let Some(telemetry) = &self.telemetry {
            let bucket = BucketId {
                namespace: namespace.clone(),
                entity: entity.clone(),
                resource: resource.clone(),
            };
            telemetry.decided(bucket, outcome);
        }
    }

    async fn route(&self, request: &RoutedRequest) -> Outcome {
        if !request.route.is_deciding() {
            return Err(Failure::wrong_function(request.route));
        }
        if request.is_too_large() {
            return Err(Failure::too_large(request.route));
        }
        request.query::<NoQuery>()?;
        let namespace = &request.namespace()?;
        match request.route {
            Route::Acquire => self.acquire(namespace, request).await,
            Route::Check => self.check(namespace, request).await,
            Route::Record => self.record(namespace, request).await,
            Route::Settle => self.settle(namespace, request.body()?).await,
            Route::Release => self.release(namespace, request.body()?).await,
            Route::Renew => self.renew(namespace, request.body()?).await,
            Route::MeAcquire => self.acquire_as_end_user(namespace, request).await,
            Route::MeCheck => self.check_as_end_user(namespace, request).await,
            other => Err(Failure::wrong_function(other)),
        }
    }

    async fn acquire(&self, namespace: &Namespace, request: &RoutedRequest) -> Outcome {
        let (requests, options) = read_acquire(request)?;
        let decision = self
            .limiter
            .acquire_with(namespace, &requests, options)
            .await;
        let outer = &requests[0];
        self.count(namespace, &outer.entity, &outer.resource, &decision);
        match decision {
            Err(Error::UsedUp(_, refusal)) => Answer::whole(&refusal).acquired(),
            decision => Answer::whole(&decision?).acquired(),
        }
    }

    async fn check(&self, namespace: &Namespace, request: &RoutedRequest) -> Outcome {
        let (requests, _) = read_acquire(request)?;
        match self.limiter.check(namespace, &requests).await {
            Err(Error::UsedUp(_, refusal)) => Answer::whole(&refusal).acquired(),
            decision => Answer::whole(&decision?).checked(),
        }
    }

    async fn record(&self, namespace: &Namespace, request: &RoutedRequest) -> Outcome {
        let (requests, options) = read_acquire(request)?;
        let key = options.idempotency_key;
        settled(self.limiter.record(namespace, &requests, key).await?)
    }

    async fn settle(&self, namespace: &Namespace, body: SettleBody) -> Outcome {
        let totals = body.totals()?;
        settled(self.limiter.settle(namespace, &body.lease, &totals).await?)
    }

    async fn release(&self, namespace: &Namespace, body: ReleaseBody) -> Outcome {
        settled(self.limiter.release(namespace, &body.lease).await?)
    }

    async fn renew(&self, namespace: &Namespace, body: RenewBody) -> Outcome {
        let renewed = self.limiter.renew(namespace, &body.lease).await?;
        let body = RenewReply {
            lease: renewed.lease,
            lease_expires_at: renewed.lease_expires_at,
            holds_end_at: renewed.holds_end_at,
        };
        json(200, &body)
    }

    async fn acquire_as_end_user(&self, namespace: &Namespace, request: &RoutedRequest) -> Outcome {
        let (visitor, resource) = read_end_user(request)?;
        let Visit { entity, outcome } = self
            .limiter
            .acquire_public(namespace, visitor, resource.clone())
            .await;
        self.count(namespace, &entity, &resource, &outcome);
        end_user::answer(outcome.as_ref(), &entity)
    }

    async fn check_as_end_user(&self, namespace: &Namespace, request: &RoutedRequest) -> Outcome {
        let (visitor, resource) = read_end_user(request)?;
        let Visit { entity, outcome } = self
            .limiter
            .check_public(namespace, visitor, resource)
            .await;
        end_user::answer_check(outcome.as_ref(), &entity)
    }
}

/// The caller, and the resource that it names.
fn read_end_user(request: &RoutedRequest) -> Result<(Visitor, Id), Failure> {
    let visitor = request.caller.visitor()?;
    let body: MeAcquireBody = request.body_or_default()?;
    Ok((visitor, body.resource.unwrap_or_else(Id::default_resource)))
}

/// `/check` and `/record` take what `/acquire` takes, and refuse what it refuses.
fn read_acquire(request: &RoutedRequest) -> Result<(Vec<Request>, AcquireOptions<'_>), Invalid> {
    let body: AcquireBody = request.body()?;
    let requests = body.requests()?;
    let options = AcquireOptions {
        lease_ttl_s: body.lease_ttl_s,
        idempotency_key: request.idempotency_key()?,
    };
    options.lease_ttl()?;
    Ok((requests, options))
}

fn settled(Settled { replayed }: Settled) -> Outcome {
    json(200, &SettleReply { replayed })
}
