//! `examples/llm-gateway`, against the real `weir dev`.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::server::Dev;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/llm-gateway");

const GUIDE: &str = include_str!("../../../docs/llm-gateway.md");

/// What it prints. It renews at every chunk, since the pretend model is too quick to need it otherwise.
fn gateway(command: &str, dev: &Dev) -> String {
    let output = Command::new("python3")
        .arg(format!("{EXAMPLE}/gateway.py"))
        .args([
            command,
            &format!("http://{}", dev.address),
            "--renew-every",
            "0",
        ])
        .env("no_proxy", "*")
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}");
    printed
}

#[test]
fn the_gateway_prints_the_calls_and_the_bill_that_its_guide_shows() {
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

    let mut printed = gateway("calls", &dev);
    assert_eq!(dev.post("/_dev/stream", "").0, 200);
    printed += &gateway("bill", &dev);

    let (_, rest) = GUIDE.split_once("```text\n").unwrap();
    let (shown, _) = rest.split_once("```").unwrap();
    assert_eq!(printed.lines().count(), shown.lines().count(), "{printed}");
    for (line, shown) in printed.lines().zip(shown.lines()) {
        match shown.strip_suffix('…') {
            Some(start) => assert!(line.starts_with(start), "{line}"),
            None => assert_eq!(line, shown),
        }
    }
}
