//! Runs each command that the manual shows, as it is written, against a fresh `weir dev`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::elsewhere::unlisted;
use super::page::{Page, Piece, spans};
use crate::server::{Dev, scratch};

const POLICY: &str = "
decimals: { usd: 6 }
limits: { rpm: { rate: 600/min } }
resources:
  chat:
    limits:
      tpm: { unit: tokens, rate: 100000/min }
      daily: { unit: tokens, capacity: 900000, reset: '@daily' }
      streams: { concurrent: 100 }
  spend: { limits: { budget: { unit: usd, capacity: 50, reset: billing }, wallet: { unit: usd, capacity: 5, reset: never } } }
  scarce: { limits: { once: { rate: 1/day } } }
plans: { pro: {}, team: {} }
entities: { acme: {}, key-1: { parent: acme } }";

/// Whatever the commands refer to. The clock stands still, so the blocks never reach the limiter.
const BEFORE: &str = r#"
set -euo pipefail
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
lease=$(weir acquire key-1 chat tokens=500 --json | jq -r .lease)
for entity in acme key-1; do curl "$WEIR_URL/v1/default/block" -d "{\"entity\": \"$entity\"}"; done
sed s,600/min,500/min, policy.yaml | curl -X PUT "$WEIR_URL/v1/default/policy" --data-binary @-
echo '{"name": "Acme"}' | tee acme.json > patch.json
echo 'first: [{ acquire: ada, admitted: 1 }]' > tests.yaml
"#;

/// Gives the lists in replies a row of usage, and one of refusals.
const ROWS: &str = r#"
for _ in 1 2; do weir acquire ada scarce || true; done
curl "$WEIR_URL/_dev/clock" -d '{"advance_ms": 6000}'
weir check ada chat
curl -X POST "$WEIR_URL/_dev/stream"
echo
"#;

/// Changes only what cannot be as it is written.
fn localised(command: &str) -> String {
    // A stack is out of reach here, and a lease is only known once it is issued.
    let local = command
        .replace("--for 30s --stack weir", "--for 20ms")
        .replace("http://127.0.0.1:8080", "$WEIR_URL")
        .replace(r#""opaque""#, r#""'"$lease"'""#);
    match Vec::from_iter(local.split(' '))[..] {
        ["post()", ..] => format!(r#"{local}; post acquire '{{"entity": "ada"}}'"#),
        _ if local.contains("--yes") => local,
        // The runbook is for a person, who is asked first, and who has a backup.
        [_, "import", file, ..] => format!("weir export {file}; {local} --yes"),
        [_, "entity", "erase", ..] | [_, "namespace", "delete", ..] => format!("{local} --yes"),
        _ => local,
    }
}

/// The options of a command that starts `weir dev`, but for its port.
fn dev_options(command: &str) -> Option<String> {
    let mut starts = ["weir dev", "cargo run -- dev"].iter();
    let rest = starts.find_map(|start| command.strip_prefix(start))?;
    Some(rest.split(['#', '&']).next()?.replace("--port 8080", ""))
}

/// Whether the reply has each field that is shown, with a value of the same type.
fn has_shape(reply: &Value, shown: &Value) -> bool {
    match (reply, shown) {
        (Value::Object(reply), Value::Object(shown)) => shown
            .iter()
            .all(|(name, shown)| reply.get(name).is_some_and(|got| has_shape(got, shown))),
        (Value::Array(reply), Value::Array(shown)) => shown
            .iter()
            .all(|shown| reply.iter().any(|got| has_shape(got, shown))),
        _ => std::mem::discriminant(reply) == std::mem::discriminant(shown),
    }
}

fn run(page: &str, command: &Piece, policy: &Path) {
    let file = policy.to_str().unwrap();
    if let Some(options) = dev_options(&command.text) {
        let options = options.replace("policy.yaml", file);
        let dev = Dev::start(&Vec::from_iter(options.split_whitespace()));
        return assert_eq!(dev.get("/healthz").0, 200);
    }

    let dev = Dev::start(&["--policy", file]);
    let binaries = Path::new(env!("CARGO_BIN_EXE_weir")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let rows = if command.reply.is_some() { ROWS } else { "" };
    let ran = Command::new("bash")
        .env_clear()
        .env("PATH", path)
        .env("WEIR_URL", format!("http://{}", dev.address))
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .current_dir(policy.parent().unwrap())
        .args(["-c", &format!("{BEFORE}{rows}{}", localised(&command.text))])
        .output()
        .unwrap();
    let [out, err] = [&ran.stdout, &ran.stderr].map(|said| String::from_utf8_lossy(said));
    let story = format!("{page}: {}\n{out}{err}", command.text);

    let Some(shown) = &command.reply else {
        return assert!(ran.status.success(), "{story}");
    };
    let shown: Value = serde_json::from_str(shown).expect(shown);
    let reply: Value = serde_json::from_str(out.lines().last().expect(&story)).expect(&story);
    if shown.get("code").is_some() {
        assert_eq!(reply, shown, "{story}");
    } else {
        assert!(ran.status.success() && has_shape(&reply, &shown), "{story}");
    }
}

fn run_all<'a>(name: &str, at_least: usize, commands: impl Iterator<Item = (&'a str, &'a Piece)>) {
    if !Command::new("bash")
        .args(["-c", "command -v curl && command -v jq"])
        .output()
        .is_ok_and(|ran| ran.status.success())
    {
        assert!(
            std::env::var_os("CI").is_none(),
            "CI needs bash, curl and jq"
        );
        return eprintln!("skipped: the manual's commands need bash, curl and jq");
    }
    let policy = Path::new(&scratch(&format!("manual-{name}"))).with_file_name("policy.yaml");
    std::fs::write(&policy, POLICY).unwrap();
    let commands = Vec::from_iter(commands);
    assert!(commands.len() >= at_least, "{commands:?}");
    for (page, command) in commands {
        run(page, command, &policy);
    }
}

fn in_blocks(page: &Page) -> impl Iterator<Item = (&str, &Piece)> {
    let commands = unlisted(page, "sh").into_iter();
    commands.map(|command| (page.path.as_str(), command))
}

#[test]
fn the_commands_of_the_cli_page_work() {
    run_all("cli", 25, in_blocks(&Page::open("docs/cli.md")));
}

#[test]
fn the_commands_of_the_other_pages_work_and_get_the_replies_shown() {
    let pages = Page::all();
    let others = pages.iter().filter(|page| page.path != "docs/cli.md");
    run_all("others", 15, others.flat_map(in_blocks));
}

#[test]
fn the_commands_in_the_runbooks_tables_work() {
    let page = Page::open("docs/runbook.md");
    let rows = page.prose.lines().filter(|line| line.starts_with('|'));
    let commands = rows
        .flat_map(spans)
        // The deploy check runs the repair, from the page on operating.
        .filter(|span| span.starts_with("weir ") && !span.starts_with("weir repair-usage"));
    let commands = Vec::from_iter(commands.map(|span| Piece::new("sh", span)));
    let on_page = commands.iter().map(|piece| (page.path.as_str(), piece));
    run_all("runbook", 10, on_page);
}
