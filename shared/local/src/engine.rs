//! DynamoDB in this process. It has no threads or timers, so it also runs under a paused runtime.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use dynoxide::{Database, errors::DynoxideError, storage::Storage};
use serde::{Serialize, de::DeserializeOwned};
use weir_store::{Store, StoreError};

use crate::{Endpoint, Stream};

/// Without this, dynoxide scans the whole stream on every write, to number the next record.
const STREAM_INDEX: &str = "CREATE INDEX IF NOT EXISTS weir_stream_order ON _stream_records (table_name, CAST(sequence_number AS INTEGER))";

/// Clones share one database.
#[derive(Clone)]
pub struct Engine(Database);

impl Engine {
    /// # Panics
    /// If SQLite cannot allocate an empty database.
    pub fn memory() -> Self {
        // A named database, so that a second connection can index it.
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!(
            "file:weir-{}?mode=memory&cache=shared",
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        Self::connect(&name).expect("an empty database fits in memory")
    }

    /// Opens a database file, or creates it.
    pub fn open(path: impl AsRef<Path>) -> std::io::Result<Self> {
        // SQLite gives relative names such as `:memory:` and `file:x` a meaning of their own.
        let path = std::path::absolute(path)?;
        let path = path
            .to_str()
            .ok_or_else(|| std::io::Error::other("the path is not UTF-8"))?;
        Self::connect(path).map_err(std::io::Error::other)
    }

    fn connect(name: &str) -> Result<Self, DynoxideError> {
        let database = Database::new(name)?;
        Storage::new(name)?.conn().execute_batch(STREAM_INDEX)?;
        Ok(Self(database))
    }

    /// Answers one call of DynamoDB's JSON protocol, such as `UpdateItem`, with a status and a body.
    pub fn call(&self, operation: &str, body: &[u8]) -> (u16, String) {
        let reply = match operation {
            "GetItem" => self.run(Database::get_item, body),
            "PutItem" => self.run(Database::put_item, body),
            "UpdateItem" => self.run(Database::update_item, body),
            "DeleteItem" => self.run(Database::delete_item, body),
            "BatchGetItem" => self.run(Database::batch_get_item, body),
            "BatchWriteItem" => self.run(Database::batch_write_item, body),
            "TransactGetItems" => self.run(Database::transact_get_items, body),
            "TransactWriteItems" => self.run(Database::transact_write_items, body),
            "Query" => self.run(Database::query, body),
            "Scan" => self.run(Database::scan, body),
            "CreateTable" => self.run(Database::create_table, body),
            "DeleteTable" => self.run(Database::delete_table, body),
            "DescribeTable" => self.run(Database::describe_table, body),
            "UpdateTimeToLive" => self.run(Database::update_time_to_live, body),
            "DescribeTimeToLive" => self.run(Database::describe_time_to_live, body),
            "ListStreams" => self.run(Database::list_streams, body),
            "DescribeStream" => self.run(Database::describe_stream, body),
            "GetShardIterator" => self.run(Database::get_shard_iterator, body),
            "GetRecords" => self.run(Database::get_records, body),
            _ => Err(DynoxideError::ValidationException(format!(
                "the embedded engine has no operation {operation:?}"
            ))),
        };
        reply.map_or_else(
            |error| (error.status_code(), error.to_json()),
            |body| (200, body),
        )
    }

    fn run<Q: DeserializeOwned, R: Serialize>(
        &self,
        operation: fn(&Database, Q) -> Result<R, DynoxideError>,
        body: &[u8],
    ) -> Result<String, DynoxideError> {
        let request = serde_json::from_slice(body)
            .map_err(|error| DynoxideError::ValidationException(error.to_string()))?;
        serde_json::to_string(&operation(&self.0, request)?)
            .map_err(|error| DynoxideError::InternalServerError(error.to_string()))
    }

    pub fn endpoint(&self) -> Endpoint {
        let engine = self.clone();
        Endpoint::handled_by(move |operation, body| {
            std::future::ready(Ok(engine.call(&operation, &body)))
        })
    }

    /// A store on this engine. The table is created if it is missing.
    pub async fn store(&self) -> Result<Store, StoreError> {
        let store = self.endpoint().store();
        store.create_table().await?;
        Ok(store)
    }

    pub fn stream(&self) -> Stream {
        self.endpoint().stream()
    }

    /// Deletes the items whose TTL has passed by the system's clock, and counts them.
    pub fn sweep_ttl(&self) -> std::io::Result<usize> {
        self.0.sweep_ttl().map_err(std::io::Error::other)
    }
}
