//! Taking entities, or a whole namespace, out of the table. It scans, so no function may call it.

mod subject;
mod sweep;

pub use subject::{Entities, Subject, Trace};
pub use sweep::Traces;
