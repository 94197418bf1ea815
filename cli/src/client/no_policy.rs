//! Warns of a change in a namespace that has no policy. The change stands, so a look-up that fails is passed over.

use weir_api::{ApiRequest, ErrorCode, GetPolicyQuery, NamespaceRow, Page, PageQuery, Route};
use weir_rules::Namespace;
use weir_store::{Paging, Read, Store};
use weir_words::no_policy_warning;

use super::reply::Reply;
use super::transport::Transport;
use crate::exit::Failure;
use crate::output::terminal::eprint_lines;

/// The nearest name is looked for among so many.
const MOST_NAMES: usize = 2000;

/// Whether the route changes a namespace, other than by giving it a policy.
pub(super) fn is_change(route: Route) -> bool {
    !route.is_deciding() && route.method() != "GET" && route != Route::PutPolicy
}

pub(super) async fn warn_by_api(
    transport: &Transport,
    namespace: &Namespace,
) -> Result<(), Failure> {
    let send = async |request: ApiRequest| -> Result<Reply, Failure> {
        transport
            .send(request.into_http(transport.base_url(), namespace)?)
            .await
    };
    let policy = |revision| ApiRequest::new(Route::GetPolicy).query(&GetPolicyQuery { revision });
    // The first revision is usually far shorter than the one in force.
    if !send(policy(Some(1))?).await?.has_code(ErrorCode::NoPolicy) {
        return Ok(());
    }
    let in_force = send(policy(None)?).await?;
    let on_default_limit = in_force.revision() == Some(0);
    if !on_default_limit && !in_force.has_code(ErrorCode::NoPolicy) {
        return Ok(());
    }
    let mut others = vec![];
    let mut query = PageQuery::default();
    while others.len() < MOST_NAMES
        && let Ok(reply) = send(ApiRequest::new(Route::Namespaces).query(&query)?).await
        && let Ok(page) = reply.parse::<Page<NamespaceRow>>()
    {
        others.extend(page.items.into_iter().map(|row| row.name));
        query.cursor = page.next;
        if query.cursor.is_none() {
            break;
        }
    }
    eprint_lines([no_policy_warning(namespace, on_default_limit, &others)])
}

pub(super) async fn warn_by_table(store: &Store, namespace: &Namespace) -> Result<(), Failure> {
    if store.head(namespace, Read::Consistent).await?.revision > 0 {
        return Ok(());
    }
    let paging = Paging {
        after: None,
        limit: MOST_NAMES,
    };
    let others = store
        .namespaces(paging)
        .await
        .map_or(vec![], |page| page.items);
    // The table does not know the stack's settings, but every stack gives this namespace a limit.
    let on_default_limit = &**namespace == "default";
    eprint_lines([no_policy_warning(namespace, on_default_limit, &others)])
}
