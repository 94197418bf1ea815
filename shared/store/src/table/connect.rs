//! The first connections to DynamoDB, opened before any request waits for them.

use std::time::Duration;

use aws_sdk_dynamodb::config::{BehaviorVersion, Builder};
use futures_util::future::join_all;

use crate::{Read, Store, StoreError, item::Key};

/// Lambda gives a function's init 10 seconds.
const PATIENCE: Duration = Duration::from_secs(2);

/// An instance's first decision makes this many reads at once, and each needs a connection of its own.
const CONNECTIONS: usize = 3;

impl Store {
    /// The table named by `WEIR_TABLE`, reached by the standard AWS variables. It [connects](Store::connect) at once.
    pub async fn from_env() -> Result<Self, StoreError> {
        let table = std::env::var("WEIR_TABLE")
            .map_err(|_| StoreError::Rejected("WEIR_TABLE is not set".into()))?;
        let config = aws_config::load_defaults(BehaviorVersion::latest()).await;
        let store = Self::new(Builder::from(&config), &table);
        store.connect().await;
        Ok(store)
    }

    /// [Probes](Store::probe) the table, for the TLS handshakes' sake: after init, a small function has too little
    /// CPU to finish one well within a decision's deadline. A failure is left for the first real call to report.
    pub async fn connect(&self) {
        join_all((0..CONNECTIONS).map(|_| self.probe())).await;
    }

    /// Reads an item that never exists, to see whether the table answers.
    pub async fn probe(&self) -> Result<(), StoreError> {
        // Every role may read `policy#*`, and no namespace has this name.
        let key = Key::new("policy", &["(connect)"], "none");
        match tokio::time::timeout(PATIENCE, self.get(&key, Read::Eventual)).await {
            Ok(read) => read.map(drop),
            Err(_) => Err(StoreError::Unknown(
                format!("no answer within {PATIENCE:?}").into(),
            )),
        }
    }
}
