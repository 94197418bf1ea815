//! `weir policy` against a server, through the real binary.

use std::sync::Arc;

use serde_json::json;

use crate::server::Dev;
use crate::user::{Ran, mock, weir};

const GOOD: &str = "limits: {rpm: {rate: 60/min}}\nentities: {\"a\\u202eb\": {shards: 2}}";
const BAD: &str = "limits: {rpm: {rate: 6/min}}\nentities: {new.one: {mode: disabled, shards: 2}}";

fn policy(url: &str, line: &str, input: &str) -> Ran {
    weir(
        &Vec::from_iter(["policy"].into_iter().chain(line.split(' '))),
        &[("WEIR_URL", url)],
        input,
    )
}

fn started() -> (Dev, String) {
    let dev = Dev::start(&[]);
    let url = format!("http://{}", dev.address);
    policy(&url, "apply -", GOOD).expect(0, "is at revision 1");
    (dev, url)
}

/// Passes each request on to `dev`, and lets `meddle` change the reply to the first true apply.
fn gateway(
    dev: &Arc<Dev>,
    meddle: impl FnOnce(&Dev, &dyn Fn()) -> (u16, String) + Send + 'static,
) -> String {
    // The mock's thread never ends, so it must not keep the server alive.
    let dev = Arc::downgrade(dev);
    let mut meddle = Some(meddle);
    mock(move |request| {
        let dev = dev.upgrade().unwrap();
        let words = Vec::from_iter(request.split(' '));
        let body = request.split_once("\r\n\r\n").unwrap().1;
        let condition = request.lines().filter(|line| line.starts_with("if-match"));
        let headers = Vec::from_iter(condition.chain(["Host: localhost"])).join("\r\n");
        let forward = || dev.send(words[0], words[1], &headers, body);
        match meddle.take_if(|_| words[0] == "PUT" && !words[1].contains("dry_run=true")) {
            Some(meddle) => meddle(&dev, &|| assert_eq!(forward().0, 200)),
            None => {
                let (status, body) = forward();
                (status, body.to_string())
            }
        }
    })
}

#[test]
fn a_plan_changes_nothing_and_what_get_prints_applies_unchanged() {
    let (_dev, url) = started();
    policy(&url, "plan -", BAD)
        .expect(0, "~ limits.rpm.rate: 60/min -> 6/min\n")
        .expect(0, "Nothing was applied");
    let printed = policy(&url, "get", "").out;
    assert!(!printed.contains('\u{202e}'));
    let again = policy(&url, "apply - --prune --json", &printed).json();
    assert_eq!(
        (&again["revision"], &again["changes"]),
        (&json!(1), &json!([]))
    );
    policy(&url, "apply - --if-revision 7", BAD).expect(2, "revision-mismatch");
    policy(&url, "apply -", "limits: {rpm: {rate: fast}}").expect(2, "<stdin>:1:22");
}

#[test]
fn a_plan_an_apply_and_a_rollback_warn_of_surprises_and_go_on() {
    let (_dev, url) = started();
    let quota = "limits: {rpm: {capacity: 60, reset: never}}";
    let planned = policy(&url, "plan - --json", quota);
    assert_eq!(planned.json()["warnings"][0]["path"], "limits.rpm");
    assert_eq!(planned.err, "");
    for (line, input, outcome, warning) in [
        ("plan -", quota, "Nothing was applied", "start full"),
        ("apply -", quota, "is at revision 2", "start full"),
        ("rollback", "", "is at revision 3", "may hold credit"),
    ] {
        let ran = policy(&url, line, input);
        let said = &ran.expect(0, outcome).err;
        assert!(
            said.starts_with("warning: limits.rpm: ") && said.contains(warning),
            "{ran:?}"
        );
    }
    assert_eq!(policy(&url, "apply -", BAD).expect(0, "revision 4").err, "");
}

