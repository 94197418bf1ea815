//! Finding a request's route, for a front end that has no gateway to do it.

use http::{Response, header::ALLOW};
use weir_api::{ErrorCode, NoRoute, Route};
use weir_reply::{Failure, WithHeader};
use weir_rules::Invalid;

/// The route of a request and its namespace as written (empty at the root), or else a 404 or a 405.
#[allow(
    clippy::result_large_err,
    reason = "the error is the reply, and is sent at once"
)]
pub fn find_route(method: &str, path: &str) -> Result<(Route, String), Response<String>> {
    match Route::find(method, path) {
        Ok((route, namespace)) => Ok((route, namespace.into())),
        Err(NoRoute { allowed }) if allowed.is_empty() => Err(Failure::no_route(path).into()),
        Err(NoRoute { allowed }) => {
            let allowed = allowed.join(", ");
            let detail = Invalid::value(
                method,
                format_args!("is not a method of this path: use {allowed}"),
            );
            let failure = Failure::new(ErrorCode::MethodNotAllowed, detail);
            Err(Response::from(failure).with(ALLOW, allowed))
        }
    }
}
