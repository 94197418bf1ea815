//! The fuzz target for bodies and queries.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use weir_api::{
    AcquireBody, AlertsQuery, AuditQuery, BlockBody, EntitiesQuery, PutPolicyQuery, RefusalsQuery,
    ResetBody, SettleBody, TopUpBody, UsageQuery,
};

use super::{body, query};

/// Reads the input as each kind of body and query. One that is accepted is accepted again, as a client writes it.
pub fn fuzz_request(bytes: &[u8]) -> Option<()> {
    let accepted = [
        as_body::<AcquireBody>(bytes).is_some_and(|body| body.requests().is_ok()),
        as_body::<SettleBody>(bytes).is_some_and(|body| body.totals().is_ok()),
        as_body::<TopUpBody>(bytes).is_some_and(|body| body.checked_amount().is_ok()),
        as_body::<ResetBody>(bytes).is_some_and(|body| body.checked_limits().is_ok()),
        as_body::<BlockBody>(bytes).is_some(),
        is_query::<AlertsQuery>(bytes),
        is_query::<AuditQuery>(bytes),
        is_query::<EntitiesQuery>(bytes),
        is_query::<PutPolicyQuery>(bytes),
        is_query::<RefusalsQuery>(bytes),
        is_query::<UsageQuery>(bytes),
    ];
    accepted.contains(&true).then_some(())
}

fn as_body<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let read: T = body::read(bytes).ok()?;
    let written = serde_json::to_string(&read).unwrap();
    let again: T = body::read(written.as_bytes()).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), written);
    Some(read)
}

fn is_query<T: Serialize + DeserializeOwned + PartialEq + Debug>(bytes: &[u8]) -> bool {
    let Ok(read) = query::read::<T>(&String::from_utf8_lossy(bytes)) else {
        return false;
    };
    let written = serde_urlencoded::to_string(&read).unwrap();
    assert_eq!(query::read::<T>(&written).unwrap(), read);
    true
}
