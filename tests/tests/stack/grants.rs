//! The template's grants and roles allow what they should, and no more.

use std::collections::BTreeSet;

use crate::template::{resources, template, texts};
use serde_json::{Value, json};
use weir_api::{Grant, Route};
use weir_tests::{Fault, StoreCall, Weir};

const STAGE: &str =
    "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default";

/// As in IAM, a `*` matches any text, slashes included.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let Some(rest) = text.strip_prefix(head) else {
        return false;
    };
    (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| matches(tail, rest)))
}

fn any_matches(patterns: &Value, text: &str) -> bool {
    texts(patterns).iter().any(|pattern| matches(pattern, text))
}

/// The statements of the managed policy that an output names.
fn published(output: &str) -> Vec<Value> {
    let template = template();
    let policy = &template["Resources"][template["Outputs"][output]["Value"].as_str().unwrap()];
    policy["Properties"]["PolicyDocument"]["Statement"]
        .as_array()
        .unwrap()
        .clone()
}

pub fn role(name: &str) -> Vec<Value> {
    let role = template()["Resources"][name]["Properties"].take();
    assert_eq!(role["ManagedPolicyArns"], json!(["WriteLogs"]));
    let policies = role["Policies"].as_array().unwrap().iter();
    policies
        .flat_map(|policy| {
            policy["PolicyDocument"]["Statement"]
                .as_array()
                .unwrap()
                .clone()
        })
        .collect()
}

pub fn allows(statements: &[Value], (action, key): &(String, String)) -> bool {
    statements.iter().any(|statement| {
        let keys = &statement["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"];
        any_matches(&statement["Action"], &format!("dynamodb:{action}"))
            && (keys.is_null() || any_matches(keys, key))
    })
}

/// Each write's action and partition key. IAM sees a transaction as its members.
pub fn writes(calls: Vec<StoreCall>) -> Vec<(String, String)> {
    let write = |action: String, request: &Value| {
        let item = request.get("Key").unwrap_or(&request["Item"]);
        (action, item["pk"]["S"].as_str().unwrap().to_owned())
    };
    let each = |call: StoreCall| match call.request["TransactItems"].as_array() {
        None => vec![write(call.operation, &call.request)],
        Some(members) => {
            let members = members
                .iter()
                .flat_map(|member| member.as_object().unwrap());
            members
                .map(|(verb, request)| write(format!("{verb}Item"), request))
                .collect()
        }
    };
    calls
        .into_iter()
        .filter(StoreCall::is_write)
        .flat_map(each)
        .collect()
}

#[test]
fn each_grant_reaches_exactly_its_routes() {
    let grants = [
        (Grant::Decide, "DecidePolicyArn"),
        (Grant::Read, "ReadPolicyArn"),
        (Grant::Admin, "AdminPolicyArn"),
    ];
    for (grant, output) in grants {
        let statements = published(output);
        assert!(
            statements
                .iter()
                .all(|it| it["Effect"] == "Allow" && it["Action"] == "execute-api:Invoke")
        );
        // The end users' route never consults IAM.
        for route in Route::ALL
            .iter()
            .filter(|route| route.grants() != [Grant::EndUser])
        {
            for namespace in [
                "shop",
                "acquire",
                "check",
                "shop/acquire",
                "shop/check/",
                "GET/v1",
            ] {
                let arn = format!(
                    "{STAGE}/{}{}",
                    route.method(),
                    route.path().replace("{namespace}", namespace)
                );
                let reached = statements
                    .iter()
                    .any(|statement| any_matches(&statement["Resource"], &arn));
                assert_eq!(
                    reached,
                    route.grants().contains(&grant),
                    "{grant:?} and {arn}"
                );
            }
        }
    }
}

#[test]
fn the_gateway_has_every_route_and_all_but_the_end_users_need_iam() {
    let deployed = resources("AWS::ApiGatewayV2::Route");
    let seen = deployed.iter().map(|route| {
        let text = |field: &str| route[field].as_str().unwrap_or_default().to_owned();
        (
            text("RouteKey"),
            text("Target"),
            text("AuthorizationType") == "AWS_IAM",
        )
    });
    let wanted = Route::ALL.iter().map(|route| {
        (
            route.key(),
            format!("integrations/${{To{:?}}}", route.function()),
            route.grants() != [Grant::EndUser],
        )
    });
    assert_eq!(BTreeSet::from_iter(seen), BTreeSet::from_iter(wanted));
}

