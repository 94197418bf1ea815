//! Calls Weir's API, on this machine or on AWS.
//!
//! A [`Target`] connects, and gives a [`Client`]. That sends an `ApiRequest` over its `transport`, and gets a [`Reply`].

mod api;
mod no_policy;
mod pages;
mod reply;
mod signer;
mod stack;
mod table;
mod target;
mod transport;

pub use api::Client;
pub use pages::Pages;
pub use reply::Reply;
pub use signer::{Signer, load_config};
pub use stack::{Stack, table_name};
pub use table::{DevTable, Table, TableName};
pub use target::Target;
pub use weir_words::Admission;
