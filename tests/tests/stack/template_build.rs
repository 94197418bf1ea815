//! `sam build` makes binaries of the template's architecture, whatever the host's is.

#[allow(dead_code, reason = "other tests use the rest")]
use serde_json::{Value, json};

/// As `cargo metadata` gives it, which is where Cargo Lambda reads its settings.
fn workspace() -> Value {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    let output = cargo
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// What Cargo Lambda 1.9 builds for when SAM's builder calls it. `None` is an error, or the host's architecture.
fn built(runtime: &Value, architecture: &Value, settings: &Value) -> Option<&'static str> {
    let arm64 = architecture == "arm64" || settings["arm64"] == true;
    let x86_64 = settings["x86_64"] == true;
    // For this runtime SAM passes `--target`. Cargo Lambda refuses a target beside either of the two shortcuts.
    let has_target = runtime == "provided.al2" || !settings["target"].is_null();
    [(arm64, "arm64"), (x86_64, "x86_64")]
        .iter()
        .find(|(chosen, _)| *chosen && !has_target)
        .map(|(_, name)| *name)
}

#[test]
fn every_function_is_built_for_the_architecture_that_the_template_names() {
    let workspace = workspace();
    let settings = &workspace["metadata"]["lambda"]["build"];
    let packages = workspace["packages"].as_array().unwrap();
    assert!(
        packages
            .iter()
            .all(|package| package["metadata"]["lambda"].is_null()),
        "a package overrides the settings"
    );

    let globals = crate::template::template()["Globals"]["Function"].take();
    let functions = crate::template::resources("AWS::Serverless::Function");
    assert!(!functions.is_empty());
    for function in functions {
        let property = |name: &str| function.get(name).unwrap_or(&globals[name]);
        for architecture in [
            &property("Architectures")[0],
            &json!("x86_64"),
            &json!("arm64"),
        ] {
            assert_eq!(
                built(property("Runtime"), architecture, settings),
                architecture.as_str()
            );
        }
    }
}
