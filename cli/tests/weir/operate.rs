//! The operator's commands, run as a user runs them, against `weir dev`.

use serde_json::{Value, json};

use crate::{server::Dev, user::weir};

const POLICY: &str = r#"
limits: { rpm: { rate: 60/min } }
resources:
  chat:
    counts_toward: [spend]
    limits: { daily: { unit: tokens, capacity: 1000, reset: "0 0 * * *" } }
  spend:
    limits: { rpm: null, budget: { unit: tokens, capacity: 50000, reset: billing } }
  night:
    limits: { rpm: { rate: 60/min, schedule: [{ cron: "* 9-17 * * *", scale: 0 }] } }
plans:
  pro: { limits: { rpm: { rate: 600/min } } }
entities:
  acme: { plan: pro, shards: 4, billing: { day: 15, tz: Europe/Oslo } }
  key-1: { parent: acme }
"#;

struct Weir(Dev);

impl Weir {
    fn start() -> Self {
        let dev = Dev::start(&[]);
        assert_eq!(
            dev.send(
                "PUT",
                "/v1/default/policy",
                &format!("Host: {}", dev.address),
                POLICY
            )
            .0,
            200
        );
        Self(dev)
    }

    /// Standard output, then standard error. `line` is split at spaces.
    fn feed(&self, status: i32, line: &str, input: &str) -> String {
        let url = format!("http://{}", self.0.address);
        let ran = weir(
            &Vec::from_iter(line.split(' ').chain(["--url", &url])),
            &[],
            input,
        );
        assert_eq!(ran.status, status, "weir {line}: {ran:?}");
        ran.out + &ran.err
    }

