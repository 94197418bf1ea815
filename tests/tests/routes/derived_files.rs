//! The committed OpenAPI file and policy schema are what the types give.

use std::{env, fs, path::Path};

use serde_json::Value;

fn assert_current(file: &str, derived: Value) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file);
    let derived = format!("{derived:#}\n");
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, &derived).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == derived,
        "{file} is stale. Regenerate it with: UPDATE_SCHEMAS=1 cargo test --workspace --test routes derived_files"
    );
}

#[test]
fn the_openapi_file_is_current() {
    assert_current("shared/http/openapi.json", weir_api::schema::openapi());
}

#[test]
fn the_policy_schema_is_current() {
    assert_current("shared/http/policy.schema.json", weir_api::schema::policy());
}
