//! A namespace's policy: a small head that moves, and immutable text that it points at.

mod blob;
mod gate;
mod head;
mod namespaces;
mod revision;
pub(crate) mod text;
mod units;

pub use blob::Blob;
pub use gate::{Gate, Pending};
pub use head::Head;
pub(crate) use namespaces::LISTING;
pub use revision::Publication;
