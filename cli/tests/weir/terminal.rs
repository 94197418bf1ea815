//! What holds for every command: 80 columns, a closed pipe, `NO_COLOR`, and options on either side of it.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use crate::server::{Dev, scratch};
use crate::user::{Ran, weir};

const ORG: &str = "org_7f3c9a1e-52d4-4b8a-9c6e-0d1f2a3b4c5d";
const KEY: &str = "key_live_01HZX4T9QK7M2N8P5R3V6W0YBC";

const POLICY: &str = r#"
decimals: { usd: 6 }
resources:
  claude-sonnet-long-context:
    counts_toward: [monthly-spend]
    prices: { usd: { input_tokens: 3/1M, output_tokens: 15/1M } }
    limits:
      requests_per_minute: { rate: 2/min, lockout: 5min }
      daily_input_tokens: { unit: input_tokens, capacity: 2000000000, reset: "0 0 * * *", tz: America/Los_Angeles, alert_at: [50%] }
      output_per_minute: { unit: output_tokens, rate: 40000000/min, schedule: [{ cron: "* 9-17 * * MON-FRI", scale: 0.5 }] }
  monthly-spend:
    limits: { monthly_budget: { unit: usd, capacity: 125000.50, reset: billing } }
plans: { enterprise-annual: {}, team: {} }
entities:
  ORG: { plan: enterprise-annual, name: "Hallstrom and Daughters International Freight" }
  KEY: { parent: ORG }
"#;

const TESTS: &str = "
a customer on the annual plan can send three long requests in a minute, and is not locked out:
  - { acquire: KEY, resource: claude-sonnet-long-context, consume: { input_tokens: 500000 }, times: 3, admitted: 3 }
";

/// In order, each with its exit status. `REQUEST` is a large one.
const SCRIPT: &[(i32, &str)] = &[
    (0, "policy validate FILE"),
    (0, "policy plan FILE"),
    (0, "policy apply FILE"),
    (0, "acquire REQUEST"),
    (0, "check KEY MODEL"),
    (0, "record REQUEST"),
    (1, "acquire KEY MODEL"),
    (2, "settle nonsense"),
    (2, "release nonsense"),
    (2, "renew nonsense"),
    (
        0,
        "top-up ORG monthly-spend --limit monthly_budget --amount 19999.99 --expires 2027-06-01",
    ),
    (
        0,
        "block ORG --resource monthly-spend --for 1h --reason unpaid-invoice-2027-0142",
    ),
    (0, "block KEY -n defualt"),
    (0, "blocks"),
    (1, "explain KEY"),
    (1, "explain REQUEST"),
    (0, "balances KEY"),
    (0, "unblock ORG --resource monthly-spend"),
    (0, "alerts"),
    (0, "usage"),
    (0, "usage --chart --unit input_tokens"),
    (0, "top --unit usd"),
    (0, "top --refused"),
    (0, "statement ORG --period current"),
    (0, "reset KEY MODEL"),
    (0, "entity get ORG"),
    (0, "entity set ORG plan=team"),
    (2, "entity put ORG FILE"),
    (2, "entity patch ORG FILE"),
    (0, "entity list"),
    (2, "entity delete ORG"),
    (0, "rotate-key"),
    (0, "audit"),
    (0, "policy get"),
    (0, "policy history"),
    (2, "policy rollback 7"),
    (0, "namespace list"),
    (0, "policy diff 1 current"),
    (1, "policy test FILE TESTS"),
    (0, "export BACKUP"),
    (2, "import BACKUP -n restored"),
    (0, "import BACKUP -n restored --yes"),
    (2, "entity erase ORG"),
    (0, "entity erase ORG --children --yes"),
    (0, "namespace delete restored --yes"),
    (0, "load test-user MODEL --rate 100 --for 20ms"),
];

/// Commands that run until they are stopped, need AWS, or print for a program.
const NOT_RUN: &[&str] = &["dev", "serve", "console", "repair-usage", "completions"];

struct Scene {
    dev: Dev,
    file: String,
}

impl Scene {
    fn new(name: &str) -> Self {
        let file = scratch(name);
        std::fs::write(&file, POLICY.replace("ORG", ORG).replace("KEY", KEY)).unwrap();
        std::fs::write(format!("{file}-tests"), TESTS.replace("KEY", KEY)).unwrap();
        Self {
            dev: Dev::start(&[]),
            file,
        }
    }

