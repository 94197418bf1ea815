//! Runs `weir` as a user does, and stands in for a gateway.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn weir(words: &[&str], env: &[(&str, &str)], input: impl AsRef<[u8]>) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command.args(words).env_clear().envs(env.iter().copied());
    command
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("HOME", env!("CARGO_TARGET_TMPDIR"));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_ref())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Ran {
    /// A failure speaks on standard error, and anything else on standard output.
    #[track_caller]
    pub fn expect(&self, status: i32, text: &str) -> &Self {
        let said = if status == 2 { &self.err } else { &self.out };
        assert!(
            self.status == status && said.contains(text),
            "wanted {status} and {text:?}, got {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// A decision for a mock to answer with.
pub fn admitted() -> serde_json::Value {
    serde_json::json!({
        "allowed": true,
        "retry_after_ms": 0,
        "checked_at": "2027-03-01T10:00:00.000Z",
        "policy_revision": 1,
        "limits": [],
    })
}

/// The URL of a loopback server that gives `answer` the text of each request. Its ETag is always 1.
pub fn mock(answer: impl FnMut(&str) -> (u16, String) + Send + 'static) -> String {
    mock_with_header("ETag: \"1\"".into(), answer)
}

pub fn mock_with_header(
    header: String,
    mut answer: impl FnMut(&str) -> (u16, String) + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for connection in listener.incoming() {
            let mut reader = BufReader::new(connection.unwrap());
            let mut request = String::new();
            while reader.read_line(&mut request).unwrap() > 2 {}
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader
                .by_ref()
                .take(length.unwrap_or(0))
                .read_to_string(&mut request)
                .unwrap();
            let (status, body) = answer(&request);
            let head = format!(
                "HTTP/1.1 {status} X\r\n{header}\r\nConnection: close\r\nContent-Length: {}",
                body.len()
            );
            write!(reader.get_mut(), "{head}\r\n\r\n{body}").unwrap();
        }
    });
    url
}
