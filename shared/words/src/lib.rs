//! Weir's limits, amounts and refusals in plain words, for any front end.
//!
//! Nothing here reads, prints or escapes: ids come out as they went in.

mod admission;
mod amounts;
pub mod changes;
pub mod explanation;
pub mod json;
mod limit;
mod no_policy;
mod numbers;
mod overview;
mod passage;
mod shell;
mod standing;
mod times;

pub use admission::Admission;
pub use amounts::{parse_amount, parse_amounts};
pub use limit::{Wording, follows_billing, price};
pub use no_policy::no_policy_warning;
pub use numbers::{counted, grouped};
pub use overview::{Overview, Section};
pub use passage::Passage;
pub use shell::shell_quoted;
pub use standing::standing_notes;
pub use times::{local_minute, local_span};
