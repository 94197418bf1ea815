//! The function's start, against one loopback port that stands for both DynamoDB and Lambda's runtime API.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::channel;
use std::time::Duration;

#[test]
fn it_calls_dynamodb_before_it_asks_for_an_event_and_starts_even_if_that_fails() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let mut function = Command::new(std::env::var("CARGO_BIN_EXE_weir-acquire").unwrap())
        .env_clear()
        .envs([
            ("WEIR_TABLE", "weir"),
            ("AWS_ENDPOINT_URL", &format!("http://{address}")),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_LAMBDA_RUNTIME_API", &address),
            ("AWS_LAMBDA_FUNCTION_NAME", "acquire"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
        ])
        .spawn()
        .unwrap();

    // Each connection is closed unanswered.
    let (sender, request_lines) = channel();
    std::thread::spawn(move || {
        for connection in listener.incoming().take(4) {
            sender
                .send(
                    BufReader::new(connection.unwrap())
                        .lines()
                        .next()
                        .unwrap()
                        .unwrap(),
                )
                .unwrap();
        }
    });
    let seen = [(); 4].map(|()| {
        request_lines
            .recv_timeout(Duration::from_secs(60))
            .unwrap_or_default()
    });
    function.kill().unwrap();
    function.wait().unwrap();
    assert_eq!(
        seen,
        [
            "POST / HTTP/1.1",
            "POST / HTTP/1.1",
            "POST / HTTP/1.1",
            "GET /2018-06-01/runtime/invocation/next HTTP/1.1"
        ]
    );
}
