//! The routes of the acquire function.

use std::{sync::Arc, time::Instant};

use futures_util::future::BoxFuture;
use http::Response;
use serde_json::json;
use weir_limiter::{AcquireOptions, Error, Limiter, Settled};
use weir_rules::{Amounts, BucketId, Decision, Id, Invalid, MAX_REQUESTS, Namespace, Request};

use crate::body::{self, Field, Object};
use crate::reply::{self, Outcome, Problem};
use crate::{Call, Route, Telemetry, answer::Answer, query::Query};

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

    pub fn handle<'a>(&'a self, call: Call) -> BoxFuture<'a, Response<String>> {
        Box::pin(async move {
            let started = Instant::now();
            let outcome = self.route(&call).await;
            let Some(telemetry) = &self.telemetry else {
                return outcome.unwrap_or_else(|problem| problem.answering(&call));
            };
            telemetry.answered(
                &call,
                outcome.as_ref().err(),
                started.elapsed(),
                self.limiter.now(),
            );
            outcome.unwrap_or_else(Response::from)
        })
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

    async fn route(&self, call: &Call) -> Outcome {
        if !call.route.is_deciding() {
            return Err(Problem::wrong_function(call.route));
        }
        call.check_size()?;
        Query::read(&call.query, &[])?;
        let (namespace, limiter) = (&call.namespace()?, &self.limiter);
        match call.route {
            Route::Acquire => {
                let (requests, options) = requests(call)?;
                let decision = limiter.acquire_with(namespace, &requests, options).await;
                self.count(
                    namespace,
                    &requests[0].entity,
                    &requests[0].resource,
                    &decision,
                );
                Answer::whole(&decision?).acquired()
            }
            Route::Check => {
                Answer::whole(&limiter.check(namespace, &requests(call)?.0).await?).checked()
            }
            Route::Record => {
                let (requests, options) = requests(call)?;
                settled(
                    limiter
                        .record(namespace, &requests, options.idempotency_key)
                        .await?,
                )
            }
            Route::Settle => {
                let body = body::read(&call.body, &["lease", "consumed", "also"])?;
                let mut totals = vec![amounts(&body, "consumed")?];
                for other in also(&body, &["consumed"])? {
                    totals.push(amounts(&other, "consumed")?);
                }
                settled(
                    limiter
                        .settle(namespace, &body.required("lease")?.string()?, &totals)
                        .await?,
                )
            }
            Route::Release => {
                let lease = body::read(&call.body, &["lease"])?
                    .required("lease")?
                    .string()?;
                settled(limiter.release(namespace, &lease).await?)
            }
            Route::MeAcquire => {
                let (entity, resource) = (call.caller.entity()?, public_resource(call)?);
                let decision = limiter
                    .acquire_public(namespace, entity.clone(), resource.clone())
                    .await;
                self.count(namespace, &entity, &resource, &decision);
                end_user(decision.as_ref(), &entity)
            }
            other => Err(Problem::wrong_function(other)),
        }
    }
}

/// What `/me/acquire` answers for this outcome.
pub fn answer_end_user(outcome: Result<&Decision, &Error>, entity: &str) -> Response<String> {
    end_user(outcome, entity).unwrap_or_else(Response::from)
}

fn end_user(outcome: Result<&Decision, &Error>, entity: &str) -> Outcome {
    Answer::for_end_user(
        outcome.map_err(|error| for_end_user(error.clone()))?,
        entity,
    )
    .acquired()
}

fn settled(Settled { replayed }: Settled) -> Outcome {
    reply::json(200, &json!({ "replayed": replayed }))
}

/// Acquire's body: the outer request, then those under `also`.
fn requests(call: &Call) -> Result<(Vec<Request>, AcquireOptions<'_>), Invalid> {
    let body = body::read(
        &call.body,
        &["entity", "resource", "consume", "also", "lease_ttl_s"],
    )?;
    let entity: Id = body.required("entity")?.text()?;
    let resource = id_or(&body, "resource", Id::default_resource())?;
    let mut requests = vec![Request::new(
        entity.clone(),
        resource.clone(),
        amounts(&body, "consume")?,
    )];
    for other in also(&body, &["entity", "resource", "consume"])? {
        let (entity, resource) = (
            id_or(&other, "entity", entity.clone())?,
            id_or(&other, "resource", resource.clone())?,
        );
        requests.push(Request::new(entity, resource, amounts(&other, "consume")?));
    }
    let lease_ttl_s = body
        .optional("lease_ttl_s")
        .map(Field::amount)
        .transpose()?;
    let options = AcquireOptions {
        lease_ttl_s,
        idempotency_key: call.idempotency_key()?,
    };
    options.lease_ttl()?;
    Ok((requests, options))
}

fn also<'a>(body: &Object<'a>, known: &[&str]) -> Result<Vec<Object<'a>>, Invalid> {
    let others = body
        .optional("also")
        .map_or(Ok(vec![]), |also| also.list(MAX_REQUESTS - 1))?;
    others
        .into_iter()
        .map(|other| other.object(known))
        .collect()
}

fn amounts(body: &Object, field: &str) -> Result<Amounts, Invalid> {
    body.optional(field)
        .map_or(Ok(Amounts::new()), Field::amounts)
}

fn id_or(body: &Object, field: &str, default: Id) -> Result<Id, Invalid> {
    body.optional(field).map_or(Ok(default), Field::text)
}

fn public_resource(call: &Call) -> Result<Id, Invalid> {
    if body::without_byte_order_mark(&call.body)?
        .trim_ascii()
        .is_empty()
    {
        return Ok(Id::default_resource());
    }
    id_or(
        &body::read(&call.body, &["resource"])?,
        "resource",
        Id::default_resource(),
    )
}

/// The limiter's own words can name a parent, a table or a role, so an end user gets none of them.
fn for_end_user(error: Error) -> Problem {
    let cover = match error {
        Error::NoPolicy { .. } | Error::NotPublic(_) => {
            "no public resource with a limit has this name"
        }
        Error::Disabled(_) => "access to this resource is disabled",
        Error::ExceedsCapacity { .. } => "a limit on this resource can never hold a request",
        Error::Overloaded(_) | Error::Unavailable(_) => {
            "the limiter's store is busy or not answering"
        }
        Error::Internal(_) => "the limiter cannot use its store; its log has the cause",
        _ => "the request does not fit this resource's policy",
    };
    Problem::from(error).covered(cover)
}
