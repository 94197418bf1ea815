//! Finding whom a request is from.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderName, header::AUTHORIZATION};
use ipnet::IpNet;
use sha2::{Digest, Sha256};
use weir_rules::{Invalid, Visitor};

use super::headers;

/// One place to look for the entity.
pub(super) enum Source {
    Header {
        name: HeaderName,
        prefix: String,
        hash: bool,
    },
    Bearer {
        prefix: String,
    },
    Address {
        trusted_proxies: Vec<IpNet>,
    },
}

impl Source {
    /// `None` if the request has no such key. A key that is malformed is an error, so that it cannot pass for none.
    pub fn find(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Option<Visitor>, Invalid> {
        match self {
            Self::Header { name, prefix, hash } => {
                let key = headers::only(headers, name)?;
                key.map(|key| named(name, prefix, key, *hash)).transpose()
            }
            Self::Bearer { prefix } => {
                let token = headers::only(headers, &AUTHORIZATION)?.and_then(bearer_token);
                token
                    .map(|token| named(&AUTHORIZATION, prefix, token, true))
                    .transpose()
            }
            Self::Address { trusted_proxies } => {
                let address = client_address(headers, peer, trusted_proxies)?;
                Ok(Some(Visitor::Address(address)))
            }
        }
    }
}

fn bearer_token(value: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = value.split_at(value.iter().position(u8::is_ascii_whitespace)?);
    scheme
        .eq_ignore_ascii_case(b"bearer")
        .then(|| token.trim_ascii())
}

/// The errors do not quote the key, which may be a secret.
fn named(header: &HeaderName, prefix: &str, key: &[u8], hash: bool) -> Result<Visitor, Invalid> {
    // A proxy may have joined a repeated header with commas. And an upstream that reads `KEY x` as `KEY`
    // would serve one key from any number of buckets.
    if !key
        .iter()
        .all(|byte| byte.is_ascii_graphic() && *byte != b',')
    {
        return Err(Invalid(format!(
            "the key in {header} must be ASCII, without spaces or commas"
        )));
    }
    let key = match hash {
        true => hex::encode(Sha256::digest(key)).into(),
        false => String::from_utf8_lossy(key),
    };
    let id = format!("{prefix}{key}").parse();
    id.map(Visitor::Named)
        .map_err(|_| Invalid(format!("the key in {header} is too long")))
}

/// The nearest hop that is not a trusted proxy. Whatever stands to its left in `X-Forwarded-For`, it wrote itself.
fn client_address(headers: &HeaderMap, peer: IpAddr, trusted: &[IpNet]) -> Result<IpAddr, Invalid> {
    let lines = headers.get_all("x-forwarded-for").iter();
    let hops = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let mut client = peer.to_canonical();
    for hop in hops.rev() {
        if !trusted.iter().any(|network| network.contains(&client)) {
            break;
        }
        client = address_of(String::from_utf8_lossy(hop).trim())?.to_canonical();
    }
    Ok(client)
}

/// Some load balancers add the port.
fn address_of(hop: &str) -> Result<IpAddr, Invalid> {
    hop.trim_matches(['[', ']'])
        .parse()
        .or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip()))
        .map_err(|_| Invalid::value(hop, "in X-Forwarded-For is not an address"))
}
