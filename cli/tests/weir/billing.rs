//! Statements, calendars, refusals, alerts and balances, against `weir dev`, whose clock starts on 1 March 2027.

use serde_json::{Value, json};

use crate::server::Dev;
use crate::user::{Ran, weir};

const RULES: &str = "
decimals: { usd: 6 }
limits: { rpm: { rate: 600/min } }
resources:
  chat: { counts_toward: [spend], prices: { usd: { tokens: 2.50/1M } } }
  spend: { limits: { rpm: null, budget: { unit: usd, capacity: 500, reset: billing } } }
";

struct Weir(Dev);

impl Weir {
    fn start(entities: &str) -> Self {
        let weir = Self(Dev::start(&[]));
        weir.apply(entities, "");
        weir
    }

    fn apply(&self, entities: &str, query: &str) {
        self.put_policy(&format!("{RULES}entities: {{ {entities} }}"), query);
    }

    fn put_policy(&self, policy: &str, query: &str) {
        let host = format!("Host: {}", self.0.address);
        let path = format!("/v1/default/policy{query}");
        let (status, reply) = self.0.send("PUT", &path, &host, policy);
        assert_eq!(status, 200, "{reply}");
    }

    /// `line` is split at spaces.
    fn run(&self, line: &str) -> Ran {
        let url = format!("http://{}", self.0.address);
        weir(
            &Vec::from_iter(line.split(' ').chain(["--url", &url])),
            &[],
            "",
        )
    }

    fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).expect(0, "").json()
    }

    fn record(&self, entity: &str, tokens: u64) {
        let body = json!({"entity": entity, "resource": "chat", "consume": {"tokens": tokens}});
        assert_eq!(self.0.post("/v1/default/record", &body.to_string()).0, 200);
    }

    fn wait_hours(&self, hours: u64) {
        let body = json!({"advance_ms": hours * 3_600_000}).to_string();
        assert_eq!(self.0.post("/_dev/clock", &body).0, 200);
    }

    fn aggregate(&self) {
        assert_eq!(self.0.post("/_dev/stream", "{}").0, 200);
    }

    /// `customer: entity tokens, ...` for each statement.
    fn tokens(&self, line: &str) -> Vec<String> {
        let printed = self.json(line);
        let list = printed["items"].as_array().cloned();
        let summary = |statement: Value| {
            let lines = statement["lines"].as_array().unwrap().iter();
            let lines: Vec<_> = lines
                .filter(|line| line["unit"] == "tokens")
                .map(|line| format!("{} {}", line["entity"], line["amount"]))
                .collect();
            format!("{}: {}", statement["entity"], lines.join(", ")).replace('"', "")
        };
        list.unwrap_or(vec![printed])
            .into_iter()
            .map(summary)
            .collect()
    }
}

