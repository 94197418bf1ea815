//! The client of one namespace on one server.

use http::{Request, Response, uri::InvalidUri};
use tokio::sync::OnceCell;
use weir_api::{ApiRequest, BucketQuery, BucketReply, Route};
use weir_console::NoAnswer;
use weir_limiter::{Clock, SystemClock};
use weir_rules::{Id, Namespace, Time};

use super::no_policy;
use super::reply::Reply;
use super::transport::Transport;
use crate::exit::Failure;

pub struct Client {
    transport: Transport,
    pub namespace: Namespace,
    /// Whether the user asked for JSON.
    pub json: bool,
    policy_checked: OnceCell<()>,
}

impl Client {
    pub(super) fn new(transport: Transport, namespace: Namespace, json: bool) -> Self {
        Self {
            transport,
            namespace,
            json,
            policy_checked: OnceCell::new(),
        }
    }

    /// The reply, whatever its status. The first change warns if the namespace has no policy.
    pub async fn send(&self, request: ApiRequest) -> Result<Reply, Failure> {
        let is_change = no_policy::is_change(request.route);
        let request = request.into_http(self.transport.base_url(), &self.namespace)?;
        let reply = self.transport.send(request).await?;
        // Afterwards, so that an urgent block waits for nothing.
        if is_change && reply.status < 500 {
            let check = async || {
                let _ = no_policy::warn_by_api(&self.transport, &self.namespace).await;
            };
            self.policy_checked.get_or_init(check).await;
        }
        Ok(reply)
    }

    /// Sends a request whose URI is a path and a query, in any namespace.
    pub async fn relay(
        &self,
        mut request: Request<Vec<u8>>,
    ) -> Result<Response<Vec<u8>>, NoAnswer> {
        let url = format!("{}{}", self.transport.base_url(), request.uri()).parse();
        *request.uri_mut() =
            url.map_err(|why: InvalidUri| NoAnswer::Unreachable(why.to_string()))?;
        self.transport.relay(request).await
    }

    /// The reply, if it is a success.
    pub async fn fetch(&self, request: ApiRequest) -> Result<Reply, Failure> {
        self.send(request).await?.success()
    }

    pub async fn bucket(&self, entity: &Id, resource: &Id) -> Result<Reply, Failure> {
        let query = BucketQuery {
            entity: entity.clone(),
            resource: Some(resource.clone()),
        };
        self.fetch(ApiRequest::new(Route::Bucket).query(&query)?)
            .await
    }

    /// The time by the server's clock, which may be a manual one. A caller that may not read buckets gets its own.
    pub async fn now(&self) -> Time {
        self.now_in(&self.namespace).await
    }

    /// The same, for a caller whose grant is for this namespace.
    pub async fn now_in(&self, namespace: &Namespace) -> Time {
        self.server_time(namespace)
            .await
            .unwrap_or_else(|_| SystemClock.now())
    }

    async fn server_time(&self, namespace: &Namespace) -> Result<Time, Failure> {
        let query = BucketQuery {
            entity: "weir-clock".parse()?,
            resource: Some(Id::default_resource()),
        };
        let request = ApiRequest::new(Route::Bucket).query(&query)?;
        let request = request.into_http(self.transport.base_url(), namespace)?;
        let reply = self.transport.send(request).await?.success()?;
        Ok(reply.parse::<BucketReply>()?.checked_at)
    }
}