    /// With `--url` before the command.
    fn words(&self, line: &str) -> Vec<String> {
        assert_eq!(self.dev.post("/_dev/stream", "{}").0, 200);
        let line = line.replace(
            "REQUEST",
            "KEY MODEL input_tokens=1234567890 output_tokens=7654321",
        );
        let tests = format!("{}-tests", self.file);
        let backup = format!("{}-backup", self.file);
        let words = line.split(' ').map(|word| match word {
            "ORG" => ORG,
            "KEY" => KEY,
            "MODEL" => "claude-sonnet-long-context",
            "FILE" => &self.file,
            "TESTS" => &tests,
            "BACKUP" => &backup,
            other => other,
        });
        let url = format!("http://{}", self.dev.address);
        ["--url", &url]
            .into_iter()
            .chain(words)
            .map(String::from)
            .collect()
    }

    fn run(&self, line: &str, env: &[(&str, &str)]) -> Ran {
        let words = self.words(line);
        weir(&Vec::from_iter(words.iter().map(String::as_str)), env, "")
    }
}

/// The root and every command under it, as its help lists them.
fn commands(path: &str) -> Vec<(String, String)> {
    let help = weir(
        &Vec::from_iter(path.split_whitespace().chain(["--help"])),
        &[],
        "",
    );
    help.expect(0, "Usage:");
    let listed = help
        .out
        .split_once("Commands:\n")
        .map_or("", |(_, rest)| rest);
    let names = listed
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    let mut all = Vec::from_iter(names.flat_map(|name| commands(format!("{path} {name}").trim())));
    all.push((path.into(), help.out));
    all
}

/// A line may pass the edge only to keep one word, such as a lease, whole.
#[track_caller]
fn assert_fits(command: &str, text: &str) {
    for line in text.lines() {
        let fits = line.chars().count() <= 80 || !line.trim().contains(' ');
        assert!(
            fits && !line.contains('\x1b'),
            "weir {command}:\n{line}\n\n{text}"
        );
    }
}

#[test]
fn every_help_fits_80_columns_and_every_command_is_in_the_script() {
    let all = commands("");
    assert!(all.len() > 35, "{}", all.len());
    for (path, help) in all {
        assert_fits(&path, &help);
        let examples = help.split_once("Example").map_or("", |(_, rest)| rest);
        for pair in Vec::from_iter(examples.lines()).windows(2) {
            let is_broken = pair[1].starts_with("      ") && !pair[0].ends_with('\\');
            assert!(!is_broken, "weir {path}: too long to paste: {pair:?}");
        }
        let is_run = SCRIPT.iter().any(|(_, line)| line.starts_with(&path));
        assert!(
            is_run || NOT_RUN.contains(&&*path),
            "add {path:?} to SCRIPT"
        );
    }
}

