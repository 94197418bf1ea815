//! What every workload runs on: the metered table, limiters as a user makes them, and the aggregator.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_sdk_dynamodb::config::{BehaviorVersion, Builder, Credentials, Region};
use serde_json::Value;
use weir_aggregation::Aggregator;
use weir_control::{Apply, Control};
use weir_limiter::{Clock, Settings, SystemClock};
use weir_local::{Endpoint, Stream, TABLE};
use weir_rules::Namespace;
use weir_store::Store;

use crate::error::BoxError;

/// Records in one batch of the stream.
const BATCH: usize = 100;

pub struct Rig {
    port: u16,
    clock: Arc<dyn Clock>,
}

impl Rig {
    pub fn at(port: u16) -> Self {
        Self::with_clock(port, Arc::new(SystemClock))
    }

    pub fn with_clock(port: u16, clock: Arc<dyn Clock>) -> Self {
        Self { port, clock }
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub async fn create_table(&self, policy: &str) -> Result<(), BoxError> {
        let limiter = inner_limiter(&self.url(), self.clock.clone());
        limiter.store().create_table().await?;
        let document = weir_document::read(policy.as_bytes())?;
        Control::new(limiter.store().clone(), limiter)
            .apply(&Namespace::default(), document, Apply::default())
            .await?;
        Ok(())
    }

    /// A limiter that shares nothing with the others but the table.
    pub fn instance(&self) -> Result<weir::Limiter, BoxError> {
        let client = aws_sdk_dynamodb::Client::from_conf(config(&self.url()).build());
        Ok(weir::Limiter::builder(&client, TABLE)
            .settings(weir::Settings::from_env()?)
            .clock(PublicClock(self.clock.clone()))
            .build()?)
    }

    pub fn usage(&self) -> Usage {
        let limiter = inner_limiter(&format!("{}/usage", self.url()), self.clock.clone());
        Usage {
            aggregator: Aggregator::new(limiter, "bench".into()),
            stream: Endpoint::at(&self.url()).stream(),
        }
    }

    /// What deciding and usage have cost since the last call.
    pub fn take_bills(&self) -> Result<Value, BoxError> {
        let mut socket = std::net::TcpStream::connect(("127.0.0.1", self.port))?;
        let mut reply = String::new();
        socket.write_all(b"POST /_meter HTTP/1.0\r\nContent-Length: 0\r\n\r\n")?;
        socket.read_to_string(&mut reply)?;
        Ok(serde_json::from_str(
            reply.split("\r\n\r\n").nth(1).unwrap_or_default(),
        )?)
    }
}

/// The limiter under the public one, which the aggregator and the admin routes need.
pub fn inner_limiter(url: &str, clock: Arc<dyn Clock>) -> Arc<weir_limiter::Limiter> {
    let store = Store::new(config(url), TABLE);
    Arc::new(weir_limiter::Limiter::new(
        store,
        clock,
        Settings::default(),
    ))
}

fn config(url: &str) -> Builder {
    Builder::new()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(url)
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new("local", "local", None, None, "dummy"))
}

struct PublicClock(Arc<dyn Clock>);

impl weir::Clock for PublicClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.now().millis().unsigned_abs())
    }
}

/// The aggregator, and its place in the stream.
pub struct Usage {
    aggregator: Aggregator,
    stream: Stream,
}

impl Usage {
    pub async fn catch_up(&mut self) -> Result<(), BoxError> {
        loop {
            let event = self.stream.next(BATCH).await?;
            if event.records.is_empty() {
                return Ok(());
            }
            let report = self.aggregator.process(event).await;
            if !report.response.batch_item_failures.is_empty() {
                return Err(format!("the aggregator failed a batch: {:?}", report.cause).into());
            }
        }
    }
}
