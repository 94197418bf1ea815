//! The deciding commands and their client, through the real binary.

use serde_json::Value;

use crate::server::Dev;
use crate::user::{Ran, admitted, mock, mock_with_header, weir};

fn started() -> (Dev, impl Fn(&str) -> Ran) {
    let dev = Dev::start(&[]);
    let url = format!("http://{}", dev.address);
    let policy =
        "limits: {tpm: {unit: tokens, rate: 1000/min}}\nentities: {mallory: {mode: disabled}}";
    weir(&["policy", "apply", "-", "--url", &url], &[], policy).expect(0, "revision 1");
    (dev, move |line: &str| {
        weir(&Vec::from_iter(line.split(' ')), &[("WEIR_URL", &url)], "")
    })
}

fn left(run: &impl Fn(&str) -> Ran) -> Value {
    run("check alice chat --json").json()["limits"][0]["remaining"].take()
}

#[test]
fn a_lease_is_settled_or_released_and_a_keyed_record_counts_once() {
    let (_dev, run) = started();
    let lease = || run("acquire alice chat tokens=300 --lease-ttl 60 --json").json();
    let first = lease();
    assert_eq!(first["lease_expires_at"], "2027-03-01T10:01:00.000Z");
    run(&format!(
        "settle {} tokens=450",
        first["lease"].as_str().unwrap()
    ))
    .expect(0, "Settled");
    run(&format!("release {}", lease()["lease"].as_str().unwrap())).expect(0, "Released");
    assert_eq!(left(&run), 550);
    run("record alice chat tokens=600 --idempotency-key k").expect(0, "Recorded\n");
    run("record alice --resource chat tokens=600 --idempotency-key k").expect(0, "changed nothing");
    assert_eq!(left(&run), -50);
}

#[test]
fn the_exit_status_tells_refused_from_failed() {
    let (_dev, run) = started();
    run("acquire alice tokens=1000").expect(0, "Allowed");
    run("acquire alice tokens=500").expect(1, "Refused: retry in 30 s");
    run("check alice tokens=500").expect(1, "Would be refused");
    run("acquire bob tokens=1001 --json").expect(1, "exceeds-capacity");
    run("acquire mallory").expect(1, "mallory");
    run("acquire bob cats=1").expect(2, "unknown-unit");
    run("acquire bob tokens=-1").expect(2, "UNIT=AMOUNT");
    run("acquire bob tokens=1 tokens=2").expect(2, "twice");
    run("release nonsense").expect(2, "invalid-lease");
}

#[test]
fn a_gateways_own_refusal_is_a_failure_and_cannot_drive_the_terminal() {
    for (status, advice) in [(403, "add --stack"), (429, "throttling")] {
        let url = mock(move |_| (status, r#"{"message": "No\u001b[2J"}"#.into()));
        let ran = weir(&["acquire", "alice", "--url", &url], &[], "");
        ran.expect(2, advice);
        assert!(!ran.err.contains('\x1b'));
    }
}

#[test]
fn a_stack_is_looked_up_and_both_calls_are_signed() {
    let signed =
        |request: &str, service| request.contains(&format!("/eu-north-1/{service}/aws4_request"));
    let api = mock(move |request| {
        match signed(request, "execute-api") && request.starts_with("POST /v1/shop/check") {
            true => (200, admitted().to_string()),
            false => (403, "{}".into()),
        }
    });
    let output = |key, value| {
        format!("<member><OutputValue>{value}</OutputValue><OutputKey>{key}</OutputKey></member>")
    };
    let outputs = output("TableName", "weir") + &output("ApiUrl", &api);
    let found = format!(
        "<DescribeStacksResponse><DescribeStacksResult><Stacks><member><StackName>prod</StackName>\
         <Outputs>{outputs}</Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>"
    );
    let missing = "<ErrorResponse><Error><Type>Sender</Type><Code>ValidationError</Code>\
                   <Message>It doesn&apos;t exist</Message></Error></ErrorResponse>";
    let aws = mock(move |request| {
        if signed(request, "cloudformation") && request.contains("StackName=prod") {
            (200, found.clone())
        } else {
            (400, missing.into())
        }
    });
    let env = [
        ("AWS_ENDPOINT_URL", &*aws),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ];
    let check = |flags: &[&str]| {
        weir(
            &[&["check", "a", "-n", "shop", "--region=eu-north-1"], flags].concat(),
            &env,
            "",
        )
    };
    check(&["--stack", "prod"]).expect(0, "Would be allowed");
    check(&["--stack", "other"]).expect(2, "It doesn't exist");
    check(&["--stack", "other", "--url", &api]).expect(0, "Would be allowed");
    check(&["--url", &api]).expect(2, "not signed");
    check(&["--stack", "prod", "--profile", "absent"]).expect(2, "no AWS credentials");
}

#[test]
fn a_loopback_server_is_called_directly_and_needs_no_certificates() {
    let (dev, _) = started();
    let proxy = mock(|_| (502, "{}".into()));
    let env = [
        ("HTTP_PROXY", &*proxy),
        ("ALL_PROXY", &*proxy),
        ("SSL_CERT_FILE", "/dev/null"),
    ];
    let url = format!("http://{}", dev.address);
    weir(&["check", "alice", "--url", &url], &env, "").expect(0, "Would be allowed");
}

#[test]
fn a_redirect_is_not_followed() {
    let (dev, _) = started();
    let location = format!("Location: http://{}/v1/default/check", dev.address);
    let url = mock_with_header(location, |_| (307, String::new()));
    weir(&["check", "alice", "--url", &url], &[], "").expect(2, "status 307");
}

#[test]
fn completions_know_the_commands() {
    weir(&["completions", "bash"], &[], "").expect(0, "rollback");
}
