//! The OpenAPI file says what the routes really take and answer.

use std::collections::{BTreeSet, HashSet};

use crate::schema_walk::{entries, follow, items, keys, offered};
use serde_json::{Value, json};
use weir_api::Route;
use weir_tests::{Fault, Reply, Weir};

/// A deployment whose every reply is held to the description that it serves.
struct Described {
    weir: Weir,
    api: Value,
    succeeded: HashSet<Route>,
    statuses: BTreeSet<String>,
}

impl Described {
    async fn new() -> Self {
        let weir = Weir::new().await;
        let mut api = weir.get("/openapi.json").await.expect(200).json;
        // Clients must accept a later version's fields, but this version may send only those described.
        for schema in api["components"]["schemas"]
            .as_object_mut()
            .unwrap()
            .values_mut()
        {
            if schema.get("properties").is_some() {
                schema["additionalProperties"] = false.into();
            }
        }
        Self {
            weir,
            api,
            succeeded: HashSet::new(),
            statuses: BTreeSet::new(),
        }
    }

    fn operation(&self, route: Route) -> &Value {
        &self.api["paths"][route.path()][route.method().to_lowercase()]
    }

    fn parameters(&self, route: Route, place: &str) -> Vec<Value> {
        let all = items(&self.operation(route)["parameters"])
            .map(|parameter| follow(&self.api, parameter));
        all.filter(|parameter| parameter["in"] == place)
            .cloned()
            .collect()
    }

    /// The JSON body's schema and example, or null.
    fn body(&self, route: Route) -> Value {
        let content = &follow(&self.api, &self.operation(route)["requestBody"])["content"];
        entries(content)
            .find(|(kind, _)| kind.ends_with("json"))
            .map_or(Value::Null, |(_, body)| body.clone())
    }

    fn example_query(&self, route: Route, without: &str) -> String {
        let pair = |parameter: &Value| {
            let name = parameter["name"].as_str().filter(|name| *name != without)?;
            Some(format!(
                "{name}={}&",
                parameter.get("example")?.to_string().trim_matches('"')
            ))
        };
        self.parameters(route, "query")
            .iter()
            .filter_map(pair)
            .collect()
    }

    async fn example(&mut self, route: Route) -> Reply {
        self.send(route, self.body(route)["example"].take()).await
    }

    async fn send(&mut self, route: Route, body: Value) -> Reply {
        self.call(route, &self.example_query(route, ""), &[], body)
            .await
    }

    async fn call(
        &mut self,
        route: Route,
        query: &str,
        headers: &[(&str, &str)],
        body: Value,
    ) -> Reply {
        let uri = format!("{}?{query}", route.path().replace("{namespace}", "default"));
        let reply = self
            .weir
            .call_with(route.method(), &uri, headers, &body.to_string())
            .await;
        let (api, status) = (&self.api, reply.status.to_string());
        let context = format!("{} answered {status} {}", route.key(), reply.json);
        let response = follow(api, &self.operation(route)["responses"][&status]);
        let schema = response["content"][reply.header("content-type").unwrap()]
            .get("schema")
            .expect(&context);
        assert_eq!(check(api, schema, &reply.json), Ok(()), "{context}");

        let mut unlisted = reply.headers.clone();
        for (name, header) in
            entries(&response["headers"]).map(|(name, header)| (name, follow(api, header)))
        {
            unlisted.remove(name);
            match reply
                .header(name)
                .map(|text| text.parse::<i64>().map_or(json!(text), Value::from))
            {
                Some(value) => assert_eq!(
                    check(api, &header["schema"], &value),
                    Ok(()),
                    "{name}: {context}"
                ),
                None => assert_ne!(header["required"], true, "{name}: {context}"),
            }
        }
        assert!(
            unlisted
                .keys()
                .all(|name| name == "content-type" || name == "cache-control"),
            "{unlisted:?}"
        );
        self.succeeded.extend((reply.status < 300).then_some(route));
        self.statuses.insert(status);
        reply
    }
}

fn check(api: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let whole = json!({"allOf": [schema], "components": {"schemas": api["components"]["schemas"]}});
    let validator = jsonschema::draft202012::options()
        .should_validate_formats(true)
        .build(&whole)
        .unwrap();
    validator.validate(value).map_err(|error| error.to_string())
}

