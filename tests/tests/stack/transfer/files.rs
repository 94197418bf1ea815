//! The file itself. Never write `tests/stored/export-1.jsonl` again: for a new version, add one.

use serde_json::json;
use weir_tests::Weir;

use super::rig::*;

/// Writes the sample of the newest version, unless there is one.
#[tokio::test(start_paused = true)]
#[ignore = "writes to the source tree"]
async fn write_the_sample() {
    let weir = source(5, 12).await;
    weir.stream().await;
    let (file, exported) = export(&weir, "default").await.unwrap();
    let version = exported.header.weir_export;
    let path = format!(
        "{}/stored/export-{version}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    if std::fs::read(&path).unwrap_or_default().is_empty() {
        std::fs::write(path, file).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_export_of_version_1_imports_and_carries_on() {
    let weir = Weir::new().await;
    weir.clock.set("2027-03-05T00:00:00Z".parse().unwrap());
    import(&weir, sample().as_bytes()).await.unwrap();
    let mail = json!({"entity": "acme", "resource": "mail"});
    weir.post("/v1/copy/acquire", mail).await.expect(201);
    weir.post("/v1/copy/acquire", json!({"entity": "eve"}))
        .await
        .expect(403);
    weir.stream().await;
    assert_eq!(alerts(&weir, "copy").await.len(), 3);
    // Nothing but requests has drawn on this quota, so the balance and the usage must agree.
    let bucket = read(&weir, "copy", "bucket?entity=acme&resource=mail").await;
    let route = "usage?entity=acme&resource=mail&window=month&from=2027-03-01T00:00:00Z";
    let used = read(&weir, "copy", route).await["items"][0]["consumed"]["requests"]
        .as_i64()
        .unwrap();
    assert!(used > 9);
    assert_eq!(bucket["limits"][0]["remaining"], 400 - used);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_not_whole_and_sound_is_refused_before_any_call() {
    let sample = sample();
    let lines = Vec::from_iter(sample.split_inclusive('\n'));
    let changed = |from, to| sample.replacen(from, to, 1);
    let weir = Weir::new().await;
    for (file, cause) in [
        (String::new(), "is empty"),
        ("limits: {}\n".into(), "not a Weir export"),
        (
            changed(r#""weir_export":1"#, r#""weir_export":2"#),
            "has version 2",
        ),
        (lines[..lines.len() - 1].concat(), "cut off"),
        (sample[..sample.len() / 2].into(), "cut off"),
        (changed(lines[3], ""), "its last line says"),
        (changed("fraud", "fruit"), "its digest"),
        (sample.repeat(2), "goes on after"),
        (
            changed(r#""item":{"#, r#""item":{"pk":{"S":"policy#other"},"#),
            r#""pk" is malformed"#,
        ),
        (
            changed(r#""item":{"#, r#""item":{"list":{"S":"usage#other"},"#),
            r#""list" is malformed"#,
        ),
        (
            changed(r#""key":["acme"]"#, r#""key":["a\u001fb"]"#),
            "not an id",
        ),
        (
            changed(r#""kind":"head""#, r#""kind":"bucket""#),
            "not that of its kind",
        ),
        (
            changed(r#""kind":"head""#, r#""kind":"keys""#),
            "unknown variant",
        ),
        (
            changed(r#""format":{"N":"1"}"#, r#""format":{"N":"3"}"#),
            "has format 3",
        ),
    ] {
        let error = import(&weir, file.as_bytes())
            .await
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert!(weir.wire.take_calls().is_empty());
}
