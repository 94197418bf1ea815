//! Why a request is admitted or refused, and where a customer stands: the data, how to gather it, and the words for it.

mod bucket;
mod customer;
mod customer_text;
mod facts;
mod gather;
mod text;
mod verdict;

pub use bucket::set_by;
pub use customer::{Credit, Customer, Member};
pub use customer_text::{BALANCES_CUT, customer_passages};
pub use facts::{Explanation, ReachedBucket};
pub use gather::{Lookup, explain};
pub use text::passages;
