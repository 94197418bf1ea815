//! Finds a first request to suggest, by checking likely ones against the policy in force. Nothing is charged.

use std::sync::Arc;

use serde_json::{Value, json};
use weir_http::{Administering, Call, Caller, Deciding, Route};
use weir_limiter::Limiter;

use super::NAMESPACE;

const ANYONE: &str = "alice";
const MAX_CHECKS: usize = 50;

/// The body of an acquire that some limit applies to, if one was found.
pub struct Example(Option<Value>);

pub async fn find(limiter: Arc<Limiter>) -> Example {
    let policy = match call("GET", "policy", String::new()) {
        Some(call) => parse(Administering::new(limiter.clone()).handle(call).await),
        None => Value::Null,
    };
    let (deciding, mut exhausted) = (Deciding::new(limiter), None);
    for body in candidates(&policy).take(MAX_CHECKS) {
        let Some(call) = call("POST", "check", body.to_string()) else {
            break;
        };
        match parse(deciding.handle(call).await)["allowed"].as_bool() {
            Some(true) => return Example(Some(body)),
            Some(false) => exhausted = exhausted.or(Some(body)),
            None => {}
        }
    }
    Example(exhausted)
}

impl Example {
    pub fn advice(&self, url: &str) -> String {
        let base = format!("{url}/v1/{NAMESPACE}");
        match &self.0 {
            Some(body) => format!(
                "Try it:\n  curl -i {base}/acquire -d '{}'",
                body.to_string().replace('\'', r"'\''")
            ),
            None => format!(
                "Found no request that the policy admits. See the policy:\n  curl -i {base}/policy"
            ),
        }
    }
}

/// A stranger first, then the entities that the policy names, each on the resources named for it.
fn candidates(policy: &Value) -> impl Iterator<Item = Value> {
    let keys = |map: &Value| {
        map.as_object()
            .into_iter()
            .flat_map(|map| map.keys().cloned())
            .collect::<Vec<_>>()
    };
    let strangers = keys(&policy["prefixes"]).into_iter().map(|prefix| {
        let record = json!({ "plan": policy["prefixes"][&prefix] });
        (prefix + ANYONE, record)
    });
    let named = keys(&policy["entities"])
        .into_iter()
        .map(|id| (id.clone(), policy["entities"][id].clone()));
    [(ANYONE.to_owned(), Value::Null)]
        .into_iter()
        .chain(strangers)
        .chain(named)
        .flat_map(move |(entity, record)| {
            let plan = &policy["plans"][record["plan"].as_str().unwrap_or_default()];
            let resources = [&record, plan, policy]
                .map(|scope| keys(&scope["resources"]))
                .concat();
            let bodies = resources
                .iter()
                .map(|resource| json!({ "entity": entity, "resource": resource }));
            bodies
                .chain([json!({ "entity": entity })])
                .collect::<Vec<_>>()
        })
}

fn call(method: &str, route: &str, body: String) -> Option<Call> {
    let (route, namespace) = Route::find(method, &format!("/v1/{NAMESPACE}/{route}")).ok()?;
    let caller = Caller::default();
    Some(Call {
        route,
        namespace,
        query: String::new(),
        headers: http::HeaderMap::new(),
        body: body.into(),
        caller,
    })
}

fn parse(response: http::Response<String>) -> Value {
    serde_json::from_str(response.body()).unwrap_or_default()
}