fn detail(reply: &Reply) -> &str {
    reply["detail"].as_str().unwrap_or_default()
}

#[tokio::test(start_paused = true)]
async fn the_paths_and_methods_are_the_routes() {
    let api = Described::new().await.api;
    let described = entries(&api["paths"]).flat_map(|(path, item)| {
        let methods = keys(item).into_iter().filter(|key| *key != "parameters");
        methods.map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(
        described.collect::<BTreeSet<_>>(),
        Route::ALL.iter().map(|route| route.key()).collect()
    );
    assert_eq!(api["info"]["version"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test(start_paused = true)]
async fn every_reference_resolves_and_every_example_fits() {
    fn examples(api: &Value, node: &Value) -> usize {
        follow(api, node);
        let beside = node
            .get("example")
            .map(|example| (&node["schema"], example));
        let own = items(&node["examples"])
            .map(|example| (node, example))
            .chain(beside);
        let checked = own
            .map(|(schema, example)| check(api, schema, example).unwrap())
            .count();
        let children = items(node).chain(entries(node).map(|(_, child)| child));
        checked + children.map(|child| examples(api, child)).sum::<usize>()
    }
    let api = Described::new().await.api;
    assert!(examples(&api, &api) > Route::ALL.len());
}

#[tokio::test(start_paused = true)]
async fn each_route_takes_the_query_parameters_described() {
    let mut run = Described::new().await;
    for &route in Route::ALL {
        let (parameters, body) = (
            run.parameters(route, "query"),
            run.body(route)["example"].take(),
        );
        let names: Vec<_> = parameters
            .iter()
            .map(|parameter| parameter["name"].as_str().unwrap())
            .collect();
        let reply = run
            .call(route, "no-such=1", &[], body.clone())
            .await
            .expect(400);
        assert_eq!(
            offered(detail(&reply)),
            names.iter().copied().collect(),
            "{route:?}"
        );
        for (name, parameter) in names.into_iter().zip(&parameters) {
            let reply = run
                .call(route, &run.example_query(route, name), &[], body.clone())
                .await;
            assert_eq!(
                detail(&reply).contains("missing field"),
                parameter["required"] == true,
                "{route:?} {name}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_route_takes_the_body_fields_described() {
    let mut run = Described::new().await;
    let (api, unknown) = (run.api.clone(), json!({"no-such-key": 1}));
    for &route in Route::ALL {
        let (body, reply) = (run.body(route), run.send(route, unknown.clone()).await);
        assert_eq!(
            reply.status == 400,
            !body.is_null(),
            "{route:?} {}",
            reply.json
        );
        let schema = match route {
            Route::PatchEntity => &api["components"]["schemas"]["Entity"],
            _ if body.is_null() => continue,
            _ => follow(&api, &body["schema"]),
        };
        assert_eq!(
            offered(detail(&reply)),
            keys(&schema["properties"]),
            "{route:?}"
        );
        if let Some(also) = schema["properties"].get("also") {
            let mut nested = body["example"].clone();
            nested["also"] = json!([unknown]);
            let reply = run.send(route, nested).await;
            assert_eq!(
                offered(detail(&reply)),
                keys(&follow(&api, &also["items"])["properties"]),
                "{route:?}"
            );
        }
        for field in keys(&body["example"]) {
            let mut without = body["example"].clone();
            without.as_object_mut().unwrap().remove(field);
            let missed = detail(&run.send(route, without).await).contains("missing field");
            assert_eq!(
                missed,
                items(&schema["required"]).any(|name| name == field),
                "{route:?} {field}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn real_replies_of_every_route_and_status_fit() {
    use Route::*;
    let mut run = Described::new().await;
    for route in [
        PutPolicy,
        PutEntity,
        PatchEntity,
        Check,
        Record,
        MeAcquire,
        MeCheck,
        Balances,
        Block,
        Blocks,
        Unblock,
        Reset,
        TopUp,
    ] {
        assert!(run.example(route).await.status < 300, "{route:?}");
    }
    let lease = json!({"lease": run.example(Acquire).await["lease"]});
    run.send(Renew, lease.clone()).await.expect(200);
    run.send(Settle, lease.clone()).await.expect(200);
    run.send(Release, lease).await.expect(409);
    let lease = json!({"lease": run.example(Acquire).await["lease"]});
    run.send(Release, lease).await.expect(200);
    let lease = json!({"lease": run.example(Acquire).await["lease"]});
    run.weir.wait(2 * 3_600_000);
    run.send(Settle, lease).await.expect(410);
    run.example(Settle).await.expect(400);

    let limits = json!({
        "wallet": {"capacity": 0, "reset": "never"},
        "streams": {"concurrent": 1},
        "trial": {"capacity": 0, "rolling": "1h", "shadow": true},
    });
    run.call(PutEntity, "id=prepaid", &[], json!({"limits": limits}))
        .await
        .expect(200);
    run.weir.wait(weir_tests::POLICY_DELAY_MS);
    let prepaid = json!({"entity": "prepaid"});
    run.send(Acquire, prepaid.clone()).await.expect(402);
    run.send(Check, prepaid.clone()).await.expect(402);
    let credit = json!({"entity": "prepaid", "limit": "wallet", "amount": 5, "expires": "never"});
    run.send(TopUp, credit).await.expect(200);
    run.weir.wait(1100);
    let lease = json!({"lease": run.send(Acquire, prepaid).await.expect(201)["lease"]});
    run.send(Renew, lease).await.expect(200);

    let daily = json!({"capacity": 1, "reset": "@daily", "alert_at": ["50%"], "schedule": [{"cron": "* * * * SUN", "scale": 1.5}]});
    let limits = json!({"daily": daily, "trial": {"rate": "1/h", "soft": true}});
    let child = json!({"parent": "key-1", "billing": {"day": 3}, "limits": limits});
    run.call(PutEntity, "id=child", &[], child)
        .await
        .expect(200);
    run.send(PatchEntity, json!({"mode": "bypass"}))
        .await
        .expect(200);
    run.weir.wait(weir_tests::POLICY_DELAY_MS);
    let (key, child) = ([("idempotency-key", "once")], json!({"entity": "child"}));
    run.call(Acquire, "", &key, child.clone()).await.expect(201);
    assert_eq!(
        run.call(Acquire, "", &key, child.clone()).await["replayed"],
        true
    );
    run.send(Acquire, child.clone()).await.expect(429);
    run.send(
        Check,
        json!({"entity": "child", "consume": {"requests": 9}}),
    )
    .await
    .expect(422);
    run.call(Bucket, "entity=child", &[], Value::Null)
        .await
        .expect(200);
    run.weir.wait(5000);
    for _ in 0..run.weir.instances.len() {
        run.example(Check).await;
    }
    assert!(run.example(Refusals).await["items"][0].is_object());
    run.example(DeleteEntity).await.expect(409);
    run.weir.stream().await;
    for route in [GetPolicy, GetEntity, Bucket, RotateKey, Health, OpenApi] {
        run.example(route).await.expect(200);
    }
    assert!(run.call(Entities, "limit=1", &[], Value::Null).await["next"].is_string());
    run.call(DeleteEntity, "id=child", &[], Value::Null)
        .await
        .expect(200);
    run.call(GetEntity, "id=child", &[], Value::Null)
        .await
        .expect(404);
    assert!(run.call(Alerts, "", &[], Value::Null).await["items"][0].is_object());
    for route in [Entities, Usage, Audit, Namespaces] {
        assert!(
            run.example(route).await["items"][0].is_object(),
            "{route:?}"
        );
    }
    run.call(PutPolicy, "", &[("if-match", "\"9\"")], json!({}))
        .await
        .expect(412);
    run.send(Acquire, json!("x".repeat(Acquire.max_body())))
        .await
        .expect(413);
    run.send(Block, json!({})).await.expect(200);
    run.weir.wait(weir_tests::POLICY_DELAY_MS);
    run.example(Acquire).await.expect(403);

    for fault in [Fault::Down, Fault::Denied] {
        run.weir.wire.fail(fault);
        run.weir.wait(3_600_000);
        for &route in Route::ALL {
            run.example(route).await;
        }
    }
    assert_eq!(run.succeeded, Route::ALL.iter().copied().collect());
    let described = Route::ALL
        .iter()
        .flat_map(|&route| keys(&run.operation(route)["responses"]));
    assert_eq!(run.statuses, described.map(String::from).collect());
}
