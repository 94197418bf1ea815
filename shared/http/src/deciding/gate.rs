//! A request that a proxy asks about, and what its client is told.

use http::{StatusCode, header::CONTENT_TYPE};
use weir_api::ErrorCode;
use weir_limiter::{Error, Limiter, Visit};
use weir_reply::{Failure, Outcome, end_user, problem};
use weir_rules::{Decision, Id, Namespace, Quantities, Visitor};

/// What the gate charges for one request.
pub struct GateRequest {
    pub visitor: Visitor,
    pub resource: Id,
    pub consume: Quantities,
    /// Leaves a concurrency slot taken until its timeout, instead of freeing it at once.
    pub holds_slots: bool,
}

/// The gate never hears that a response has ended, so nothing would settle the lease later.
pub(super) async fn free_slots(limiter: &Limiter, namespace: &Namespace, decision: &Decision) {
    if let Some(lease) = &decision.lease
        && decision.holds_end_at.is_some()
        && let Err(error) = limiter.settle(namespace, lease, &[Quantities::new()]).await
    {
        // The request is admitted and charged. Its slot times out.
        tracing::warn!(event = "slot-not-freed", cause = %error, namespace = %namespace);
    }
}

/// An end user's answer, but an empty 200 if it admits: Envoy takes no other status for yes.
pub(super) fn answer(visit: &Visit) -> Outcome {
    match &visit.outcome {
        // To the client a 404 would say that the upstream has no such path.
        Err(Error::NoPolicy { .. }) => {
            let detail = "the policy gives this caller no limit on this resource";
            Ok(problem(403, ErrorCode::NoPolicy.as_str(), detail))
        }
        // The client chose no unit and no amount, so a mistake in them is the operator's.
        Err(error @ (Error::InvalidRequest(_) | Error::UnknownUnit(_))) => {
            Err(Failure::internal(error)
                .covered("the gate's rule does not fit the policy; its log has the cause"))
        }
        outcome => {
            let mut response = end_user::answer(outcome.as_ref(), &visit.entity)?;
            if response.status().is_success() {
                *response.status_mut() = StatusCode::OK;
                response.headers_mut().remove(CONTENT_TYPE);
                response.body_mut().clear();
            }
            Ok(response)
        }
    }
}
