//! Concurrency, credit, money, rolling limits, lockouts, shadow limits and child plans, through the real binary.

use serde_json::json;

use crate::server::{Dev, scratch};
use crate::user::{Ran, mock, weir};

const POLICY: &str = r#"
decimals: { usd: 6, gold: 9 }
resources:
  chat:
    counts_toward: [spend]
    prices: { usd: { input_tokens: 2.50/1M, output_tokens: 10/1M } }
    limits:
      streams: { concurrent: 2, timeout: 2min }
      trial: { rate: 1/min, shadow: true }
  spend: { limits: { budget: { unit: usd, capacity: 0.5, reset: "@monthly" } } }
  login: { limits: { failures: { capacity: 2, rolling: 16min, lockout: 1h } } }
  shop: { limits: { wallet: { unit: gold, capacity: 0, reset: never } } }
plans:
  team: { child_plan: team-key, resources: { chat: { limits: { streams: null, trial: null } } } }
  team-key: { resources: { chat: { prices: { usd: { output_tokens: 8/1M } } } } }
entities:
  acme: { plan: team }
  key-1: { parent: acme }
  key-2: { parent: acme, plan: team-key, prices: { usd: null } }
"#;

struct Weir(Dev);

impl Weir {
    fn start() -> Self {
        let weir = Self(Dev::start(&[]));
        weir.feed("policy apply -", POLICY).expect(0, "revision 1");
        weir
    }

    fn feed(&self, line: &str, input: &str) -> Ran {
        let url = format!("http://{}", self.0.address);
        weir(
            &Vec::from_iter(line.split(' ')),
            &[("WEIR_URL", &url)],
            input,
        )
    }

    fn run(&self, line: &str) -> Ran {
        self.feed(line, "")
    }

    #[track_caller]
    fn says(&self, status: i32, line: &str, parts: &[&str]) {
        let ran = self.run(line);
        for part in parts {
            ran.expect(status, part);
        }
    }

    fn lease(&self, line: &str) -> String {
        let ran = self.run(&format!("{line} --json"));
        ran.expect(0, "lease").json()["lease"]
            .as_str()
            .unwrap()
            .into()
    }

    fn advance(&self, seconds: u64) {
        let body = json!({"advance_ms": seconds * 1000}).to_string();
        assert_eq!(self.0.post("/_dev/clock", &body).0, 200);
    }
}

#[test]
fn a_renewed_lease_keeps_its_slot_and_a_bare_settle_frees_it() {
    let weir = Weir::start();
    let kept = weir.lease("acquire ada chat");
    let abandoned = weir.lease("acquire ada chat");
    weir.says(1, "acquire ada chat", &["retry in 1 s"]);
    weir.says(
        1,
        "explain ada chat",
        &[
            "next to time out: 2 at 2027-03-01T10:02:00",
            "until a lease is settled",
        ],
    );
    weir.advance(90);
    weir.says(
        0,
        &format!("renew {kept}"),
        &[
            "Renewed\n",
            "held until 2027-03-01T10:03:30",
            "Lease, until 2027-03-01T11:01:30",
        ],
    );
    weir.advance(60);
    weir.says(2, &format!("renew {abandoned}"), &["lease-expired"]);
    weir.says(0, "explain ada chat", &["1 of 2 left"]);
    weir.says(0, &format!("settle {kept}"), &["Settled"]);
    weir.says(0, "explain ada chat", &["2 of 2 left"]);
}

#[test]
fn also_is_all_or_nothing_and_is_settled_by_position() {
    let weir = Weir::start();
    weir.says(
        1,
        "acquire ada spend usd=0.1 --also bob shop gold=1",
        &["used up"],
    );
    weir.says(
        0,
        "check ada spend --also bob usd=0.5",
        &["Would be allowed", "bob"],
    );
    let lease = weir.lease("acquire ada spend usd=0.1 --also bob usd=0.2 --also cy spend usd=0.3");
    weir.says(
        0,
        &format!("settle {lease} usd=0.15 --also --also usd=0.05"),
        &["Settled"],
    );
    weir.says(0, "record cy spend --also cy usd=0.01", &["Recorded"]);
    weir.says(
        0,
        "explain ada spend --also bob --also cy",
        &[
            "0.35 of 0.5 left",
            "0.3 of 0.5 left",
            "0.44 of 0.5 left",
            "with 2 more",
        ],
    );
    weir.says(
        2,
        "acquire ada spend --also usd=1",
        &["starts with an entity"],
    );
    weir.says(
        2,
        "acquire ada spend usd=0.0000001",
        &["at most 6 decimal places"],
    );
    weir.says(2, "acquire ada spend requests=1.5", &["whole number"]);
}

