//! API Gateway's events, through the code that the Lambda functions run.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_api::{Grant, Route};
use weir_http::{GatewayEvent, problem};
use weir_tests::{Reply, Weir};

const ACQUIRE: &str = include_str!("../../../events/gateway-acquire.json");
const ME_ACQUIRE: &str = include_str!("../../../events/gateway-me-acquire.json");
const PUT_POLICY: &str = include_str!("../../../events/gateway-put-policy.json");
const USAGE: &str = include_str!("../../../events/gateway-usage.json");

async fn invoke(weir: &Weir, event: &str) -> Reply {
    let event: GatewayEvent = serde_json::from_str(event).unwrap();
    let reply = serde_json::to_value(event.answer(|call| weir.handle(call)).await).unwrap();
    let mut response =
        http::Response::builder().status(reply["statusCode"].as_u64().unwrap() as u16);
    for (name, value) in reply["headers"].as_object().unwrap() {
        response = response.header(name, value.as_str().unwrap());
    }
    response
        .body(reply["body"].as_str().unwrap().to_owned())
        .unwrap()
        .into()
}

fn edited(event: &str, edit: impl FnOnce(&mut Value)) -> String {
    let mut event = serde_json::from_str(event).unwrap();
    edit(&mut event);
    event.to_string()
}

#[tokio::test(start_paused = true)]
async fn the_sample_events_set_a_limit_meet_it_and_read_the_usage() {
    let weir = Weir::new().await;
    invoke(&weir, PUT_POLICY).await.expect(200);
    assert_eq!(
        invoke(&weir, ACQUIRE)
            .await
            .expect(201)
            .header("x-ratelimit-remaining"),
        Some("0")
    );
    assert_eq!(
        invoke(&weir, ACQUIRE)
            .await
            .expect_problem(429, "quota-exceeded")
            .header("retry-after"),
        Some("60")
    );
    weir.stream().await;
    let usage = invoke(&weir, USAGE).await.expect(200);
    assert_eq!(usage["items"][0]["start"], "2027-03-01T00:00:00Z");
    assert_eq!(usage["items"][0]["consumed"], json!({"requests": 1}));
}

#[tokio::test(start_paused = true)]
async fn the_caller_comes_from_the_request_context() {
    let weir = Weir::new().await;
    assert_eq!(
        invoke(&weir, ME_ACQUIRE).await["limits"][0]["entity"],
        "account:u-42"
    );
    let anonymous = edited(ME_ACQUIRE, |event| {
        event["requestContext"]["authorizer"].take();
        event["headers"]["x-forwarded-for"] = "203.0.113.9".into();
    });
    assert_eq!(
        invoke(&weir, &anonymous).await["limits"][0]["entity"],
        "ip:192.0.2.10"
    );

    let mut principal = None;
    let event: GatewayEvent = serde_json::from_str(ACQUIRE).unwrap();
    let note = async |call: weir_http::RoutedRequest| {
        principal = call.caller.principal;
        problem(404, "not-found", "")
    };
    event.answer(note).await;
    assert_eq!(
        principal.as_deref(),
        Some("arn:aws:sts::111122223333:assumed-role/shop/api")
    );
}

#[tokio::test(start_paused = true)]
async fn only_what_the_gateway_matched_chooses_the_route_and_namespace() {
    let weir = Weir::new().await;
    let in_namespace = |namespace: &str| {
        edited(ACQUIRE, |event| {
            event["pathParameters"]["namespace"] = namespace.into()
        })
    };
    invoke(&weir, &in_namespace("shop"))
        .await
        .expect_problem(404, "no-policy")
        .naming("shop");
    invoke(&weir, &in_namespace("shop/../default"))
        .await
        .expect_problem(400, "invalid-request");
    invoke(
        &weir,
        &edited(ACQUIRE, |event| event["routeKey"] = "$default".into()),
    )
    .await
    .expect_problem(404, "not-found");
    invoke(&weir, "{}").await.expect_problem(404, "not-found");
}

#[tokio::test(start_paused = true)]
async fn each_function_refuses_the_others_routes() {
    let weir = Weir::new().await;
    let instance = &weir.instances[0];
    let event = |json| serde_json::from_str::<GatewayEvent>(json).unwrap();
    let put = event(PUT_POLICY)
        .answer(|call| instance.deciding.handle(call))
        .await;
    let acquire = event(ACQUIRE)
        .answer(|call| instance.administering.handle(call))
        .await;
    assert_eq!(
        [put, acquire].map(|reply| json!(reply)["statusCode"].clone()),
        [404, 404]
    );
    assert_eq!(weir.wire.take_calls().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn odd_headers_queries_and_bodies_get_an_answer() {
    let weir = Weir::new().await;
    let odd = r#""a b": "x", "": "", "x-nul": "\u0000", "x-half": "\ud800", "x-none": null, "x-é": [1], "accept""#;
    invoke(
        &weir,
        &ACQUIRE
            .replace(r#""accept""#, odd)
            .replace("curl/", r"\udc00"),
    )
    .await
    .expect(201);
    invoke(
        &weir,
        &edited(ACQUIRE, |event| event["headers"] = Value::Null),
    )
    .await
    .expect(201);
    let unreadable = edited(PUT_POLICY, |event| {
        event["headers"]["if-match"] = "\"0\"\n".into()
    });
    invoke(&weir, &unreadable).await.expect(412);
    invoke(
        &weir,
        &edited(USAGE, |event| {
            event["rawQueryString"] = "entity=a <b> `é%".into()
        }),
    )
    .await
    .expect(200);
    let garbled = edited(ACQUIRE, |event| event["isBase64Encoded"] = true.into());
    invoke(&weir, &garbled)
        .await
        .expect_problem(400, "invalid-request")
        .naming("base64");
}

#[test]
fn the_template_has_each_route_on_its_function_and_behind_iam() {
    // A route's properties end where the next resource's type begins.
    let template = include_str!("../../../template.yaml");
    let resources = template
        .split(" Type: AWS::")
        .filter(|text| text.starts_with("ApiGatewayV2::Route\n"));
    let value = |text: &str, label: &str, ends: &[char]| {
        let after = text
            .split_once(label)
            .unwrap_or_else(|| panic!("no {label} in {text}"))
            .1;
        after
            .trim_start_matches('"')
            .split(ends)
            .next()
            .unwrap()
            .to_owned()
    };
    let deployed: BTreeMap<_, _> = resources
        .map(|text| {
            let iam = value(text, "AuthorizationType: ", &['}', ',', '\n']) == "AWS_IAM";
            (
                value(text, "RouteKey: ", &['"', '\n']),
                (value(text, "integrations/${To", &['}']), iam),
            )
        })
        .collect();
    let served = |route: &Route| {
        (
            route.key(),
            (
                format!("{:?}", route.function()),
                route.grants() != [Grant::EndUser],
            ),
        )
    };
    assert_eq!(deployed, Route::ALL.iter().map(served).collect());
}