#[test]
fn the_library_has_the_acquire_roles_rights() {
    assert_eq!(published("LibraryPolicyArn"), role("AcquireRole"));
}

#[test]
fn the_server_has_the_rights_of_both_functions_and_may_describe_its_own_stack() {
    let mut wanted = role("AdminRole");
    for statement in role("AcquireRole") {
        let keys =
            texts(&statement["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]);
        let is_covered = texts(&statement["Action"]).iter().all(|action| {
            let action = action.trim_start_matches("dynamodb:");
            keys.iter()
                .all(|key| allows(&wanted, &(action.into(), key.to_string())))
        });
        if !is_covered {
            wanted.push(statement);
        }
    }
    wanted.push(json!({"Effect": "Allow", "Action": "cloudformation:DescribeStacks", "Resource": "arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*"}));
    assert_eq!(published("ServePolicyArn"), wanted);
}

#[tokio::test(start_paused = true)]
async fn the_acquire_role_can_decide_but_cannot_write_policy_entities_blocks_or_audit() {
    let weir = Weir::new().await;
    let role = role("AcquireRole");
    weir.policy("{limits: {rpm: {rate: 9/min}}, entities: {ada: {shards: 2}}}")
        .await;
    weir.post("block", json!({"entity": "eve"}))
        .await
        .expect(200);
    weir.post("unblock", json!({"entity": "eve"}))
        .await
        .expect(200);
    let administered = writes(weir.wire.take_calls());
    for kind in ["policy#", "entity#", "audit#"] {
        assert!(
            administered.iter().any(|(_, key)| key.starts_with(kind)),
            "no {kind} in {administered:?}"
        );
    }
    for (_, key) in administered {
        for action in [
            "PutItem",
            "UpdateItem",
            "DeleteItem",
            "BatchWriteItem",
            "PartiQLUpdate",
        ] {
            assert!(
                !allows(&role, &(action.into(), key.clone())),
                "{action} on {key:?}"
            );
        }
    }

    let lease = weir
        .post("acquire", json!({"entity": "ada"}))
        .await
        .expect(201)["lease"]
        .clone();
    weir.post(
        "settle",
        json!({"lease": lease, "consumed": {"requests": 2}}),
    )
    .await
    .expect(200);
    let too_much = json!({"entity": "ada", "consume": {"requests": 9}});
    for _ in &weir.instances {
        weir.post("acquire", too_much.clone()).await.expect(429);
        weir.wait(2000);
    }
    weir.post("acquire", too_much).await.expect(429);
    let decided = writes(weir.wire.take_calls());
    assert!(decided.iter().any(|(_, key)| key.starts_with("refusals#")));
    assert!(
        !decided.is_empty() && decided.iter().all(|write| allows(&role, write)),
        "{decided:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn connecting_is_three_reads_that_every_role_may_make_and_ends_whatever_the_table_does() {
    let weir = Weir::new().await;
    let store = weir.wire.store(&weir.engine);
    for fault in [
        None,
        Some(Fault::Denied),
        Some(Fault::Down),
        Some(Fault::Silent),
    ] {
        weir.wire.fail_when(move |_| fault);
        let began = tokio::time::Instant::now();
        store.connect().await;
        assert!(began.elapsed().as_secs() <= 2, "{fault:?}");

        let [call, second, third] = &weir.wire.take_calls()[..] else {
            panic!("not three calls under {fault:?}")
        };
        assert_eq!([&second.request, &third.request], [&call.request; 2]);
        assert!(!call.is_write());
        let read = (
            call.operation.clone(),
            call.request["Key"]["pk"]["S"].as_str().unwrap().to_owned(),
        );
        for role in resources("AWS::IAM::Role") {
            let statements = role["Policies"][0]["PolicyDocument"]["Statement"]
                .as_array()
                .unwrap();
            assert!(allows(statements, &read), "{read:?} and {role}");
        }
    }
}
