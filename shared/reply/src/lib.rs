//! Weir's HTTP replies, for the routes and for the library's layer, which has no use for the rest of `weir_http`.

mod answer;
pub mod end_user;
mod failure;
mod response;

pub use answer::Answer;
pub use failure::{Failure, Outcome, error_code, json};
pub use response::{WithHeader, problem};
