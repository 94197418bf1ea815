//! The gate's fuzz targets.

use std::{net::IpAddr, sync::LazyLock};

use http::Request;
use weir_rules::Visitor;

use super::config::{self, Config};
use super::path;
use super::style::Style;
use super::verdict::{Verdict, judge};

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let text = "
entity: [{from: header, name: X-API-Key}, {from: bearer}, {from: address}]
trusted_proxies: [10.0.0.0/8]
rules:
  - {path: /static/**, free: true}
  - {method: POST, path: /users/*/report*, resource: report}
";
    config::read(text.as_bytes()).unwrap()
});

/// Reads the input as a config and as a target. The query changes none of a target's readings.
pub fn fuzz_gate(bytes: &[u8]) -> Option<()> {
    let readings = path::readings(bytes);
    assert_eq!(path::readings(&[bytes, b"?/../a%"].concat()), readings);
    (config::read(bytes).is_ok() || readings.is_ok()).then_some(())
}

/// Reads one `NAME:VALUE` header from each line. No header changes the address of a peer that is not trusted.
pub fn fuzz_forwarded(bytes: &[u8]) -> Option<()> {
    let mut request = Request::get("/gate/forward-auth");
    for line in bytes.split(|byte| *byte == b'\n') {
        let colon = line.iter().position(|byte| *byte == b':')?;
        request = request.header(&line[..colon], &line[colon + 1..]);
    }
    let (head, ()) = request.body(()).ok()?.into_parts();
    let verdict = |peer| judge(&CONFIG, Style::ForwardAuth, &head, peer);
    let stranger = IpAddr::from([192, 0, 2, 1]);
    if let Ok(Verdict::Charge {
        visitor: Visitor::Address(address),
        ..
    }) = verdict(stranger)
    {
        assert_eq!(address, stranger);
    }
    verdict(IpAddr::from([10, 0, 0, 1])).ok().map(drop)
}
