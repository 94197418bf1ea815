//! A namespace's policy: applying a document, and reading it back.

mod apply;
mod entity_diff;
mod finish;
mod places;
mod revisions;
mod standing;
mod warnings;

pub(crate) use apply::apply;
pub use apply::{Applied, Apply};
pub(crate) use finish::finish_apply;
pub(crate) use places::check_record_places;
pub(crate) use revisions::{InForce, current_revision, policy_in_force, read_document};
pub(crate) use standing::standing_document;
