//! `weir repair-usage`, against a table on loopback.

use serde_json::{Value, json};

use crate::server::{Dev, dynamodb, scratch};
use crate::user::weir;

#[test]
fn saved_records_are_counted_once_and_a_bad_file_is_named() {
    let (_serving, url) = dynamodb();
    let dev = Dev::start(&["--dynamodb-endpoint", &url, "--table", "repaired"]);

    let repair = |saved: Value| {
        let file = scratch("repair");
        std::fs::write(&file, saved.to_string()).unwrap();
        let keys = [
            ("AWS_ACCESS_KEY_ID", "local"),
            ("AWS_SECRET_ACCESS_KEY", "local"),
        ];
        let env = [
            keys,
            [("AWS_REGION", "us-east-1"), ("AWS_ENDPOINT_URL", &url)],
        ]
        .concat();
        weir(&["repair-usage", "--table", "repaired", &file], &env, "")
    };
    let event = include_str!("../../../events/stream-charges.json");
    let later = serde_json::from_str::<Value>(event).unwrap()["Records"][1].take();
    for (saved, status, said) in [
        (
            json!({"event": "record-skipped", "record": later}),
            0,
            "added 1 of 1 records",
        ),
        (
            json!({"version": "1.0", "payload": event}),
            0,
            "added 1 of 2 records",
        ),
        (
            json!({"version": "1.0", "payload": event}),
            0,
            "added 0 of 2 records",
        ),
        (json!({"version": "1.0"}), 2, "file: it is neither"),
        (json!({"payload": r#"{"Records": [7]}"#}), 2, "record 1: "),
    ] {
        repair(saved).expect(status, said);
    }
    assert_eq!(
        dev.get("/v1/default/usage?entity=key-1&window=day").1["items"][0]["consumed"]["tokens"],
        730
    );
}
