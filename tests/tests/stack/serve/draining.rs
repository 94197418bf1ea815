//! Shutting down loses nothing.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use weir_tests::{Fault, Weir};

use super::support::{ACQUIRE, ADA, Server, request, settle};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn a_request_in_progress_is_answered_and_other_connections_are_closed() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    let mut silent = server.connect();
    let mut stammering = server.connect();
    stammering.send("GET /li").await;
    let mut idle = server.connect();
    idle.send(&request("GET /livez", "", "")).await;
    idle.response().await;
    let mut busy = server.connect();
    let whole = request(ACQUIRE, "", ADA);
    busy.send(whole.trim_end_matches('}')).await;

    let began = Instant::now();
    let draining = tokio::spawn(server.drain());
    for client in [&mut silent, &mut stammering, &mut idle] {
        assert_eq!(client.rest().await, "");
    }
    assert_eq!(began.elapsed(), Duration::ZERO);
    sleep(5 * SECOND).await;
    assert!(!draining.is_finished());
    busy.send("}").await;
    let response = busy.response().await;
    assert_eq!(response.status(), 201);
    assert_eq!(response.headers()["connection"], "close");
    settle().await;
    assert!(draining.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_change_whose_client_hung_up_is_finished() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    let began = Instant::now();
    weir.wire.fail_when(move |call| {
        (call.is_write() && began.elapsed() < SECOND / 50).then_some(Fault::Throttled)
    });
    let mut client = server.connect();
    client
        .send(&request("POST /v1/default/block", "", ADA))
        .await;
    settle().await;
    drop(client);
    server.drain().await;
    assert_eq!(weir.get("blocks").await["items"][0]["entity"], "ada");
}

#[tokio::test(start_paused = true)]
async fn a_return_that_outlasts_its_request_is_waited_for() {
    let policy = "{limits: {r: {rate: 100/day}}, entities: {org: {}, ada: {parent: org}}}";
    let weir = Weir::with_policy(policy).await;
    let server = Server::open(&weir);
    let began = Instant::now();
    weir.wire.fail_when(move |call| {
        let request = call.request.to_string();
        let returning = request.contains("total_returned") && began.elapsed() < 4 * SECOND;
        let of_parent = call.request["Key"].to_string().contains("u001forg");
        (call.is_write() && (of_parent || returning)).then_some(Fault::Throttled)
    });
    server.ask(ACQUIRE, "", ADA).await.expect(503);
    assert_eq!(weir.remaining("ada", "default", "r").await, 99);
    server.drain().await;
    assert_eq!(weir.remaining("ada", "default", "r").await, 100);
}

#[tokio::test(start_paused = true)]
async fn refusal_counts_are_stored_with_no_later_request() {
    let weir = Weir::with_policy("limits: {r: {rate: 1/day}}").await;
    let server = Server::open(&weir);
    let refused = async || weir.get("refusals").await["items"][0]["refused"].as_u64();
    server.ask(ACQUIRE, "", ADA).await.expect(201);
    server.ask(ACQUIRE, "", ADA).await.expect(429);
    weir.wait(5000);
    weir.wire.take_calls();
    let _ = tokio::time::timeout(6 * SECOND, server.service.keep_up()).await;
    assert!(weir.wire.take_calls().iter().any(|call| call.is_write()));

    server.ask(ACQUIRE, "", ADA).await.expect(429);
    assert_eq!(refused().await, Some(1));
    server.drain().await;
    assert_eq!(refused().await, Some(2));
}
