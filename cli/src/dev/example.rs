//! Finds a first request to suggest, by checking likely ones against the policy in force. Nothing is charged.

use weir_api::{AcquireBody, Route, UnitAmounts};
use weir_limiter::{Error, Limiter};
use weir_rules::{Document, Id, Name, Namespace, Scope};

const ANYONE: &str = "alice";
const MAX_CHECKS: usize = 50;

/// The body of an acquire that some limit applies to: if possible, one that is allowed now.
pub async fn find(
    limiter: &Limiter,
    namespace: &Namespace,
    document: &Document,
) -> Option<AcquireBody> {
    let mut exhausted = None;
    for body in candidates(document).take(MAX_CHECKS) {
        match limiter.check(namespace, &body.requests().ok()?).await {
            Ok(decision) if decision.allowed => return Some(body),
            Ok(_) | Err(Error::UsedUp(..)) => exhausted = exhausted.or(Some(body)),
            Err(_) => {}
        }
    }
    exhausted
}

pub fn advice(example: Option<&AcquireBody>, url: &str, namespace: &Namespace) -> String {
    match example.and_then(|body| serde_json::to_string(body).ok()) {
        Some(json) => format!(
            "Try it:\n  curl -i {url}{} -d {}",
            Route::Acquire.path_in(namespace),
            weir_words::shell_quoted(&json)
        ),
        None => format!(
            "Found no request that the policy admits. See the policy:\n  curl -i {url}{}",
            Route::GetPolicy.path_in(namespace)
        ),
    }
}

/// A stranger first, then one for each prefix, then the entities that the policy names.
fn candidates(document: &Document) -> impl Iterator<Item = AcquireBody> {
    let stranger = move |prefix: &str, plan| match format!("{prefix}{ANYONE}").parse::<Id>() {
        Ok(id) => bodies(document, &id, None, plan),
        Err(_) => vec![],
    };
    let prefixed = document
        .policy
        .prefixes
        .iter()
        .flat_map(move |(prefix, plan)| stranger(prefix, Some(plan)));
    let named = document.entities.iter().flat_map(move |(id, entity)| {
        bodies(document, id, Some(&entity.scope), entity.plan.as_ref())
    });
    stranger("", None).into_iter().chain(prefixed).chain(named)
}

/// An entity on each resource that its record, its plan or the policy names, and then on the default one.
fn bodies(
    document: &Document,
    entity: &Id,
    record: Option<&Scope>,
    plan: Option<&Name>,
) -> Vec<AcquireBody> {
    let plan = plan.and_then(|plan| document.policy.plans.get(plan));
    [record, plan, Some(&document.policy.scope)]
        .into_iter()
        .flatten()
        .flat_map(|scope| scope.resources.keys().cloned().map(Some))
        .chain([None])
        .map(|resource| AcquireBody {
            entity: entity.clone(),
            resource,
            consume: UnitAmounts::new(),
            also: vec![],
            lease_ttl_s: None,
        })
        .collect()
}
