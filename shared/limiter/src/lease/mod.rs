//! Leases: signed tokens that say what an acquire charged, so that nothing need be stored for one.

mod keys;
mod token;

pub use keys::rotated;
pub(crate) use keys::{keys_to_sign, open};
#[cfg(fuzzing)]
pub use token::fuzz_lease;
pub(crate) use token::{
    DEFAULT_LEASE_TTL, Extras, Lease, LeasedBucket, MAX_LEASE_TTL, entities_in_token,
};
