//! Too many clients, and slow ones.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use weir_tests::{Fault, Reply, Weir};

use super::support::{ACQUIRE, ADA, LIMITS, Server, request, settle};

const SECOND: Duration = Duration::from_secs(1);
const TIMED_OUT: &str = "weir_connections_timed_out_total";

#[tokio::test(start_paused = true)]
async fn a_connection_over_the_limit_is_told_so_until_a_place_is_free() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    let mut held = Vec::from_iter((0..LIMITS.connections).map(|_| server.connect()));
    let reply = server
        .ask(ACQUIRE, "", ADA)
        .await
        .expect_problem(503, "unavailable");
    assert_eq!(reply.header("retry-after"), Some("1"));
    assert!(weir.wire.take_calls().is_empty());
    server.ask("GET /livez", "", "").await.expect(200);

    // Those that wait to be told are bounded too.
    let began = Instant::now();
    let mut flood = Vec::from_iter((0..100).map(|_| server.connect()));
    assert_eq!(flood[99].rest().await, "");
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(flood[0].rest().await, "");
    assert_eq!(began.elapsed(), SECOND);

    held.pop();
    settle().await;
    server.ask(ACQUIRE, "", ADA).await.expect(201);
    assert_eq!(
        server.metric("weir_connections_over_limit_total").await,
        102
    );
    assert_eq!(
        server.metric("weir_connections").await,
        u64::from(LIMITS.connections)
    );
}

#[tokio::test(start_paused = true)]
async fn hanging_up_frees_no_place_while_the_request_runs() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    weir.wire.fail(Fault::Silent);
    for _ in 0..LIMITS.connections {
        let mut client = server.connect();
        client.send(&request("GET /v1/default/audit", "", "")).await;
        settle().await;
    }
    settle().await;
    server.ask("GET /healthz", "", "").await.expect(503);
    sleep(5 * SECOND).await;
    server.ask("GET /healthz", "", "").await.expect(200);
}

#[tokio::test(start_paused = true)]
async fn a_head_that_trickles_is_cut_off_and_so_is_an_idle_connection() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    for (requests_before, time) in [(0, LIMITS.client_time), (2, LIMITS.idle_time)] {
        for trickles in [false, true] {
            let mut client = server.connect();
            for before in 0..requests_before {
                sleep(before * (time - SECOND)).await;
                client.send(&request("GET /livez", "", "")).await;
                assert_eq!(client.response().await.status(), 200);
            }
            let began = Instant::now();
            if trickles {
                client.send("GET /livez HTTP/1.1\r\nName: ").await;
                while began.elapsed() < 2 * time && client.try_send("x").await {
                    sleep(SECOND / 3).await;
                }
            }
            assert_eq!(client.rest().await, "");
            assert_eq!(began.elapsed().as_secs(), time.as_secs());
        }
    }
    assert_eq!(server.metric(TIMED_OUT).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_trickles_gets_a_408_and_charges_nothing() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    let mut client = server.connect();
    let began = Instant::now();
    let whole = request(ACQUIRE, "", &format!("{ADA}{}", " ".repeat(20)));
    client.send(whole.trim_end()).await;
    for _ in 0..9 {
        sleep(SECOND).await;
        client.send(" ").await;
    }
    Reply::from(client.response().await).expect_problem(408, "request-timeout");
    assert_eq!(client.rest().await, "");
    assert_eq!(began.elapsed(), LIMITS.client_time);
    assert!(weir.wire.take_calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_client_that_sips_its_answer_is_cut_off() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    let mut client = server.connect();
    client.send(&request("GET /openapi.json", "", "")).await;
    for _ in 0..9 {
        sleep(SECOND).await;
        assert!(client.sip().await);
    }
    assert_eq!(server.metric(TIMED_OUT).await, 0);
    sleep(2 * SECOND).await;
    assert_eq!(server.metric(TIMED_OUT).await, 1);
    assert_eq!(server.metric("weir_connections").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_connection_outlives_large_answers_and_unwanted_bodies() {
    let weir = Weir::new().await;
    let server = Server::open(&weir);
    let mut client = server.connect();
    let large = " ".repeat(100_000);
    for (target, body, status) in [
        ("GET /openapi.json", "", 200),
        (ACQUIRE, &large, 413),
        ("POST /nowhere", &large, 404),
        ("GET /openapi.json", "", 200),
    ] {
        client.send(&request(target, "", body)).await;
        sleep(LIMITS.client_time - SECOND).await;
        assert_eq!(client.response().await.status(), status);
    }
}
