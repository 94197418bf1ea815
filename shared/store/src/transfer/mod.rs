//! Taking a namespace's items out of the table, and putting them into another namespace.

mod bucket;
mod changes;
mod import;
mod kind;
mod portable;

pub use bucket::{Patience, WholeBucket};
pub use changes::{Changed, Changes};
pub use import::{Import, Occupancy};
pub use kind::ItemKind;
pub use portable::{Order, Portable};
