//! What the dashboard and the alarms name is really printed, and a flood does not flood the log.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::template::{resources, texts};
use serde_json::{Value, json};
use weir_http::Telemetry;
use weir_tests::{Fault, Setup, Weir, logged};

const POLICY: &str = "
on_unavailable: allow
units: [tokens]
limits: { daily: { rate: 2/day } }
resources: { chat: { prices: { usd: { tokens: 3 } }, limits: { trial: { rate: 1/day, shadow: true } } } }
entities: { wide: { shards: 4, limits: { daily: { capacity: 400, reset: '@daily', alert_below: [400] } } } }
";

/// The time between an instance's reports.
const INTERVAL_MS: i64 = 5000;

/// The words of Logs Insights that the dashboard uses, and its name for a sum. Any other word is a field.
const SYNTAX: [&str; 12] = [
    "filter",
    "and",
    "stats",
    "sum",
    "as",
    "total",
    "by",
    "sort",
    "desc",
    "limit",
    "fields",
    "@timestamp",
];

/// One instance that reports as the acquire function does.
struct Rig {
    weir: Weir,
    printed: RefCell<Vec<Value>>,
}

impl Rig {
    async fn new() -> Self {
        let mut weir = Weir::start(Setup {
            policy: Some(POLICY.into()),
            instances: 1,
            ..Setup::default()
        })
        .await;
        let telemetry = Telemetry::new("test".into());
        weir.instances[0].deciding = weir.instances[0].deciding.clone().reporting_to(telemetry);
        Self {
            weir,
            printed: RefCell::default(),
        }
    }

    async fn acquire(&self, entity: &str) -> u16 {
        let request = json!({"entity": entity, "resource": "chat", "consume": {"tokens": 7}});
        self.post(request).await
    }

    async fn post(&self, request: Value) -> u16 {
        let (reply, lines) = logged(self.weir.post("acquire", request)).await;
        self.printed.borrow_mut().extend(lines);
        reply.status
    }

    fn take(&self) -> Vec<Value> {
        self.printed.take()
    }

    /// Prompts a report with a call that is no decision, and gives all that was printed.
    async fn report(&self) -> Vec<Value> {
        self.weir.wait(INTERVAL_MS);
        assert_eq!(self.post(json!({})).await, 400);
        self.take()
    }
}

/// What both functions print in a run with every kind of answer.
async fn eventful_run() -> Vec<Value> {
    let rig = Rig::new().await;
    for (entity, status) in [("ada", 201), ("ada", 201), ("ada", 429), ("wide", 201)] {
        assert_eq!(rig.acquire(entity).await, status);
    }
    for (fault, status) in [
        (Fault::Down, 201),
        (Fault::Denied, 500),
        (Fault::Throttled, 503),
    ] {
        rig.weir.wire.fail(fault);
        assert_eq!(rig.acquire(&format!("{fault:?}")).await, status);
    }
    rig.weir.wire.mend();
    [rig.report().await, rig.weir.stream().await].concat()
}

fn total(lines: &[Value], field: &str) -> u64 {
    lines.iter().filter_map(|line| line[field].as_u64()).sum()
}

/// A metric's name, and its dimensions' names.
type Metric = (String, BTreeSet<String>);

fn metric<'a>(name: &str, dimensions: impl IntoIterator<Item = &'a str>) -> Metric {
    (
        name.into(),
        dimensions.into_iter().map(String::from).collect(),
    )
}

fn published(lines: &[Value]) -> BTreeSet<Metric> {
    let mut metrics = BTreeSet::new();
    for line in lines
        .iter()
        .filter(|line| line["_aws"]["CloudWatchMetrics"][0]["Namespace"] == "Weir")
    {
        let group = &line["_aws"]["CloudWatchMetrics"][0];
        for set in group["Dimensions"].as_array().unwrap() {
            assert!(
                texts(set)
                    .iter()
                    .all(|dimension| line[dimension].is_string()),
                "{line}"
            );
            for name in group["Metrics"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["Name"].as_str().unwrap())
            {
                assert!(
                    line[name].is_number() || line[name][0].is_number(),
                    "{line}"
                );
                metrics.insert(metric(name, texts(set)));
            }
        }
    }
    metrics
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    text.split_once(start)?.1.split(end).next()
}

