//! An embedded DynamoDB for weir dev and the tests.

mod clock;
mod connector;
mod endpoint;
mod engine;
mod stream;

pub use aws_smithy_runtime_api::client::result::ConnectorError;
pub use clock::ManualClock;
pub use endpoint::{Endpoint, TABLE, store_with};
pub use engine::Engine;
pub use stream::{FOLLOWED_SORT_KEY, Position, Stream};
