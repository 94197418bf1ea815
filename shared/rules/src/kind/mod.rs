//! The kinds of limit.

mod quota;
mod rate;

pub use quota::Quota;
pub use rate::RateLimit;

/// A limit's kind, with what the policy says that is particular to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Rate(RateLimit),
    Quota(Quota),
}
