//! Tells this machine's addresses from all others.

use std::net::IpAddr;

/// `host` is as a URL has it, so an IPv6 address is in brackets.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
