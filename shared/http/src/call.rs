//! A routed request, whichever front end received it.

use std::net::{IpAddr, Ipv6Addr};

use http::HeaderMap;
use weir_rules::{Id, Invalid, Namespace};

use crate::{Route, reply::Problem};

#[derive(Clone, Debug)]
pub struct Call {
    pub route: Route,
    /// As written, and not yet checked.
    pub namespace: String,
    /// Still encoded, without the `?`.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub caller: Caller,
}

/// What the gateway or the socket vouches for. Nothing here may come from a header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The IAM identity's ARN.
    pub principal: Option<String>,
    /// The `sub` of a verified JWT.
    pub subject: Option<String>,
    pub source_ip: Option<IpAddr>,
}

impl Call {
    pub(crate) fn idempotency_key(&self) -> Result<Option<&[u8]>, Invalid> {
        let keys: Vec<_> = self
            .headers
            .get_all("idempotency-key")
            .iter()
            .map(|key| key.as_bytes().trim_ascii())
            .collect();
        match keys[..] {
            [] => Ok(None),
            [key] if (1..=256).contains(&key.len()) => Ok(Some(key)),
            _ => Err(Invalid(
                "Idempotency-Key must be given once, with 1 to 256 bytes".into(),
            )),
        }
    }

    pub(crate) fn namespace(&self) -> Result<Namespace, Invalid> {
        self.namespace.parse()
    }

    pub(crate) fn check_size(&self) -> Result<(), Problem> {
        let most = self.route.max_body();
        if self.body.len() > most && self.body.len() - self.lease_bytes() > most {
            return Err(Problem::new(
                413,
                "too-large",
                format_args!("the body is over {} KiB", most >> 10),
            ));
        }
        Ok(())
    }

    /// The widest lease nearly fills a body by itself, so it does not count against a settlement's size.
    fn lease_bytes(&self) -> usize {
        #[derive(serde::Deserialize)]
        struct Settlement<'a> {
            lease: &'a str,
        }
        if self.body.len() > self.route.max_received() || self.route != Route::Settle {
            return 0;
        }
        serde_json::from_slice(&self.body).map_or(0, |Settlement { lease }| lease.len())
    }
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
