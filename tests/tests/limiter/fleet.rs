//! One bucket, entity `u` on the default resource, as chosen instances see it.

use serde_json::{Value, json};
use weir_http::{Caller, RoutedRequest};
use weir_limiter::Settings;
use weir_tests::{Reply, Setup, StoreCall, Weir};

/// A deployment that reacts to the rate of traffic.
pub async fn tuned(policy: &str) -> Weir {
    let settings = Settings {
        tuning: true,
        ..Setup::default().settings
    };
    Weir::start(Setup {
        policy: Some(policy.into()),
        settings,
        ..Setup::default()
    })
    .await
}

pub fn asking(requests: u64) -> Value {
    json!({"entity": "u", "consume": {"requests": requests}})
}

/// Acquires on the next instance in turn.
pub async fn take(weir: &Weir, requests: u64) -> Reply {
    weir.post("acquire", asking(requests)).await
}

pub async fn take_on(weir: &Weir, instance: usize, requests: u64) -> Reply {
    let (route, namespace) = weir_http::find_route("POST", "/v1/default/acquire").unwrap();
    let query = Default::default();
    let headers = Default::default();
    let body = asking(requests).to_string().into();
    let call = RoutedRequest {
        route,
        namespace,
        query,
        headers,
        body,
        caller: Caller::default(),
    };
    weir.instances[instance].deciding.handle(call).await.into()
}

pub async fn shards(weir: &Weir) -> Value {
    weir.get("bucket?entity=u").await.expect(200)["shards"].clone()
}

pub fn writes_bucket(call: &StoreCall) -> bool {
    call.is_write() && call.request["Key"]["sk"]["S"] == "bucket"
}

/// The writes to bucket items since calls were last taken.
pub fn bucket_writes(weir: &Weir) -> Vec<StoreCall> {
    weir.wire
        .take_calls()
        .into_iter()
        .filter(writes_bucket)
        .collect()
}
