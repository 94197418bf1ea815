//! Why a request is admitted or refused: the data, how to gather it, and the words for it.

mod bucket;
mod facts;
mod gather;
mod text;
mod verdict;

pub use facts::{Explanation, ReachedBucket};
pub use gather::{Lookup, explain};
pub use text::passages;
