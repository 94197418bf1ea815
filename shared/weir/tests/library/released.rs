//! Each item of version 0.1.0, with its exact signature and its traits. If this stops compiling, so does some user's
//! program: add to it, and change nothing.

#![allow(
    dead_code,
    reason = "the compiler makes these checks, so nothing has to run"
)]

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::time::{Duration, SystemTime};

use http::{Response, request::Parts};
use tower_layer::Layer;
use tower_service::Service;
use weir::{Decision, Error, Limit, Limiter, RateLimit, RateLimitLayer, Request};

fn shared<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
fn comparable<T: Eq>() {}
fn error<T: std::error::Error + Display>() {}
fn gives<T>(_: impl Future<Output = Result<T, Error>> + Send) {}

fn traits() {
    shared::<Limiter>();
    shared::<Request>();
    shared::<Decision>();
    shared::<Limit>();
    shared::<Error>();
    shared::<RateLimitLayer>();
    shared::<RateLimit<()>>();
    unwind_safe::<Request>();
    unwind_safe::<Decision>();
    unwind_safe::<Limit>();
    unwind_safe::<Error>();
    comparable::<Limit>();
    error::<Error>();
}

fn functions() {
    let _: fn(&aws_sdk_dynamodb::Client, &str) -> Result<Limiter, Error> = Limiter::new;
    let _: fn(&Limiter, &str) -> Result<Limiter, Error> = Limiter::namespace;

    let _: fn(&'static str, String) -> Request = Request::new;
    let _: fn(String, &'static str) -> Request = Request::new;
    let _: fn(Request, &'static str, u64) -> Request = Request::consume;
    let _: fn(Request, String, u64) -> Request = Request::consume;
    let _: fn(Request, Request) -> Request = Request::also;
    let _: fn(Request, Duration) -> Request = Request::lease_ttl;
    let _: fn(Request, &'static str) -> Request = Request::idempotency_key;
    let _: fn(Request, String) -> Request = Request::idempotency_key;

    let _: fn(&Decision) -> bool = Decision::is_allowed;
    let _: fn(&Decision) -> bool = Decision::is_degraded;
    let _: fn(&Decision) -> bool = Decision::is_replayed;
    let _: fn(&Decision) -> Duration = Decision::retry_after;
    let _: fn(&Decision) -> Option<&str> = Decision::lease;
    let _: fn(&Decision) -> Vec<Limit> = Decision::limits;

    let _: fn(&Error) -> &'static str = Error::code;
    let _: fn(&Error) -> u16 = Error::status;
}

fn calls(limiter: &Limiter, request: &Request, lease: &str) {
    let totals: &[(&str, u64)] = &[];
    let each: &[&[(&str, u64)]] = &[totals];
    gives::<Limiter>(Limiter::from_env());
    gives::<Decision>(limiter.acquire(request));
    gives::<Decision>(limiter.check(request));
    gives::<()>(limiter.record(request));
    gives::<()>(limiter.settle(lease, totals));
    gives::<()>(limiter.settle_each(lease, each));
    gives::<()>(limiter.release(lease));
}

fn fields(limit: Limit) {
    let _: [String; 4] = [limit.entity, limit.resource, limit.name, limit.unit];
    let _: u64 = limit.capacity;
    let _: i64 = limit.remaining;
    let _: bool = limit.exceeded;
    let _: Option<SystemTime> = limit.resets_at;
}

type Answer<Out, E> = Pin<Box<dyn Future<Output = Result<Response<Out>, E>> + Send>>;

/// Generic, so that no bound can be added unnoticed.
fn layer<S, In, Out>(
    limiter: Limiter,
    describe: impl Fn(&Parts) -> Option<Request> + Send + Sync + 'static,
    inner: S,
    request: http::Request<In>,
) -> Answer<Out, S::Error>
where
    S: Service<http::Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: From<String>,
{
    let mut service: RateLimit<S> = RateLimitLayer::new(limiter, describe).layer(inner);
    service.call(request)
}
