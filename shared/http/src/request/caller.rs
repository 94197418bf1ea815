//! Who sent a request.

use std::net::{IpAddr, Ipv6Addr};

use weir_rules::{Id, Invalid};

/// What the gateway or the socket vouches for. Nothing here may come from a header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The IAM identity's ARN.
    pub principal: Option<String>,
    /// The `sub` of a verified JWT.
    pub subject: Option<String>,
    pub source_ip: Option<IpAddr>,
}

impl Caller {
    /// The entity of an end user.
    pub(crate) fn entity(&self) -> Result<Id, Invalid> {
        let subject = self
            .subject
            .as_deref()
            .filter(|subject| !subject.is_empty());
        let id = match (
            subject,
            self.source_ip.map(|address| address.to_canonical()),
        ) {
            (Some(subject), _) => format!("account:{subject}"),
            (None, Some(IpAddr::V4(address))) => format!("ip:{address}"),
            // One subscriber holds a whole /64, and could otherwise take a new bucket for each request.
            (None, Some(IpAddr::V6(address))) => {
                format!(
                    "ip:{}/64",
                    Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64))
                )
            }
            (None, None) => {
                return Err(Invalid(
                    "the caller has neither a JWT subject nor a source address".into(),
                ));
            }
        };
        id.parse()
    }
}