    fn run(&self, line: &str) -> String {
        self.feed(0, line, "")
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    fn says(&self, status: i32, line: &str, parts: &[&str]) {
        let text = self.feed(status, line, "");
        parts
            .iter()
            .for_each(|part| assert!(text.contains(part), "weir {line} lacks {part:?}:\n{text}"));
    }

    fn record(&self, entity: &str, tokens: u64) {
        let body = json!({"entity": entity, "resource": "chat", "consume": {"tokens": tokens}});
        assert_eq!(self.0.post("/v1/default/record", &body.to_string()).0, 200);
    }

    fn advance(&self, hours: u64) {
        assert_eq!(
            self.0
                .post(
                    "/_dev/clock",
                    &json!({"advance_ms": hours * 3_600_000}).to_string()
                )
                .0,
            200
        );
    }

    /// Lets the cached rules expire.
    fn refresh(&self) {
        self.advance(1);
    }

    fn aggregate(&self) {
        assert_eq!(self.0.post("/_dev/stream", "{}").0, 200);
    }
}

#[test]
fn an_entity_is_put_changed_listed_and_deleted() {
    let weir = Weir::start();
    weir.feed(0, "entity put a&b=c -", "parent: acme\nname: Two");
    weir.says(
        0,
        "entity set a&b=c plan=pro shards=2 metadata.crm=42 name=null",
        &["+ plan: pro", "- name"],
    );
    weir.feed(0, "entity patch a&b=c -", r#"{"mode": "bypass"}"#);
    let record = json!({"parent": "acme", "plan": "pro", "shards": 2, "metadata": {"crm": "42"}, "mode": "bypass"});
    assert_eq!(weir.json("entity get a&b=c"), record);
    let children = weir.json("entity list --parent acme");
    assert_eq!(
        Vec::from_iter(
            children["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| &row["id"])
        ),
        ["a&b=c", "key-1"]
    );
    weir.says(2, "entity set a&b=c plan=gold", &["gold"]);
    weir.says(2, "entity delete acme", &["acme"]);
    weir.run("entity delete a&b=c");
    weir.says(2, "entity get a&b=c", &["a&b=c"]);
}

#[test]
fn a_list_of_many_pages_is_one_table_or_one_document() {
    let weir = Weir::start();
    let entities: serde_json::Map<_, _> = (0..1005)
        .map(|n| (format!("e{n:04}"), json!({"name": "x"})))
        .collect();
    let host = format!("Host: {}", weir.0.address);
    let policy = json!({"entities": entities}).to_string();
    assert_eq!(weir.0.send("PUT", "/v1/many/policy", &host, &policy).0, 200);
    assert_eq!(
        weir.json("entity list --namespace many")["items"]
            .as_array()
            .unwrap()
            .len(),
        1005
    );
    assert_eq!(
        weir.run("entity list --namespace many").lines().count(),
        1006
    );
}

#[test]
fn a_block_goes_by_the_servers_clock_and_is_explained_lifted_and_audited() {
    let weir = Weir::start();
    weir.says(2, "block --for 1h", &["--all"]);
    weir.says(
        0,
        "block acme --for 1h --reason flood",
        &["until 2027-03-01T11:00:00"],
    );
    weir.says(0, "blocks", &["acme", "flood"]);
    weir.says(1, "explain key-1 chat", &["\"acme\" is blocked", "flood"]);
    weir.says(2, "unblock acme --resource chat", &["weir blocks"]);
    weir.run("unblock acme");
    weir.says(
        1,
        "explain key-1 chat",
        &["A recent change has not reached"],
    );
    weir.refresh();
    weir.says(0, "explain key-1 chat", &["Admitted"]);
    assert_eq!(weir.json("explain key-1 chat")["change_pending"], false);
    weir.run("block --all --resource chat --until 2027-03-02");
    weir.refresh();
    weir.says(1, "explain anyone chat", &["every entity is blocked"]);
    weir.run("unblock --all --resource chat");
    weir.run("rotate-key");
    weir.says(0, "audit acme", &["unblock", "local", "flood"]);
    let newest = weir.json("audit --limit 2");
    let actions = newest["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["action"]);
    assert_eq!(Vec::from_iter(actions), ["rotate-key", "unblock"]);
}

#[test]
fn explain_with_no_resource_shows_the_whole_customer() {
    let weir = Weir::start();
    weir.record("key-1", 1000);
    weir.feed(1, "acquire key-1 chat tokens=5", "");
    weir.run("top-up acme spend --limit budget --amount 70 --expires 2027-06-01");
    for block in [
        "acme --resource night",
        "--all --resource images",
        "stranger",
    ] {
        weir.run(&format!("block {block}"));
    }
    // A later decision writes the refusal counts.
    assert_eq!(
        weir.0.post("/_dev/clock", r#"{"advance_ms": 11000}"#).0,
        200
    );
    weir.run("check key-1");
    let parts = [
        "Customer \"key-1\", no plan\n  parent: \"acme\", plan pro\n",
        "\"acme\" is blocked on \"night\"",
        "every entity is blocked on \"images\"",
        "daily (tokens): 0 of 1,000 left; resets 2027-03-02 00:00 UTC",
        "70 is credit that expires 2027-06-01",
        "daily of \"key-1\" on \"chat\" refused 1",
        "Admitted",
    ];
    weir.says(0, "explain key-1", &parts);
    let json = weir.json("explain key-1");
    assert_eq!(json["blocks"], json!([]));
    assert_eq!(json["other_limits"][0]["resource"], "chat");
    let customer = &json["customer"];
    assert_eq!(customer["blocks"].as_array().unwrap().len(), 2);
    assert_eq!(customer["parents"][0]["plan"], "pro");
    assert_eq!(customer["credits"][0]["amount"], 70);
    assert!(weir.json("explain key-1 chat")["customer"].is_null());
    weir.says(0, "explain nobody", &["no plan, no record"]);
}

#[test]
fn balances_that_are_cut_short_say_so() {
    let weir = Weir::start();
    let resources = Vec::from_iter((0..300).map(|number| format!("r{number}: {{}}")));
    let policy = format!(
        "limits: {{ r: {{ rate: 5/min }} }}\nresources: {{ {} }}",
        resources.join(", ")
    );
    weir.feed(0, "policy apply - --prune", &policy);
    weir.says(0, "balances u", &["Not all are shown"]);
    weir.says(0, "explain u", &["Not all are shown"]);
}

#[test]
fn explain_names_each_limit_its_source_and_the_cause_of_a_refusal() {
    let weir = Weir::start();
    let parts = [
        "parent of \"key-1\", plan pro, 4 shards",
        "set by plan pro",
        "shared budget",
        "day 15 in Europe/Oslo",
    ];
    weir.says(0, "explain key-1 chat tokens=10", &parts);
    weir.says(
        0,
        "explain key-1 requests=2",
        &["on \"default\"", "requests=2", "\"acme\" on \"chat\""],
    );
    weir.says(
        1,
        "explain key-1 chat tokens=1001",
        &["never fits", "daily"],
    );
    weir.says(
        1,
        "explain solo night",
        &["is closed during the window \"* 9-17 * * *\"", "wait 8h"],
    );
    weir.says(2, "explain solo chat tokns=1", &["tokns"]);
    weir.run("entity set acme mode=disabled");
    weir.says(
        0,
        "explain key-1 chat",
        &["mode disabled", "A recent change has not reached"],
    );
    weir.refresh();
    weir.says(1, "explain key-1 chat", &["\"acme\" is disabled"]);
}

#[test]
fn debt_is_mended_by_a_reset_or_by_a_top_up_that_counts_once() {
    let weir = Weir::start();
    weir.record("solo", 1500);
    weir.says(1, "explain solo chat", &["500 tokens in debt", "wait 14h"]);
    weir.run("top-up solo chat --limit daily --amount 600 --idempotency-key ticket-7");
    weir.says(
        0,
        "top-up solo chat --limit daily --amount 600 --idempotency-key ticket-7",
        &["already"],
    );
    weir.run("top-up solo chat --limit daily --amount 5");
    weir.run("top-up solo chat --limit daily --amount 5");
    let left = || weir.json("explain solo chat")["buckets"][0]["limits"][0]["remaining"].clone();
    assert_eq!(left(), 110);
    weir.run("reset solo chat --limit daily");
    assert_eq!(left(), 1000);
}

#[test]
fn a_months_csv_keeps_direct_apart_and_ids_as_text() {
    let weir = Weir::start();
    weir.record("key-1", 100);
    weir.record("=1+1,\"x\"", 7);
    weir.advance(31 * 24);
    weir.record("key-1", 9000);
    weir.aggregate();
    let csv = weir.run("usage --month 2027-03 --resource chat --unit tokens --csv");
    let march = "2027-03-01T00:00:00Z,2027-04-01T00:00:00Z";
    let expected = [
        "start,end,entity,resource,unit,direct,consumed".into(),
        format!(r#"{march},"'=1+1,""x""","chat",tokens,7,7"#),
        format!(r#"{march},"acme","chat",tokens,0,100"#),
        format!(r#"{march},"key-1","chat",tokens,100,100"#),
    ];
    assert_eq!(csv, expected.join("\r\n") + "\r\n");
    weir.says(
        0,
        "usage --month 2027-03",
        &["Total direct: 2 requests, 107 tokens"],
    );
    weir.says(2, "usage --month 2027-13", &["2027-13"]);
}

#[test]
fn top_and_the_chart_count_each_request_once_and_no_id_steers_the_terminal() {
    let weir = Weir::start();
    weir.record("old", 900);
    weir.advance(3);
    weir.record("key-1", 100);
    weir.record("evil\u{202e}", 300);
    weir.aggregate();
    let top = weir.json("top --unit tokens");
    let ranks = top["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["entity"], row["direct"]]));
    assert_eq!(
        Value::from_iter(ranks),
        json!([["evil\u{202e}", 300], ["key-1", 100]])
    );
    let chart = weir.run("usage --last 6h --chart --unit tokens");
    let amounts = chart
        .lines()
        .filter(|line| line.starts_with("2027"))
        .map(|line| line.split_whitespace().nth(2));
    assert_eq!(Vec::from_iter(amounts.flatten()), ["900", "0", "0", "400"]);
    for line in [
        "top",
        "top --json",
        "usage",
        "usage --json",
        "explain evil\u{202e}",
        "block evil\u{202e}",
        "audit",
    ] {
        let text = weir.run(line);
        assert!(
            text.contains("202e") && !text.contains('\u{202e}'),
            "{line}: {text}"
        );
    }
}

#[test]
fn an_erasure_shows_its_plan_and_needs_consent() {
    let weir = Weir::start();
    weir.record("key-1", 5);
    weir.says(2, "entity erase acme --yes", &["\"key-1\"", "--children"]);
    let plan = [
        "2  entity records",
        "With 1 record below it",
        "revision 1 of the policy",
        "--yes",
    ];
    weir.says(2, "entity erase acme --children", &plan);
    weir.run("entity get key-1");

    weir.says(
        0,
        "entity erase acme --children --yes",
        &["Erased \"acme\""],
    );
    weir.says(0, "entity list", &["No entity records"]);
    weir.says(0, "entity erase acme --children", &["Nothing is stored"]);
    weir.says(0, "audit --action erase-entity", &["local", "entity_hash"]);
}

#[test]
fn a_deletion_takes_only_the_namespace_that_it_names() {
    let weir = Weir::start();
    weir.run("entity set ada name=Ada -n staging");
    weir.says(
        2,
        "namespace delete staging",
        &["1  entity record\n", "--yes"],
    );
    weir.says(
        0,
        "namespace delete staging --yes",
        &["Deleted namespace staging"],
    );
    weir.says(0, "entity list -n staging", &["No entity records"]);
    assert_eq!(
        weir.json("namespace delete staging"),
        json!({"removed": {}})
    );
    weir.run("entity get acme");
}
