//! Real SDK clients for a table that is not on AWS.

use aws_sdk_dynamodb::config::{
    BehaviorVersion, Credentials, IdentityCache, Region, SharedHttpClient,
    StalledStreamProtectionConfig, retry::RetryConfig, timeout::TimeoutConfig,
};
use weir_store::Store;

use crate::{ConnectorError, Stream, connector::http_client};

/// The table's name, unless another is chosen.
pub const TABLE: &str = "weir-local-table";

/// Where a table is, and how to reach it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    url: String,
    table: String,
    region: Region,
    /// With none, requests are not signed.
    credentials: Option<Credentials>,
    http_client: Option<SharedHttpClient>,
}

/// A store whose every call goes to `handler`, as an operation's name and its JSON body.
/// The handler answers with a status and a body, usually those of [`Engine::call`](crate::Engine::call).
pub fn store_with<H, F>(handler: H) -> Store
where
    H: Fn(String, Vec<u8>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(u16, String), ConnectorError>> + Send + 'static,
{
    Endpoint::handled_by(handler).store()
}

impl Endpoint {
    /// A server, called with the environment's keys and region if it has any: some emulators keep tables by them.
    pub fn at(url: &str) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut endpoint = Self::with_dummy_keys(url);
        if let (Some(id), Some(secret)) = (
            variable("AWS_ACCESS_KEY_ID"),
            variable("AWS_SECRET_ACCESS_KEY"),
        ) {
            let token = variable("AWS_SESSION_TOKEN");
            endpoint.credentials = Some(Credentials::new(id, secret, token, None, "environment"));
        }
        if let Some(region) = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")) {
            endpoint.region = Region::new(region);
        }
        endpoint
    }

    /// A function in place of a server: see [`store_with`].
    pub fn handled_by<H, F>(handler: H) -> Self
    where
        H: Fn(String, Vec<u8>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(u16, String), ConnectorError>> + Send + 'static,
    {
        Self {
            http_client: Some(http_client(handler)),
            credentials: None,
            ..Self::with_dummy_keys("http://embedded.invalid")
        }
    }

    fn with_dummy_keys(url: &str) -> Self {
        Self {
            url: url.into(),
            table: TABLE.into(),
            region: Region::from_static("us-east-1"),
            credentials: Some(Credentials::new("local", "local", None, None, "dummy")),
            http_client: None,
        }
    }

    pub fn with_table(self, table: &str) -> Self {
        Self {
            table: table.into(),
            ..self
        }
    }

    /// A store with a client of its own. The table may not exist yet.
    pub fn store(&self) -> Store {
        Store::new(self.config(), &self.table)
    }

    pub fn client(&self) -> aws_sdk_dynamodb::Client {
        aws_sdk_dynamodb::Client::from_conf(self.config().build())
    }

    fn config(&self) -> aws_sdk_dynamodb::config::Builder {
        let mut config = aws_sdk_dynamodb::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .endpoint_url(&self.url)
            .region(self.region.clone())
            .identity_cache(IdentityCache::no_cache())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        config.set_http_client(self.http_client.clone());
        match self.credentials.clone() {
            Some(credentials) => config.credentials_provider(credentials),
            None => config.allow_no_auth(),
        }
    }

    /// The table's stream, from its oldest record.
    pub fn stream(&self) -> Stream {
        let mut config = aws_sdk_dynamodbstreams::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .retry_config(RetryConfig::disabled())
            .timeout_config(
                TimeoutConfig::builder()
                    .operation_timeout(std::time::Duration::from_secs(10))
                    .build(),
            )
            .endpoint_url(&self.url)
            .region(self.region.clone())
            .identity_cache(IdentityCache::no_cache())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        config.set_http_client(self.http_client.clone());
        config = match self.credentials.clone() {
            Some(credentials) => config.credentials_provider(credentials),
            None => config.allow_no_auth(),
        };
        Stream::new(
            aws_sdk_dynamodbstreams::Client::from_conf(config.build()),
            &self.table,
        )
    }
}
