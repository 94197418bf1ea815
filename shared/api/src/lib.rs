//! Weir's HTTP API as types, shared by the routes, the command and the library.
//!
//! A [`Route`] takes a `…Query` or a `…Body`, and answers with a `…Reply`, a [`Page`] or a [`Problem`]. The routes of
//! policies and entity records also take and give the types of `weir_rules`.
//!
//! Queries and bodies refuse unknown fields, so that a misspelling is never ignored. Replies accept them, so that a
//! client outlives the server that it was built with.
//!
//! ```
//! use weir_api::{AcquireBody, Route};
//!
//! let body: AcquireBody = serde_json::from_str(r#"{"entity": "ada", "consume": {"tokens": 500}}"#)?;
//! assert_eq!(body.requests()?[0].consume["tokens"], 500.into());
//! assert_eq!(Route::Acquire.path_in("shop"), "/v1/shop/acquire");
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```

mod admin;
mod amount;
#[cfg(feature = "schema")]
mod amount_schema;
mod deciding;
pub mod header;
mod page;
mod problem;
mod request;
mod route;
#[cfg(feature = "schema")]
pub mod schema;

pub use admin::*;
pub use amount::{Amount, UnitAmounts};
pub use deciding::*;
pub use page::{LARGEST_PAGE, Page, PageQuery};
pub use problem::{ErrorCode, GatewayError, Mistake, Problem};
pub use request::ApiRequest;
pub use route::{Function, Grant, NoQuery, NoRoute, Route};

/// For `skip_serializing_if`: a field at its default is left out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Refuses a list or a map with more than `most` members.
fn check_length(
    field: &str,
    length: usize,
    members: &str,
    most: usize,
) -> Result<(), weir_rules::Invalid> {
    if length > most {
        return Err(weir_rules::Invalid(format!(
            "{field}: has {length} {members}, and the most is {most}"
        )));
    }
    Ok(())
}