/// The metric of Weir's, if any, in one row of a chart.
fn charted(row: &[Value]) -> Option<Metric> {
    if let Some(search) = row[0]["expression"].as_str() {
        let dimensions =
            between(search, "{Weir,", '}').expect("an expression is a search of Weir's metrics");
        return Some(metric(
            between(search, "MetricName=\"", '"').unwrap(),
            dimensions.split(','),
        ));
    }
    let words = Vec::from_iter(row.iter().filter_map(Value::as_str));
    (!words[0].starts_with("AWS/")).then(|| {
        assert_eq!(words[0], "Weir");
        metric(words[1], words[2..].iter().copied().step_by(2))
    })
}

/// Whether one line passes a query's filter and has all the fields that the query names.
fn answers(line: &Value, query: &str) -> bool {
    let query = query
        .strip_prefix("SOURCE '${Logs}' | filter ")
        .expect("a query filters the stack's log");
    let passes = query
        .split(" | ")
        .next()
        .unwrap()
        .split(" and ")
        .all(|test| {
            let [field, operator, value] = test.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{test}")
            };
            (line[field] == value.trim_matches('\'')) == (operator == "=")
        });
    let is_field = |word: &&str| word.starts_with(char::is_alphabetic) && !SYNTAX.contains(word);
    passes
        && query
            .split([' ', ',', '(', ')'])
            .filter(is_field)
            .all(|field| !line[field].is_null())
}

