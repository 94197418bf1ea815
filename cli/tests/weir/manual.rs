//! Runs each `weir` and `curl` command that the manual shows, as it is written, against a fresh `weir dev`.

use std::path::Path;
use std::process::Command;

use crate::server::{Dev, scratch};

const POLICY: &str = "
decimals: { usd: 6 }
limits: { rpm: { rate: 600/min } }
resources:
  chat: { limits: { tpm: { unit: tokens, rate: 100000/min }, daily: { unit: tokens, capacity: 900000, reset: '@daily' } } }
  spend: { limits: { budget: { unit: usd, capacity: 50, reset: billing }, wallet: { unit: usd, capacity: 5, reset: never } } }
plans: { pro: {}, team: {} }
entities: { acme: {}, key-1: { parent: acme } }";

/// Whatever the commands refer to. The clock stands still, so the blocks never reach the limiter.
const BEFORE: &str = r#"
set -euo pipefail
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
lease=$(weir acquire key-1 chat tokens=500 --json | jq -r .lease)
for entity in acme key-1; do curl "$WEIR_URL/v1/default/block" -d "{\"entity\": \"$entity\"}"; done
{ cat policy.yaml; echo; echo 'units: [images]'; } | curl -X PUT "$WEIR_URL/v1/default/policy" --data-binary @-
echo '{"name": "Acme"}' | tee acme.json > patch.json
"#;

/// The lines of a page's `sh` blocks, and the whole commands in the runbook's tables.
fn commands(page: &str) -> Vec<&str> {
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .flat_map(|rest| rest.split("```").next().unwrap().lines());
    let cells = page
        .lines()
        .filter(|line| page.starts_with("# Runbook") && line.starts_with('|'));
    let spans = cells.flat_map(|line| line.split('`').skip(1).step_by(2));
    blocks
        .chain(spans)
        .filter(|line| {
            ["weir ", "curl ", "lease="]
                .iter()
                .any(|start| line.starts_with(start))
        })
        // It works only on a table on AWS, and has tests of its own.
        .filter(|line| !line.starts_with("weir repair-usage"))
        .collect()
}

fn run_page(name: &str, at_least: usize) {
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
    let page = std::fs::read_to_string(format!("{}/../docs/{name}.md", env!("CARGO_MANIFEST_DIR")))
        .unwrap();
    let page = page.replace("\\\n", "");
    let file = scratch(&format!("manual-{name}"));
    let policy = Path::new(&file).with_file_name("policy.yaml");
    let commands = commands(&page);
    std::fs::write(&policy, POLICY).unwrap();
    assert!(commands.len() >= at_least, "{commands:?}");
    let binaries = Path::new(env!("CARGO_BIN_EXE_weir"))
        .parent()
        .unwrap()
        .display();
    for command in commands {
        let dev = Dev::start(&["--policy", policy.to_str().unwrap()]);
        // A stack is out of reach here, and a lease is only known once it is issued.
        let local = command
            .replace("--for 30s --stack weir", "--for 20ms")
            .replace(r#""opaque""#, r#""'"$lease"'""#);
        // The runbook is for a person, who is asked first, and who has a backup.
        let local = match Vec::from_iter(local.split(' '))[..] {
            _ if name != "runbook" => local.clone(),
            [_, "import", file, ..] => format!("weir export {file}; {local} --yes"),
            [_, "entity", "erase", ..] | [_, "namespace", "delete", ..] => format!("{local} --yes"),
            _ => local.clone(),
        };
        let mut bash = Command::new("bash");
        bash.env_clear().env(
            "PATH",
            format!("{binaries}:{}", std::env::var("PATH").unwrap()),
        );
        bash.env("WEIR_URL", format!("http://{}", dev.address))
            .env("AWS_EC2_METADATA_DISABLED", "true");
        let ran = bash
            .current_dir(policy.parent().unwrap())
            .args(["-c", &format!("{BEFORE}{local}")])
            .output()
            .unwrap();
        assert!(
            ran.status.success(),
            "{command}\n{}",
            String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat())
        );
    }
}

#[test]
fn the_commands_of_the_cli_page_work() {
    run_page("cli", 25);
}

#[test]
fn the_commands_of_the_api_and_policy_pages_work() {
    run_page("api", 10);
    run_page("policy", 2);
}

#[test]
fn the_runbooks_commands_work() {
    run_page("runbook", 10);
}
