//! The console's frame, on `weir dev` and `weir console`. `tests/console` has its pages, in a browser.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::serve::{Serve, aws, deployed};
use crate::server::{Dev, scratch};
use crate::user::mock;

const LINK: &str =
    "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Dest: document";

/// The whole reply, as text.
fn ask(address: &str, line: &str, headers: &str) -> String {
    let mut connection = TcpStream::connect(address).unwrap();
    let head = format!("{line} HTTP/1.1\r\nConnection: close\r\n{}", headers.trim());
    write!(connection, "{head}\r\n\r\n").unwrap();
    std::io::read_to_string(connection).unwrap()
}

#[track_caller]
fn expect(reply: &str, status: u16, text: &str) {
    let is_so = reply[9..12] == status.to_string() && reply.contains(text);
    assert!(is_so, "wanted {status} and {text:?}, got {reply}");
}

struct Console {
    process: Child,
    address: String,
    /// The path and query of the printed link.
    link: String,
    cookie: String,
}

impl Console {
    fn start(flags: &[&str], env: &[(&str, &str)]) -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_weir"))
            .arg("console")
            .args(flags)
            .env_clear()
            .envs(env.iter().copied())
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("HOME", env!("CARGO_TARGET_TMPDIR"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = lines.next().unwrap().unwrap();
        let url = line.split_once("http://").unwrap().1;
        let (address, link) = url.split_at(url.find('/').unwrap());
        Self {
            process,
            address: address.into(),
            link: link.into(),
            cookie: String::new(),
        }
    }

    fn get(&self, path: &str) -> String {
        let headers = format!("Host: {}\r\nCookie: {}", self.address, self.cookie);
        ask(&self.address, &format!("GET {path}"), &headers)
    }

    /// Follows the link, and keeps the cookie.
    fn enter(&mut self) -> String {
        let reply = self.get(&self.link);
        let cookie = reply.split_once("set-cookie: ").unwrap().1;
        self.cookie = cookie.split_once(';').unwrap().0.into();
        reply
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn only_its_own_host_and_origin_reach_a_page_but_a_link_may_open_one() {
    let dev = Dev::start(&[]);
    dev.hear(&format!("console: http://{}/", dev.address));
    let own = format!("Host: {}", dev.address);
    let send = |line, headers: &str| ask(&dev.address, line, &format!("{own}\r\n{headers}"));
    for host in [
        own.replace("127.0.0.1", "rebound.invalid"),
        "Host: 127.0.0.1:1".into(),
    ] {
        expect(&ask(&dev.address, "GET /", &host), 403, "only at");
    }
    for foreign in [
        "Origin: http://other.invalid",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
        &LINK.replace("document", "iframe"),
    ] {
        expect(&send("POST /policy", foreign), 403, "another site");
        expect(&send("GET /policy", foreign), 403, "another site");
    }
    expect(&send("POST /policy/none", LINK), 403, "another site");
    let origin = format!("Origin: http://{}", dev.address);
    expect(&send("POST /policy/none", &origin), 404, "<nav");
    for header in [
        "<nav",
        "content-security-policy: default-src 'none'; script-src 'self';",
        "frame-ancestors 'none'",
        "x-content-type-options: nosniff",
        "referrer-policy: same-origin",
        "cache-control: no-store",
    ] {
        expect(&send("GET /policy/none", LINK), 404, header);
    }
    expect(&send("GET /assets/console.js", ""), 200, "text/javascript");
    expect(&send("GET /?tz=%3Cb%3E", ""), 400, "is not a time zone");
    assert!(!send("GET /?ns=%3Cb%3E&x=%22%3Cb%3E", "").contains("<b>"));
    for line in ["GET /v1/default/none", "GET /none", "POST /", "PUT /policy"] {
        expect(&send(line, ""), 404, "application/problem+json");
    }
}

#[test]
fn the_link_lets_one_browser_in_and_no_route_is_passed_on() {
    let dev = Dev::start(&[]);
    let url = format!("http://{}", dev.address);
    let mut console = Console::start(&["--url", &url, "-n", "shop"], &[]);
    for path in ["/", "/?token=wrong", "/v1/default/entities"] {
        expect(&console.get(path), 403, "Open the link");
    }
    let entered = console.enter();
    expect(&entered, 200, "; Path=/; HttpOnly; SameSite=Strict");
    expect(&entered, 200, "url=/?ns=shop\"");
    let port = console.address.split_once(':').unwrap().1;
    assert!(console.cookie.starts_with(&format!("weir-console-{port}=")));
    for path in ["/v1/default/entities", "/namespaces", "/playground"] {
        expect(&console.get(path), 404, "no page at this address");
    }
    expect(&console.get(&console.link), 200, "url=/?ns=shop\"");
    console.cookie.pop();
    expect(&console.get("/"), 403, "Open the link");
    expect(&console.get(&console.link), 403, "Open the link");
}

#[test]
fn a_tokens_grant_is_found_without_a_change() {
    let (_serving, endpoint) = deployed();
    let secret = |grant| format!("{grant}-0123456789abcdef0123456789abcdef");
    let tokens = format!("r read:default {}, a admin {}", secret("r"), secret("a"));
    let mut env = aws(&endpoint);
    env.push(("WEIR_TOKENS", &tokens));
    let serve = Serve::start(&["--table", "served"], env);
    let url = format!("http://{}", serve.address);
    for (token, is_read_only) in [("r", true), ("a", false), ("unknown", false)] {
        let mut console = Console::start(&["--url", &url], &[("WEIR_TOKEN", &secret(token))]);
        console.enter();
        let page = console.get("/none");
        assert_eq!(page.contains("Read only"), is_read_only, "{page}");
    }
    let headers = format!("Host: weir\r\nAuthorization: Bearer {}", secret("a"));
    let audit = ask(&serve.address, "GET /v1/default/audit", &headers);
    expect(&audit, 200, r#""items":[]"#);
}

#[cfg(unix)]
#[test]
fn calls_are_signed_with_credentials_that_are_renewed_when_they_expire() {
    let (heard, requests) = mpsc::channel();
    let gateway = mock(move |request| {
        heard.send(request.to_owned()).unwrap();
        match request.starts_with("GET") {
            true => (200, json!({"items": [], "next": null}).to_string()),
            false => (403, json!({"message": "Forbidden"}).to_string()),
        }
    });
    let keys = scratch("console-keys");
    let sign_in = |key: &str, year: u16| {
        let expiry = format!("{year}-01-01T00:00:00Z");
        let text = json!({"Version": 1, "AccessKeyId": key, "SecretAccessKey": "dummy", "Expiration": expiry});
        std::fs::write(&keys, text.to_string()).unwrap();
    };
    let config = format!("{keys}-config");
    let profile = format!("[default]\nregion = us-east-1\ncredential_process = /bin/cat '{keys}'");
    std::fs::write(&config, profile).unwrap();
    sign_in("OLD", 2020);
    let env = [("AWS_CONFIG_FILE", &*config), ("PATH", "/usr/bin:/bin")];
    let mut console = Console::start(&["--stack", "weir", "--url", &gateway], &env);
    console.enter();
    sign_in("NEW", 2999);
    expect(&console.get("/none"), 404, "Read only");
    let requests = Vec::from_iter(requests.try_iter());
    let is_renewed = |request: &String| request.contains("Credential=NEW/");
    assert!(requests.iter().all(is_renewed), "{requests:?}");
}

#[test]
fn no_function_contains_the_console() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    let workspace: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = workspace["packages"].as_array().unwrap();
    let users = |used: &str| {
        let uses = |other: &Value| other["name"] == used && other["kind"] != "dev";
        let users = packages
            .iter()
            .filter(|package| package["dependencies"].as_array().unwrap().iter().any(uses));
        Vec::from_iter(users.map(|package| package["name"].as_str().unwrap()))
    };
    assert_eq!(users("weir-console"), ["weir-cli"]);
    assert!(users("weir-cli").is_empty());
}
