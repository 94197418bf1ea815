//! Whom a request is from, and the entity that an address stands for.

use std::net::{IpAddr, Ipv6Addr};
use std::ops::RangeInclusive;

use crate::value::Id;

/// What a policy's `ipv6_prefix` may be.
pub const IPV6_PREFIXES: RangeInclusive<u8> = 32..=128;

/// One subscriber holds a whole /64, and could otherwise take a new bucket for each request.
const DEFAULT_IPV6_PREFIX: u8 = 64;

/// An end user. Which entity an address is can depend on the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Visitor {
    Named(Id),
    Address(IpAddr),
}

impl Visitor {
    /// Whether its entity depends on `ipv6_prefix`.
    pub fn is_ipv6(&self) -> bool {
        matches!(self, Self::Address(address) if address.to_canonical().is_ipv6())
    }

    pub fn entity(&self, ipv6_prefix: Option<u8>) -> Id {
        let address = match self {
            Self::Named(id) => return id.clone(),
            Self::Address(address) => address.to_canonical(),
        };
        let id = match address {
            IpAddr::V4(address) => format!("ip:{address}"),
            IpAddr::V6(address) => {
                let bits = ipv6_prefix.unwrap_or(DEFAULT_IPV6_PREFIX);
                let host = u128::MAX.unbounded_shr(bits.into());
                let network = Ipv6Addr::from_bits(address.to_bits() & !host);
                format!("ip:{network}/{bits}")
            }
        };
        id.parse().expect("an address is short and printable")
    }
}
