//! `examples/llm-gateway`, against the real `weir dev`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::server::Dev;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/llm-gateway");

const BILL: &str = "\
Bill for 2027-03             requests   tokens    cents
key:chatbot     large-model         2    21000      105
key:chatbot     small-model         1     1200        2
key:indexer     small-model         1    42000       42
key:laptop      large-model         1     7000       35
total                               5    71200      184
org:acme        all models          4    64200      149
org:tiny        all models          1     7000       35
";

fn gateway(command: &str, dev: &Dev) -> Command {
    let mut python = Command::new("python3");
    python
        .arg(format!("{EXAMPLE}/gateway.py"))
        .arg(command)
        .arg(format!("http://{}", dev.address));
    python
        .env("no_proxy", "*")
        .stdout(Stdio::piped())
        .stderr(Stdio::inherit());
    python
}

#[test]
fn the_gateway_bills_what_was_settled_and_nothing_released_or_refused() {
    if !Command::new("python3")
        .arg("--version")
        .output()
        .is_ok_and(|output| output.status.success())
    {
        assert!(
            std::env::var_os("CI").is_none(),
            "CI is set, so python3 must be on the PATH"
        );
        // The harness would swallow `eprintln!`.
        return writeln!(
            std::io::stderr(),
            "skipped the LLM gateway example: python3 is not on the PATH"
        )
        .unwrap();
    }
    let dev = Dev::start(&[
        "--policy",
        &format!("{EXAMPLE}/policy.yaml"),
        "--instances",
        "2",
    ]);

    let mut calls = gateway("calls", &dev).spawn().unwrap();
    let mut log = String::new();
    for line in BufReader::new(calls.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
    {
        if let Some(wait) = line
            .split_once(" waits ")
            .and_then(|(_, wait)| wait.strip_suffix(" ms"))
        {
            assert_eq!(
                dev.post("/_dev/clock", &format!(r#"{{"advance_ms": {wait}}}"#))
                    .0,
                200
            );
        }
        log += &(line + "\n");
    }
    assert!(calls.wait().unwrap().success(), "{log}");
    for outcome in [
        "key:chatbot large-model waits 1000 ms",
        "key:indexer small-model failed, released",
        r#"key:laptop large-model refused: limit "budget" of "org:tiny" on "spend" has 15 cents left"#,
    ] {
        assert!(log.contains(outcome), "{log}");
    }

    assert_eq!(dev.post("/_dev/stream", "").0, 200);
    let bill = gateway("bill", &dev).output().unwrap();
    assert!(bill.status.success());
    assert_eq!(String::from_utf8(bill.stdout).unwrap(), BILL);
    assert!(
        include_str!("../../../docs/llm-gateway.md").contains(BILL),
        "the guide shows another bill"
    );
}
