//! The blocks that are neither commands for `weir dev` nor policies, and what runs each.

use std::{fs, path::Path};

use super::page::{Page, Piece, ROOT};
use Fate::{Like, Never, Read};

enum Fate {
    /// This file reads it from the page, and runs it.
    Read(&'static str),
    /// This file has the same command, here quoted, with paths or ports of its own.
    Like(&'static str, &'static str),
    /// Nothing runs it, for this reason.
    Never(&'static str),
}

const DEPLOY_CHECK: Fate = Read("scripts/deploy_check/steps/manual.py");
const FILES: Fate = Read("cli/tests/weir/manual/files.rs");
const POLICY_TEST: Fate = Read("cli/tests/weir/policy_test.rs");
const RUST: Fate = Read("shared/weir/tests/library/readme.rs");
const TYPESCRIPT: Fate = Read("clients/typescript/test/installed.test.ts");
const PYTHON: Fate = Read("clients/python/tests/core/test_readme.py");
const CI: Fate = Like(".ci/run", "cargo test --workspace");
const PROXY_RIG: &str = "scripts/proxy_check/rig.py";

/// A page, how the language and then the text start, and the fate of all that start so. The first match counts.
#[rustfmt::skip]
const LISTED: &[(&str, &str, Fate)] = &[
    ("README.md", "python", PYTHON),
    ("README.md", "ts", TYPESCRIPT),
    ("README.md", "rust", RUST),
    ("README.md", "sh cargo test --workspace ", CI),
    ("clients/python/README.md", "python", PYTHON),
    ("clients/python/README.md", "sh pip install \"weir-client @ git+", Like("scripts/python-check", "#subdirectory=clients/python")),
    ("clients/typescript/README.md", "ts", TYPESCRIPT),
    ("clients/typescript/README.md", "sh (cd clients/typescript && npm ci && npm pack)", Like("clients/typescript/test/installed.test.ts", "\"pack\"")),
    ("docs/api.md", "sh openapi-python-client ", Read("scripts/client-check")),
    ("docs/api.md", "sh npx ", Read("scripts/client-check")),
    ("docs/architecture.md", "mermaid", Never("It is a diagram.")),
    ("docs/billing.md", "json {\"Resources\"", DEPLOY_CHECK),
    ("docs/clients.md", "rust", RUST),
    ("docs/clients.md", "sh cargo run --bin ticket-shop ", Never("It takes a fixed port. The shop's own test calls its router.")),
    ("docs/console.md", "", DEPLOY_CHECK),
    ("docs/deploying.md", "", DEPLOY_CHECK),
    ("docs/gate.md", "sh cd examples/gate", Like(PROXY_RIG, "\"examples\" / \"gate\"")),
    ("docs/gate.md", "sh weir dev --policy policy.yaml --gate gate.yaml ", Like(PROXY_RIG, "--policy policy.yaml --gate gate.yaml")),
    ("docs/gate.md", "sh caddy run --config Caddyfile ", Like(PROXY_RIG, r#"["caddy", "run", "--config", "Caddyfile"]"#)),
    ("docs/gate.md", "sh curl -i -H 'X-API-Key: demo' ", Like("scripts/proxy_check/steps.py", "GET /search")),
    ("docs/gate.md", "yaml entity:", FILES),
    ("docs/litellm.md", "sh pip install ", Never("It fetches over a hundred unpinned packages. scripts/litellm-check pins them.")),
    ("docs/litellm.md", "sh WEIR_URL=", Like("clients/python/litellm_tests/conftest.py", r#""litellm", "--config", "config.yaml", "--host""#)),
    ("docs/litellm.md", "yaml", Read("clients/python/litellm_tests/conftest.py")),
    ("docs/llm-gateway.md", "", DEPLOY_CHECK),
    ("docs/operating.md", "", DEPLOY_CHECK),
    ("docs/performance.md", "sh scripts/benchmark", Never("It needs a quiet machine for many minutes. The page is its output.")),
    ("docs/policy.md", "text", FILES),
    ("docs/recipes.md", "sh post ", Read("tests/tests/routes/recipes.rs")),
    ("docs/runbook.md", "sh export ", DEPLOY_CHECK),
    ("docs/serve.md", "", DEPLOY_CHECK),
    ("docs/simulation.md", "sh cargo test --workspace --test simulation ", CI),
    ("docs/simulation.md", "sh cargo test --release ", Never("These are the long runs, which take many minutes.")),
    ("docs/testing-policies.md", "yaml # tests.yaml", POLICY_TEST),
    ("docs/testing-policies.md", "text FAILED", POLICY_TEST),
    ("docs/tutorial.md", "sh", DEPLOY_CHECK),
    ("docs/tutorial.md", "text", DEPLOY_CHECK),
    ("docs/tutorial.md", "python", DEPLOY_CHECK),
    ("docs/upgrading.md", "", DEPLOY_CHECK),
    ("examples/ticket-shop-node/README.md", "sh npm ci ", Like("scripts/node-check", "npm ci")),
    ("examples/ticket-shop-node/README.md", "sh sam build", Like("scripts/node-check", "sam build")),
    ("examples/ticket-shop-node/README.md", "sh", Never("It needs AWS: the shop signs only for API Gateway's own host names.")),
];

fn row_of(page: &Page, piece: &Piece) -> Option<usize> {
    let whole = format!("{} {}", piece.language, piece.text);
    LISTED
        .iter()
        .position(|(path, start, _)| *path == page.path && whole.starts_with(start))
}

pub fn unlisted<'a>(page: &'a Page, language: &str) -> Vec<&'a Piece> {
    let pieces = page.pieces.iter();
    pieces
        .filter(|piece| piece.language == language && row_of(page, piece).is_none())
        .collect()
}

/// `commands` runs all the unlisted `sh`, and `files` all the unlisted `yaml`.
fn run_by_nothing(page: &Page) -> Vec<&str> {
    let pieces = page.pieces.iter();
    pieces
        .filter(|piece| !["sh", "yaml"].contains(&piece.language.as_str()))
        .filter(|piece| row_of(page, piece).is_none())
        .map(|piece| piece.text.as_str())
        .collect()
}

#[test]
fn every_block_is_run_or_listed() {
    for page in Page::all() {
        let missed = run_by_nothing(&page);
        assert!(
            missed.is_empty(),
            "nothing runs these in {}. Test them, and list them in {}: {missed:#?}",
            page.path,
            file!()
        );
    }
}

#[test]
fn a_new_block_is_noticed() {
    let text = "```go\na\n```\n1. Step\n   ```\n   b\n   ```\n```sh\nc\n```\n```json\nd\n```\n```ts\ne\n```";
    let page = Page::parse("README.md", text);
    assert_eq!(run_by_nothing(&page), ["a\n", "b\n", "d\n"]);
    assert_eq!(unlisted(&page, "sh")[0].text, "c");
}

#[test]
fn each_listing_still_holds() {
    for (row, (path, start, fate)) in LISTED.iter().enumerate() {
        let page = Page::open(path);
        let mut rows = page.pieces.iter().map(|piece| row_of(&page, piece));
        assert!(
            rows.any(|found| found == Some(row)),
            "{path} no longer has {start:?}"
        );
        let (file, text) = match fate {
            Read(file) => (file, path.rsplit('/').next().unwrap()),
            Like(file, command) => (file, *command),
            Never(reason) => {
                println!("not run: {path}, {start:?}. {reason}");
                continue;
            }
        };
        let source = fs::read_to_string(Path::new(ROOT).join(file)).expect(file);
        assert!(source.contains(text), "{file} no longer has {text:?}");
    }
}