#[test]
fn a_wallet_is_used_up_until_it_has_credit_and_credit_can_be_taken_back() {
    let weir = Weir::start();
    let top_up = |flags: &str| weir.run(&format!("top-up ada shop --limit wallet {flags}"));
    weir.says(
        1,
        "acquire ada shop gold=0.5",
        &["Refused: used up", "wallet"],
    );
    weir.says(1, "check ada shop gold=0.5 --json", &["\"used-up\""]);
    weir.says(
        1,
        "explain ada shop gold=0.5",
        &["no wait helps", "top it up"],
    );
    top_up("--amount 1200.25 --expires never").expect(
        0,
        "by 1,200.25.\nIt is credit that never expires.\nRemaining: 1,200.25\n",
    );
    top_up("--amount 2 --expires 30d").expect(0, "credit until 2027-03-31T10:00:00");
    top_up("--amount 1 --expires 2027-04-02").expect(0, "Remaining: 1,203.25");
    weir.says(0, "acquire ada shop gold=0.5", &["1,202.75 is credit"]);
    weir.says(
        0,
        "explain ada shop",
        &[
            "1,202.75 left; set by",
            "1.5 is credit that expires 2027-03-31T10:00:00",
            "1,200.25 is credit that never expires",
        ],
    );
    top_up("--amount -5000")
        .expect(0, "Took back 1,202.75 of the 5,000 asked")
        .expect(0, "Remaining: 0");
    top_up("--amount 1 --expires 2020-01-01").expect(2, "must be after now");
    top_up("--amount 1 --expires soon").expect(2, "write reset, never");
}

#[test]
fn a_quota_shows_its_credit_beside_its_allowance() {
    let weir = Weir::start();
    weir.says(
        1,
        "explain ada spend usd=2",
        &["never fits", "given credit"],
    );
    weir.says(
        0,
        "top-up ada spend --limit budget --amount 19.99 --expires never",
        &["Remaining: 20.49"],
    );
    weir.says(0, "acquire ada spend usd=2", &["18.49 is credit"]);
    weir.says(0, "reset ada spend", &["spend"]);
    weir.says(
        0,
        "explain ada spend",
        &[
            "18.99 left, of 0.5 and its credit",
            "18.49 is credit that never expires",
        ],
    );
}

#[test]
fn a_top_up_for_a_period_is_not_added_twice() {
    let weir = Weir::start();
    let line = "top-up ada shop --limit wallet --amount 2 --idempotency-key k --expires";
    weir.says(0, &format!("{line} 1d"), &["Remaining: 2"]);
    weir.advance(1);
    weir.says(2, &format!("{line} 1d"), &["Nothing more was added"]);
    weir.says(
        0,
        &format!("{line} 2027-03-02T10:00:00Z"),
        &["already", "Remaining then: 2"],
    );
}

#[test]
fn the_advice_to_retry_a_top_up_names_its_instant() {
    let url = mock(|_| (502, "{}".into()));
    let line = format!("top-up ada --limit l --amount 2 --expires 1d --url {url}");
    weir(&Vec::from_iter(line.split(' ')), &[], "").expect(2, "and make it --expires 2");
}

#[test]
fn a_lock_and_a_shadow_limit_show_in_decisions_and_explanations() {
    let weir = Weir::start();
    weir.says(0, "acquire ada login requests=2", &["Allowed"]);
    weir.says(
        1,
        "explain ada login",
        &[
            "next to come back: 2 at 2027-03-01T10:16:00",
            "an acquire now locks it for 1h",
        ],
    );
    weir.says(
        1,
        "acquire ada login",
        &[
            "retry in 3,600 s",
            "\"login\" is locked until 2027-03-01T11:00:00",
        ],
    );
    weir.says(
        1,
        "explain ada login",
        &["is locked until 2027-03-01T11:00:00", "fits in 1h"],
    );
    weir.says(
        0,
        "acquire ada chat",
        &["requests  shadow\n", "slots are held until"],
    );
    weir.says(0, "explain ada chat", &["shadow, so it does not refuse"]);
    weir.says(0, "acquire ada chat", &["exceeded, but shadow"]);
}

#[test]
fn explain_says_where_the_plan_came_from_and_what_the_request_costs() {
    let weir = Weir::start();
    let parts = [
        "plan team-key is the child_plan of team, the plan of \"acme\"",
        "price: 2.5 usd for 1,000,000 input_tokens",
        "price: 8 usd for 1,000,000 output_tokens",
        "the request comes to 0.003303 usd",
    ];
    weir.says(
        0,
        "explain key-1 chat input_tokens=1001 output_tokens=100",
        &parts,
    );
    let own = weir.run("explain key-2 chat input_tokens=1001");
    own.expect(0, "plan team-key");
    assert!(
        !own.out.contains("child_plan") && !own.out.contains("price"),
        "{own:?}"
    );
}

