//! `weir serve` as a process, on a table on loopback. `tests/tests/stack/serve` has its limits and grants.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::server::{Dev, dynamodb, scratch, send, terminate};
use crate::user::{mock, weir};

const DECIDE: &str = "decide-0123456789abcdef0123456789abcdef";
const ADMIN: &str = "admin-0123456789abcdef0123456789abcdef";
const ACQUIRE: &str = "/v1/default/acquire";
const ADA: &str = r#"{"entity": "ada"}"#;

type Env<'a> = Vec<(&'a str, &'a str)>;

pub fn aws(endpoint: &str) -> Env<'_> {
    vec![
        ("AWS_ACCESS_KEY_ID", "local"),
        ("AWS_SECRET_ACCESS_KEY", "local"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL", endpoint),
        ("WEIR_DEADLINE_MS", "60000"),
    ]
}

pub struct Serve {
    process: Child,
    pub address: String,
}

impl Serve {
    pub fn start(flags: &[&str], env: Env) -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_weir"))
            .args(["serve", "--port", "0", "--client-timeout", "600"])
            .args(flags)
            .env_clear()
            .envs(env)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("HOME", env!("CARGO_TARGET_TMPDIR"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next();
        let mut serve = Self {
            process,
            address: String::new(),
        };
        let line = line.unwrap_or_else(|| panic!("{:?}", serve.end())).unwrap();
        serve.address = line.split_once("http://").unwrap().1.into();
        serve
    }

    /// A connection on which an acquire has begun, and awaits its body.
    fn begin_acquire(&self) -> TcpStream {
        let mut connection = TcpStream::connect(&self.address).unwrap();
        let headers = format!("Expect: 100-continue\r\nContent-Length: {}", ADA.len());
        write!(connection, "POST {ACQUIRE} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        let mut go_on = *b"HTTP/1.1 100 Continue\r\n\r\n";
        connection.read_exact(&mut go_on).unwrap();
        connection
    }

    /// Waits for the log to say so.
    fn await_draining(&mut self) {
        let log = BufReader::new(self.process.stderr.as_mut().unwrap());
        assert!(log.lines().any(|line| line.unwrap().contains("draining")));
    }

    /// Waits for the exit status, and gives the rest of the log too.
    fn end(&mut self) -> (Option<i32>, String) {
        let log = std::io::read_to_string(self.process.stderr.take().unwrap()).unwrap();
        (self.process.wait().unwrap().code(), log)
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A DynamoDB that has the table `served`.
pub fn deployed() -> (tokio::runtime::Runtime, String) {
    let (runtime, url) = dynamodb();
    Dev::start(&["--dynamodb-endpoint", &url, "--table", "served"]);
    (runtime, url)
}

#[test]
fn the_command_works_through_it_with_a_token_that_is_never_logged() {
    let (_serving, url) = deployed();
    let file = scratch("serve-tokens");
    std::fs::write(
        &file,
        format!("app decide:default {DECIDE}\nops admin {ADMIN}\n"),
    )
    .unwrap();
    let mut serve = Serve::start(&["--table", "served", "--tokens", &file], aws(&url));
    let base = format!("http://{}", serve.address);
    let run =
        |token, words: &[&str]| weir(words, &[("WEIR_URL", &base), ("WEIR_TOKEN", token)], "");

    run("", &["acquire", "ada"]).expect(2, "Set WEIR_TOKEN");
    run("a\u{1}b", &["acquire", "ada"]).expect(2, "WEIR_TOKEN has a character");
    run(DECIDE, &["acquire", "ada"]).expect(0, "");
    run(DECIDE, &["acquire", "ada", "-n", "shop"]).expect(2, "(forbidden)");
    run(DECIDE, &["block", "ada"]).expect(2, "needs the grant admin");
    run(ADMIN, &["block", "ada"]).expect(0, "");
    run(DECIDE, &["acquire", "ada"]).expect(1, "");
    run(ADMIN, &["audit"]).expect(0, "token:ops");

    terminate(&serve.process);
    let (status, log) = serve.end();
    assert_eq!(status, Some(0), "{log}");
    assert!(
        log.contains("Admitted") && !log.contains("0123456789abcdef"),
        "{log}"
    );
}

#[test]
fn sigterm_lets_a_request_finish_and_a_second_does_not() {
    let (_serving, url) = deployed();
    for is_patient in [true, false] {
        let mut serve = Serve::start(&["--table", "served", "--drain-timeout", "600"], aws(&url));
        let mut connection = serve.begin_acquire();
        terminate(&serve.process);
        serve.await_draining();
        if is_patient {
            connection.write_all(ADA.as_bytes()).unwrap();
            let reply = std::io::read_to_string(connection).unwrap();
            assert!(reply.starts_with("HTTP/1.1 201"), "{reply}");
            assert_eq!(serve.end().0, Some(0));
        } else {
            terminate(&serve.process);
            let (status, log) = serve.end();
            assert!(
                status == Some(2) && log.contains("work in progress"),
                "{log}"
            );
        }
    }
}

#[test]
fn a_stack_gives_the_table_and_the_default_limit() {
    let (_serving, url) = deployed();
    let stack = "<DescribeStacksResponse><DescribeStacksResult><Stacks><member>\
        <Parameters><member><ParameterKey>DefaultCapacity</ParameterKey><ParameterValue>77</ParameterValue></member></Parameters>\
        <Outputs><member><OutputKey>TableName</OutputKey><OutputValue>served</OutputValue></member></Outputs>\
        </member></Stacks></DescribeStacksResult></DescribeStacksResponse>";
    let cloudformation = mock(|_| (200, stack.into()));
    let mut env = aws(&url);
    env.push(("AWS_ENDPOINT_URL_CLOUDFORMATION", &cloudformation));
    weir(
        &["serve", "--port=0", "--stack=prod", "--table=other"],
        &env,
        "",
    )
    .expect(2, r#"the stack's table is "served""#);

    let mut serve = Serve::start(&["--stack", "prod", "--drain-delay", "600"], env);
    terminate(&serve.process);
    serve.await_draining();
    let ask = |method, path| send(&serve.address, method, path, "Host: localhost", ADA).unwrap();
    assert_eq!(
        ask("GET", "/readyz").1["detail"],
        "the server is shutting down"
    );
    assert_eq!(ask("POST", ACQUIRE).1["limits"][0]["capacity"], 77);
}

#[test]
fn it_starts_during_an_outage_but_not_without_its_table() {
    let down = mock(|_| (500, "{}".into()));
    let serve = Serve::start(&["--table", "served"], aws(&down));
    let status = |path| {
        send(&serve.address, "GET", path, "Host: localhost", "")
            .unwrap()
            .0
    };
    assert_eq!([status("/livez"), status("/readyz")], [200, 503]);

    let (_serving, url) = dynamodb();
    weir(&["serve", "--port=0", "--table=missing"], &aws(&url), "")
        .expect(2, r#"cannot use the table "missing""#);
}

/// None of these names a table, so none could get as far as binding even if its own check were gone.
#[test]
fn it_does_not_start_open_to_others_or_with_broken_tokens() {
    let good = format!("ops admin {ADMIN}");
    for (flags, tokens, said) in [
        ("--bind=0.0.0.0", None, "callers need tokens"),
        ("--bind=::", None, "callers need tokens"),
        ("--bind=::1", None, "--stack or --table"),
        ("--bind=0.0.0.0", Some(&*good), "--stack or --table"),
        ("--port=0", Some(""), "WEIR_TOKENS: it holds no token"),
        ("--port=0", Some(ADMIN), "WEIR_TOKENS: token 1"),
        (&format!("--tokens={good}"), None, "cannot read the file"),
        ("--tokens=file", Some(&good), "not both"),
    ] {
        let env = Vec::from_iter(tokens.map(|tokens| ("WEIR_TOKENS", tokens)));
        let ran = weir(&["serve", flags], &env, "");
        assert!(!ran.expect(2, said).err.contains(ADMIN), "{ran:?}");
    }
}