#[test]
fn every_command_fits_80_columns_with_the_words_that_a_pipe_gets() {
    let narrow = Scene::new("terminal-narrow");
    let piped = Scene::new("terminal-piped");
    let env = [
        ("COLUMNS", "80"),
        ("NO_COLOR", "1"),
        ("CLICOLOR_FORCE", "1"),
    ];
    for (status, line) in SCRIPT {
        let ran = narrow.run(line, &env);
        assert_eq!(ran.status, *status, "weir {line}: {ran:?}");
        assert_fits(line, &ran.out);
        assert_fits(line, &ran.err);
        let whole = piped.run(line, &[]).out;
        // These print leases, keys, paths or timings, which differ from run to run.
        if !["acquire", "load", "policy validate", "policy test"]
            .iter()
            .any(|start| line.starts_with(start))
        {
            let words = |text: &str| BTreeSet::from_iter(text.split_whitespace().map(String::from));
            assert_eq!(words(&ran.out), words(&whole), "weir {line}");
        }
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_status_and_draws_no_complaint() {
    let scene = Scene::new("terminal-closed");
    for (status, line) in SCRIPT.iter().chain(&[
        (0, "--help"),
        (0, "completions bash"),
        (0, "usage --csv"),
        (0, "audit --json"),
    ]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command
            .args(scene.words(line))
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true");
        let ran = command
            .stdin(Stdio::null())
            .stdout(writer)
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        assert_eq!(ran.status.code(), Some(*status), "weir {line}: {said}");
        assert!(
            !said.contains("pipe") && !said.contains("panic"),
            "weir {line}: {said}"
        );
    }
}

#[test]
fn no_color_takes_the_colour_from_help_and_from_mistakes() {
    for word in ["--help", "--nonsense"] {
        let has_colour = |env: &[(&str, &str)]| {
            let ran = weir(&[word], env, "");
            (ran.out + &ran.err).contains('\x1b')
        };
        assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
        assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
        assert!(!has_colour(&[]));
    }
}

#[test]
fn common_options_go_anywhere_and_beat_the_environment() {
    let scene = Scene::new("terminal-options");
    scene
        .run("-n shop policy apply FILE", &[])
        .expect(0, "shop");
    let env = [
        ("WEIR_NAMESPACE", "other"),
        ("WEIR_URL", "http://127.0.0.1:1"),
    ];
    for line in [
        "-n shop --json policy history",
        "-nshop policy --json history",
        "policy --namespace=shop history --json",
        "policy history --json --namespace shop",
    ] {
        assert_eq!(
            scene.run(line, &env).json()["items"][0]["revision"],
            1,
            "{line}"
        );
    }
    scene
        .run("-n policy policy history", &[])
        .expect(0, "namespace policy");
    scene
        .run("entity -n shop get ORG", &[])
        .expect(0, "Hallstrom");
    scene
        .run(
            "--json policy validate FILE --stack weir",
            &[("WEIR_URL", "nonsense")],
        )
        .json();
    scene
        .run("--json usage --csv", &[])
        .expect(2, "cannot be used with");
    scene.run("acqire", &[]).expect(2, "acquire");
    scene.run("-n", &[]).expect(2, "a value is required");
    scene.run("dev --port 0", &[]).expect(2, "--url");
}

#[test]
fn a_change_where_there_is_no_policy_names_the_nearest_namespace_that_has_one() {
    let scene = Scene::new("terminal-namespaces");
    for namespace in ["prod", "staging"] {
        let ran = scene.run(&format!("policy apply FILE -n {namespace}"), &[]);
        assert!(
            ran.status == 0 && !ran.err.contains("has no policy"),
            "{ran:?}"
        );
    }
    let warning =
        "warning: namespace \"prdo\" has no policy. The nearest that has one is \"prod\".\n";
    for change in [
        "block u --json",
        "unblock u",
        "reset u",
        "top-up u --limit r --amount 1",
        "entity set u name=U",
        "entity delete u",
        "rotate-key",
        "entity erase u --yes",
    ] {
        let said = scene.run(&format!("{change} -n prdo"), &[]).err;
        assert_eq!(said.matches(warning).count(), 1, "{change}: {said}");
    }
    assert_eq!(scene.run("block u -n prod", &[]).err, "");
    assert_eq!(scene.run("blocks -n prdo", &[]).err, "");
    assert!(
        scene
            .run("block u", &[])
            .err
            .starts_with("note: namespace \"default\" runs on the default limit")
    );

    let listed = scene.run("namespace list --json", &[]).json();
    assert_eq!(listed["items"], scene.dev.get("/namespaces").1["items"]);
    assert_eq!(listed["items"][0]["last_change"]["action"], "block");
    scene
        .run("namespace list --scan", &[])
        .expect(0, "prdo       no policy");
}

#[test]
fn a_caller_who_may_not_list_namespaces_is_still_warned() {
    let url = crate::user::mock(|request| {
        let missing =
            r#"{"type": "x", "title": "x", "status": 404, "code": "no-policy", "detail": "x"}"#;
        match request.split(['?', ' ']).nth(1) {
            Some("/v1/prdo/block") => (200, "{}".into()),
            Some("/v1/prdo/policy") => (404, missing.into()),
            _ => (403, r#"{"message": "Forbidden"}"#.into()),
        }
    });
    let ran = weir(&["block", "u", "-n", "prdo", "--url", &url], &[], "");
    assert_eq!(
        ran.expect(0, "is blocked").err,
        "warning: namespace \"prdo\" has no policy.\n"
    );
}
