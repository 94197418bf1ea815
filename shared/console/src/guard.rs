//! Keeps other sites out. A browser lets any page send to a loopback port.

use http::{HeaderMap, HeaderValue, Method, header, request::Parts};

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would send `Origin: null` with the console's own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// Adds the headers that every response has.
pub fn protect(headers: &mut HeaderMap) {
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
}

/// Why the request is refused, if it is.
pub fn why_refused(head: &Parts, port: u16) -> Option<&'static str> {
    // A page can point its own domain at 127.0.0.1, and is then same-origin. Only Host gives it away.
    let hosts = Vec::from_iter(head.headers.get_all(header::HOST));
    let host = match hosts[..] {
        [host] => host.to_str().ok().filter(|host| is_own(host, port)),
        _ => None,
    };
    let Some(host) = host else {
        return Some("The console answers only at the address that weir printed. Open that.");
    };
    let own = format!("http://{host}");
    let mut origins = head.headers.get_all(header::ORIGIN).iter();
    let is_foreign = origins.any(|origin| origin != &own) || is_from_another_site(head);
    (is_foreign && !is_followed_link(head)).then_some(
        "This request came from another site, so nothing was done. Use the console's own pages.",
    )
}

/// Another port of this machine counts as another site.
pub fn is_from_another_site(head: &Parts) -> bool {
    let mut sites = head.headers.get_all("sec-fetch-site").iter();
    sites.any(|site| site != "none" && site != "same-origin")
}

/// The site that has the link cannot read the page, and no `GET` changes anything.
fn is_followed_link(head: &Parts) -> bool {
    let has = |name, value: &str| head.headers.get(name).is_some_and(|given| given == value);
    head.method == Method::GET
        && has("sec-fetch-mode", "navigate")
        && has("sec-fetch-dest", "document")
}

fn is_own(host: &str, port: u16) -> bool {
    let (name, given) = host.split_once(':').unwrap_or((host, "80"));
    given == port.to_string() && (name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost"))
}
