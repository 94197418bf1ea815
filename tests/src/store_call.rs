//! One request to DynamoDB, as a test sees it.

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct StoreCall {
    /// Such as `UpdateItem`.
    pub operation: String,
    pub request: Value,
}

impl StoreCall {
    pub fn is_write(&self) -> bool {
        matches!(
            &*self.operation,
            "PutItem" | "UpdateItem" | "DeleteItem" | "BatchWriteItem" | "TransactWriteItems"
        )
    }
}
