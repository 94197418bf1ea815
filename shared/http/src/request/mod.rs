//! A routed request, whichever front end received it.

mod body;
mod caller;
#[cfg(fuzzing)]
mod fuzz;
mod message;
pub(crate) mod query;

use http::HeaderMap;
use serde::de::DeserializeOwned;
use weir_api::{Route, header};
use weir_rules::{Invalid, Namespace};

pub use body::without_byte_order_mark;
pub use caller::Caller;
#[cfg(fuzzing)]
pub use fuzz::fuzz_request;

/// An HTTP request whose route is known. Nothing else in it is checked yet.
#[derive(Clone, Debug)]
pub struct RoutedRequest {
    pub route: Route,
    /// As written.
    pub namespace: String,
    /// Still encoded, without the `?`.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub caller: Caller,
}

impl RoutedRequest {
    pub(crate) fn namespace(&self) -> Result<Namespace, Invalid> {
        self.namespace.parse()
    }

    pub(crate) fn query<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        query::read(&self.query)
    }

    pub(crate) fn body<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        body::read(&self.body)
    }

    /// For a route whose body is optional.
    pub(crate) fn body_or_default<T: DeserializeOwned + Default>(&self) -> Result<T, Invalid> {
        if without_byte_order_mark(&self.body)?.trim_ascii().is_empty() {
            return Ok(T::default());
        }
        self.body()
    }

    pub(crate) fn idempotency_key(&self) -> Result<Option<&[u8]>, Invalid> {
        let keys: Vec<_> = self
            .headers
            .get_all(header::IDEMPOTENCY_KEY)
            .iter()
            .map(|key| key.as_bytes().trim_ascii())
            .collect();
        match keys[..] {
            [] => Ok(None),
            [key] if (1..=256).contains(&key.len()) => Ok(Some(key)),
            _ => Err(Invalid(
                "Idempotency-Key must be given once, with 1 to 256 bytes".into(),
            )),
        }
    }

    pub(crate) fn is_too_large(&self) -> bool {
        let most = self.route.max_body();
        self.body.len() > most && self.body.len() - self.lease_bytes() > most
    }

    /// A wide lease is longer than a body may be, and its length is not the caller's doing, so it does not count.
    fn lease_bytes(&self) -> usize {
        #[derive(serde::Deserialize)]
        struct LeaseOnly<'a> {
            lease: &'a str,
        }
        if self.body.len() > self.route.max_received() || !self.route.takes_lease() {
            return 0;
        }
        serde_json::from_slice(&self.body).map_or(0, |LeaseOnly { lease }| lease.len())
    }
}
