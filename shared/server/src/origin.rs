//! Keeps a server without authentication to this machine. A browser lets any page send to a loopback port.

use http::{HeaderMap, Uri, header, uri::Authority};

use crate::loopback::is_loopback;

/// Accepts the URL of a server on this machine.
pub fn loopback_url(text: &str) -> Result<String, &'static str> {
    let uri = text
        .parse::<Uri>()
        .ok()
        .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    match uri.as_ref().and_then(Uri::authority) {
        Some(authority) if is_this_machine(authority) => Ok(text.into()),
        _ => Err("it must be a loopback URL, such as http://127.0.0.1:8000"),
    }
}

/// Why the request may have come from a web page on another origin, if it may.
pub fn why_foreign(headers: &HeaderMap) -> Option<String> {
    let values = |name| {
        headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    };
    // A page can point its own domain at 127.0.0.1, and is then same-origin. Only Host gives it away.
    if let Some(host) = values(header::HOST.as_str())
        .find(|host| !host.parse().is_ok_and(|host| is_this_machine(&host)))
    {
        return Some(format!("Host {host:?} is not a loopback address"));
    }
    let own = values(header::HOST.as_str())
        .next()
        .map(|host| format!("http://{host}"));
    if let Some(origin) =
        values(header::ORIGIN.as_str()).find(|origin| Some(&**origin) != own.as_deref())
    {
        return Some(format!("Origin {origin:?} is not this server"));
    }
    let site = values("sec-fetch-site").find(|site| site != "none" && site != "same-origin");
    site.map(|site| format!("Sec-Fetch-Site is {site:?}"))
}

fn is_this_machine(authority: &Authority) -> bool {
    !authority.as_str().contains('@') && is_loopback(authority.host())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_urls_are_endpoints() {
        for good in [
            "http://127.0.0.1:8000",
            "http://localhost:8000/",
            "https://[::1]:8000",
        ] {
            assert!(super::loopback_url(good).is_ok(), "{good}");
        }
        for bad in [
            "127.0.0.1:8000",
            "ftp://127.0.0.1",
            "http://0.0.0.0:8000",
            "http://db.invalid",
            "http://127.0.0.1.db.invalid",
            "http://localhost@db.invalid",
        ] {
            assert!(super::loopback_url(bad).is_err(), "{bad}");
        }
    }
}