#[test]
fn a_statement_counts_each_request_once_in_the_customers_own_period() {
    let weir = Weir::start(
        "acme: { name: Acme, billing: { day: 15, tz: Asia/Kolkata } }, team: { parent: acme },
         key: { parent: team, billing: { day: 3 } }, apart: { parent: acme, cascade: false }, idle: {}",
    );
    weir.record("key", 9);
    // To 23:30 on the 14th in Kolkata, and then past midnight.
    weir.wait_hours(13 * 24 + 8);
    weir.record("key", 90);
    weir.wait_hours(1);
    weir.record("key", 1_000_000);
    weir.record("apart", 200_000);
    weir.record("acme", 2);
    weir.record("=stranger", 7);
    weir.aggregate();

    assert_eq!(weir.tokens("statement acme"), ["acme: key 99"]);
    assert_eq!(
        weir.tokens("statement acme --period 2027-02"),
        ["acme: key 99"]
    );
    weir.run("statement acme --period current")
        .expect(0, "OPEN");
    weir.wait_hours(31 * 24);
    assert_eq!(
        weir.tokens("statement --all --period 2027-03"),
        [
            "=stranger: =stranger 7",
            "acme: acme 2, apart 200000, key 1000000",
            "idle: "
        ]
    );
    assert_eq!(weir.tokens("statement team"), ["team: key 1000000"]);
    let statement = weir.json("statement acme");
    assert_eq!(statement["money"], json!({"usd": 3.000005}));
    assert_eq!(statement["totals"]["requests"], 3);
    assert_eq!(statement["open"], false);
    weir.run("statement acme")
        .expect(0, "from 2027-03-15 00:00 to 2027-04-15 00:00 Asia/Kolkata")
        .expect(0, "2.500000")
        .expect(0, "Total cost: 3.000005 usd");
    let march = "2027-03-01T00:00:00Z,2027-04-01T00:00:00Z";
    let line =
        format!(r#""'=stranger",{march},closed,"'=stranger","chat",usd,0.000018,true,{march}"#);
    let csv = weir.run("statement --all --csv --bom");
    assert!(csv.expect(0, &line).out.starts_with("\u{feff}customer,"));
}

#[test]
fn usage_stays_with_the_customer_whose_child_made_it() {
    let weir = Weir::start(
        "a: {}, b: {}, declared: { parent: a }, pruned: { parent: a }, undone: { parent: a }",
    );
    let keys = ["declared", "pruned", "undone", "deleted", "joined", "leaf"];
    let use_all = |tokens| {
        weir.wait_hours(1);
        keys.iter().for_each(|key| weir.record(key, tokens));
        weir.wait_hours(1);
    };
    let edit = |line: &str| {
        weir.run(&format!("entity {line}")).expect(0, "");
    };
    weir.wait_hours(1);
    edit("set deleted parent=a");
    edit("set team parent=a");
    edit("set leaf parent=team");
    edit("set undone parent=b");
    use_all(1);
    edit("delete deleted");
    edit("set joined parent=b");
    edit("set team parent=b");
    weir.apply(
        "a: {}, b: {}, declared: { parent: b }, undone: { parent: a }",
        "?prune=true",
    );
    use_all(20);
    weir.wait_hours(31 * 24);
    edit("delete leaf");
    weir.aggregate();

    let all = weir.tokens("statement --all");
    assert_eq!(
        all,
        [
            "a: declared 1, deleted 1, leaf 1, pruned 1, undone 20",
            "b: declared 20, joined 20, leaf 20, undone 1",
            "deleted: deleted 20",
            "joined: joined 1",
            "pruned: pruned 20",
        ]
    );
    assert_eq!(weir.tokens("statement a"), all[..1]);
    assert_eq!(weir.tokens("statement b"), all[1..2]);
    weir.run("statement a").expect(0, "until Mar 1");
}

#[test]
fn many_keys_are_read_together_and_no_other_customers() {
    let keys: Vec<_> = (10..70).map(|n| format!("k{n}: {{ parent: a }}")).collect();
    let weir = Weir::start(&format!(
        "a: {{ billing: {{ day: 28 }} }}, b: {{}}, {}",
        keys.join(", ")
    ));
    for (entity, tokens) in [("k69", 1), ("b", 20), ("k10", 300), ("stranger", 4000)] {
        weir.record(entity, tokens);
    }
    weir.aggregate();
    assert_eq!(
        weir.tokens("statement a --period current"),
        ["a: k10 300, k69 1"]
    );
    assert_eq!(
        weir.tokens("statement --all --period current"),
        ["a: k10 300, k69 1", "b: b 20", "stranger: stranger 4000"]
    );
}

#[test]
fn a_closed_period_is_not_printed_while_the_stream_is_behind() {
    let weir = Weir::start("acme: {}, key: { parent: acme }");
    weir.record("key", 1);
    weir.aggregate();
    weir.wait_hours(2);
    weir.record("key", 20);
    weir.run("statement acme --period current")
        .expect(0, "Incomplete");
    weir.run("usage").expect(0, "Incomplete");
    assert_eq!(weir.json("usage")["complete"], false);
    assert_eq!(weir.json("top --last 1d")["complete"], false);
    assert!(weir.run("usage --csv").err.contains("still being counted"));
    weir.wait_hours(31 * 24);
    for line in ["acme", "acme --csv", "--all --json"] {
        let ran = weir.run(&format!("statement {line}"));
        assert_eq!(ran.expect(2, "incomplete").out, "");
    }
    weir.aggregate();
    assert_eq!(weir.tokens("statement acme"), ["acme: key 21"]);
}

#[test]
fn usage_follows_a_zone_and_names_its_range() {
    let weir = Weir::start("acme: { billing: { day: 15 } }");
    weir.record("acme", 1);
    weir.wait_hours(9);
    weir.record("acme", 20);
    weir.aggregate();
    let day = "--from 2027-03-02 --to 2027-03-03 --tz Asia/Kolkata";
    let csv = weir.run(&format!(
        "usage acme chat {day} --window day --unit tokens --csv --bom"
    ));
    assert_eq!(
        csv.out,
        "\u{feff}start,end,entity,resource,unit,direct,consumed\r\n\
         2027-03-01T18:30:00Z,2027-03-02T18:30:00Z,\"acme\",\"chat\",tokens,20,20\r\n"
    );
    let by_default = weir.json(&format!("usage acme {day}"));
    assert_eq!(by_default["from"], "2027-03-01T18:30:00Z");
    assert_eq!(by_default["to"], "2027-03-02T18:30:00Z");
    let top = weir.json(&format!("top --unit tokens {day}"));
    assert_eq!(top["total"], 20);
    assert_eq!(top["from"], "2027-03-01T18:30:00.000Z");
    let month = weir.json("usage --month 2027-03 --tz America/New_York --window total");
    assert_eq!(month["from"], "2027-03-01T05:00:00Z");
    assert_eq!(month["to"], "2027-04-01T04:00:00Z");
    weir.run("usage acme --window billing --last 1h")
        .expect(0, "from 2027-02-15 00:00 to 2027-03-15 00:00 UTC");
}

#[test]
fn bad_input_is_named() {
    let weir = Weir::start("acme: {}");
    for (line, named) in [
        ("statement acme --period 2027-13", "2027-13"),
        ("statement acme --period 1950-01", "1950-01"),
        ("statement acme --period 2027-04", "2027-04 has not begun"),
        ("statement acme --period 2026-01", "2026-01 is too old"),
        ("statement --all --period 2020-01", "2020-01 is too old"),
        ("statement", "ENTITY"),
        ("statement acme --bom", "--csv"),
        ("usage --tz Mars/Olympus", "Mars/Olympus"),
        ("usage --chart --window total", "not by total"),
    ] {
        assert_eq!(weir.run(line).expect(2, named).out, "");
    }
    assert!(
        weir.run("statement acne")
            .err
            .contains("\"acne\" has no record")
    );
}

#[test]
fn refusals_alerts_and_balances_are_shown() {
    let weir = Weir(Dev::start(&[]));
    weir.put_policy(
        "resources:
           chat: { limits: { daily: { capacity: 3, reset: '@daily', alert_at: [100%] }, trial: { rate: 1/day, shadow: true } } }",
        "",
    );
    let acquire = |entity: &str, times| {
        let body = json!({"entity": entity, "resource": "chat"}).to_string();
        (0..times).for_each(|_| drop(weir.0.post("/v1/default/acquire", &body)));
    };
    weir.run("alerts").expect(0, "No alerts");
    weir.run("explain steady chat")
        .expect(0, "alerts at 100% used");
    acquire("flooder", 9);
    acquire("steady", 2);
    weir.wait_hours(1);
    acquire("later", 1);
    weir.aggregate();

    let ranked = weir.json("top --refused --last 2h --limit 1");
    let rows = ranked["items"].as_array().unwrap().iter();
    let rows =
        rows.map(|row| json!([row["entity"], row["limit"], row["refused"], row["shadowed"]]));
    assert_eq!(
        Value::from_iter(rows),
        json!([["flooder", "daily", 6, 0], ["flooder", "trial", 0, 2]])
    );
    weir.run("top --refused --last 2h").expect(0, "steady");
    weir.run("top --refused --last 2h --resource other")
        .expect(0, "No refusals");
    weir.run("alerts")
        .expect(0, "flooder  chat      daily  100% used  0 requests");
    assert_eq!(weir.json("alerts steady")["items"], json!([]));
    weir.run("balances steady")
        .expect(0, "daily     1   3  requests  2027-03-02 00:00");
}
