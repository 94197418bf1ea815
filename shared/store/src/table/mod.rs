//! The table, and the calls that Weir makes to it. Nothing here knows one kind of item from another.

mod connect;
mod page;
mod scan;
mod schema;
mod span;
mod store;

pub(crate) use page::Partition;
pub use page::{Page, Paging};
pub use scan::Scan;
pub use schema::INDEX;
pub(crate) use span::traced;
pub(crate) use store::UpdateStatus;
pub use store::{Committed, Read, Store, Written};
