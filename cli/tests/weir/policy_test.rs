//! `weir policy test`, with the recipes and the example of its page.

use std::{fs, path::Path};

use serde_json::json;

use crate::server::scratch;
use crate::user::{Ran, weir};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

const POLICY: &str = "
decimals: { usd: 9 }
limits:
  rpm: { rate: 2/min }
  trial: { rate: 1/min, shadow: true }
  wallet: { unit: usd, capacity: 999999.999999999, reset: never }
resources:
  wide: { shards: 4, limits: { rpm: { rate: 20/min } } }
  closed: { mode: disabled }
entities: { acme: {}, key-1: { parent: acme } }";

fn test(name: &str, policy: &str, tests: &str, flags: &[&str]) -> Ran {
    let file = scratch(&format!("policy-test-{name}"));
    fs::write(&file, tests).unwrap();
    let mut ran = weir(
        &[&["policy", "test", "-", &file], flags].concat(),
        &[],
        policy,
    );
    ran.out = ran.out.replace(&file, "tests.yaml");
    ran.err = ran.err.replace(&file, "tests.yaml");
    ran
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn every_recipe_has_the_policy_of_its_section_and_passes_its_tests() {
    let page = fs::read_to_string(format!("{ROOT}/docs/recipes.md")).unwrap();
    let recipes = Path::new(ROOT).join("examples/recipes");
    let sections = Vec::from_iter(page.split("\n## ").skip(1));
    assert_eq!(sections.len(), recipes.read_dir().unwrap().count());
    for section in sections {
        let title = section.lines().next().unwrap();
        let folder = recipes.join(title.to_lowercase().replace(' ', "-"));
        let [policy, tests] = ["policy.yaml", "tests.yaml"].map(|name| folder.join(name));
        assert_eq!(
            blocks(section, "yaml"),
            [fs::read_to_string(&policy).unwrap()]
        );
        let [policy, tests] = [&policy, &tests].map(|path| path.to_str().unwrap());
        weir(&["policy", "test", policy, tests], &[], "").expect(0, " passed\n");
    }
}

#[test]
fn the_pages_example_passes_and_fails_as_shown() {
    let page = fs::read_to_string(format!("{ROOT}/docs/testing-policies.md")).unwrap();
    let [policy, tests] = blocks(&page, "yaml")[..] else {
        panic!("the page has a policy and its tests");
    };
    test("page", policy, tests, &[]).expect(0, "3 scenarios passed");
    test("page", policy, &tests.replace("rpm: 30", "rpm: 31"), &[])
        .expect(1, blocks(&page, "text")[0])
        .expect(1, "1 of 3 scenarios failed");
}

#[test]
fn each_kind_of_step_does_what_it_says() {
    let tests = "
blocks:
  - { block: ada, for: 1h }
  - { acquire: ada, refused: 403 }
  - wait: 1h
  - acquire: ada
  - { block: ada, resource: default }
  - { acquire: ada, refused: disabled }
  - { unblock: ada, resource: default }
  - acquire: ada
a change shows at once, even after a flood:
  - { acquire: ada, times: 30, admitted: 2, lease: both }
  - release: both
  - { acquire: ada, times: 30, admitted: 2 }
  - { top_up: ada, limit: rpm, amount: 1 }
  - { acquire: ada, times: 30, admitted: 1 }
  - { reset: ada, limits: [rpm] }
  - { acquire: ada, times: 30, admitted: 2 }
  - { entity: ada, set: { limits: { once: { capacity: 1, reset: billing } }, cascade: false, billing: { day: 3 } } }
  - reset: ada
  - { acquire: ada, times: 2, admitted: 1, by: once, retry_after: 2d }
debt:
  - { record: ada, times: 3, every: 1ms, consume: { requests: 2, usd: 0.000000001 } }
  - { balance: ada, remaining: { rpm: -4, wallet: 999999.999999996 } }
spread out:
  - at: 2001-01-01T00:00:00Z
  - { acquire: ada, times: 7, every: 10s, admitted: 4, retry_after: 10s }
  - at: 2001-01-01T00:01:00Z
parents and other requests:
  - { acquire: key-1, also: [{ entity: bob, consume: { requests: 2 } }] }
  - { balance: acme, remaining: { rpm: 1 } }
  - { balance: bob, remaining: { rpm: 0 } }
  - { acquire: key-1, exceeded: { trial: 1 } }
keys and leases:
  - { acquire: ada, times: 5, key: same, lease: one }
  - { acquire: ada, key: same, consume: { usd: 1 }, refused: key-reused }
  - settle: one
  - { release: one, refused: already-settled }";
    test("steps", POLICY, tests, &[]).expect(0, "6 scenarios passed");
}

#[test]
fn each_wrong_expectation_fails_at_its_line_with_what_came_instead() {
    // Each comes after a request that leaves one of `rpm`.
    let cases = [
        (
            "acquire: ada, times: 2",
            "2 of 2 admitted",
            "1 (first refusal: quota-exceeded by rpm)",
        ),
        ("acquire: ada, admitted: 0", "0 of 1 admitted", "1"),
        ("acquire: ada, refused: 429", "0 of 1 admitted", "1"),
        (
            "acquire: ada, times: 2, admitted: 1, refused: 402",
            "used-up",
            "quota-exceeded by rpm",
        ),
        (
            "acquire: ada, times: 2, admitted: 1, by: rmp",
            "a refusal by rmp",
            "quota-exceeded by rpm",
        ),
        (
            "acquire: ada, times: 2, admitted: 1, by: trial",
            "a refusal by trial",
            "quota-exceeded by rpm",
        ),
        (
            "acquire: ada, times: 2, admitted: 1, retry_after: 1s",
            "a wait of 1s",
            "30s",
        ),
        (
            "acquire: ada, exceeded: { trial: 0 }",
            "0 to exceed trial",
            "1",
        ),
        (
            "acquire: ada, exceeded: { trail: 0 }",
            "0 to exceed trail",
            "no such limit, only rpm,",
        ),
        (
            "acquire: ada, consume: { uds: 1 }, admitted: 0",
            "a limit's decision",
            "unknown-unit: ",
        ),
        (
            "acquire: ada, consume: { uds: 1 }",
            "1 of 1 admitted",
            "0 (first refusal: unknown-unit",
        ),
        (
            "acquire: ada, resource: closed, admitted: 0",
            "a limit's decision",
            "disabled: ",
        ),
        (
            "balance: ada, remaining: { rmp: 0 }",
            "0 remaining of rmp",
            "no such limit",
        ),
        (
            "balance: ada, remaining: { wallet: 999999.999999998 }",
            "999999.999999998 remaining of wallet",
            "999999.999999999",
        ),
        (
            "balance: ada, credits: { wallet: 1 }",
            "1 in credit of wallet",
            "0",
        ),
        (
            "top_up: ada, limit: rmp, amount: 1",
            "success",
            "invalid-request: ",
        ),
        ("reset: ada, limits: [rmp]", "success", "invalid-request: "),
        (
            "record: ada, times: 2, consume: { uds: 1 }",
            "success",
            "unknown-unit: ",
        ),
        (
            "entity: ada, set: { plan: gold }",
            "success",
            "invalid-policy: ",
        ),
        (
            "entity: ada, set: { limits: { rmp: null } }",
            "limits.rmp in the record, for null to remove",
            "none",
        ),
        ("unblock: ada", "a block to lift", "none"),
        ("release: first, refused: 410", "lease-expired", "success"),
    ];
    let scenario = |(index, (step, ..)): (usize, &(&str, &str, &str))| {
        format!("case {index}:\n- {{ acquire: ada, admitted: 1, lease: first }}\n- {{ {step} }}\n")
    };
    let tests = String::from_iter(cases.iter().enumerate().map(scenario));
    let ran = test("wrong", POLICY, &tests, &["--json"]);
    let report = ran.expect(1, "").json();
    assert_eq!(report["passed"], false);
    for (index, (step, expected, got)) in cases.into_iter().enumerate() {
        let failures = report["scenarios"][index]["failures"].as_array().unwrap();
        let [failure] = &failures[..] else {
            panic!("{step}: {failures:?}");
        };
        assert_eq!(failure["line"], 3 * index + 3, "{step}");
        assert_eq!(failure["expected"], expected, "{step}");
        assert!(
            failure["got"].as_str().unwrap().starts_with(got),
            "{step}: {failure}"
        );
    }
}

#[test]
fn a_lease_that_was_refused_cannot_be_settled() {
    let tests = "a: [{ acquire: ada, resource: closed, refused: 403, lease: l }, settle: l]";
    test("no-lease", POLICY, tests, &[]).expect(1, "expected: a lease");
}

#[test]
fn a_sharded_bucket_gives_the_same_results_each_time() {
    let tests = "a:
  - { acquire: ada, resource: wide, times: 40, every: 700ms, admitted: 0 }
  - { balance: ada, resource: wide, remaining: { rpm: 99 } }";
    let run = || {
        test("same", POLICY, tests, &[])
            .expect(1, "got: ")
            .out
            .clone()
    };
    assert_eq!(run(), run());
}

#[test]
fn a_mistake_in_a_step_is_placed_and_nothing_runs() {
    for (step, message) in [
        ("acquire: ada, admited: 1", "did you mean \"admitted\"?"),
        ("acquire: ada, by: ", "this has no value"),
        (
            "aquire: ada, admitted: 1",
            "\"aquire\" is an unknown key: did you mean \"acquire\"?",
        ),
        ("by: rpm, lease: job", "a step needs one of acquire,"),
        (
            "acquire: ada, wait: 1s",
            "acquire and wait must be separate steps",
        ),
        ("wait: 1s, admitted: 1", "is an unknown key"),
        ("at: 2023-12-31T00:00:00Z", "time cannot run backwards"),
        ("at: 9999-06-01T00:00:00Z", "before the year 9999"),
        ("wait: -1s", "is not a period"),
        ("wait: 1month", "such as 30s"),
        ("reset: ada, limits: []", "names no limit"),
        ("acquire: ada, times: 0", "from 1 to 100000"),
        ("acquire: ada, times: 100000", "past 100000 calls"),
        ("acquire: ada, every: 1s", "every needs times"),
        ("acquire: ada, admitted: 2", "from 0 to 1"),
        (
            "acquire: ada, admitted: 1, by: rpm",
            "expects a refusal, and also",
        ),
        ("acquire: ada, refused: 400", "is not a refusal"),
        ("acquire: ada, consume: { usd: -1 }", "must be from 0"),
        ("settle: nothing", "no earlier acquire"),
        ("balance: ada", "needs remaining or credits"),
        ("balance: ada, remaining: {}", "names no limit"),
        ("balance: ada, remaining: { rpm: }", "found nothing"),
        (
            "entity: ada, set: { plann: null }",
            "did you mean \"plan\"?",
        ),
    ] {
        let tests = format!("a:\n- {{ acquire: ada, admitted: 1 }}\n- {{ {step} }}");
        let ran = test("mistaken-step", POLICY, &tests, &[]);
        ran.expect(2, message).expect(2, "tests.yaml:3:");
        assert_eq!(ran.err.matches(": error: ").count(), 1, "{ran:?}");
        assert_eq!(ran.out, "");
    }
}

#[test]
fn a_file_that_tests_nothing_or_too_much_is_a_mistake() {
    let one = "[{ acquire: ada, admitted: 1 }]";
    let scenarios = String::from_iter((0..1001).map(|name| format!("{name}: {one}\n")));
    for (tests, message) in [
        ("", "is not valid"),
        ("{}", "has 0 scenarios"),
        ("a:", "expected a list"),
        ("a: []", "expects nothing"),
        ("a: [acquire: ada, wait: 1s]", "expects nothing"),
        (&format!("a: {one}\na: {one}"), "is a duplicate"),
        (
            &format!("a: [{}]", "wait: 1s,".repeat(1001)),
            "the most is 1000",
        ),
        (&scenarios, "has 1001 scenarios"),
    ] {
        test("mistaken-file", POLICY, tests, &[]).expect(2, message);
    }
}

#[test]
fn the_mistakes_of_both_files_are_listed() {
    let ran = test(
        "both",
        "limits: { r: { rate: fast } }",
        "\na: []",
        &["--json"],
    );
    let report = ran.expect(2, "").json();
    let mistakes = report["mistakes"].as_array().unwrap().iter();
    let places = Vec::from_iter(mistakes.map(|it| json!([it["file"], it["line"]])));
    assert_eq!(places, [json!(["<stdin>", 1]), json!(["tests.yaml", 2])]);
    assert_eq!(report["passed"], false);
}
