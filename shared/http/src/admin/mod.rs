//! The routes of the admin function.

mod alerts;
mod audit;
mod balances;
mod block;
mod bucket;
mod entity;
mod error;
mod etags;
mod namespaces;
mod paging;
mod policy;
mod refusals;
mod service;
mod signing_key;
mod usage;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use http::Response;
use weir_api::{ErrorCode, Route};
use weir_control::Control;
use weir_limiter::Limiter;
use weir_reply::{Failure, Outcome};

use crate::failed_request::FailedRequest;
use crate::request::RoutedRequest;
#[cfg(fuzzing)]
pub use {paging::fuzz_list_cursor, refusals::fuzz_refusals_cursor};

/// Serves the routes that read and change a namespace.
#[derive(Clone)]
pub struct Administering {
    limiter: Arc<Limiter>,
    control: Control,
}

impl Administering {
    pub fn new(limiter: Arc<Limiter>) -> Self {
        Self {
            control: Control::new(limiter.store().clone(), limiter.clone()),
            limiter,
        }
    }

    pub fn handle<'a>(&'a self, request: RoutedRequest) -> BoxFuture<'a, Response<String>> {
        Box::pin(async move {
            let serving = Box::pin(self.route(&request));
            tokio::time::timeout(deadline(request.route), serving)
                .await
                .unwrap_or_else(|_| Err(too_slow(request.route)))
                .unwrap_or_else(|failure| {
                    FailedRequest::of(&request, &failure).log_if_internal();
                    failure.into()
                })
        })
    }

    async fn route(&self, request: &RoutedRequest) -> Outcome {
        if request.is_too_large() {
            return Err(Failure::too_large(request.route));
        }
        let limiter = &*self.limiter;
        let control = &match &request.caller.principal {
            Some(principal) => self.control.acting_as(principal),
            None => self.control.clone(),
        };
        match request.route {
            Route::PutPolicy => policy::put(control, request).await,
            Route::GetPolicy => policy::get(control, request).await,
            Route::GetEntity => entity::get(control, request).await,
            Route::PutEntity => entity::put(control, request).await,
            Route::PatchEntity => entity::patch(control, request).await,
            Route::DeleteEntity => entity::delete(control, request).await,
            Route::Entities => entity::list(control, request).await,
            Route::Block => block::add(control, request).await,
            Route::Unblock => block::lift(control, request).await,
            Route::Blocks => block::list(control, request).await,
            Route::Bucket => bucket::get(limiter, request).await,
            Route::Balances => balances::get(limiter, request).await,
            Route::Reset => bucket::reset(control, request).await,
            Route::TopUp => bucket::top_up(control, request).await,
            Route::Alerts => alerts::list(limiter.store(), request).await,
            Route::Audit => audit::list(limiter.store(), request).await,
            Route::Usage => usage::list(limiter, request).await,
            Route::Refusals => refusals::list(limiter, request).await,
            Route::RotateKey => signing_key::rotate(control, request).await,
            Route::Namespaces => namespaces::list(limiter.store(), request).await,
            Route::OpenApi => service::open_api(request),
            Route::Health => service::health(request),
            other => Err(Failure::wrong_function(other)),
        }
    }
}

/// Each is short of the function's 29 s, so that the caller hears the cause from Weir and not from the gateway.
fn deadline(route: Route) -> Duration {
    Duration::from_secs(match route {
        Route::PutPolicy | Route::GetPolicy => 27,
        Route::Usage | Route::Refusals => 10,
        _ => 4,
    })
}

fn too_slow(route: Route) -> Failure {
    let advice = match route {
        Route::PutPolicy => {
            "; the policy may be partly applied, and applying it again finishes the rest"
        }
        _ if route.method() == "GET" => "",
        _ => "; the change may have been made",
    };
    Failure::new(
        ErrorCode::Unavailable,
        format_args!(
            "DynamoDB did not finish within {:?}{advice}",
            deadline(route)
        ),
    )
}
