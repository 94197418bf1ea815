//! What every page needs to know before it starts.

use weir_api::{ApiRequest, NamespaceRow, Page, Route};
use weir_rules::{Namespace, Time};

use crate::api::{Api, Call, Reply};
use crate::failure::Failure;

/// The command that serves the console.
#[derive(Clone, Debug)]
pub enum Host {
    /// `weir dev`, where anyone on this machine may do anything.
    Dev { manual_clock: bool },
    /// `weir console`, for the stack or the server of this name.
    Remote { name: String },
}

pub struct Frame {
    pub now: Time,
    pub may_change: bool,
    /// Those to offer: the first that have a policy, or none if the caller may not list them.
    pub namespaces: Vec<Namespace>,
}

impl Frame {
    pub async fn gather(api: &dyn Api, host: &Host, namespace: &Namespace) -> Self {
        let listed = Call::new(api, ApiRequest::new(Route::Namespaces), namespace)
            .fetch::<Page<NamespaceRow>>();
        let may_change =
            async { matches!(host, Host::Dev { .. }) || !is_read_only(api, namespace).await };
        let (now, may_change, listed) = tokio::join!(api.now(namespace), may_change, listed);
        let rows = listed.map_or(vec![], |page| page.items);
        Self {
            now,
            may_change,
            namespaces: rows.into_iter().map(|row| row.name).collect(),
        }
    }
}

/// Sends a reset that names nobody. The grant is checked before the body, so the answer is 403 or 400, and never a change.
/// Credentials that cannot read either have expired or are for another namespace, which the page's own calls will say.
async fn is_read_only(api: &dyn Api, namespace: &Namespace) -> bool {
    let reset = Call::new(api, ApiRequest::new(Route::Reset), namespace).body("{}");
    let read = Call::new(api, ApiRequest::new(Route::Blocks), namespace).query(&[("limit", 1)]);
    is_denied(reset).await && !is_denied(read).await
}

async fn is_denied(call: Call<'_>) -> bool {
    let reply = call.send().await.and_then(Reply::success);
    matches!(reply, Err(Failure::Denied(_)))
}
