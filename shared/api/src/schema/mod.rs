//! Derives `openapi.json` and `policy.schema.json` from the types. A field's doc comment is its description.
//!
//! The functions serve the committed files, so they are built without this module.

mod definitions;
mod openapi;
mod operation;
mod operations;
mod policy;
mod responses;

pub use openapi::openapi;
pub use policy::policy;