#[test]
fn a_rollback_names_the_entities_that_stay_and_how_to_remove_them() {
    let (dev, url) = started();
    policy(&url, "apply -", BAD).expect(0, "is at revision 2");
    assert_eq!(
        policy(&url, "rollback --dry-run --json", "").json()["kept"],
        json!([r#"entities["new.one"]"#])
    );
    policy(&url, "rollback", "")
        .expect(0, "6/min -> 60/min")
        .expect(0, "`rollback 1 --prune`");
    assert_eq!(dev.get("/v1/default/entity?id=new.one").0, 200);
    policy(&url, "rollback 1 --prune", "").expect(0, "is at revision 3");
    assert_eq!(dev.get("/v1/default/entity?id=new.one").0, 404);
    let history = policy(&url, "history --json --limit 3", "").json();
    let revisions = Vec::from_iter(
        history["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| &entry["revision"]),
    );
    assert_eq!(revisions, [3, 3, 2]);
}

fn patch(dev: &Dev, id: &str, patch: &str) {
    let path = format!("/v1/default/entity?id={id}");
    assert_eq!(dev.send("PATCH", &path, "Host: localhost", patch).0, 200);
}

#[test]
fn an_edit_outlasts_rollbacks_that_rewrite_its_record() {
    let (dev, url) = started();
    let named = |name| {
        format!(
            "plans: {{free: {{}}, pro: {{}}}}\nentities: {{acme: {{plan: free, name: {name}}}}}"
        )
    };
    let acme = || dev.get("/v1/default/entity?id=acme").1;
    for name in ["A", "B"] {
        policy(&url, "apply - --prune", &named(name)).expect(0, "Applied");
    }
    patch(&dev, "acme", r#"{"plan": "pro"}"#);
    for (line, name) in [("rollback", "A"), ("rollback", "B"), ("rollback 2", "A")] {
        policy(&url, line, "").expect(0, "is at revision");
        assert_eq!(acme(), json!({"plan": "pro", "name": name}), "{line}");
        policy(&url, "plan -", &named("A")).expect(0, "overwrites an edit");
    }

    // Once it is overwritten, the key is the policy's again.
    policy(&url, "apply -", &named("A")).expect(0, "pro -> free");
    let upgraded = named("A").replace("plan: free", "plan: pro");
    let planned = policy(&url, "plan - --json", &upgraded).json();
    assert_eq!(planned["changes"][0]["to"], "pro");
    assert_ne!(planned["changes"][0]["overwrites_edit"], true);
}

#[test]
fn a_rollback_undoes_its_revision_key_by_key_and_spares_edits() {
    let (dev, url) = started();
    let good = "entities: {a: {name: x, shards: 2}, b: {shards: 2}, gone: {}, omitted: {name: x}, plain: {}}";
    let bad = "shards: 3\nentities: {a: {name: x, shards: 3}, b: {shards: 3}, gone: {shards: 3}, plain: {limits: {l: {rate: 1/s}}}}";
    for document in [good, bad] {
        policy(&url, "apply - --prune", document).expect(0, "Applied");
    }
    for (id, edit) in [
        ("a", r#"{"name": "y"}"#),
        ("b", r#"{"shards": 4}"#),
        ("omitted", r#"{"name": "y"}"#),
    ] {
        patch(&dev, id, edit);
    }
    dev.send(
        "DELETE",
        "/v1/default/entity?id=gone",
        "Host: localhost",
        "",
    );
    let rolled = policy(&url, "rollback --json", "").json();
    assert_eq!(
        rolled["spared"],
        json!([
            "entities.b.shards",
            "entities.gone",
            "entities.omitted.name"
        ])
    );
    assert_eq!(rolled["overwrite_count"], 0);
    assert_eq!(
        policy(&url, "get", "").json(),
        json!({"entities": {"a": {"name": "y", "shards": 2}, "b": {"shards": 4}, "omitted": {"name": "y"}, "plain": {}}})
    );
    policy(&url, "plan -", good)
        .expect(0, "~ entities.b.shards: 4 -> 2  (overwrites an edit)\n")
        .expect(0, "would overwrite");
}

#[test]
fn a_rollback_spares_an_edit_that_the_bad_revision_only_carried_along() {
    let (dev, url) = started();
    policy(
        &url,
        "apply -",
        "limits: {rpm: {rate: 60/min}}\nentities: {u: {name: starter}}",
    )
    .expect(0, "revision 2");
    patch(&dev, "u", r#"{"name": "pro"}"#);
    let bad = policy(&url, "get", "").out.replace("60/min", "6/min");
    policy(&url, "apply -", &bad).expect(0, "Applied 1 change.");
    policy(&url, "rollback", "")
        .expect(0, "Restored revision 2: 1 change.")
        .expect(0, "Left as edited since: entities.u.name.");
    assert_eq!(dev.get("/v1/default/entity?id=u").1["name"], "pro");
}

#[test]
fn an_apply_shows_an_edit_that_came_after_its_plan_before_it_overwrites_it() {
    let dev = Arc::new(Dev::start(&[]));
    let url = gateway(&dev, |dev, _| {
        patch(dev, "new.one", r#"{"shards": 5}"#);
        (504, String::new())
    });
    let applied = policy(&url, "apply -", BAD);
    let said = &applied.expect(0, "5 -> 2  (overwrites an edit)").err;
    assert!(said.contains("edited meanwhile"), "{said}");
}

#[test]
fn a_diff_takes_revisions_and_files_and_needs_a_server_only_for_revisions() {
    let (_dev, url) = started();
    policy(&url, "diff 1 -", BAD)
        .expect(0, "~ limits.rpm.rate: 60/min -> 6/min\n")
        .expect(0, "4 changes from revision 1 to -.");
    assert_eq!(
        policy(&url, "diff current 1 --json", "").json()["changes"],
        json!([])
    );
    policy(&url, "diff 1 9", "").expect(2, "no revision 9");
    policy(&url, "diff - -", "").expect(2, "only one side");
    policy(&url, "diff - 1", "shards: many").expect(2, "<stdin>:1:9");
    let file = std::env::temp_dir().join(format!("weir-diff-{}.yaml", std::process::id()));
    std::fs::write(&file, "shards: 2").unwrap();
    let refusing = mock(|_| (500, String::new()));
    let words = ["policy", "diff", file.to_str().unwrap(), "-", "--json"];
    let compared = weir(&words, &[("WEIR_URL", &refusing)], "shards: 3");
    std::fs::remove_file(&file).unwrap();
    assert_eq!(
        compared.json()["changes"],
        json!([{"path": "shards", "from": 2, "to": 3}])
    );
}

#[test]
fn a_rollback_that_would_strand_an_entity_says_to_prune() {
    let (_dev, url) = started();
    policy(
        &url,
        "apply -",
        "plans: {pro: {shards: 2}}\nentities: {acme: {plan: pro}}",
    )
    .expect(0, "revision 2");
    policy(&url, "rollback", "").expect(2, "`rollback 1 --prune`");
}

#[test]
fn an_apply_that_is_cut_off_after_moving_the_revision_finishes() {
    let dev = Arc::new(Dev::start(&[]));
    let url = gateway(&dev, |_, forward| {
        forward();
        (504, r#"{"message": "Endpoint request timed out"}"#.into())
    });
    assert!(
        policy(&url, "apply -", GOOD)
            .expect(0, "is at revision 1")
            .err
            .contains("Interrupted")
    );
}

#[test]
fn a_retry_does_not_overwrite_what_someone_else_applied_meanwhile() {
    let dev = Arc::new(Dev::start(&[]));
    let url = gateway(&dev, |dev, _| {
        assert_eq!(
            dev.send("PUT", "/v1/default/policy", "Host: localhost", BAD)
                .0,
            200
        );
        (504, String::new())
    });
    policy(&url, "apply -", GOOD).expect(2, "revision-mismatch");
    policy(&url, "get", "").expect(0, "\"6/min\"");
}

#[test]
fn a_policy_is_sent_as_bytes_so_that_the_largest_fits_a_lambda_request() {
    let url = mock(|request| {
        if request.contains("content-type: application/octet-stream\r\n") {
            let plan = json!({"revision": 1, "dry_run": true, "change_count": 0, "changes": []});
            (200, plan.to_string())
        } else {
            (413, r#"{"message": "Request Entity Too Large"}"#.into())
        }
    });
    policy(&url, "plan -", GOOD).expect(0, "0 changes");
}

#[test]
fn the_changes_are_counted_for_a_released_server_that_gives_no_count() {
    let plan = json!({"revision": 1, "dry_run": true, "changes": [{"path": "shards", "to": 2}]});
    let url = mock(move |_| (200, plan.to_string()));
    policy(&url, "plan -", GOOD).expect(0, "1 change to revision 1");
}

#[test]
fn history_goes_on_past_an_empty_page() {
    let entry = json!({"at": "2027-03-01T10:00:00.000Z", "action": "apply-policy", "revision": 4, "principal": "ada"});
    let url = mock(move |request| match request.contains("cursor=c") {
        false => (200, json!({"items": [], "next": "c"}).to_string()),
        true => (200, json!({"items": [entry], "next": null}).to_string()),
    });
    policy(&url, "history", "").expect(0, "ada");
}

#[test]
fn a_plan_says_when_the_server_cut_its_changes() {
    let url = mock(|request| {
        let count = if request.contains("prune=true") {
            90_001
        } else {
            90_000
        };
        (
            200,
            json!({"revision": 1, "dry_run": true, "change_count": count, "changes": [{"path": "shards", "to": 2}]})
                .to_string(),
        )
    });
    policy(&url, "plan -", GOOD)
        .expect(0, "89,999 more. The list was cut")
        .expect(0, "90,000 changes")
        .expect(0, "omits");
    let plan = policy(&url, "plan - --json", GOOD).json();
    assert_eq!(
        (&plan["change_count"], &plan["kept_is_cut"]),
        (&json!(90_000), &json!(true))
    );
}