#[test]
fn no_amount_passes_through_a_float() {
    let weir = Weir::start();
    for _ in 0..11 {
        weir.says(0, "record ada shop gold=999999.999999999", &["Recorded"]);
    }
    weir.says(0, "record bob shop gold=1e-9", &["Recorded"]);
    assert_eq!(weir.0.post("/_dev/stream", "{}").0, 200);
    for (line, exact) in [
        ("usage", "10,999,999.99999999 gold"),
        (
            "usage --csv",
            "gold,10999999.999999989,10999999.999999989\r\n",
        ),
        ("usage --json", "\"gold\":10999999.999999989"),
        ("usage --json", "\"gold\":0.000000001"),
        (
            "usage ada shop --chart --unit gold",
            "10,999,999.999999989  ████",
        ),
        ("top --unit gold", "0.000000001    0.0%"),
        ("top --unit gold --json", "\"direct\": 10999999.999999989"),
        ("check bob shop --json", "\"remaining\": -0.000000001"),
        (
            "top-up cy shop --limit wallet --amount 0.000000002 --expires never --json",
            "\"added\": 0.000000002",
        ),
        ("explain cy shop --json", "\"credits\": 0.000000002"),
        ("audit cy", "amount=0.000000002"),
        ("audit cy --json", "\"amount\":0.000000002"),
        (
            "entity set cy limits.w.unit=gold limits.w.reset=never limits.w.capacity=0.000000003",
            "capacity: 0.000000003",
        ),
        ("entity get cy", "\"capacity\": 0.000000003"),
        ("entity list --json", "\"capacity\":0.000000003"),
    ] {
        let ran = weir.run(line);
        assert!(
            ran.out.contains(exact),
            "weir {line} lacks {exact}: {ran:?}"
        );
    }
}

#[test]
fn validate_puts_each_kind_in_words() {
    let expected = r#"Units
  gold: 9 decimal places
  usd: 6 decimal places

Resource "chat"
  streams: 2 requests at once
    held until settled, or for 2 minutes unless renewed
  trial: 1 request every minute, up to 1 at once
    shadow: counts as if enforced, but never refuses
  price: 2.5 usd for 1,000,000 input_tokens
  price: 10 usd for 1,000,000 output_tokens

Resource "login"
  failures: 2 requests in any 16 minutes
    a refusal locks it for 1 hour

Resource "shop"
  wallet: only the gold topped up, with no resets
"#;
    let validate = |policy| weir(&["policy", "validate", "-"], &[], policy);
    validate(POLICY)
        .expect(0, expected)
        .expect(
            0,
            "Plan \"team\"\n  a child that names no plan is on plan \"team-key\"\n",
        )
        .expect(0, "Entity \"key-2\"\n  prices in usd: removed\n");
    validate("{limits: {r: {rate: 1/s}}, plans: {visitor: {metered: false}}}")
        .expect(0, "Plan \"visitor\"\n  not metered: leaves no usage\n");
    validate("{limits: {r: {rate: 1/s}}, plans: {big: {prefetch: true}}}").expect(
        0,
        "Plan \"big\"\n  prefetch: a busy process may decide from memory\n",
    );
    let halved = "decimals: {usd: 2}
limits:
  pace: {unit: usd, rate: 1/min, schedule: [{cron: '* * * * SAT', scale: 0.125}]}
  trial: {capacity: 1000, reset: never}";
    validate(halved)
        .expect(0, "0.125 usd every minute, up to 0.12 at once")
        .expect(0, "1,000 requests in all, with no resets");
    let findings = weir(&["policy", "validate", "-", "--json"], &[], POLICY).json();
    assert_eq!(findings["decimals"], json!({"gold": 9, "usd": 6}));
    assert_eq!(
        findings["prices"][0]["path"],
        "resources.chat.prices.usd.input_tokens"
    );
    assert_eq!(findings["child_plans"][0]["child_plan"], "team-key");
}

#[test]
fn a_load_on_each_kind_is_admitted_as_the_ideal_says() {
    let weir = Weir::start();
    weir.says(
        0,
        "top-up buyer-1 shop --limit wallet --amount 0.3 --expires never",
        &["Topped up"],
    );
    weir.says(0, "acquire busy chat", &["Allowed"]);
    for (request, admitted, shadowed) in [
        ("idle chat", 2, 1),
        ("busy chat", 1, 1),
        ("rich chat output_tokens=30000", 1, 0),
        ("thief login", 2, 0),
        ("thief login", 0, 0),
        ("buyer shop gold=0.1 --keys 2", 3, 0),
    ] {
        let ran = weir.run(&format!("load {request} --rate 20 --for 400ms --json"));
        let report = ran.expect(0, "ideal").json();
        let counts = json!([
            report["outcomes"]["admitted"],
            report["ideal"],
            report["ideal_shadowed"]
        ]);
        assert_eq!(
            counts,
            json!([admitted, admitted, shadowed]),
            "{request}: {report}"
        );
    }
    weir.says(
        0,
        "load solo chat --rate 2 --for 1s",
        &["Shadow limits would have refused 1 of those admitted, against an ideal of 1"],
    );
}

#[test]
fn the_example_that_dev_prints_is_admitted() {
    let file = scratch("kinds-example");
    for policy in [
        POLICY,
        "limits: {streams: {concurrent: 1}}",
        "decimals: {usd: 2}\nlimits: {wallet: {unit: usd, capacity: 0, reset: never}}",
        "resources: {a: {limits: {wallet: {capacity: 0, reset: never}}}, b: {limits: {n: {capacity: 1, rolling: 1h}}}}",
    ] {
        std::fs::write(&file, policy).unwrap();
        let dev = Dev::start(&["--policy", &file]);
        let body = dev.curl.split('\'').nth(1).unwrap();
        assert_eq!(dev.post("/v1/default/acquire", body).0, 201, "{policy}");
    }
}