/// What the dashboard and the alarms name, and `lines` lack.
fn missing(lines: &[Value]) -> Vec<String> {
    let body = resources("AWS::CloudWatch::Dashboard").remove(0)["DashboardBody"].take();
    let dashboard: Value = serde_json::from_str(body.as_str().unwrap()).unwrap();
    let mut named = BTreeSet::new();
    let mut missing = vec![];
    for panel in dashboard["widgets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|widget| &widget["properties"])
    {
        match panel["query"].as_str() {
            Some(query) if lines.iter().any(|line| answers(line, query)) => {}
            Some(_) => missing.push(panel["title"].as_str().unwrap().to_owned()),
            None => {
                let rows = panel["metrics"].as_array().unwrap().iter();
                named.extend(rows.filter_map(|row| charted(row.as_array().unwrap())));
            }
        }
    }
    for alarm in resources("AWS::CloudWatch::Alarm") {
        let mut row = vec![alarm["Namespace"].clone(), alarm["MetricName"].clone()];
        row.extend(
            alarm["Dimensions"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|it| [&it["Name"], &it["Value"]])
                .cloned(),
        );
        named.extend(charted(&row));
    }
    missing.extend(
        named
            .difference(&published(lines))
            .map(|(name, _)| name.clone()),
    );
    missing
}

#[tokio::test(start_paused = true)]
async fn every_metric_and_log_field_that_is_watched_is_printed() {
    assert_eq!(missing(&eventful_run().await), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn log_events_have_the_released_fields_and_types() {
    let lines = eventful_run().await;
    let first = |event: &str| lines.iter().find(|line| line["event"] == event).unwrap();
    assert_eq!(
        *first("refused"),
        json!({"event": "refused", "namespace": "default", "entity": "ada", "resource": "chat", "refusals": 1})
    );
    assert_eq!(
        *first("consumed"),
        json!({
            "event": "consumed", "namespace": "default", "entity": "ada", "resource": "chat",
            "unit": "requests", "amount": 2,
        })
    );
    let failed = first("request-failed");
    assert_eq!(
        *failed,
        json!({
            "level": "ERROR", "event": "request-failed", "cause": failed["cause"].as_str().unwrap(), "status": 500,
            "route": "POST /v1/{namespace}/acquire", "namespace": "default", "principal": null,
        })
    );
}

#[tokio::test(start_paused = true)]
async fn a_renamed_metric_dimension_or_field_is_noticed() {
    let printed = Value::from(eventful_run().await).to_string();
    for (word, noticed) in [
        ("Degraded", "Degraded"),
        ("Resource", "Consumed"),
        ("Spent", "Spent"),
        ("Shadowed", "Shadowed"),
        ("shadowed", "Most shadowed"),
        ("refused", "Most refused"),
        ("cause", "Latest failures"),
    ] {
        let renamed = printed.replace(word, &format!("x{word}"));
        assert_eq!(
            missing(&serde_json::from_str::<Vec<Value>>(&renamed).unwrap()),
            [noticed]
        );
    }
    let renamed = printed.replace("refusals", "xrefusals");
    assert_eq!(
        missing(&serde_json::from_str::<Vec<Value>>(&renamed).unwrap()),
        ["Most refused", "Most shadowed"]
    );
}

#[tokio::test(start_paused = true)]
async fn each_answer_is_counted_once_and_no_entity_is_a_dimension() {
    let lines = eventful_run().await;
    let names = [
        "Admitted",
        "Refused",
        "Degraded",
        "Errors",
        "Unavailable",
        "Shards",
    ];
    assert_eq!(names.map(|name| total(&lines, name)), [3, 1, 1, 1, 1, 4]);
    assert_eq!(
        ["Shadowed", "Spent"].map(|name| total(&lines, name)),
        [1, 3 * 7 * 3]
    );
    let top = lines.iter().find(|line| line["unit"] == "tokens").unwrap();
    assert_eq!(
        (&top["entity"], &top["amount"]),
        (&json!("ada"), &json!(14))
    );
    let dimensions = BTreeSet::from_iter(
        published(&lines)
            .into_iter()
            .flat_map(|(_, dimensions)| dimensions),
    );
    assert_eq!(Vec::from_iter(dimensions), ["Resource", "Stack", "Unit"]);
}

#[tokio::test(start_paused = true)]
async fn the_first_answer_after_a_quiet_spell_is_reported_at_once() {
    let rig = Rig::new().await;
    for (wait_ms, reported) in [(0, 1), (INTERVAL_MS - 1, 0), (1, 2), (3_600_000, 1)] {
        rig.weir.wait(wait_ms);
        rig.acquire("wide").await;
        assert_eq!(
            total(&rig.take(), "Admitted"),
            reported,
            "after {wait_ms} ms"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_refusals_prints_a_few_lines_and_the_heaviest_leads() {
    let rig = Rig::new().await;
    rig.weir
        .post("block", json!({"resource": "chat"}))
        .await
        .expect(200);
    rig.report().await;
    for number in 0..250 {
        assert_eq!(
            [
                rig.acquire(&format!("guest-{number}")).await,
                rig.acquire("zed \"}").await
            ],
            [403; 2]
        );
    }
    let lines = rig.report().await;
    assert_eq!((lines.len(), total(&lines, "Refused")), (11, 500));
    assert_eq!(lines[1]["entity"], "zed \"}");
    assert!(
        (245..=250).contains(&total(&lines[1..2], "refusals")),
        "{}",
        lines[1]
    );
    assert!((50..=100).contains(&lines[0]["Latency"].as_array().unwrap().len()));
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_failures_prints_each_cause_once() {
    let rig = Rig::new().await;
    rig.report().await;
    for (fault, status) in [(Fault::Denied, 500), (Fault::Throttled, 503)] {
        rig.weir.wire.fail(fault);
        for number in 0..20 {
            assert_eq!(rig.acquire(&format!("guest-{number}")).await, status);
        }
    }
    let lines = rig.report().await;
    assert_eq!(
        (
            lines.len(),
            total(&lines, "Errors"),
            total(&lines, "Unavailable")
        ),
        (3, 20, 20)
    );
    assert_eq!([&lines[1]["status"], &lines[2]["status"]], [500, 503]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_names_only_its_heaviest_consumers() {
    let rig = Rig::new().await;
    for tokens in 1..=30 {
        let request = json!({"entity": format!("guest-{tokens}"), "consume": {"tokens": tokens}});
        rig.weir.post("acquire", request).await.expect(201);
    }
    let lines = rig.weir.stream().await;
    let amounts = lines
        .iter()
        .filter(|line| line["unit"] == "tokens")
        .map(|line| &line["amount"]);
    assert_eq!(Vec::from_iter(amounts), [30, 29, 28, 27, 26]);
}

#[tokio::test(start_paused = true)]
async fn each_resource_has_a_dimension_value_of_its_own_that_cloudwatch_takes() {
    let longest = "é".repeat(128);
    let longest_encoded = format!("(encoded) {}", "%C3%A9".repeat(128));
    let expected = [
        ("GET /a b", "GET /a b"),
        ("caf%C3%A9", "caf%C3%A9"),
        ("café", "(encoded) caf%C3%A9"),
        ("cafè", "(encoded) caf%C3%A8"),
        (" ", "(encoded) %20"),
        ("  ", "(encoded) %20%20"),
        (&longest, &longest_encoded),
    ];
    let declared: Value = expected
        .iter()
        .map(|(resource, _)| (*resource, json!({})))
        .collect();
    let policy = json!({"limits": {"rpm": {"rate": "9/min"}}, "resources": declared});
    let weir = Weir::with_policy(&policy.to_string()).await;
    for (resource, value) in expected {
        weir.post("acquire", json!({"entity": "ada", "resource": resource}))
            .await
            .expect(201);
        let lines = weir.stream().await;
        assert_eq!(
            Vec::from_iter(lines.iter().filter_map(|line| line["Resource"].as_str())),
            [value]
        );
    }
}
