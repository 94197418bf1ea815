//! Runs the real `weir dev` on a free port, and speaks HTTP to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;

pub struct Dev {
    process: Child,
    pub address: String,
    /// The command that it suggests on start.
    pub curl: String,
    /// What it prints after that.
    said: Mutex<Receiver<String>>,
}

pub fn command(flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .args(["dev", "--port", "0"])
        .args(flags);
    command
}

/// The path of a file in an emptied folder.
pub fn scratch(test: &str) -> String {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(test);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder.join("file").to_str().unwrap().into()
}

/// An empty DynamoDB on loopback, and its URL. It serves until the runtime is dropped.
pub fn dynamodb() -> (tokio::runtime::Runtime, String) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(dynoxide::server::serve_on(
        listener,
        dynoxide::Database::memory().unwrap(),
    ));
    (runtime, url)
}

/// Sends SIGTERM.
pub fn terminate(process: &Child) {
    let command = format!("kill -TERM {}", process.id());
    let sent = Command::new("sh").args(["-c", &command]).status();
    assert!(sent.unwrap().success());
}

impl Dev {
    /// Starts with a manual clock and stream, so that no answer depends on timing.
    pub fn start(flags: &[&str]) -> Self {
        let manual = ["--manual-clock", "2027-03-01T10:00:00Z", "--manual-stream"];
        Self::start_only_with(&[flags, &manual].concat())
    }

    pub fn start_only_with(flags: &[&str]) -> Self {
        let mut command = command(flags);
        command
            .env("WEIR_DEADLINE_MS", "60000")
            .stdout(Stdio::piped());
        let (say, said) = mpsc::channel();
        let mut dev = Self {
            process: command.spawn().unwrap(),
            address: String::new(),
            curl: String::new(),
            said: Mutex::new(said),
        };
        let output = BufReader::new(dev.process.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            output
                .map_while(Result::ok)
                .try_for_each(|line| say.send(line))
        });
        let lines: Vec<_> = dev.said.lock().unwrap().iter().take(3).collect();
        dev.address = lines[0].split_once("http://").unwrap().1.into();
        dev.curl = lines[2].trim().into();
        dev
    }

    /// Asks it to stop, and gives its exit status.
    pub fn stop(mut self) -> Option<i32> {
        terminate(&self.process);
        self.process.wait().unwrap().code()
    }

    /// Waits until it prints a line that has this text.
    pub fn hear(&self, text: &str) {
        let next = || {
            self.said
                .lock()
                .unwrap()
                .recv_timeout(Duration::from_secs(60))
        };
        while !next().expect(text).contains(text) {}
    }

    pub fn post(&self, path: &str, body: &str) -> (u16, Value) {
        self.send("POST", path, &format!("Host: {}", self.address), body)
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.send("GET", path, &format!("Host: {}", self.address), "")
    }

    /// Sends the whole request before it reads, as simple clients do.
    pub fn send(&self, method: &str, path: &str, headers: &str, body: &str) -> (u16, Value) {
        send(&self.address, method, path, headers, body).expect("no whole reply")
    }
}

/// Gives `None` if the server has gone.
pub fn send(
    address: &str,
    method: &str,
    path: &str,
    headers: &str,
    body: &str,
) -> Option<(u16, Value)> {
    let mut connection = TcpStream::connect(address).ok()?;
    let length = body.len();
    let head = format!(
        "{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\nConnection: close"
    );
    connection
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
        .ok()?;
    let mut reply = String::new();
    connection.read_to_string(&mut reply).ok()?;
    Some((
        reply.get(9..12)?.parse().ok()?,
        serde_json::from_str(reply.split_once("\r\n\r\n")?.1).ok()?,
    ))
}

impl Drop for Dev {
    /// SIGKILL, so the server has no chance to tidy up.
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
