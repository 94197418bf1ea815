//! Who sent a request.

use std::net::IpAddr;

use weir_rules::{Invalid, Visitor};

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
    /// The caller as an end user.
    pub(crate) fn visitor(&self) -> Result<Visitor, Invalid> {
        let subject = self
            .subject
            .as_deref()
            .filter(|subject| !subject.is_empty());
        match (subject, self.source_ip) {
            (Some(subject), _) => format!("account:{subject}").parse().map(Visitor::Named),
            (None, Some(address)) => Ok(Visitor::Address(address)),
            (None, None) => Err(Invalid(
                "the caller has neither a JWT subject nor a source address".into(),
            )),
        }
    }
}
