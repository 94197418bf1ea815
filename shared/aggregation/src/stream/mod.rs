//! Records in: from Lambda's event to each bucket item's writes.

mod batch;
mod delivery;

pub(crate) use batch::{Batch, Origin, RecordError, Write};
pub use delivery::Delivery;
