//! Readiness and metrics.

use std::time::Duration;

use tokio::time::sleep;
use weir_tests::{Fault, Weir};

use super::support::{ACQUIRE, ADA, Server, request};

async fn is_ready(server: &Server) -> bool {
    server.ask("GET /livez", "", "").await.expect(200);
    let is_ready = server.call("GET /readyz", "", "").await.status() == 200;
    assert_eq!(server.metric("weir_ready").await, u64::from(is_ready));
    is_ready
}

#[tokio::test(start_paused = true)]
async fn readiness_follows_the_table() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    assert!(!is_ready(&server).await);
    assert!(weir.wire.take_calls().is_empty());
    for fault in [Fault::Down, Fault::Silent, Fault::Denied] {
        weir.wire.mend();
        server.service.probe().await.unwrap();
        weir.wire.fail(fault);
        server.service.probe().await.unwrap_err();
        assert!(is_ready(&server).await, "after one {fault:?}");
        server.service.probe().await.unwrap_err();
        assert!(!is_ready(&server).await, "after two {fault:?}");
    }
    weir.wire.fail(Fault::Throttled);
    let service = server.service.clone();
    tokio::spawn(async move { service.keep_up().await });
    sleep(Duration::from_secs(6)).await;
    assert!(is_ready(&server).await);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_begins_to_drain_still_decides_but_sends_clients_elsewhere() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    server.service.probe().await.unwrap();
    server.service.begin_draining();
    assert!(!is_ready(&server).await);
    let mut client = server.connect();
    client.send(&request(ACQUIRE, "", ADA)).await;
    let response = client.response().await;
    assert_eq!(response.status(), 201);
    assert_eq!(response.headers()["connection"], "close");
}

#[tokio::test(start_paused = true)]
async fn the_probes_need_no_token() {
    let weir = Weir::new().await;
    let server = Server::start(&weir, Some(&format!("ops admin {}", "x".repeat(32))));
    server.service.probe().await.unwrap();
    for target in ["GET /livez", "GET /readyz"] {
        server
            .ask(target, "Host: pod.internal\r\n", "")
            .await
            .expect(200);
    }
}

#[tokio::test(start_paused = true)]
async fn metrics_count_requests_and_decisions() {
    let policy =
        "{on_unavailable: allow, limits: {r: {rate: 2/day}, trial: {rate: 1/day, shadow: true}}}";
    let weir = Weir::with_policy(policy).await;
    let server = Server::open(&weir);
    for status in [201, 201, 429] {
        server.ask(ACQUIRE, "", ADA).await.expect(status);
    }
    weir.wire.fail(Fault::Down);
    server
        .ask(ACQUIRE, "", r#"{"entity": "bob"}"#)
        .await
        .expect(201);

    for outcome in ["admitted", "shadowed", "refused", "degraded"] {
        let series = format!("weir_decisions_total{{outcome=\"{outcome}\"}}");
        assert_eq!(server.metric(&series).await, 1, "{outcome}");
    }
    let route = r#"route="POST /v1/{namespace}/acquire""#;
    for (series, value) in [
        (format!(r#"weir_requests_total{{{route},status="201"}}"#), 3),
        (format!(r#"weir_requests_total{{{route},status="429"}}"#), 1),
        (format!("weir_request_duration_seconds_count{{{route}}}"), 4),
    ] {
        assert_eq!(server.metric(&series).await, value, "{series}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_request_adds_a_series_of_its_own() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    for target in [
        "ODD /v1/default/acquire",
        "GET /odd",
        "POST /v1/odd/acquire",
    ] {
        server.ask(target, "", r#"{"entity": "odd"}"#).await;
    }
    let text = server.call("GET /metrics", "", "").await.into_body();
    assert!(text.contains(r#"weir_requests_total{route="none",status="405"} 1"#));
    assert!(
        !text.to_lowercase().contains("odd") && text.ends_with("# EOF\n"),
        "{text}"
    );
}
