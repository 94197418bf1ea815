//! The routes of the acquire function.

use std::sync::Arc;

use http::Response;
use weir_limiter::{Error, Limiter};
use weir_rules::{Id, Invalid, Request};

use crate::reply::{Outcome, Problem};
use crate::{Call, Route, answer::Answer, body, query::Query};

#[derive(Clone)]
pub struct Deciding {
    limiter: Arc<Limiter>,
}

impl Deciding {
    pub fn new(limiter: Arc<Limiter>) -> Self {
        Self { limiter }
    }

    pub async fn handle(&self, call: Call) -> Response<String> {
        // Unboxed, the future nests deeper than the compiler will lay out in a calling crate.
        Box::pin(self.route(&call)).await.unwrap_or_else(|problem| problem.answering(&call))
    }

    async fn route(&self, call: &Call) -> Outcome {
        if !call.route.is_deciding() {
            return Err(Problem::wrong_function(call.route));
        }
        call.check_size()?;
        Query::read(&call.query, &[])?;
        let namespace = call.namespace()?;
        match call.route {
            Route::Acquire => Answer::whole(&self.limiter.acquire(&namespace, &requests(call)?).await?).acquired(),
            Route::Check => Answer::whole(&self.limiter.check(&namespace, &requests(call)?).await?).checked(),
            Route::MeAcquire => {
                let (entity, resource) = (call.caller.entity()?, public_resource(call)?);
                let decision = self.limiter.acquire_public(&namespace, entity.clone(), resource).await;
                Answer::for_end_user(&decision.map_err(for_end_user)?, &entity).acquired()
            }
            other => Err(Problem::wrong_function(other)),
        }
    }
}

fn requests(call: &Call) -> Result<Vec<Request>, Invalid> {
    let body = body::read(&call.body, &["entity", "resource", "consume"])?;
    let consume = body.optional("consume").map(body::Field::amounts).transpose()?;
    Ok(vec![Request::new(body.required("entity")?.text()?, resource(&body)?, consume.unwrap_or_default())])
}

fn public_resource(call: &Call) -> Result<Id, Invalid> {
    if call.body.trim_ascii().is_empty() {
        return Ok(Id::default_resource());
    }
    resource(&body::read(&call.body, &["resource"])?)
}

fn resource(body: &body::Object) -> Result<Id, Invalid> {
    body.optional("resource").map_or(Ok(Id::default_resource()), body::Field::text)
}

/// The limiter's own words can name a parent, a table or a role, so an end user gets none of them.
fn for_end_user(error: Error) -> Problem {
    let cover = match error {
        Error::InvalidRequest(_) | Error::UnknownUnit(_) => "the request does not fit this resource's policy",
        Error::NoPolicy { .. } | Error::NotPublic(_) => "no public resource with a limit has this name",
        Error::ExceedsCapacity { .. } => "a limit on this resource can never hold a request",
        Error::Overloaded(_) | Error::Unavailable(_) => "the limiter's store is busy or not answering",
        Error::Internal(_) => "the limiter cannot use its store; its log has the cause",
    };
    Problem::from(error).covered(cover)
}
