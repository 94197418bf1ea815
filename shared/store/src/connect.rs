//! The first connection to DynamoDB, opened before any request waits for it.

use std::time::Duration;

use crate::{Read, Store, item::Key};

/// Lambda gives a function's init 10 seconds.
const PATIENCE: Duration = Duration::from_secs(2);

impl Store {
    /// Reads an item that never exists, for the TLS handshake's sake: after init, a small function has too little
    /// CPU to finish one well within a decision's deadline. A failure is left for the first real call to report.
    pub async fn connect(&self) {
        // Every role may read `policy#*`, and no namespace has this name.
        let key = Key::new("policy", &["(connect)"], "none");
        let _ = tokio::time::timeout(PATIENCE, self.get(&key, Read::Eventual)).await;
    }
}
